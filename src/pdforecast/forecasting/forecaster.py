"""A fitted, calibrated forecaster."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Params, nest, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.dates import spell_dates
from pdforecast.data.history import History, known_by
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.data.scales import PARTS, main_outcome
from pdforecast.data.visits import DATE
from pdforecast.errors import InputError
from pdforecast.forecasting import model_file
from pdforecast.forecasting.assay_effect import assay_correction
from pdforecast.forecasting.calibration import FEWEST_TO_CALIBRATE, calibrated, channel, context_of
from pdforecast.forecasting.distribution import ScoreDistribution
from pdforecast.forecasting.options import BASELINE, HORIZONS, LAST, LEVEL, Question
from pdforecast.forecasting.prediction import Prediction, thresholds_of
from pdforecast.forecasting.support import notes
from pdforecast.models import Model, Trait, has
from pdforecast.output import Destination, Output, write_files
from pdforecast.output.kinds import CSV, Kind, has_header
from pdforecast.prose import listing
from pdforecast.readers import CohortSource, as_cohort
from pdforecast.readers.outcomes import outcome_name

LAST_SCORE = "last"
DATE_COLUMNS = ("origin_date", "forecast_date")
ROWS_AT_ONCE = 50_000  # visits and forecasts
MODEL_SECTIONS = ("assay_effect", "calibration", "support")


class Member(NamedTuple):
    name: str
    model: Model
    params: Params
    weights: Floats  # (scored,) its share of each outcome's forecast


@dataclass(frozen=True, eq=False, repr=False)
class Forecaster:
    """Fitted members, their calibration and their provenance. Get one from `fit` or `load`."""

    name: str
    definitions: Outcomes  # graded on the training data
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
        return [outcome.name for outcome in self.definitions if unnest(channel(outcome, None), self.calibration)]

    @property
    def covariates(self) -> list[str]:
        """Those that it learnt from, and looks for in new data."""
        names = [*self.support["covariates/names"].tolist(), *self.support["measures/names"].tolist()]
        return [] if self._all("ignores_covariates") else list(dict.fromkeys(names))

    def reporting(self, names: Iterable[str]) -> Self:
        """The same model, answering for only those of its outcomes."""
        asked = dict.fromkeys(
            self.definitions[outcome_name(name, self.definitions, "The model does not forecast")] for name in names
        )
        return replace(self, definitions=replace(self.definitions, reported=tuple(asked)))

    def read(self, data: CohortSource) -> Cohort:
        """The data, with the model's outcomes and covariates."""
        return as_cohort(data, self.covariates, self.definitions)

    def inputs_missing_from(self, cohort: Cohort) -> list[str]:
        """What the model learnt from and this cohort lacks, so that forecasts take it as average."""
        lacking = [name for name in self.outcomes if np.isnan(cohort.visits.score(self.definitions[name])).all()]
        lacking = [name for name in lacking if not self.definitions[name].parts]
        lacking += [name for name in self.covariates if name not in cohort.covariates]
        assayed = not self.assay_effect or cohort.assays.analytes.index.isin(self.assay_effect["analytes"]).any()
        return lacking if assayed else [*lacking, "the model's analytes"]

    def forecast(
        self,
        data: CohortSource,
        horizons: Sequence[float] = HORIZONS,
        level: float = LEVEL,
        state: str | None = None,
        thresholds: Mapping[str, float] | None = None,
        origin: str | float = LAST,
    ) -> pd.DataFrame:
        """A row per patient, horizon and outcome, in the outcome's own units.

        `level` is the interval's coverage. `state` ("on" or "off") forecasts an examination in that state.
        `thresholds` gives, by outcome, the worsening that `p_worse` is the chance of. `origin` is each patient's
        "last" visit, their "baseline", or their last visit up to a month.
        """
        question = Question(horizons, level, state, thresholds, origin)
        return self.answer(self.read(data), question)

    def answer(self, cohort: Cohort, question: Question) -> pd.DataFrame:
        if np.isnan(cohort.visits.scores).all() and cohort.visits.measures.keys() & PARTS:
            names = self.definitions.names
            raise InputError(
                f"The model forecasts {listing(names)}, but the data has only other scores. Say which column it is, "
                f"as in --columns {names[0]}=NAME, or use another model."
            )
        batches = _batches(up_to_origin(cohort, question), len(question.horizons))
        return pd.concat([self._forecast_table(batch, question) for batch in batches], ignore_index=True)

    def save(self, path: Destination, *, force: bool = False) -> None:
        """Write the model file. `force` replaces a file that is not one."""
        write_files({Path(path): self.file()}, force=force)

    def file(self) -> Output:
        arrays: Params = {}
        for name, _, params, weights in self.members:
            arrays |= nest(f"members/{name}", params) | {f"weights/{name}": weights}
        for section in MODEL_SECTIONS:
            arrays |= nest(section, getattr(self, section))
        settings = {member.name: asdict(member.model) for member in self.members}
        return model_file.packed(
            {
                "model": self.name,
                "outcomes": asdict(self.definitions),
                "members": settings,
                "provenance": self.provenance,
            },
            arrays,
        )

    def point(self, past: History, months_ahead: Floats) -> Floats:
        """The members' weighted forecast with any assay correction, (origins, scored), all in steps."""
        point = assay_correction(self.assay_effect, past, months_ahead)
        for _, model, params, weights in self.members:
            point += weights * model.predict(params, past, months_ahead)
        return point.clip(0, self.definitions.steps)

    def predict(self, past: History, months_ahead: Floats, state: Medication | None = None) -> dict[str, Prediction]:
        """Each outcome's distribution, for any origins at their own horizons."""
        past, outcomes = past.in_steps(self.definitions), self.definitions
        point, context = self.point(past, months_ahead), context_of(self.calibration, past, months_ahead, state)
        needed = {name for reported in self.outcomes for name in (reported, *outcomes[reported].parts)}
        means, predictions = point.copy(), {}
        for outcome in (outcome for name, outcome in outcomes.by_name.items() if name in needed):
            learnt = calibrated(self._channel(outcome, state), context, point, outcome)
            distribution, mean = self._centre(learnt, outcomes.values(means, outcome), outcome, state)
            if not outcome.parts:
                means[:, outcomes.names.index(outcome.name)] = mean
            last = outcomes.values(context.last, outcome)
            predictions[outcome.name] = Prediction(outcome, distribution, mean, last, self._all("carries_forward"))
        return {name: predictions[name] for name in self.outcomes}

    def _all(self, trait: Trait) -> bool:
        return all(has(member.model, trait) for member in self.members)

    def _centre(
        self, learnt: ScoreDistribution, point: Floats, outcome: Outcome, state: Medication | None
    ) -> tuple[ScoreDistribution, Floats]:
        """Reconcile a distribution with the point forecast, and give the mean to report."""
        if self._all("carries_forward"):  # reported as it is, though scores regress from it
            return learnt, point
        if outcome.parts:
            return learnt.with_mean(point), point
        if state and outcome.medicated:  # the members know nothing of the future state
            return learnt, learnt.mean()
        # A model that forecasts 0 or the maximum does not make it certain.
        own = learnt.mean()
        mean = point.clip(own / 2, (own + learnt.maximum) / 2)
        return learnt.with_mean(mean), mean

    def _channel(self, outcome: Outcome, state: Medication | None) -> Params:
        if fitted := unnest(channel(outcome, state), self.calibration):
            return fitted
        raise InputError(
            f"The model saw fewer than {FEWEST_TO_CALIBRATE} patients with a follow-up {outcome.name} in that "
            "medication state, too few to forecast it. Leave the state out, or fit on a cohort that records it."
        )

    def _forecast_table(self, cohort: Cohort, question: Question) -> pd.DataFrame:
        origins, thresholds = History.at_last_visits(cohort), thresholds_of(self.definitions, question)
        past = origins.take(np.repeat(np.arange(len(origins)), len(question.horizons)))
        months_ahead = np.tile(question.horizons, len(origins))
        predictions = self.predict(past, months_ahead, question.medication)
        summaries = [each.summary(question.level, thresholds[name]) for name, each in predictions.items()]
        row, outcome = np.divmod(np.arange(len(past) * len(predictions)), len(predictions))
        table = {
            "patient_id": cohort.patients.index[past.patient[row]],
            "origin_month": past.month[row],
            "horizon": months_ahead.astype(question.horizon_type)[row],
            "outcome": pd.Index(list(predictions))[outcome],
            **{name: np.column_stack([each[name] for each in summaries]).ravel() for name in summaries[0]},
            "note": notes(
                self.support, past.in_steps(self.definitions), months_ahead, question.medication, self.outcomes
            ).astype(str),
        }
        if DATE in cohort.visits.measures:
            dates = spell_dates(past.date), spell_dates(past.date, months_ahead)
            table |= {name: each[row].astype(str) for name, each in zip(DATE_COLUMNS, dates, strict=True)}
        return pd.DataFrame(table)


def forecast_file(forecasts: pd.DataFrame) -> Output:
    """It replaces an earlier forecast whether or not that had dates."""
    plain = [name for name in forecasts if name not in DATE_COLUMNS]
    kind = Kind("forecast", CSV, lambda path: has_header(path, plain) or has_header(path, [*plain, *DATE_COLUMNS]))
    return Output(forecasts.round(4), kind)


def up_to_origin(cohort: Cohort, question: Question) -> Cohort:
    """The cohort whose last visits are the question's origins."""
    if question.origin == LAST:
        return cohort
    return known_by(cohort, None if question.origin == BASELINE else float(question.origin))


def _batches(cohort: Cohort, horizons: int) -> Iterator[Cohort]:
    """Runs of patients, so that memory stays flat."""
    batch = np.cumsum(np.bincount(cohort.visits.patient) + horizons) // ROWS_AT_ONCE
    for number in np.unique(batch):
        yield cohort.select(batch == number) if batch[-1] else cohort


def leading_outcome(forecaster: Forecaster, cohort: Cohort) -> Outcome:
    """The one to speak of first, among those that these patients were scored on."""
    outcomes = [forecaster.definitions[name] for name in forecaster.outcomes]
    return main_outcome([each for each in outcomes if np.isfinite(cohort.visits.score(each)).any()] or outcomes)
