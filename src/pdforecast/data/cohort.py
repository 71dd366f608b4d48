"""A validated, read-only cohort."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.assays import Assays
from pdforecast.data.dates import spell_dates
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.data.scales import HOEHN_YAHR, KNOWN, MOCA
from pdforecast.data.visits import DATE, Visits, on_column
from pdforecast.errors import InputError
from pdforecast.prose import counted

SOURCE = "source"
"""The patient column that names a study or file. It labels subgroups and is never a model input."""
DIAGNOSIS = "diagnosis"
KNOWN_COVARIATES = ("age", "sex", "education", "disease_duration", DIAGNOSIS)
ADVANCING = ("age", "disease_duration")  # in years at the first visit
LEDD, DBS = "ledd", "dbs"
KNOWN_MEASURES = (LEDD, DBS, HOEHN_YAHR, MOCA)
"""The covariates that change, and are taken wherever the data has them."""
COVARIATE_PREFIX = "covariate_"
"""Makes any other column a model input."""
YES_OR_NO = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
SIMULATED = "simulated"
STATE_NAMES = np.array(["" if state == Medication.UNKNOWN else state.name.lower() for state in Medication])


Columns: TypeAlias = dict[str, NDArray[Any]]


class Unread(Protocol):
    """The columns of a cohort's files that were not asked for. Each answer has a value for every visit, or is empty."""

    def covariate(self, name: str, cohort: "Cohort") -> Columns: ...

    def column(self, name: str, cohort: "Cohort") -> Columns: ...

    def outcome(self, outcome: Outcome, cohort: "Cohort") -> tuple[Outcome, Columns]: ...

    def trial_times(self, cohort: "Cohort") -> tuple[Floats, Floats]:
        """The month that the protocol gave each visit, and its patient's date of randomisation. NaN if unknown."""


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Patients, their visits and their assays. Missing stays missing, and every patient has a visit."""

    patients: pd.DataFrame  # indexed by sorted text id; covariates as at the first visit, float or text
    visits: Visits
    assays: Assays = field(default_factory=Assays.none)
    files: tuple[Path, ...] = ()  # what was read, so that nothing overwrites it
    account: pd.DataFrame = field(default_factory=pd.DataFrame)  # what became of all that was read
    batches: pd.DataFrame = field(default_factory=pd.DataFrame)  # by id, any site, plate and batch, as text
    unread: Unread | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Columns that nobody asked for, such as telephone numbers, never travel to a cluster or a pickle."""
        return self.__dict__ | {"unread": None}

    def __repr__(self) -> str:
        counts = f"{counted(len(self.patients), 'patient')}, {counted(len(self.visits), 'visit')}"
        if len(self.assays):
            counts += f", {counted(len(self.assays), 'sample')} of {counted(len(self.assays.analytes), 'analyte')}"
        return f"{'Simulated cohort' if self.simulated else 'Cohort'} of {counts}"

    @property
    def simulated(self) -> bool:
        return SOURCE in self.patients and bool((self.patients[SOURCE] == SIMULATED).any())

    @property
    def covariates(self) -> pd.DataFrame:
        """As at the first visit. An outcome is no covariate of itself."""
        return self.patients.take(list(self._covariate_places().values()), axis=1)

    def _covariate_places(self) -> dict[str, int]:
        """Every forecast asks for covariates, and pandas finds columns by place much sooner than by name."""
        others = {SOURCE, *self.outcomes.names}
        return {name: place for place, name in enumerate(self.patients.columns.tolist()) if name not in others}

    @property
    def outcomes(self) -> Outcomes:
        return self.visits.outcomes

    def covariates_at(self, visits: Visits, names: Iterable[str]) -> pd.DataFrame:
        """Those covariates at each of these visits of the cohort: as recorded then, or as the first visit implies."""
        places = self._covariate_places()
        columns = {name: self._covariate_at(visits, name) for name in names if name in places}
        return pd.DataFrame(columns, pd.RangeIndex(len(visits)), copy=False)

    def _covariate_at(self, visits: Visits, name: str) -> pd.Series:
        first = self.patients[name]
        if name in visits.measures:
            return pd.Series(visits.measures[name], dtype=first.dtype)
        values = pd.Series(first.array.take(visits.patient), dtype=first.dtype)
        return (values + (visits.elapsed / 12).round(2)).round(10) if name in ADVANCING else values

    def recorded(self, name: str) -> NDArray[Any] | None:
        """Any column of the data at each visit, whether or not models may learn from it."""
        if name in self.visits.measures:
            return self.visits.measures[name]
        for lasting in (table[name] for table in (self.patients, self.batches) if name in table):
            return lasting.reindex(self.patients.index).to_numpy()[self.visits.patient]
        return self.unread.column(name, self).get(name) if self.unread else None

    def with_covariates(self, names: Sequence[str]) -> Self:
        """The cohort with those covariates too, under those names, where its data has them."""
        cohort = self
        for name in (name for name in names if name not in self.patients):
            if name in self.visits.measures:
                cohort = cohort.with_measure(name, self.visits.measures[name])
            elif self.unread and (found := self.unread.covariate(name, self)):
                cohort = cohort.with_measure(name, found[name])
            elif (bare := name.removeprefix(COVARIATE_PREFIX)) in self.covariates:
                cohort = cohort.with_measure(name, self.covariates_at(self.visits, [bare])[bare].to_numpy())
        return cohort

    def with_measure(self, name: str, values: NDArray[Any]) -> Self:
        """With a covariate that has those values at the visits."""
        first = pd.Series(values[self.visits.rank == 0], self.patients.index, str if values.dtype == object else float)
        visits = replace(self.visits, measures={**self.visits.measures, name: values})
        patients = self.patients.assign(**{name: first})
        order = [*KNOWN_COVARIATES, *sorted({*patients} - {*KNOWN_COVARIATES, SOURCE}), SOURCE]
        return replace(self, patients=patients.filter(order), visits=visits)

    def with_outcomes(self, outcomes: Outcomes) -> Self:
        """The cohort with those outcomes in place of its own. One that its data lacks is blank."""
        if outcomes == self.outcomes:
            return self
        found: Columns = {}
        for outcome in outcomes.scored:
            own = self.outcomes.by_name.get(outcome.name)
            if self.unread and not (own and own.limits == outcome.limits):
                settled, columns = self.unread.outcome(outcome, self)
                outcomes, found = outcomes.updated([settled]), found | columns
        cohort = replace(self, visits=self.visits.with_outcomes(outcomes, found))
        cohort._check_ranges()
        return cohort

    def _check_ranges(self) -> None:
        for outcome, scores in zip(self.outcomes.scored, self.visits.scores.T, strict=True):
            lowest, highest = outcome.limits
            for row in np.flatnonzero((scores < lowest) | (scores > highest))[:1]:
                raise InputError(
                    f"Patient {self.patients.index[self.visits.patient[row]]!r} has {outcome.name} {scores[row]:g} at "
                    f"month {self.visits.month[row]:g}, but it runs from {lowest:g} to {highest:g}. Correct "
                    "one of them."
                )

    def in_steps(self, graded: Outcomes) -> Self:
        return replace(self, visits=self.visits.in_steps(graded))

    def select(self, chosen: Bools) -> Self:
        """The cohort of the chosen patients alone."""
        renumbered: Ints = np.cumsum(chosen) - 1
        visits = self.visits.take(chosen[self.visits.patient])
        assays = self.assays.take(chosen[self.assays.patient])
        return replace(
            self,
            patients=self.patients[chosen],
            visits=replace(visits, patient=renumbered[visits.patient]),
            assays=replace(assays, patient=renumbered[assays.patient]),
        )

    def without_assays(self) -> Self:
        return replace(self, assays=Assays.none())

    def without_covariates(self, names: Sequence[str]) -> Self:
        return replace(self, patients=self.patients.drop(columns=list(names)))

    def visit_table(self) -> pd.DataFrame:
        """A row per visit in the plain format, each with its own covariates."""
        visits, covariates = self.visits, self.covariates_at(self.visits, self.covariates)
        keys = {"patient_id": self.patients.index[visits.patient], "visit_month": visits.month}
        scores = dict(zip(self.outcomes.names, visits.scores.T, strict=True)) | {"state": STATE_NAMES[visits.state]}
        others = {name: visits.measures[name] for name in sorted(visits.measures.keys() - {*covariates, DATE})}
        table = pd.DataFrame(keys | scores | others).join(covariates.rename(columns=_plain_heading))
        table = table.join(self.patients.filter([SOURCE]).join(self.batches), on="patient_id")
        return (
            table.assign(**{DATE: spell_dates(visits.measures[DATE]).astype(str)}) if DATE in visits.measures else table
        )

    def assay_table(self) -> pd.DataFrame:
        """A row per measured value in the plain format."""
        assays = self.assays
        sample, analyte = np.nonzero(~np.isnan(assays.values))
        table = {
            "patient_id": pd.Categorical.from_codes(assays.patient[sample], self.patients.index),
            "visit_month": assays.month[sample],
            "analyte": pd.Categorical.from_codes(analyte, assays.analytes.index),
            "value": assays.values[sample, analyte],
        }
        table |= {name: pd.Categorical(column)[analyte] for name, column in assays.analytes.items()}
        return pd.DataFrame(table | (assays.batches.columns(sample, analyte) if assays.batches else {}))

    def checksum(self) -> str:
        """SHA-256 of all that a model could learn from, whatever files it came in."""
        unused = self.visits.measures.keys() - {*self.covariates, *map(on_column, self.outcomes.names)}
        visits = self.visit_table().drop(columns=list(unused))
        digest = hashlib.sha256(pd.util.hash_pandas_object(visits, index=False).to_numpy().tobytes())
        digest.update("\n".join(self.assays.analytes.index).encode())
        for array in (self.assays.patient.astype(np.int64), self.assays.month, self.assays.values):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def covariate_label(name: str) -> str:
    if name in KNOWN:
        return KNOWN[name].label
    return name.upper() if name in (LEDD, DBS) else name.removeprefix(COVARIATE_PREFIX).replace("_", " ")


def _plain_heading(covariate: str) -> str:
    taken_anyway = covariate in (*KNOWN_COVARIATES, *KNOWN_MEASURES)
    return covariate if taken_anyway else COVARIATE_PREFIX + covariate.removeprefix(COVARIATE_PREFIX)
