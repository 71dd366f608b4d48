"""The command line: parse, call, print."""

import sys
from importlib import import_module

from pdforecast.cli.app import app
from pdforecast.errors import InputError

# Importing a module adds its commands to the app, in this order.
for _module in ("forecasting", "data", "paper", "explanation", "research"):
    import_module(f"{__name__}.{_module}")


def main() -> None:
    try:
        app()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
