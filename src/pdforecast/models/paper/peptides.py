"""The paper's peptide selection: whose mere presence in a sample shifts the total score?"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Ints, Params
from pdforecast.data.assays import PEPTIDE
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.scales import TOTAL, USUAL
from pdforecast.data.targets import WIDEST_WINDOW
from pdforecast.data.visits import latest_at_or_before
from pdforecast.features.association import association_z, patient_starts

CHOSEN = 5
LANDMARKS = 10
FEWEST_ON_EACH_SIDE = 5  # with the peptide, and without it
BLOCK = 2**21  # values ranked at a time


class ScoredSamples(NamedTuple):
    rows: Ints  # of the cohort's assays
    visit: Ints  # row of the cohort's visits
    total: Floats  # parts I + II + III at that visit


def scored_samples(cohort: Cohort) -> ScoredSamples:
    """The samples taken at a visit with a total score, or within two months of one."""
    assays, totals = cohort.assays, cohort.visits.score(USUAL[TOTAL])
    scored = np.flatnonzero(~np.isnan(totals))
    visits = cohort.visits.take(scored)
    before = latest_at_or_before(visits.patient, visits.month, assays.patient, assays.month)
    soon = latest_at_or_before(visits.patient, visits.month, assays.patient, assays.month + WIDEST_WINDOW)
    gaps = np.abs(np.append(visits.month, np.inf)[np.stack([before, soon])] - assays.month)
    rows = np.flatnonzero(gaps.min(axis=0) <= WIDEST_WINDOW)
    visit = scored[np.where(gaps[0] <= gaps[1], before, soon)[rows]]
    return ScoredSamples(rows, visit, totals[visit])


def rank_peptides(cohort: Cohort) -> pd.DataFrame:
    """Peptides (or, if there are none, all analytes) by the evidence that presence shifts the total.

    The order is by |z| and not by the shift, which is largest by chance for peptides that are rarely absent.
    """
    samples, kinds = scored_samples(cohort), cohort.assays.analytes["kind"].to_numpy()
    columns = np.flatnonzero((kinds == PEPTIDE) | (PEPTIDE not in kinds))
    blocks = np.array_split(columns, 1 + len(columns) * len(samples.rows) // BLOCK)
    table = pd.concat([_shifts(cohort, samples, block) for block in blocks])
    return table.sort_values("z", key=np.abs, ascending=False, kind="stable").reset_index()


def fit_peptides(train: Cohort) -> Params:
    """The chosen peptides, then landmarks: the analytes most often present, which identify the panel."""
    assays, chosen = train.assays, rank_peptides(train)["analyte"][:CHOSEN].tolist()
    absences = np.isnan(assays.values).sum(axis=0)
    landmarks = assays.analytes.index[np.argsort(absences, kind="stable")].drop(chosen)[:LANDMARKS]
    names = [*chosen, *landmarks] if chosen else []
    return {
        "names": np.array(names, dtype=str),
        "scales": assays.analytes.loc[names, "scale"].to_numpy(str),
        "chosen": np.array(len(chosen)),
    }


def chosen_peptides(params: Params) -> list[str]:
    return params["names"][: params["chosen"]].tolist()


def peptide_presence(params: Params, past: History) -> Floats:
    """(origins, 1 + CHOSEN): whether there is a sample, then 1 for present and -1 for absent in the latest.

    Without a sample nothing is known, and all are 0. So too for a sample from another panel.
    """
    present = ~np.isnan(past.latest_sample(params["names"].tolist(), params["scales"].tolist()).log2)
    sampled = present.any(axis=1, keepdims=True)
    signs = np.where(present[:, : params["chosen"]], 1.0, -1.0) * sampled
    return np.column_stack([sampled, signs, np.zeros((len(past), CHOSEN - params["chosen"]))])


def _shifts(cohort: Cohort, samples: ScoredSamples, columns: Ints) -> pd.DataFrame:
    patient = cohort.assays.patient[samples.rows]
    present = ~np.isnan(cohort.assays.values[np.ix_(samples.rows, columns)])
    patients = [np.logical_or.reduceat(side, patient_starts(patient)).sum(axis=0) for side in (present, ~present)]
    varied = np.minimum(*patients) >= FEWEST_ON_EACH_SIDE
    present = present[:, varied]
    with_it, without = (samples.total @ side / side.sum(axis=0) for side in (present, ~present))
    table = {
        "samples_present": present.sum(axis=0),
        "samples_absent": (~present).sum(axis=0),
        "total_present": with_it,
        "total_absent": without,
        "shift": with_it - without,
        "z": association_z(present, samples.total, patient),
    }
    return pd.DataFrame(table, cohort.assays.analytes.index[columns[varied]].rename("analyte"))
