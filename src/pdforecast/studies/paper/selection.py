"""The paper's feature selection (section 3.3) on the whole cohort. Models choose within their own folds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from pdforecast.arrays import Bools, Floats
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.medication import Medication
from pdforecast.data.scales import PARTS, USUAL
from pdforecast.models.paper.inputs import NUMERIC_INPUTS, numeric_inputs
from pdforecast.models.paper.peptides import CHOSEN, rank_peptides, scored_samples
from pdforecast.studies.profile.columns import treatments


@dataclass(frozen=True, eq=False)
class Selection:
    correlations: pd.DataFrame  # Figure 2
    peptides: pd.DataFrame  # ranked, with the number of folds that chose each
    densities: pd.DataFrame  # Figure 3
    inputs: pd.DataFrame  # the preprocessing of the networks' numeric inputs


def describe_selection(cohort: Cohort, chosen_in_folds: list[str]) -> Selection:
    peptides, past = rank_peptides(cohort), History.at_every_visit(cohort)
    peptides["folds"] = peptides["analyte"].map(chosen_in_folds.count)
    inputs = pd.DataFrame(numeric_inputs(past), columns=[each.label for each in NUMERIC_INPUTS])
    best = peptides["analyte"][:CHOSEN].tolist()
    return Selection(_correlations(cohort, best), peptides, _densities(cohort, best), treatments(inputs, past.patient))


def _correlations(cohort: Cohort, peptides: list[str]) -> pd.DataFrame:
    """Pearson's, each over the visits that have both values. A peptide is 1 if present and 0 if absent."""
    visits, samples = cohort.visits, scored_samples(cohort)
    table = pd.DataFrame(visits.scores, columns=[USUAL.labels[part] for part in PARTS])
    table["Visit month"] = visits.month
    table["On"], table["Off"] = visits.state == Medication.ON, visits.state == Medication.OFF
    for number, name in enumerate(peptides, 1):
        presence = pd.Series(_present(cohort, name)[samples.rows], dtype=float)
        table[f"Peptide {number}"] = presence.groupby(samples.visit).last()
    return table.loc[:, table.nunique() > 1].corr()


def _densities(cohort: Cohort, peptides: list[str]) -> pd.DataFrame:
    samples = scored_samples(cohort)
    grid = np.arange(samples.total.max(initial=0) + 15)
    rows = [
        (name, presence, total, value)
        for name in peptides
        for present in [_present(cohort, name)[samples.rows]]
        for presence, side in (("Present", present), ("Absent", ~present))
        for total, value in zip(grid, density(samples.total[side], len(grid)), strict=True)
    ]
    return pd.DataFrame(rows, columns=["analyte", "presence", "total", "density"])


def density(scores: Floats, points: int) -> Floats:
    """A Gaussian kernel estimate at 0, 1, 2 and so on, with Scott's bandwidth. No mass is lost below 0."""
    counts = np.bincount(scores.round().astype(int), minlength=points)
    return gaussian_filter1d(counts / len(scores), max(1.0, scores.std() * len(scores) ** -0.2), mode="reflect")


def _present(cohort: Cohort, analyte: str) -> Bools:
    return ~np.isnan(cohort.assays.values[:, cohort.assays.analytes.index.get_loc(analyte)])
