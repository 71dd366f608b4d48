"""Scoring forecasters on patients that they never saw. Every figure derives from one table of predictions."""

from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np
import pandas as pd

from pdforecast.arrays import Ints
from pdforecast.data.cohort import STATE_NAMES, Cohort
from pdforecast.data.scales import PARTS
from pdforecast.data.splits import assign_folds, random_stream
from pdforecast.data.targets import Pairs, horizon_pairs, match_window, training_pairs
from pdforecast.errors import InputError
from pdforecast.forecasting.calibration import FEWEST_TO_CALIBRATE
from pdforecast.forecasting.forecaster import LAST_SCORE, Forecaster
from pdforecast.forecasting.options import ENSEMBLE, Question
from pdforecast.forecasting.prediction import thresholds_of
from pdforecast.forecasting.training import fit_forecasters, members_of, model_named, require_follow_up
from pdforecast.parallel import run_all
from pdforecast.prose import counted
from pdforecast.studies.evaluation.characteristics import characteristics
from pdforecast.studies.evaluation.options import EvaluationOptions
from pdforecast.studies.evaluation.subgroups import subgroup_table, worsening_calibration
from pdforecast.studies.metrics import ALL, compared_errors, overall
from pdforecast.studies.omissions import unscored_horizons, unscored_outcomes, usual_gap

DEFAULT_MODELS = (ENSEMBLE, *members_of(ENSEMBLE), "ridge")


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    cohort: Cohort  # the development data
    test: Cohort | None  # the external data, or None for cross-validation
    predictions: pd.DataFrame  # a row per model, origin, horizon and observed outcome
    metrics: pd.DataFrame  # by model, outcome and horizon, with the paired difference in RMSE from `last`
    calibration: pd.DataFrame  # of `p_worse`
    subgroups: pd.DataFrame
    forecasters: tuple[Forecaster, ...]  # each model as fitted in the first fold, for its specification
    omissions: tuple[str, ...]  # a sentence for each outcome or horizon that could not be scored in full
    question: Question
    windows: dict[float, float]  # for each horizon, how many months a visit may lie from it
    folds: int
    repeats: int
    seed: int

    def __repr__(self) -> str:
        return self.verdict

    @property
    def overall(self) -> pd.DataFrame:
        """A row per model, averaged over outcomes and pooled over horizons, best first."""
        return overall(self.metrics).sort_values("rmse", kind="stable").set_index("model")

    @property
    def best(self) -> str:
        """The most accurate model other than the baseline, if there is another."""
        return next((model for model in self.overall.index if model != LAST_SCORE), LAST_SCORE)

    @property
    def verdict(self) -> str:
        return " ".join([self._comparison(), *self._by_outcome(), *self.omissions])

    @property
    def patients(self) -> int:
        """How many were scored."""
        return int(self.predictions["patient_id"].nunique())

    def _comparison(self) -> str:
        best, last = self.overall.loc[self.best], self.overall.loc[LAST_SCORE]
        coverage = f"Its {100 * self.question.level:g}% intervals held {best['coverage']:.0%} of the later scores."
        if self.best == LAST_SCORE:
            return (
                f"Carrying the last score forward gives an RMSE of {last['rmse']:.2f} "
                f"{self.cohort.outcomes.unit}. {coverage}"
            )
        figures = f"RMSE {best['rmse']:.2f} against {last['rmse']:.2f} {self.cohort.outcomes.unit}"
        if self.patients < FEWEST_TO_CALIBRATE:  # resampling so few gives intervals that are far too narrow
            few = f"With {counted(self.patients, 'patient')} scored, no comparison or interval here can be trusted"
            return f"{few}: it takes {FEWEST_TO_CALIBRATE}. The {self.best} model has {figures} for the last score."
        gap = "{difference:+z.2f}, 95% interval {difference_lower:+z.2f} to {difference_upper:+z.2f}".format_map(best)
        return f"{self._finding(best, last)}: {figures} (difference {gap}). {coverage}"

    def _finding(self, best: pd.Series, last: pd.Series) -> str:
        if best["difference_upper"] < 0:
            gain = -best["difference"] / last["rmse"]
            return f"The {self.best} model beats carrying the last score forward by {gain:.0%}"
        if best["difference_lower"] > 0:
            return f"No model beats carrying the last score forward, and even {self.best} is clearly worse"
        return f"No model clearly beats carrying the last score forward. The closest is {self.best}"

    @property
    def characteristics(self) -> pd.DataFrame:
        """The development data and any external test data, described side by side."""
        cohorts = {"development": self.cohort} | ({"test": self.test} if self.test else {})
        tables = {name: characteristics(cohort) for name, cohort in cohorts.items()}
        return pd.concat(tables, names=["data"]).reset_index("data").reset_index(drop=True)

    def _by_outcome(self) -> list[str]:
        """An average over different scales is led by the widest, so each gets its own figures."""
        outcomes = self.cohort.outcomes
        if len(outcomes.separate) == 1 or set(outcomes.separate) <= set(PARTS) or self.best == LAST_SCORE:
            return []
        rmse = self.metrics[self.metrics["horizon"] == ALL].pivot(index="outcome", columns="model", values="rmse")
        each = [
            f"{outcome.label} {rmse.loc[name, self.best]:.2f} against {rmse.loc[name, LAST_SCORE]:.2f}"
            for name, outcome in outcomes.separate.items()
            if name in rmse.index
        ]
        return [f"That averages different scales. In their own units: {'; '.join(each)}."]


def evaluate_models(cohort: Cohort, test: Cohort | None, options: EvaluationOptions) -> Evaluation:
    """Cross-validate by patient or, given `test`, fit on the cohort and score on that. `last` is always added."""
    asked = [options.models] if isinstance(options.models, str) else options.models
    names = list(dict.fromkeys(map(model_named, [*(asked or DEFAULT_MODELS), LAST_SCORE])))
    question, seed, scored = options.question, options.seed, test or cohort
    thresholds_of(cohort.outcomes, question)
    folds, repeats = (1, 1) if test else (options.folds, options.repeats)
    targets, score = (
        _targets(scored, question, options.window),
        partial(_fit_and_score, names, question, options.window, seed),
    )
    if test:
        _check_apart(cohort, test)
        results = [score(cohort, test)]
    else:
        results = run_all(partial(_score_fold, score, cohort), _plan_folds(cohort, folds, repeats, seed), "Folds")
    predictions = _gather([table for table, _ in results], names, folds)
    metrics = compared_errors(predictions, question.level, seed, cohort.outcomes)
    subgroups = subgroup_table(predictions, scored, question.level, seed)
    for table in (metrics, subgroups):
        table["n"] //= repeats
    return Evaluation(
        cohort,
        test,
        predictions,
        metrics,
        worsening_calibration(predictions),
        subgroups,
        tuple(results[0][1]),
        (*unscored_outcomes(predictions, targets), *unscored_horizons(predictions, question.horizons)),
        question,
        {horizon: match_window(horizon, options.window) for horizon in question.horizons},
        folds,
        repeats,
        seed,
    )


def _targets(cohort: Cohort, question: Question, window: float | None) -> Pairs:
    if not len(pairs := horizon_pairs(cohort, question.horizons, window)):
        horizons = ", ".join(f"{horizon:g}" for horizon in question.horizons)
        raise InputError(
            f"No scored visit follows another by about {horizons} months, so there is nothing to score. "
            f"{usual_gap(cohort)} Choose horizons that suit the visit schedule, or widen the window."
        )
    return pairs


def _check_apart(cohort: Cohort, test: Cohort) -> None:
    shared = cohort.patients.index.intersection(test.patients.index)
    if len(shared):
        raise InputError(
            f"{len(shared)} patients are in both the training and the test data, such as {shared[0]}. Remove them "
            "from one side or, if these are different people, give them different ids."
        )


def _plan_folds(cohort: Cohort, folds: int, repeats: int, seed: int) -> list[tuple[Ints, int]]:
    needed = ceil(FEWEST_TO_CALIBRATE * folds / (folds - 1))
    require_follow_up(training_pairs(cohort), needed, f"calibrate in each of {folds} folds")
    plans = [assign_folds(cohort, folds, random_stream(seed, "folds", repeat)) for repeat in range(repeats)]
    return [(fold, number) for fold in plans for number in range(folds)]


_Scored = tuple[pd.DataFrame, list[Forecaster]]


def _score_fold(score: partial[_Scored], cohort: Cohort, plan: tuple[Ints, int]) -> _Scored:
    fold, number = plan
    return score(cohort.select(fold != number), cohort.select(fold == number))


def _fit_and_score(
    names: list[str], question: Question, window: float | None, seed: int, train: Cohort, test: Cohort
) -> _Scored:
    forecasters, pairs = fit_forecasters(train, names, seed), horizon_pairs(test, question.horizons, window)
    if not len(pairs):
        return pd.DataFrame(), forecasters
    return pd.concat([score_pairs(each, test, pairs, question) for each in forecasters]), forecasters


def score_pairs(forecaster: Forecaster, cohort: Cohort, pairs: Pairs, question: Question) -> pd.DataFrame:
    """The forecast beside what was then observed, for each pair and outcome."""
    origins = {
        "model": forecaster.name,
        "patient_id": cohort.patients.index[pairs.past.patient],
        "origin_month": pairs.past.month,
        "visits": pairs.past.visit_count,
        "state": pd.Categorical.from_codes(pairs.past.state, STATE_NAMES),
        "horizon": pairs.months_ahead.astype(question.horizon_type),
    }
    tables, thresholds = [], thresholds_of(forecaster.definitions, question)
    for outcome, prediction in forecaster.predict(pairs.past, pairs.months_ahead).items():
        observed, threshold = pairs.later.score(prediction.outcome), thresholds[outcome]
        columns = {"outcome": outcome, "observed": observed} | prediction.summary(question.level, threshold)
        columns |= {"worse": prediction.worsened(observed, threshold), "crps": prediction.crps(observed)}
        tables.append(pd.DataFrame(origins | columns)[~np.isnan(observed)])
    return pd.concat(tables)


def _gather(tables: list[pd.DataFrame], names: list[str], folds: int) -> pd.DataFrame:
    numbered = [
        table.assign(repeat=index // folds + 1, fold=index % folds + 1)
        for index, table in enumerate(tables)
        if len(table)
    ]
    if not numbered:
        raise InputError(
            "The scored patients have no outcome that training saw. Use cohorts that record the same ones."
        )
    rows = pd.concat(numbered, ignore_index=True)
    rows = rows.astype({"model": pd.CategoricalDtype(names), "patient_id": "category", "outcome": "category"})
    return rows.sort_values(["model", "repeat", "patient_id", "origin_month", "horizon", "outcome"], ignore_index=True)
