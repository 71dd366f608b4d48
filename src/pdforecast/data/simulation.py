"""Simulated cohorts with known truth, shaped like the observational studies of early Parkinson's disease."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.assays import ANALYTE_COLUMNS, LINEAR, PEPTIDE, Assays
from pdforecast.data.cohort import SIMULATED, SOURCE, Cohort
from pdforecast.data.options import SimulationOptions
from pdforecast.data.splits import random_stream
from pdforecast.data.visits import Visits
from pdforecast.errors import InputError
from pdforecast.options import SEED
from pdforecast.output import Destination, Kind, Output, table_output, write_files
from pdforecast.output.kinds import CSV, has_header
from pdforecast.scale import MAXIMA, MOTOR, PARTS, Medication

MOST_VISITS = 5_000_000
MOST_ASSAY_VALUES = 1_000_000_000
PEPTIDES_PER_PROTEIN = 4
_ASSAY_HEADER = ("patient_id", "visit_month", "analyte", "value", *ANALYTE_COLUMNS)

# Parts I to IV, on the square-root scale.
_CASE_LEVEL, _CONTROL_LEVEL = np.array([2.3, 2.3, 4.5, -0.5]), np.array([1.6, 0.3, 0.9, -2.0])
_LEVEL_SPREAD = np.array([0.75, 0.85, 0.95, 0.8])
_YEARLY_RISE, _RISE_SPREAD = np.array([0.14, 0.17, 0.22, 0.28]), np.array([0.09, 0.11, 0.13, 0.15])
_DRIFT, _DRIFT_MONTHS = np.array([0.3, 0.3, 0.4, 0.5]), 24.0
_NOISE = np.array([0.4, 0.35, 0.45, 0.5])
_CORRELATION = np.array([[1, 0.6, 0.3, 0.3], [0.6, 1, 0.55, 0.35], [0.3, 0.55, 1, 0.2], [0.3, 0.35, 0.2, 1]])
_ON_SHARE = 0.78  # of the OFF score that remains when medication works


@dataclass(frozen=True)
class Simulation:
    """A cohort and the truth behind it."""

    cohort: Cohort
    truth: pd.DataFrame  # a row per visit: group, biomarker level, and each part without noise or medication
    planted: str | None  # the analyte that carries the biomarker

    def save(self, folder: Destination, *, force: bool = False) -> None:
        """Write `visits.csv`, `assays.csv` and `truth.csv`. A real cohort there is replaced only with `force`."""
        write_files(self.files(folder), force=force)

    def files(self, folder: Destination) -> dict[Path, Output]:
        kind = Kind("simulated table", CSV, _is_simulated)
        return {
            Path(folder, "visits.csv"): Output(self.cohort.visit_table(), kind),
            Path(folder, "assays.csv"): Output(self.cohort.assay_table(), kind),
            Path(folder, "truth.csv"): table_output(self.truth.round(3), kind.noun),
        }


class _People(NamedTuple):
    control: Bools
    age: Floats
    male: Bools
    biomarker: Floats  # standard normal
    treated_from: Floats  # month


def simulate_cohort(
    patients: int = SimulationOptions.patients,
    seed: int = SEED,
    *,
    analytes: int = SimulationOptions.analytes,
    biomarker: float = SimulationOptions.biomarker,
    controls: float = 0.15,
    visits: int | None = None,
) -> Simulation:
    """Simulate a cohort.

    `biomarker` plants one: the points a year that part III of a case gains for each standard deviation
    of the first analyte. `controls` is their share. `visits` gives everyone that many, without dropout.
    """
    _check_size(patients, analytes, biomarker, controls, visits)
    rng = random_stream(seed, "simulation")
    people = _draw_people(patients, controls, rng)
    patient, month = _draw_schedule(people, visits, rng)
    course = _draw_course(people, patient, month, biomarker, rng)
    examined = _examine(people, patient, month, course, rng)
    cohort = Cohort(_patient_table(people, seed), examined, _draw_assays(people, examined, analytes, rng))
    planted = cohort.assays.analytes.index[0] if biomarker else None
    return Simulation(cohort, _truth_table(cohort, people, course, planted), planted)


def _is_simulated(table: Path) -> bool:
    """Every row names the simulated source or a simulated protein. There are no assays without analytes."""
    with table.open("rb") as file:
        marks = {SIMULATED.encode() in line or b",SIM0" in line for line in islice(file, 1, None)}
    return marks == {True} or (not marks and has_header(table, _ASSAY_HEADER))


def _check_size(patients: int, analytes: int, biomarker: float, controls: float, visits: int | None) -> None:
    rows = patients * (15 if visits is None else visits)
    if patients < 1 or not 1 <= rows <= MOST_VISITS:
        raise InputError(f"{patients} patients would make {rows} visits. Ask for 1 to {MOST_VISITS:,} visits.")
    if not 0 <= analytes * rows // 4 <= MOST_ASSAY_VALUES or analytes < 0:
        raise InputError(f"analytes is {analytes}. Give 0 to {4 * MOST_ASSAY_VALUES // rows:,} at this size.")
    if not abs(biomarker) <= 20 or (biomarker and not analytes):
        raise InputError(f"biomarker is {biomarker}. Give up to 20 points a year, and at least one analyte.")
    if not 0 <= controls <= 1:
        raise InputError(f"controls is {controls}. Give a share from 0 to 1.")


def _draw_people(count: int, controls: float, rng: Generator) -> _People:
    control = rng.random(count) < controls
    return _People(
        control,
        age=rng.normal(63, 9, count).clip(35, 88).round(1),
        male=rng.random(count) < 0.62,
        biomarker=rng.standard_normal(count),
        treated_from=np.where(control, np.inf, rng.gamma(2, 10, count) - 4),
    )


def _draw_schedule(people: _People, visits: int | None, rng: Generator) -> tuple[Ints, Floats]:
    count = len(people.control)
    if visits is None:
        planned = np.array([0, 3, 6, 9, 12, 18, 24, 30, 36, 42, 48, 54, 60, 72, 84], dtype=float)
        leaves = rng.exponential(110 * np.exp((63 - people.age) / 40))
        attends = (planned <= leaves[:, None]) & (rng.random((count, len(planned))) > 0.1)
        attends &= ~people.control[:, None] | (planned % 12 == 0)
        attends[:, 0] = True
    else:
        planned = np.arange(visits) * min(6, 120 / visits)
        attends = np.ones((count, visits), dtype=bool)
    patient, step = np.nonzero(attends)
    slack = np.diff(planned, prepend=0).clip(max=3) / 3
    return patient, (planned[step] + slack[step] * rng.uniform(-1, 1, len(step))).round(2)


def _correlated(count: int, rng: Generator) -> Floats:
    return rng.standard_normal((count, len(PARTS))) @ np.linalg.cholesky(_CORRELATION).T


def _draw_course(people: _People, patient: Ints, month: Floats, biomarker: float, rng: Generator) -> Floats:
    """True severity on the square-root scale. Below zero is the margin before any symptom shows."""
    count, case = len(people.control), ~people.control[:, None]
    spread = np.where(case, 1, 0.55)
    level = np.where(case, _CASE_LEVEL, _CONTROL_LEVEL) + spread * _LEVEL_SPREAD * _correlated(count, rng)
    pace = 1 + 0.02 * (people.age - 63) + 0.15 * (people.male - 0.62)
    rise = np.where(case, _YEARLY_RISE * pace[:, None] + _RISE_SPREAD * _correlated(count, rng), 0.01)
    years = month[:, None] / 12
    course = level[patient] + rise[patient] * years + spread[patient] * _draw_drift(patient, month, rng)
    extra = (biomarker * people.biomarker * ~people.control)[patient] * years[:, 0]
    course[:, MOTOR] = np.sqrt((course[:, MOTOR].clip(0) ** 2 + extra).clip(0))
    return course


def _draw_drift(patient: Ints, month: Floats, rng: Generator) -> Floats:
    drift = _DRIFT * _correlated(len(month), rng)
    rank = np.arange(len(month)) - np.searchsorted(patient, patient)
    for step in range(1, rank.max() + 1):
        rows = np.flatnonzero(rank == step)
        kept = np.exp((month[rows - 1] - month[rows]) / _DRIFT_MONTHS)[:, None]
        drift[rows] = kept * drift[rows - 1] + np.sqrt(1 - kept**2) * drift[rows]
    return drift


def _examine(people: _People, patient: Ints, month: Floats, course: Floats, rng: Generator) -> Visits:
    count = len(month)
    treated = month >= people.treated_from[patient]
    on = treated & (rng.random(count) < rng.beta(2, 1.5, len(people.control))[patient])
    scores = (course + _NOISE * rng.standard_normal(course.shape)).clip(0) ** 2
    scores[:, MOTOR] *= np.where(on, _ON_SHARE, 1)
    scores = scores.round().clip(0, MAXIMA)
    scores[~treated, -1] = np.nan
    scores[rng.random(scores.shape) < 0.01] = np.nan
    recorded = treated & (rng.random(count) > 0.1)
    state = np.where(recorded, np.where(on, Medication.ON, Medication.OFF), Medication.UNKNOWN)
    return Visits(patient, month, scores, state.astype(np.int8), np.full(count, np.nan))


def _draw_assays(people: _People, visits: Visits, analytes: int, rng: Generator) -> Assays:
    """Peptides that share a protein move together, samples differ in intensity, and faint values go absent."""
    if not analytes:
        return Assays.none()
    sampled = (visits.rank == 0) | (rng.random(len(visits)) < 0.3)
    patient, protein = visits.patient[sampled], np.arange(analytes) // PEPTIDES_PER_PROTEIN

    def normal(*shape: int) -> Floats:
        return rng.standard_normal(shape, dtype=np.float32)

    trait = 0.6 * normal(len(people.control), protein[-1] + 1)[:, protein] + 0.8 * normal(len(people.control), analytes)
    trait[:, 0] = people.biomarker
    typical = rng.uniform(11.5, 20, analytes).astype(np.float32)
    typical[0] = 17
    values = np.empty((len(patient), analytes), np.float32)
    for rows in np.array_split(np.arange(len(patient)), 1 + values.size // 2**22):
        log2 = typical + 0.6 * trait[patient[rows]] + 0.2 * normal(len(rows), analytes) + 0.2 * normal(len(rows), 1)
        values[rows] = np.where(log2 + 0.7 * normal(len(rows), analytes) > 12, np.exp2(log2).round(), np.nan)
    taken = np.flatnonzero(~np.isnan(values).all(axis=1))
    return Assays(patient, visits.month[sampled], values, _analyte_table(protein)).take(taken)


def _analyte_table(protein: Ints) -> pd.DataFrame:
    proteins = [f"SIM{number + 1:06d}" for number in protein]
    names = [f"{name}_{'ABCD'[index % PEPTIDES_PER_PROTEIN]}" for index, name in enumerate(proteins)]
    return pd.DataFrame({"kind": PEPTIDE, "protein": proteins, "scale": LINEAR}, pd.Index(names, name="analyte"))


def _patient_table(people: _People, seed: int) -> pd.DataFrame:
    """Another seed gives other people, and so other ids: one cohort can then validate another."""
    count = len(people.control)
    prefix = f"S{seed}-" if seed else "S"
    ids = [f"{prefix}{number:0{max(4, len(str(count)))}d}" for number in range(1, count + 1)]
    columns = {"age": people.age, "sex": np.where(people.male, "male", "female"), SOURCE: SIMULATED}
    return pd.DataFrame(columns, pd.Index(ids, name="patient_id"))


def _truth_table(cohort: Cohort, people: _People, course: Floats, planted: str | None) -> pd.DataFrame:
    patient = cohort.visits.patient
    table = {
        "patient_id": cohort.patients.index[patient],
        "visit_month": cohort.visits.month,
        "group": np.where(people.control, "control", "case")[patient],
        "planted_analyte": planted or "",
        "biomarker": people.biomarker[patient],
    }
    scores = (course.clip(0) ** 2).clip(max=MAXIMA)
    return pd.DataFrame(table | {f"true_{part}": scores[:, index] for index, part in enumerate(PARTS)})
