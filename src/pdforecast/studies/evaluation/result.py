"""What an evaluation found."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.forecasting.forecaster import LAST_SCORE, Forecaster
from pdforecast.forecasting.options import Question
from pdforecast.forecasting.overlap import has_seen
from pdforecast.studies.evaluation.baselines import BASELINES
from pdforecast.studies.evaluation.characteristics import characteristics
from pdforecast.studies.evaluation.milestones import MilestoneScores
from pdforecast.studies.evaluation.verdict import verdict_of
from pdforecast.studies.metrics import ALL, overall


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation:
    cohort: Cohort  # the development data
    test: Cohort | None  # the external data, or None for cross-validation
    predictions: pd.DataFrame  # a row per model, origin, horizon and observed outcome
    metrics: pd.DataFrame  # by model, outcome and horizon, with the paired differences in RMSE from the baselines
    calibration: pd.DataFrame  # of `p_worse`
    worsening: pd.DataFrame  # its Brier score and AUC
    decisions: pd.DataFrame  # its net benefit, by threshold
    subgroups: pd.DataFrame
    ranking: pd.DataFrame  # by outcome, how well the best model's rise ranks later slopes
    milestones: MilestoneScores  # of the first model
    forecasters: tuple[Forecaster, ...]  # each model as fitted in the first fold, for its specification
    omissions: tuple[str, ...]  # a sentence for each outcome or horizon that could not be scored in full
    question: Question
    windows: dict[float, float]  # for each horizon, how many months a visit may lie from it
    folds: int
    repeats: int
    seed: int
    folds_with_assays: int  # in which the ensemble used them
    left_out: str | None  # site or source, where each was a fold
    outside: tuple[str, ...]  # the models whose forecasts were made elsewhere
    outside_files: tuple[Path, ...]
    fitted: Forecaster | None = None  # a saved model, of which `cohort` is the test data
    cautions: tuple[str, ...] = ()  # on its forecasts from the last visits

    def __repr__(self) -> str:
        return self.verdict

    @property
    def overall(self) -> pd.DataFrame:
        """A row per model, averaged over outcomes and pooled over horizons, best first."""
        return overall(self.metrics).sort_values("rmse", kind="stable").set_index("model")

    @property
    def best(self) -> str:
        """The most accurate model that was fitted here, other than the baselines, if there is another."""
        return best_of(self.metrics, self.outside)

    @property
    def verdict(self) -> str:
        return verdict_of(self)

    @property
    def patients(self) -> int:
        """How many were scored."""
        return int(self.predictions["patient_id"].nunique())

    @property
    def is_seen(self) -> bool:
        """Whether the saved model was fitted or adapted on these patients, or on many of them."""
        return self.fitted is not None and has_seen(self.fitted.provenance, self.cohort)

    @property
    def characteristics(self) -> pd.DataFrame:
        """The development data and any external test data, described side by side."""
        cohorts = {"test" if self.fitted else "development": self.cohort} | ({"test": self.test} if self.test else {})
        tables = {name: characteristics(cohort) for name, cohort in cohorts.items()}
        return pd.concat(tables, names=["data"]).reset_index("data").reset_index(drop=True)

    def pooled(self, model: str) -> pd.DataFrame:
        """That model's metrics by outcome, with the horizons pooled."""
        return self.metrics[(self.metrics["model"] == model) & (self.metrics["horizon"] == ALL)].set_index("outcome")


def best_of(metrics: pd.DataFrame, outside: tuple[str, ...]) -> str:
    ranked = overall(metrics).sort_values("rmse", kind="stable")["model"]
    return next((model for model in ranked if model not in (*BASELINES, *outside)), LAST_SCORE)
