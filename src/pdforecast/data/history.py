"""What was known at each forecast origin. This is the only place that cuts a cohort in time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.cohort import Cohort
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcomes
from pdforecast.data.visits import DATE, Visits, latest_at_or_before
from pdforecast.errors import InputError

STALE_MONTHS = 15.0  # a yearly examination, with slack


class Sample(NamedTuple):
    """The latest sample at or before each origin."""

    month: Floats  # (origins,), NaN where there is no sample yet
    log2: Floats  # (origins, analytes), NaN where absent, unsampled or not assayed
    assayed: Bools  # (analytes,), False where this cohort never measured the analyte


@dataclass(frozen=True, eq=False)
class History:
    """A list of origins, each a visit and all that came before it. An origin may repeat."""

    _cohort: Cohort
    origins: Ints  # rows of the cohort's visits

    @classmethod
    def at_last_visits(cls, cohort: Cohort) -> Self:
        return cls(cohort, np.unique(cohort.visits.last))

    @classmethod
    def at_every_visit(cls, cohort: Cohort) -> Self:
        return cls(cohort, np.arange(len(cohort.visits)))

    def __len__(self) -> int:
        return len(self.origins)

    def take(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, origins=self.origins[rows])

    def in_steps(self, graded: Outcomes) -> Self:
        return replace(self, _cohort=self._cohort.in_steps(graded))

    @property
    def patient(self) -> Ints:
        return self._cohort.visits.patient[self.origins]

    @property
    def month(self) -> Floats:
        return self._cohort.visits.month[self.origins]

    @property
    def date(self) -> Floats:
        return self._cohort.visits.column(DATE)[self.origins]

    @property
    def outcomes(self) -> Outcomes:
        return self._cohort.outcomes

    @property
    def elapsed(self) -> Floats:
        return self._cohort.visits.elapsed[self.origins]

    @property
    def state(self) -> Ints:
        return self._cohort.visits.state[self.origins]

    @property
    def visit_count(self) -> Ints:
        return self._cohort.visits.rank[self.origins] + 1

    def last_scores(self) -> Floats:
        """The latest observed score of each outcome, (origins, scored)."""
        return self.running(lambda visits: visits.carry_forward(visits.scores))

    def recent_scores(self, state: Medication) -> Floats:
        """The latest scores examined in `state`, or NaN where there is none from about the last year."""

        def latest(visits: Visits) -> Floats:
            scores = visits.scores_in(state)
            fresh = visits.months_since(scores) <= STALE_MONTHS
            return np.where(fresh, visits.carry_forward(scores), np.nan)

        return self.running(latest)

    def running_covariates(self, names: Iterable[str], summarise: Callable[[Visits, pd.DataFrame], Floats]) -> Floats:
        """`running`, for a summary that also takes those covariates at each visit."""
        return self.running(lambda visits: summarise(visits, self._cohort.covariates_at(visits, names)))

    def of_patients(self, encode: Callable[[pd.DataFrame], Floats]) -> Floats:
        """A row for each patient of the cohort, from their covariates as at the first visit."""
        return encode(self._cohort.covariates)

    def baseline(self, encode: Callable[[pd.DataFrame], Floats]) -> Floats:
        """Each origin's row of `encode`, which maps the covariates of each patient to numbers."""
        return self.of_patients(encode)[self.patient]

    def running(self, summarise: Callable[[Visits], NDArray[Any]]) -> NDArray[Any]:
        """Each origin's row of a running summary, whose row for a visit rests on that visit and earlier ones.

        One pass then serves all of a patient's origins. Visits after the last of them are withheld.
        """
        visits = self._cohort.visits
        final_origin = np.full(len(self._cohort.patients), -1)
        np.maximum.at(final_origin, self.patient, self.origins)
        known = np.arange(len(visits)) <= final_origin[visits.patient]
        return summarise(visits if known.all() else visits.take(known))[np.cumsum(known)[self.origins] - 1]

    def latest_sample(self, analytes: Sequence[str], scales: Sequence[str]) -> Sample:
        """The named analytes in the latest sample. `scales` are those on which the model learnt them."""
        assays = self._cohort.assays
        columns = assays.analytes.index.get_indexer(list(analytes))
        assayed = columns >= 0
        _check_scales(assays.analytes["scale"].iloc[columns[assayed]], np.asarray(scales)[assayed].tolist())
        log2 = np.full((len(assays) + 1, len(columns)), np.nan, np.float32)  # the extra row stands for no sample
        log2[:-1, assayed] = assays.log2(columns[assayed])
        rows = latest_at_or_before(assays.patient, assays.month, self.patient, self.month)
        return Sample(np.append(assays.month, np.nan)[rows], log2[rows], assayed)


def _check_scales(found: pd.Series, learnt: list[str]) -> None:
    for (analyte, scale), expected in zip(found.items(), learnt, strict=True):
        if scale != expected:
            raise InputError(
                f"Analyte {analyte} is on the {scale} scale here, but the model learnt it on the {expected} "
                "scale. If it is the same assay, give --assay-scale; if not, leave it out with --assays none."
            )


def known_by(cohort: Cohort, month: float | None) -> Cohort:
    """The cohort as it stood at that month, without those not yet seen. None is each patient's baseline.

    Baseline is the last visit up to month 0, which passes over screening, or else the first visit.
    """
    visits = cohort.visits
    known = (visits.month <= 0) | (visits.rank == 0) if month is None else visits.month <= month
    if not known.any():
        raise InputError(
            f"The origin is month {month:g}, but the first visit is at {visits.month.min():g}. Give a later one."
        )
    return with_only(cohort, known)


def with_only(cohort: Cohort, known: Bools) -> Cohort:
    """The cohort with only those visits, which are each patient's earliest, and without the patients who have none."""
    return replace(cohort, visits=cohort.visits.take(known)).select(known[cohort.visits.rank == 0])
