"""The analyses of a finished trial."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Ints
from pdforecast.data.cohort import Cohort
from pdforecast.engines.cox import Events, event_free
from pdforecast.engines.mmrm.estimation import Contrasts
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.parallel import one_blas_thread
from pdforecast.studies.effect.endpoint import require_plausible
from pdforecast.studies.effect.options import EffectOptions
from pdforecast.studies.effect.participants import Participants
from pdforecast.studies.effect.tipping import tipping_table
from pdforecast.studies.milestones.definitions import Milestone
from pdforecast.studies.trial.analyses import RepeatedMeasures, log_hazard_ratios
from pdforecast.studies.trial.endpoint import Endpoint, milestone_of, with_treatment_start
from pdforecast.studies.trial.events import first_events
from pdforecast.studies.trial.forecasts import Forecasts
from pdforecast.studies.trial.options import ANY

ANCOVA, MMRM, PROCOVA, PROCOVA_MMRM = "ancova", "mmrm", "procova", "procova-mmrm"
WITH_FORECAST = {ANCOVA: PROCOVA, MMRM: PROCOVA_MMRM}
COX, COX_FORECAST = "cox", "cox-forecast"
NOT_CONVERGED, TOO_FEW, TOO_FEW_EVENTS = "did not converge", "too few patients", "too few events"
_HAZARD_COLUMNS = ["analysis", "arm", "hazard_ratio", "lower", "upper", "p", "events", "control_events", "note"]
_CURVE_COLUMNS = ["arm", "visit_month", "event_free", "at_risk"]


@dataclass(frozen=True, eq=False, repr=False)
class TrialEffect:
    cohort: Cohort
    options: EffectOptions
    endpoint: Endpoint
    arms: list[str]  # the control first
    milestone: Milestone | None  # None if nothing says which way is worse
    forecaster: Forecaster | None
    effects: pd.DataFrame  # by analysis, treated arm and visit
    course: pd.DataFrame  # by arm and visit
    hazards: pd.DataFrame  # by analysis and treated arm
    event_free: pd.DataFrame  # by arm and visit
    tipping: pd.DataFrame  # by treated arm and shift
    patients: pd.DataFrame  # by arm
    set_aside: int  # scores after randomisation that were in another state, or on treatment
    off_schedule: int  # those that were in no window, or not the nearest in theirs

    @property
    def final(self) -> pd.DataFrame:
        """The effects at the last visit."""
        return self.effects[self.effects["visit_month"] == self.effects["visit_month"].max()]

    @property
    def variance_saved(self) -> pd.DataFrame:
        """By analysis and treated arm, the share of the final effect's variance that the forecast removed."""
        se = self.final.pivot(index="arm", columns="analysis", values="se").reindex(self.arms[1:])
        saved = {plain: 1 - (se[own] / se[plain]) ** 2 for plain, own in WITH_FORECAST.items() if own in se}
        return pd.DataFrame(saved)


def analyse_trial(cohort: Cohort, name: str, options: EffectOptions, forecaster: Forecaster | None) -> TrialEffect:
    people, milestone = Participants.of(with_treatment_start(cohort), cohort.outcomes[name], options), None
    endpoint = people.endpoint
    if endpoint.outcome.has_range:
        milestone = milestone_of(cohort, endpoint.outcome, options, len(people.schedule))
    else:
        require_plausible(cohort, endpoint.outcome)
    timed = [endpoint.of(cohort.outcomes[each]) for each in (milestone.outcomes if milestone else [])]
    forecasts = people.forecasts(forecaster, [endpoint, *timed]) if forecaster else {}
    with one_blas_thread():
        measures = _measures(people, forecasts.get(name))
        return TrialEffect(
            cohort,
            options,
            endpoint,
            people.arms.labels,
            milestone,
            forecaster,
            _effects(people, measures),
            _course(people, measures[MMRM]),
            *_time_to_event(people, milestone, timed, forecasts),
            tipping_table(measures[MMRM], people.arms.labels, options.alpha),
            _patients(people),
            *_unused_visits(people),
        )


def _measures(people: Participants, forecast: Floats | None) -> dict[str, RepeatedMeasures]:
    columns = people.arm[None], people.baseline(people.endpoint)[None], people.change[None]
    plain = RepeatedMeasures(*columns, adjusters=people.adjusters[None])
    return {MMRM: plain} | ({} if forecast is None else {PROCOVA_MMRM: replace(plain, forecast=forecast[None])})


def _effects(people: Participants, measures: dict[str, RepeatedMeasures]) -> pd.DataFrame:
    tables = []
    for (repeated, whole), single in zip(measures.items(), (ANCOVA, PROCOVA), strict=False):
        by_visit = [whole.at(visit).effects() for visit in range(len(people.schedule))]
        tables.append(_effect_rows(single, Contrasts(*np.concatenate(by_visit, axis=3)), whole, people, TOO_FEW))
        failure = TOO_FEW if whole.converged.item() else NOT_CONVERGED
        tables.append(_effect_rows(repeated, whole.effects(), whole, people, failure))
    return pd.concat(tables, ignore_index=True)


def _effect_rows(
    analysis: str, effects: Contrasts, measures: RepeatedMeasures, people: Participants, failure: str
) -> pd.DataFrame:
    (lower, upper), counts = effects.interval(people.options.alpha), measures.counts.astype(int)
    figures = effects._asdict() | {"p": effects.p, "lower": lower, "upper": upper, "patients": counts[:, 1:]}
    figures |= {"controls": counts[:, :1].repeat(len(counts[0]) - 1, axis=1)}
    table = _by_arm_and_visit(people, figures, first_arm=1)
    table.insert(0, "analysis", analysis)
    return table.assign(note=np.where(table["se"].isna(), failure, ""))


def _course(people: Participants, measures: RepeatedMeasures) -> pd.DataFrame:
    means = measures.means()
    lower, upper = means.interval(people.options.alpha)
    observed = pd.DataFrame(people.change).groupby(people.arm).mean().to_numpy()
    figures = {"change": means.estimate, "se": means.se, "lower": lower, "upper": upper, "observed_change": observed}
    return _by_arm_and_visit(people, figures | {"patients": measures.counts.astype(int)})


def _by_arm_and_visit(people: Participants, figures: dict[str, Floats], first_arm: int = 0) -> pd.DataFrame:
    keys = pd.MultiIndex.from_product([people.arms.labels[first_arm:], people.schedule], names=["arm", "visit_month"])
    return pd.DataFrame({name: np.ravel(values) for name, values in figures.items()}, keys).reset_index()


def _time_to_event(
    people: Participants, milestone: Milestone | None, timed: list[Endpoint], forecasts: Forecasts
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The hazard ratios, and each arm's Kaplan-Meier curve."""
    nothing = pd.DataFrame(columns=_HAZARD_COLUMNS), pd.DataFrame(columns=_CURVE_COLUMNS)
    if milestone is None:
        return nothing
    baseline = {each.outcome.name: people.baseline(each) for each in timed}
    events, at_risk = first_events(milestone, baseline, {each.outcome.name: people.scores(each) for each in timed})
    if len(np.unique(arm := people.arm[at_risk])) < len(people.arms.labels):
        return nothing
    events, known = events.take(at_risk), pd.DataFrame(baseline)
    covariates = {COX: np.hstack([known.fillna(known.mean()).fillna(0), people.adjusters])}
    if forecasts:
        covariates[COX_FORECAST] = np.column_stack([covariates[COX], *(forecasts[name][:, -1] for name in baseline)])
    hazards = [_hazard_rows(name, arm, each[at_risk], events, people) for name, each in covariates.items()]
    by_arm = [events.take(arm == number) for number in range(len(people.arms.labels))]
    shares, counts = zip(*(event_free(each, len(people.schedule)) for each in by_arm), strict=True)
    curves = _by_arm_and_visit(people, {"event_free": np.array(shares), "at_risk": np.array(counts)})
    return pd.concat(hazards, ignore_index=True), curves[curves["at_risk"] > 0]


def _hazard_rows(analysis: str, arm: Ints, covariates: Floats, events: Events, people: Participants) -> pd.DataFrame:
    found = log_hazard_ratios(arm[None], covariates[None], events.take(None))
    ratio, lower, upper = np.exp([found.estimate, *found.interval(people.options.alpha)])[:, 0]
    control, *counts = np.bincount(arm, events.happened).astype(int)
    note = np.where(np.isnan(ratio), NOT_CONVERGED if min(control, *counts) else TOO_FEW_EVENTS, "")
    columns = analysis, people.arms.labels[1:], ratio, lower, upper, found.p[0], counts, control, note
    return pd.DataFrame(dict(zip(_HAZARD_COLUMNS, columns, strict=True)))


def _unused_visits(people: Participants) -> tuple[int, int]:
    everything, counted = (
        people.follow_up(each).row for each in (Endpoint(people.endpoint.outcome, ANY), people.endpoint)
    )
    return len(everything) - len(counted), len(counted) - int(np.isfinite(people.change).sum())


def _patients(people: Participants) -> pd.DataFrame:
    arms, baseline = people.arms, pd.Series(people.baseline(people.endpoint)).groupby(people.arm)
    columns = {
        "arm": arms.labels,
        "randomised": np.bincount(arms.of_patient[arms.of_patient >= 0]),
        "with_baseline": baseline.size().to_numpy(),
        "followed": np.bincount(people.arm, np.isfinite(people.change).any(axis=1)).astype(int),
        "completed": np.bincount(people.arm, np.isfinite(people.change[:, -1])).astype(int),
        "baseline_mean": baseline.mean().to_numpy(),
        "baseline_sd": baseline.std().to_numpy(),
    }
    return pd.DataFrame(columns)
