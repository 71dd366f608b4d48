"""The commands that make and convert cohorts."""

from typing import Annotated

import typer

from pdforecast.cli.app import Data, Folder, Force, Seed, app
from pdforecast.cli.reading import Reader, with_reader


@app.command()
@with_reader
def convert(read: Reader, data: Data, output: Folder, force: Force = False) -> None:
    """Write a cohort in the plain format, with an account of every row that was read."""
    from pdforecast.api import data as api
    from pdforecast.cli.terminal import show_written

    api.convert(read(data), output, force=force)
    show_written(*(output / name for name in api.CONVERTED))


@app.command()
def simulate(
    output: Folder,
    patients: Annotated[int, typer.Option(help="How many patients to simulate.")] = 300,
    seed: Seed = 0,
    analytes: Annotated[int, typer.Option(help="How many peptides each sample measures.")] = 60,
    biomarker: Annotated[
        float, typer.Option(help="Plant one: part III points a year for each SD of the first peptide.")
    ] = 0.0,
    force: Force = False,
) -> None:
    """Write a simulated cohort, and the truth behind it, in the plain format."""
    from pdforecast.cli.terminal import show
    from pdforecast.data.simulation import simulate_cohort

    simulation = simulate_cohort(patients, seed, analytes=analytes, biomarker=biomarker)
    simulation.save(output, force=force)
    show(f"{simulation.cohort}. None of them is a real person.")
    if simulation.planted:
        show(f"The planted biomarker is {simulation.planted}.")
    show(f"Wrote visits.csv, assays.csv and truth.csv in {output}")
