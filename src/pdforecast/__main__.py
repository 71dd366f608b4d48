from pdforecast.cli import main

main()
