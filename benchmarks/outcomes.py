"""What more outcomes cost, and what the default model makes of measures that change, on fresh simulated cohorts.

python benchmarks/outcomes.py [time] [measures] [--seed N]
"""

import argparse
import secrets
import time

import numpy as np
import pandas as pd

import pdforecast
from pdforecast.data.scales import KNOWN, MOTOR, PARTS
from pdforecast.data.targets import horizon_pairs

TEN_OUTCOMES = [*KNOWN, "noise_01:-6:6"]
TRAINING, TESTED, REPEATS = 300, 2000, 5


def simulated(patients: int, seed: int, **options) -> pdforecast.Cohort:
    return pdforecast.simulate_cohort(patients, seed, analytes=0, **options).cohort


def seconds_to_fit(visits: pd.DataFrame, outcomes) -> float:
    start = time.perf_counter()
    pdforecast.fit(pdforecast.read_cohort(visits, outcomes=outcomes, covariates=["age", "sex", "ledd", "dbs"]))
    return time.perf_counter() - start


def time_outcomes(seed: int) -> None:
    pdforecast.fit(simulated(40, seed))  # loads the libraries and compiled loops
    print("| Patients | Four outcomes, s | Ten, s | Ratio |\n|---|---|---|---|")
    for patients in (100, 1000, 5000):
        visits = simulated(patients, seed, noise_measures=1).visit_table()
        visits = visits.rename(columns={"covariate_noise_01": "noise_01"})
        four, ten = (seconds_to_fit(visits, outcomes) for outcomes in (PARTS, TEN_OUTCOMES))
        print(f"| {patients:,} | {four:.1f} | {ten:.1f} | {ten / four:.1f} |", flush=True)


def errors(train: pdforecast.Cohort, pairs) -> pd.DataFrame:
    predictions = pdforecast.fit(train).predict(pairs.past, pairs.months_ahead)
    return pd.DataFrame({part: pairs.later.column(part) - predictions[part].mean for part in PARTS})


def share_recovered(seed: int) -> float:
    """Of the slope of a blind model's part III errors on the warning sign, the share that seeing the sign removes."""
    train, test = simulated(TRAINING, seed, warning_sign=3), simulated(TESTED, seed + 1, warning_sign=3)
    pairs = horizon_pairs(test, [12])
    sign = pd.Series(test.visits.measures["warning_sign"][pairs.past.origins])
    seeing, blind = (errors(each, pairs)[MOTOR] for each in (train, train.without_covariates(["warning_sign"])))
    return 1 - sign.cov(seeing) / sign.cov(blind)


def cost_of_noise(seed: int) -> float:
    pairs = horizon_pairs(simulated(TESTED, seed + 1, noise_measures=20), [6, 12, 24])
    noisy, plain = (
        np.sqrt((errors(simulated(TRAINING, seed, noise_measures=count), pairs) ** 2).mean()).mean()
        for count in (20, 0)
    )
    return noisy / plain - 1


def judge_measures(seed: int) -> None:
    for name, figure in {
        "Share of a warning sign recovered": share_recovered,
        "Cost of 20 noise": cost_of_noise,
    }.items():
        values = np.array([figure(seed + 2 * repeat) for repeat in range(REPEATS)])
        print(
            f"{name}: {values.mean():.2%} ({values.min():.2%} to {values.max():.2%} in {REPEATS} cohorts)", flush=True
        )


def main() -> None:
    jobs = {"time": time_outcomes, "measures": judge_measures}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=list(jobs))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    print(f"Seed {options.seed}")
    for job in options.jobs:
        jobs[job](options.seed)


if __name__ == "__main__":
    main()
