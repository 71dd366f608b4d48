"""The power and alpha of each design at the size that `trial` gives, on fresh patients whom it never saw.

    python benchmarks/trials.py lines|skewed|simulator [--cohorts N] [--patients N] [--trials N] [--seed N]

Each cohort sizes a trial and fits a model. Trials of that size then draw on new patients from the same source. The
treated have their true progression slowed, so a size that counted a rebound or missed the leavers would fall short.
"""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import pdforecast
from pdforecast.parallel import one_blas_thread
from pdforecast.studies.trial.analyses import RepeatedMeasures, log_hazard_ratios
from pdforecast.studies.trial.events import first_events

MONTHS, FRESH = np.arange(0, 37, 6.0), 20_000
SCHEDULE = MONTHS[1:5]


class Source(NamedTuple):
    draw: Callable[[int, int], pd.DataFrame]  # visits, with the endpoint and its `truth`
    options: dict[str, Any]
    highest: float = np.inf  # baseline that may enter


def as_visits(scores: np.ndarray, truth: np.ndarray, seed: int) -> pd.DataFrame:
    ids = np.char.add(f"{seed}-", np.arange(len(scores)).astype(str)).repeat(len(MONTHS))
    columns = {"updrs_3": scores.round().clip(0, 132).ravel(), "truth": truth.ravel()}
    return pd.DataFrame({"patient_id": ids, "visit_month": np.tile(MONTHS, len(scores))} | columns)


def lines(patients: int, seed: int) -> pd.DataFrame:
    """Each patient has a line of their own, with normal noise."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(28, 7, (patients, 1)) + rng.normal(3, 2.5, (patients, 1)) * MONTHS / 12
    return as_visits(truth + rng.normal(0, 4, truth.shape), truth, seed)


def skewed(patients: int, seed: int) -> pd.DataFrame:
    """A line and a random walk on the root scale, with heavy-tailed noise. The severe progress faster."""
    rng = np.random.default_rng(seed)
    start, pace = rng.normal(size=(2, patients, 1))
    root = 4.7 + 0.7 * start + 0.25 * (1 + 0.3 * start + 0.6 * pace) * MONTHS / 12
    root += 0.12 * rng.normal(size=root.shape).cumsum(axis=1)
    return as_visits((root + 0.33 * rng.standard_t(6, root.shape)) ** 2, root**2, seed)


def simulator(patients: int, seed: int) -> pd.DataFrame:
    simulation = pdforecast.simulate_cohort(patients, seed, analytes=0, controls=0, visits=9, measures=False)
    return simulation.cohort.visit_table().assign(truth=simulation.truth["true_updrs_2"])


SOURCES = {
    "lines": Source(lines, {"endpoint": "updrs_3", "entry": "visit_month=0,updrs_3<=30", "ratio": 2}, highest=30),
    "skewed": Source(skewed, {"endpoint": "updrs_3"}),
    "simulator": Source(simulator, {"endpoint": "updrs_2", "slowing": 0.5}),
}


def with_leavers(visits: pd.DataFrame, endpoint: str, seed: int) -> pd.DataFrame:
    """After a visit that shows more worsening, a patient is likelier to leave."""
    by_patient = visits.groupby("patient_id")[endpoint]
    worsening = (visits[endpoint] - by_patient.transform("first")).fillna(0)
    leaves = np.random.default_rng([seed, 1]).random(len(visits)) < 0.04 + 0.15 * (worsening > worsening.std())
    leaves = pd.Series(leaves, visits.index)
    return visits[leaves.groupby(visits["patient_id"]).cumsum() - leaves == 0]


def at_months(visits: pd.DataFrame, column: str) -> pd.DataFrame:
    """At baseline and the schedule's visits."""
    visits = visits.assign(visit_month=(visits["visit_month"] / 3).round() * 3)
    return visits.pivot_table(column, "patient_id", "visit_month")[[0, *SCHEDULE]]


def measure(source: Source, seed: int, arguments: argparse.Namespace) -> pd.DataFrame:
    endpoint, fresh = source.options["endpoint"], source.draw(FRESH, 10_000 + seed)
    cohort = with_leavers(source.draw(arguments.patients, seed), endpoint, seed).drop(columns="truth")
    design = pdforecast.trial(
        cohort, model=arguments.model, visits=SCHEDULE, min_motor=0, seed=seed, trials=200, **source.options
    )
    scores = at_months(fresh, endpoint).dropna().loc[lambda table: table[0] <= source.highest]
    first = fresh.drop(columns="truth").drop_duplicates("patient_id")
    forecasts = pdforecast.fit(cohort, arguments.model, seed).reporting([endpoint]).forecast(first, [3, *SCHEDULE])
    forecasts = forecasts.pivot(index="patient_id", columns="horizon", values="mean").loc[scores.index].to_numpy()
    progression = at_months(fresh, "truth").loc[scores.index].diff(axis=1).sum(axis=1).to_numpy()
    rng, rates = np.random.default_rng(seed), {}
    for row in design.sizes.itertuples():
        rise = (forecasts[:, -1] - forecasts[:, 0]).round(6)
        taken = np.lexsort((rng.random(len(rise)), -rise))[: round(row.share * len(rise))]
        benefits = {"power": design.options.slowing * progression[taken].mean(), "alpha": 0}
        pool = scores.to_numpy()[taken], forecasts[taken, 1:]
        rates[row.design] = {"per_arm": row.per_arm} | {
            name: np.mean([run_trials(design, row, *pool, benefit, rng) for _ in range(arguments.trials // 50)])
            for name, benefit in benefits.items()
        }
    return pd.DataFrame(rates).T


def run_trials(design: Any, row: Any, scores: np.ndarray, forecasts: np.ndarray, benefit: float, rng: Any) -> float:
    """The share of 50 trials that are significant."""
    rows = rng.integers(len(scores), size=(50, int(row.total)))
    arm = np.broadcast_to(1 * (np.arange(row.total) >= row.per_arm), rows.shape)
    gain = benefit * SCHEDULE / SCHEDULE[-1] / (scores[:, 1:] > 0).mean(axis=0)  # for those who have a point to lose
    baseline, later = scores[rows, 0], scores[rows, 1:] - arm[..., None] * gain
    later = np.floor(later + rng.random(later.shape)).clip(min=0)  # whole scores with that mean
    later[rng.random(rows.shape)[..., None] > (1 - design.options.dropout) ** (SCHEDULE / SCHEDULE[-1])] = np.nan
    forecast = forecasts[rows] if row.covariates > 1 else None
    if row.analysis == "cox":
        p = time_to_event(design, arm, baseline, later, forecast)
    else:
        measures = RepeatedMeasures(arm, baseline * (row.covariates > 0), later - baseline[..., None], forecast)
        p = (measures if row.analysis == "mmrm" else measures.at(-1)).effects().p[:, 0, -1]
    return np.mean(p < design.options.alpha)


def time_to_event(design: Any, arm: np.ndarray, baseline: np.ndarray, later: np.ndarray, forecast: Any) -> np.ndarray:
    name = design.endpoint.outcome.name
    events, at_risk = first_events(design.milestone, {name: baseline.ravel()}, {name: later.reshape(arm.size, -1)})
    events = events._make(each.reshape(arm.shape) for each in ((events.visit + 1) * at_risk, events.happened))
    covariates = np.dstack([baseline] if forecast is None else [baseline, forecast[..., -1]])
    return log_hazard_ratios(arm, covariates, events).p[:, 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=SOURCES)
    for name, default in {"cohorts": 20, "patients": 3_000, "trials": 250, "seed": 100}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--model", default="mixed")
    arguments = parser.parse_args()
    source, seeds = SOURCES[arguments.source], range(arguments.seed, arguments.seed + arguments.cohorts)
    with one_blas_thread():
        rates = pd.concat([measure(source, seed, arguments) for seed in seeds])
    print(rates.groupby(level=0, sort=False).agg(["mean", "sem"]).round(3).to_string())


if __name__ == "__main__":
    main()
