"""Profiling a cohort, and repeating the paper's study on it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pdforecast.readers import CohortSource, as_cohort
from pdforecast.scale import HORIZONS
from pdforecast.studies.profile.report import ProfileReport
from pdforecast.studies.profile.study import profile_cohort

if TYPE_CHECKING:
    from pdforecast.studies.paper.report import PaperReport


def profile(data: CohortSource) -> ProfileReport:
    """Describe a cohort: columns, gaps, skew, visit schedule, follow-up, trajectories and probable controls.

    The result shows its page in a notebook, and `save(folder)` writes the page and its tables.
    """
    return ProfileReport.of(profile_cohort(as_cohort(data)))


def reproduce(
    data: CohortSource, *, horizons: Sequence[float] = HORIZONS, folds: int = 5, max_epochs: int = 500, seed: int = 0
) -> "PaperReport":
    """Train the paper's models in `folds` of patients, and score them `horizons` months ahead.

    `metrics` sets the errors beside the published ones, and `verdict` says which network won. A `max_epochs`
    below the paper's 500 gives a quick look. `save(folder)` writes the page and its tables.
    """
    from pdforecast.studies.paper.report import PaperReport
    from pdforecast.studies.paper.study import reproduce_paper  # this loads JAX and Numba

    study = reproduce_paper(as_cohort(data), horizons=horizons, folds=folds, max_epochs=max_epochs, seed=seed)
    return PaperReport.of(study)
