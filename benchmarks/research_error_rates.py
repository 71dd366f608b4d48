"""Error rates and power of the biomarker study, over more simulations than the tests can afford.

    python benchmarks/research_error_rates.py screen|assays|verdict|batches [--cohorts N]

The clinical model is `ridge` unless `--model` names another, since it is refitted for every cohort.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.data.targets import training_pairs
from pdforecast.forecasting.assay_effect import fit_assay_effect
from pdforecast.forecasting.training import out_of_fold
from pdforecast.parallel import one_blas_thread
from pdforecast.readers import read_cohort
from pdforecast.studies.biomarkers.gain import measure_gain
from pdforecast.studies.biomarkers.screen import features, screen

Figures = dict[str, float]


def screen_rates(seed: int, model: str) -> Figures:
    cohort = simulate_cohort(200, seed, analytes=1000).cohort
    tests = screen(cohort).dropna(subset="p")
    wrong = (tests["q"] <= 0.05).groupby(tests["question"]).any()
    planted = screen(plant(cohort, 1.0)).set_index(["analyte", "outcome", "test"])
    hit = planted.loc[cohort.assays.analytes.index[0], "updrs_3", "abundance_progression"]
    return {
        **{f"p below {level}": (tests["p"] < level).mean() for level in (0.05, 0.001)},
        **{f"any false discovery for {question}": found for question, found in wrong.items()},
        "planted marker found": hit["q"] <= 0.05,
        "its effect inside the interval": hit["lower"] <= 1 <= hit["upper"],
    }


def plant(cohort: Cohort, effect: float) -> Cohort:
    """Add exactly `effect` points of part III a year for each SD of the first analyte, as first measured."""
    first = np.unique(cohort.assays.patient, return_index=True)[1]
    marker, scores = features(cohort.assays.log2())["abundance"][first, 0], cohort.visits.scores.copy()
    scores[:, 2] += effect * marker[cohort.visits.patient] * cohort.visits.month / 12
    return replace(cohort, visits=replace(cohort.visits, scores=scores))


def assay_rates(seed: int, model: str) -> Figures:
    return {f"used at biomarker {size}": _uses_assays(seed, model, size) for size in (0, 1, 1.5, 2)}


def _uses_assays(seed: int, model: str, biomarker: float) -> bool:
    cohort = simulate_cohort(300, seed, analytes=1000, biomarker=biomarker).cohort
    pairs = training_pairs(cohort)
    forecast, fold = out_of_fold(cohort, model, seed, pairs)
    return bool(fit_assay_effect(cohort, pairs, pairs.later.scores - forecast, fold).params)


def verdict_rates(seed: int, model: str) -> Figures:
    figures: Figures = {}
    for size in (0, 2):
        gain = measure_gain(simulate_cohort(200, seed, analytes=200, biomarker=size).cohort, model, 99, seed)
        assert gain
        figures |= {f"yes at biomarker {size}": gain.helps, f"p <= 0.05 at biomarker {size}": gain.p <= 0.05}
    return figures


def batch_rates(seed: int, model: str) -> Figures:
    figures: Figures = {}
    for size in (0, 2):
        cohort = in_batches(simulate_cohort(200, seed, analytes=200, biomarker=size).cohort, seed)
        gain, tests = measure_gain(cohort, model, 99, seed), screen(cohort).query("question == 'progression'")
        assert gain
        real = (tests["analyte"] == cohort.assays.analytes.index[0]) & bool(size)
        figures |= {
            f"yes at biomarker {size}": gain.helps,
            f"p <= 0.05 at biomarker {size}": gain.p <= 0.05,
            f"any false discovery at biomarker {size}": (tests["q"][~real] <= 0.05).any(),
            f"marker found at biomarker {size}": (tests["q"][real] <= 0.05).any(),
        }
    return figures


def in_batches(cohort: Cohort, seed: int) -> Cohort:
    """Put patients at 12 sites and on 6 plates. Each shifts part III's rate, and every analyte by about its SD."""
    rng, visits, assays = np.random.default_rng(seed), cohort.visit_table(), cohort.assay_table()
    for table, name, count in ((visits, "site", 12), (assays, "plate", 6)):
        group = pd.Series(rng.integers(count, size=len(cohort.patients)), cohort.patients.index)
        of_visit, of_value = (group[each["patient_id"]].to_numpy() for each in (visits, assays))
        visits["updrs_3"] += rng.uniform(0, 3, count)[of_visit] * visits["visit_month"] / 12
        shifts = rng.normal(0, 0.6, (count, len(cohort.assays.analytes)))
        assays["value"] *= np.exp2(shifts[of_value, assays["analyte"].cat.codes])
        table[name] = group[table["patient_id"]].to_numpy()
    return read_cohort(visits.assign(updrs_3=visits["updrs_3"].clip(upper=132)), assays)


def main() -> None:
    studies = {
        "screen": screen_rates,
        "assays": assay_rates,
        "verdict": verdict_rates,
        "batches": batch_rates,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--cohorts", type=int, default=100)
    parser.add_argument("--model", default="ridge")
    options = parser.parse_args()
    with one_blas_thread():
        rates = pd.DataFrame([studies[options.study](seed, options.model) for seed in range(options.cohorts)])
    print(rates.astype(float).agg(["mean", "sem"]).T.round(4).to_string())


if __name__ == "__main__":
    main()
