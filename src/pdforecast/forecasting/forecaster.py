"""A fitted, calibrated forecaster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Params, nest, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.simulation import simulate_cohort
from pdforecast.errors import InputError
from pdforecast.forecasting import model_file
from pdforecast.forecasting.assay_effect import assay_correction
from pdforecast.forecasting.calibration import FEWEST_TO_CALIBRATE, calibrated, channel, context_of, outcome_values
from pdforecast.forecasting.distribution import ScoreDistribution
from pdforecast.forecasting.options import HORIZONS, LEVEL, Question
from pdforecast.forecasting.support import notes
from pdforecast.models import Model, build_model
from pdforecast.output import Destination, Output, table_output, write_files
from pdforecast.readers import CohortSource, as_cohort
from pdforecast.scale import MAXIMA, OUTCOME_PARTS, PARTS, TOTAL, Medication

LAST_SCORE = "last"
ROWS_AT_ONCE = 50_000  # visits and forecasts
_SECTIONS = ("assay_effect", "calibration", "support")


class Member(NamedTuple):
    name: str
    model: Model
    params: Params
    weights: Floats  # (4,) its share of each part's forecast


class Prediction(NamedTuple):
    """One outcome at each origin."""

    distribution: ScoreDistribution
    mean: Floats
    last: Floats  # the score that worsening is measured from


@dataclass(frozen=True, eq=False, repr=False)
class Forecaster:
    """Fitted members, their calibration and their provenance. Get one from `fit` or `load`."""

    name: str
    members: tuple[Member, ...]
    assay_effect: Params  # empty where assays are not used
    calibration: Params
    support: Params
    provenance: dict[str, Any]

    def __repr__(self) -> str:
        facts = self.provenance
        kind = "simulated patients" if facts["simulated"] else "patients"
        heading = f"Model {self.name}, fitted on {facts['patients']:,} {kind} and {facts['visits']:,} visits."
        return "\n".join([heading, *facts["decisions"]])

    @property
    def outcomes(self) -> list[str]:
        """Those that training saw in enough patients."""
        return [outcome for outcome in OUTCOME_PARTS if unnest(outcome, self.calibration)]

    @property
    def covariates(self) -> list[str]:
        """Those that it learnt from, and looks for in new data."""
        return [] if self.name == LAST_SCORE else list(dict.fromkeys(self.support["covariates/names"].tolist()))

    def inputs_missing_from(self, cohort: Cohort) -> list[str]:
        """What the model learnt from and this cohort lacks, so that forecasts take it as average."""
        lacking = [name for name in self.covariates if name not in cohort.covariates]
        assayed = not self.assay_effect or cohort.assays.analytes.index.isin(self.assay_effect["analytes"]).any()
        return lacking if assayed else [*lacking, "the model's analytes"]

    def forecast(
        self,
        data: CohortSource,
        horizons: Sequence[float] = HORIZONS,
        level: float = LEVEL,
        state: str | None = None,
        thresholds: Mapping[str, float] | None = None,
    ) -> pd.DataFrame:
        """Forecast from each patient's last visit: a row per patient, horizon and outcome.

        `level` is the interval's coverage. `state` ("on" or "off") forecasts part III for an examination in
        that state. `thresholds` overrides, by outcome, the worsening that `p_worse` is the chance of.
        """
        return self.answer(as_cohort(data, self.covariates), Question(horizons, level, state, thresholds))

    def answer(self, cohort: Cohort, question: Question) -> pd.DataFrame:
        tables = [self._forecast_table(batch, question) for batch in _batches(cohort, len(question.horizons))]
        return pd.concat(tables, ignore_index=True)

    def save(self, path: Destination, *, force: bool = False) -> None:
        """Write the model file. `force` replaces a file that is not one."""
        write_files({Path(path): self.file()}, force=force)

    def file(self) -> Output:
        arrays: Params = {}
        for name, _, params, weights in self.members:
            arrays |= nest(f"members/{name}", params) | {f"weights/{name}": weights}
        for section in _SECTIONS:
            arrays |= nest(section, getattr(self, section))
        settings = {member.name: asdict(member.model) for member in self.members}
        return model_file.packed({"model": self.name, "members": settings, "provenance": self.provenance}, arrays)

    def point(self, past: History, months_ahead: Floats) -> Floats:
        """The members' weighted forecast with any assay correction, (origins, 4), within the scale."""
        point = assay_correction(self.assay_effect, past, months_ahead)
        for _, model, params, weights in self.members:
            point += weights * model.predict(params, past, months_ahead)
        return point.clip(0, MAXIMA)

    def predict(self, past: History, months_ahead: Floats, state: Medication | None = None) -> dict[str, Prediction]:
        """Each outcome's distribution, for any origins at their own horizons."""
        point, context = self.point(past, months_ahead), context_of(past, months_ahead, state)
        means, predictions = point.copy(), {}
        for outcome in self.outcomes:
            learnt = calibrated(self._channel(outcome, state), context, point, outcome)
            distribution, mean = self._centre(learnt, outcome_values(means, outcome), outcome, state)
            if outcome in PARTS:
                means[:, PARTS.index(outcome)] = mean
            predictions[outcome] = Prediction(distribution, mean, outcome_values(context.last, outcome))
        return predictions

    def summarise(self, prediction: Prediction, outcome: str, question: Question) -> dict[str, Floats]:
        """The columns that report one outcome's prediction. The interval always holds the mean."""
        distribution, mean, last = prediction
        tail = (1 - question.level) / 2
        slack = 0.5 * self.support["fractional"]  # in such a cohort, a whole score stands for all that round to it
        return {
            "mean": mean,
            "median": mean if self.name == LAST_SCORE else distribution.quantile(0.5),
            "lower": np.clip(distribution.quantile(tail) - slack, 0, mean),
            "upper": np.clip(distribution.quantile(1 - tail) + slack, mean, distribution.maximum),
            "last": last,
            "p_worse": distribution.at_least(last + question.points[outcome]),
        }

    def _centre(
        self, learnt: ScoreDistribution, point: Floats, outcome: str, state: Medication | None
    ) -> tuple[ScoreDistribution, Floats]:
        """Reconcile a distribution with the point forecast, and give the mean to report."""
        if self.name == LAST_SCORE:  # reported as it is, though scores regress from it
            return learnt, point
        if outcome == TOTAL:
            return learnt.with_mean(point), point
        if channel(outcome, state) != outcome:  # the members know nothing of the future state
            return learnt, learnt.mean()
        # A model that forecasts 0 or the maximum does not make it certain.
        own = learnt.mean()
        mean = point.clip(own / 2, (own + learnt.maximum) / 2)
        return learnt.with_mean(mean), mean

    def _channel(self, outcome: str, state: Medication | None) -> Params:
        if fitted := unnest(channel(outcome, state), self.calibration):
            return fitted
        raise InputError(
            f"The model saw fewer than {FEWEST_TO_CALIBRATE} patients with a follow-up {outcome} in that medication "
            "state, too few to forecast it. Leave the state out, or fit on a cohort that records it."
        )

    def _forecast_table(self, cohort: Cohort, question: Question) -> pd.DataFrame:
        origins, outcomes = History.at_last_visits(cohort), self.outcomes
        past = origins.take(np.repeat(np.arange(len(origins)), len(question.horizons)))
        months_ahead = np.tile(question.horizons, len(origins))
        predictions = self.predict(past, months_ahead, question.medication)
        summaries = [self.summarise(predictions[outcome], outcome, question) for outcome in outcomes]
        keys = {
            "patient_id": cohort.patients.index[past.patient].repeat(len(outcomes)),
            "origin_month": past.month.repeat(len(outcomes)),
            "horizon": months_ahead.astype(question.horizon_type).repeat(len(outcomes)),
            "outcome": pd.Index(outcomes)[np.tile(np.arange(len(outcomes)), len(past))],
        }
        values = {name: np.column_stack([each[name] for each in summaries]).ravel() for name in summaries[0]}
        note = notes(self.support, past, months_ahead, question.medication, outcomes).astype(str)
        return pd.DataFrame(keys | values | {"note": note})


def forecast_file(forecasts: pd.DataFrame) -> Output:
    return table_output(forecasts.round(4), "forecast")


def load(path: Destination) -> Forecaster:
    """Open a model file, or say why it cannot be trusted."""
    with model_file.opened(Path(path)) as (manifest, arrays):
        members = tuple(_member(name, settings, arrays) for name, settings in manifest["members"].items())
        effect, calibration, support = (unnest(section, arrays) for section in _SECTIONS)
        forecaster = Forecaster(manifest["model"], members, effect, calibration, support, manifest["provenance"])
        _rehearse(forecaster)
    return forecaster


def _member(name: str, settings: dict[str, Any], arrays: Params) -> Member:
    fields = {key: tuple(value) if isinstance(value, list) else value for key, value in settings.items()}
    weights = arrays[f"weights/{name}"].reshape(len(PARTS))
    return Member(name, build_model(name, **fields), unnest(f"members/{name}", arrays), weights)


def _rehearse(forecaster: Forecaster) -> None:
    """Arrays that don't fit their model fail here. Each compiled loop checks its arguments before it runs."""
    probe = simulate_cohort(2, analytes=0, visits=2).cohort
    with np.errstate(all="ignore"):
        table = forecaster.forecast(replace(probe, patients=probe.patients[[]]))
    if not np.isfinite(table[["mean", "median", "lower", "upper"]].to_numpy()).all():
        raise ValueError("its forecasts are not numbers")
    if len({array.shape for name, array in forecaster.calibration.items() if name.endswith("/weights")}) > 1:
        raise ValueError("its calibrations disagree in shape")  # those for a medication state were not tried
    repr(forecaster)


def _batches(cohort: Cohort, horizons: int) -> Iterator[Cohort]:
    """Runs of patients, so that memory stays flat."""
    batch = np.cumsum(np.bincount(cohort.visits.patient) + horizons) // ROWS_AT_ONCE
    for number in np.unique(batch):
        yield cohort.select(batch == number) if batch[-1] else cohort
