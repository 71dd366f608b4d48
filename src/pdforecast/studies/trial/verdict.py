"""A trial design in plain words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pdforecast.studies.trial import designs
from pdforecast.studies.trial.options import ANY, HYPOTHETICAL
from pdforecast.studies.trial.study import TrialDesign

LITTLE = 0.1  # a smaller share of patients saved hardly changes a trial
MANY_LEFT = 0.2
FIRST_GUESS = "This is a first size, from simulated patients. Repeat it on a real cohort before you rely on it."


def verdict_of(design: TrialDesign) -> str:
    sizes = design.sizes.set_index("design")
    usual, adjusted = sizes.loc[designs.USUAL_DESIGN.name], sizes.loc[designs.WITH_FORECAST.name]
    sentences = [
        f"To detect {describe_effect(design)} over {design.options.duration:g} months with "
        f"{100 * design.options.power:g}% power, a baseline-adjusted trial needs {_patients(usual, design)}"
        f"{_interval(usual) * (not design.is_first_guess)}.",
        *_given_size(usual, design),
        f"Adjusting for the forecast too {_saving(adjusted)}: {adjusted['per_arm']:,.0f} {_unit(design)}.",
        f"An MMRM of all visits needs {sizes.loc[designs.BY_MMRM.name, 'per_arm']:,.0f}.",
        *([_enriching(sizes.loc[designs.ENRICHED.name], usual, design)] if design.options.is_slowing else []),
        *_estimands(design),
        *_leavers(design),
        *describe_step(design),
    ]
    asked_to_time = design.options.milestone or design.options.hazard_ratio
    sentences.insert(0 if asked_to_time else 3 + bool(design.options.per_arm), _time_to_event(sizes, design))
    return " ".join([FIRST_GUESS] * design.is_first_guess + sentences)


def describe_effect(design: TrialDesign) -> str:
    options, outcome = design.options, design.endpoint.outcome
    if options.is_slowing:
        return f"{100 * options.slowing:g}% slowing of {design.endpoint}"
    return f"a benefit of {abs(design.sizes['difference'][0]):.3g} {outcome.unit} in {design.endpoint}"


def describe_step(design: TrialDesign) -> Iterator[str]:
    if step := design.step:
        outcome = design.endpoint.outcome
        size = f"needs {step.per_arm:,.0f}" if np.isfinite(step.per_arm) else "has nothing to slow"
        course = "Apart from any rebound, the course" if design.rebounds else "The course"
        yield (
            f"{course} steps {'up' if step.points > 0 else 'down'} by {abs(step.points):.{outcome.decimals}f} "
            f"{outcome.unit} soon after entry. If treatment slows only what follows, the baseline-adjusted trial "
            f"{size}."
        )


def describe_basis(design: TrialDesign) -> str:
    arm = f" of the arm “{design.arms.labels[0]}”" if design.arms else ""
    entry = design.eligibility.describe(design.cohort)
    return f"Estimated from {len(design.entrants):,} patients{arm}; {entry}. Estimand: {design.endpoint.estimand}."


def _unit(design: TrialDesign) -> str:
    return "per arm" if design.options.ratio == 1 else "controls"


def _patients(row: pd.Series, design: TrialDesign) -> str:
    if design.options.ratio == 1:
        return f"{row['per_arm']:,.0f} patients per arm"
    return f"{row['treated']:,.0f} treated patients and {row['per_arm']:,.0f} controls"


def _interval(row: pd.Series) -> str:
    if not np.isfinite(row["per_arm_upper"]):
        return ", and its interval cannot be estimated"
    return f" (95% interval {row['per_arm_lower']:,.0f} to {row['per_arm_upper']:,.0f})"


def _given_size(usual: pd.Series, design: TrialDesign) -> Iterator[str]:
    if design.options.per_arm:
        yield f"With {design.options.per_arm:,} {_unit(design)} its power is {min(usual['given_power'], 0.99):.0%}."


def _time_to_event(sizes: pd.DataFrame, design: TrialDesign) -> str:
    event = f"“{design.milestone.label}”"
    if designs.BY_COX.name not in sizes.index:
        return f"Too few in an arm would newly reach {event} to size a trial of the time to it."
    if not np.isfinite((row := sizes.loc[designs.BY_COX.name])["per_arm"]):
        return f"That effect would not delay {event}."
    given = design.options.per_arm
    power = f"; with {given:,} its power is {min(row['given_power'], 0.99):.0%}" if given else ""
    size = f"{row['per_arm']:,.0f} {_unit(design)}"
    return f"A trial of the time to {event} needs {size}, at a hazard ratio of {row['hazard_ratio']:.2f}{power}."


def _enriching(row: pd.Series, usual: pd.Series, design: TrialDesign) -> str:
    rise, outcome = design.entrants["predicted_rise"], design.endpoint.outcome
    if (rise == rise.median()).mean() > 0.5:
        return f"The {design.model} model gives most patients the same worsening, so it enriches largely at random."
    chosen = f"the {100 * row['share']:g}% predicted to progress fastest"
    if not np.isfinite(row["per_arm"]):
        return f"Enrichment fails: {chosen} did not progress."
    if row["share"] < 1 and abs(row["progression"]) <= abs(usual["progression"]):  # a smaller trial would be luck
        own, everyone = (f"{each['progression']:.{outcome.decimals}f}" for each in (row, usual))
        return f"Enrichment fails: {chosen} changed by {own} {outcome.unit}, against {everyone} for everyone."
    counts = f"{row['per_arm']:,.0f} {_unit(design)}, with {row['to_screen']:,.0f} to screen"
    return f"Taking only {chosen}, and adjusting for the forecast, {_saving(row)}: {counts}."


def _estimands(design: TrialDesign) -> Iterator[str]:
    for row in design.estimands.iloc[1:].itertuples():
        counted = "If every visit counts" if row.state == ANY else "Without ON examinations"
        counted = "Without visits after treatment starts" if row.estimand == HYPOTHETICAL else counted
        if np.isfinite(row.per_arm):
            yield f"{counted}, the baseline-adjusted trial needs {row.per_arm:,.0f}."
        elif row.followed:
            yield f"{counted}, there is no size: {row.note}."


def _leavers(design: TrialDesign) -> Iterator[str]:
    if design.share_who_left >= MANY_LEFT and not design.is_first_guess:
        shifted = design.leavers.dropna(subset="extra")
        better, worse = shifted.iloc[0], shifted.iloc[3]
        most = f"{better['per_arm']:,.0f}" if np.isfinite(better["per_arm"]) else "no limit"
        yield (
            f"{design.share_who_left:.0%} of the entrants have no score that counts at the end or later. Had they "
            f"ended {worse['extra']:g} {design.endpoint.outcome.unit} worse than their history suggests, the "
            f"size would be {worse['per_arm']:,.0f}; had they ended {-better['extra']:g} better, {most}."
        )


def _saving(row: pd.Series) -> str:
    if not row["saving"] >= 0.005:
        return "saves nothing"
    if row["saving"] < LITTLE:
        return f"saves little ({row['saving']:.0%})"
    if not row["saving_lower"] > 0:
        return f"may save {row['saving']:.0%}, but may also save nothing"
    return f"saves {row['saving']:.0%} ({row['saving_lower']:.0%} to {row['saving_upper']:.0%})"
