"""A cohort to try the app on."""

from pathlib import Path, PurePosixPath

from pdforecast.app.uploads import Stored
from pdforecast.data.simulation.cohorts import simulate_cohort


def example_files(folder: Path) -> list[Stored]:
    """What `pdforecast simulate -o simulated` writes, without the truth behind it."""
    simulate_cohort().save(folder)
    return [Stored(PurePosixPath("simulated", name), folder / name) for name in ("visits.csv", "assays.csv")]
