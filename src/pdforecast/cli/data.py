"""The commands that make and convert cohorts."""

import pdforecast
from pdforecast.cli.app import Data, Folder, Force, app
from pdforecast.cli.options import expanding
from pdforecast.cli.reading import Reader
from pdforecast.cli.terminal import show, show_written
from pdforecast.data.simulation.options import SimulationOptions


@app.command()
@expanding
def convert(read: Reader, data: Data, output: Folder, force: Force = False) -> None:
    """Write a cohort in the plain format, with an account of every row that was read."""
    from pdforecast.readers.conversion import CONVERTED

    pdforecast.convert(read(data), output, force=force)
    show_written(*(output / name for name in CONVERTED))


@app.command()
@expanding
def simulate(output: Folder, options: SimulationOptions, force: Force = False) -> None:
    """Write a simulated cohort, and the truth behind it, in the plain format."""
    simulation = pdforecast.simulate_cohort(**vars(options))
    simulation.save(output, force=force)
    show(f"{simulation.cohort}. None of them is a real person.")
    if simulation.planted:
        show(f"The planted biomarker is {simulation.planted}.")
    show(f"Wrote visits.csv, assays.csv and truth.csv in {output}")
