"""Time the biomarker screen beside a statsmodels loop over the same regressions, both on one thread.

    python benchmarks/biomarkers.py [DATA]

Without DATA it simulates 200 patients and 1,195 analytes. The loop gets its design matrices ready made
and fits only the tests that the screen made; the screen's time includes all its preparation.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm

from pdforecast.arrays import Floats
from pdforecast.data.cohort import Cohort
from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.parallel import one_blas_thread, workers
from pdforecast.readers import read_cohort
from pdforecast.studies.biomarkers.questions import Association, pose_questions
from pdforecast.studies.biomarkers.screen import features, sample_quality, screen
from pdforecast.studies.eligibility import Eligibility


def statsmodels_test(question: Association, feature: Floats) -> list[float]:
    """What the screen gives: the effect, its standard error, p and interval."""
    regression, x = question.regression, feature[question.samples]
    rows, design = np.isfinite(x), np.column_stack([x, np.ones(len(x)), regression.adjusters])
    model = sm.WLS(regression.outcome[rows], design[rows], regression.weight[rows])
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": regression.patient[rows]}, use_t=True)
    return [fit.params[0], fit.bse[0], fit.pvalues[0], *fit.conf_int()[0]]


def time_loop(cohort: Cohort, tests: pd.DataFrame) -> tuple[float, list[float]]:
    questions = {(each.name, each.outcome): each for each in pose_questions(cohort, sample_quality(cohort.assays))}
    values, columns = (features(cohort.assays.log2()), cohort.assays.analytes.index.get_indexer(tests["analyte"]))
    start = time.process_time()
    effects = [
        statsmodels_test(questions[test.question, test.outcome], values[test.feature][:, column])[0]
        for test, column in zip(tests.itertuples(), columns, strict=True)
    ]
    return time.process_time() - start, effects


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?")
    data = parser.parse_args().data
    cohort = read_cohort(data) if data else simulate_cohort(200, analytes=1195).cohort
    cohort = cohort.select(Eligibility().patients(cohort))
    warnings.filterwarnings("ignore", message=".*rank-deficient")  # adjusters may be collinear
    np.seterr(invalid="ignore")  # and theirs are then the standard errors that are not numbers
    with workers(1), one_blas_thread():
        time_loop(cohort, screen(cohort).head(10))  # so that neither side pays for loading libraries
        start = time.process_time()
        tests = screen(cohort).dropna(subset="p")
        ours = time.process_time() - start
        theirs, effects = time_loop(cohort, tests)
    print(f"{cohort!r}; {len(tests):,} tests")
    print(f"screen {ours:.2f} CPU s, statsmodels {theirs:.1f} CPU s: {theirs / ours:.0f} times as fast")
    print(f"largest difference in an effect: {(tests['effect'] - effects).abs().max():.1e} points")


if __name__ == "__main__":
    main()
