"""An evaluation in words. Each outcome comes first, in its own units, so that an average cannot hide bad news."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from pdforecast.data.outcomes import Outcome
from pdforecast.data.scales import PARTS, main_outcome
from pdforecast.forecasting.calibration import FEWEST_TO_CALIBRATE
from pdforecast.forecasting.forecaster import LAST_SCORE
from pdforecast.prose import counted, listing
from pdforecast.studies.evaluation.baselines import BASELINES, SMOOTHED
from pdforecast.studies.metrics import AVERAGE

if TYPE_CHECKING:
    from pdforecast.studies.evaluation.result import Evaluation

DIFFERENCES = {LAST_SCORE: "difference", SMOOTHED: f"difference_{SMOOTHED}"}
_NOTABLE_SHORTFALL = 0.03  # of coverage
_NOTABLE_BIAS = 0.25  # of the RMSE


def verdict_of(result: "Evaluation") -> str:
    if result.patients < FEWEST_TO_CALIBRATE:
        few = f"With {counted(result.patients, 'patient')} scored, no comparison or interval here can be trusted"
        findings = [f"{few}: it takes {FEWEST_TO_CALIBRATE}.", *_errors(result)]
    else:
        findings = [*_errors(result), *_losses(result), *_leads(result), *_biases(result), _coverage(result)]
    return " ".join([*findings, *_outside(result), *_state(result), *_seen(result), *result.omissions])


def scored_outcomes(result: "Evaluation") -> list[Outcome]:
    """The one to speak of first, and then the others."""
    outcomes = [
        each for name, each in result.cohort.outcomes.separate.items() if name in result.pooled(LAST_SCORE).index
    ]
    return sorted(outcomes, key=lambda each: each != main_outcome(outcomes))


def _errors(result: "Evaluation") -> Iterator[str]:
    first, *others = outcomes = scored_outcomes(result)
    rmse = {model: result.pooled(model)["rmse"] for model in (result.best, *BASELINES)}

    def of(outcome: Outcome) -> list[str]:
        return [f"{rmse[model][outcome.name]:.{outcome.decimals + 1}f}" for model in (result.best, *BASELINES)]

    if result.best == LAST_SCORE:
        each = (f"{of(outcome)[0]} {outcome.unit} for {_label(result, outcome)}" for outcome in outcomes)
        yield f"Carrying the last score forward gives an RMSE of {listing(each)}."
        return
    own, last, smoothed = of(first)
    yield (
        f"For {_label(result, first)}, the {result.best} model's RMSE is {own} {first.unit}, against {last} for the "
        f"last score and {smoothed} for a smoothed score with the average drift."
    )
    if others:
        each = ("{1} for {0} ({2}, {3})".format(_label(result, outcome), *of(outcome)) for outcome in others)
        yield f"It is {listing(each)}."


def _losses(result: "Evaluation") -> Iterator[str]:
    if result.best == LAST_SCORE or len(outcomes := scored_outcomes(result)) == 1:
        return
    rows = result.pooled(result.best)
    for baseline, column in DIFFERENCES.items():
        losing = [each for each in outcomes if rows.loc[each.name, column] > 0]
        for clear, words in {True: "is clearly worse than", False: "does not beat"}.items():
            if found := [each.label for each in losing if (rows.loc[each.name, f"{column}_lower"] > 0) == clear]:
                yield f"It {words} {BASELINES[baseline]} for {listing(found)}."


def _leads(result: "Evaluation") -> Iterator[str]:
    """A mean over different scales would be led by the widest, so only the four parts get one."""
    names = [each.name for each in scored_outcomes(result)]
    if result.best == LAST_SCORE or (len(names) > 1 and not set(names) <= set(PARTS)):
        return
    row = result.pooled(result.best).loc[AVERAGE]
    leads = " and ".join(_lead(row, column, BASELINES[baseline]) for baseline, column in DIFFERENCES.items())
    yield f"{'Averaged over the parts, it' if len(names) > 1 else 'It'} {leads}."


def _lead(row: pd.Series, column: str, baseline: str) -> str:
    gain, most, least = (-row[f"{column}{end}"] / (row["rmse"] - row[column]) for end in ("", "_lower", "_upper"))
    if least > 0:
        return f"beats {baseline} by {gain:.1%} (95% interval {least:.1%} to {most:.1%})"
    if most < 0:
        return f"is clearly worse than {baseline}, by {-gain:.1%} (95% interval {-most:.1%} to {-least:.1%})"
    return f"does not clearly beat {baseline} (a gain of {least:z.1%} to {most:z.1%})"


def _biases(result: "Evaluation") -> Iterator[str]:
    rows, found = result.pooled(result.best), []
    for outcome in scored_outcomes(result):
        bias, lower, upper, rmse = rows.loc[outcome.name, ["bias", "bias_lower", "bias_upper", "rmse"]]
        if lower * upper > 0 and abs(bias) > _NOTABLE_BIAS * rmse:
            size = f"{abs(bias):.{outcome.decimals}f} {outcome.unit}"
            found.append(f"{size} {'high' if bias > 0 else 'low'} for {outcome.label}")
    if found:
        yield f"Its forecasts run {listing(found)}."


def _coverage(result: "Evaluation") -> str:
    rows, level = result.pooled(result.best), result.question.level
    short = [
        f"{rows.loc[each.name, 'coverage']:.0%} for {each.label}"
        for each in scored_outcomes(result)
        if rows.loc[each.name, "coverage"] < level - _NOTABLE_SHORTFALL or rows.loc[each.name, "coverage_upper"] < level
    ]
    held, expected = rows.loc[AVERAGE, ["coverage", "expected_coverage"]]
    if short:
        return f"Its {100 * level:g}% intervals held only {listing(short)}, and {held:.0%} of all later scores."
    wide = ", so they are wider than need be" * bool(
        rows.loc[AVERAGE, "coverage_lower"] > expected + _NOTABLE_SHORTFALL
    )
    return f"Its {100 * level:g}% intervals held {held:.0%} of later scores, where {expected:.0%} was expected{wide}."


def _outside(result: "Evaluation") -> Iterator[str]:
    for model in result.outside:
        rmse, outcome = result.pooled(model)["rmse"], scored_outcomes(result)[0]
        yield (
            f"The forecasts of {model}, which were made elsewhere, have an RMSE of "
            f"{rmse[outcome.name]:.{outcome.decimals + 1}f} for {outcome.label}."
        )


def _state(result: "Evaluation") -> Iterator[str]:
    medicated = [each.label for each in scored_outcomes(result) if each.medicated]
    if result.question.state and medicated:
        verb = "was" if len(medicated) == 1 else "were"
        yield f"{listing(medicated)} {verb} scored at {result.question.state.upper()} examinations alone."


def _seen(result: "Evaluation") -> Iterator[str]:
    if result.is_seen:
        yield "The model learnt from these very patients, or many of them, so this flatters it and is no validation."
    elif result.fitted and (result.fitted.adaptation or not result.fitted.provenance["simulated"]):
        yield "This is a validation only if the model learnt from none of these patients."


def _label(result: "Evaluation", outcome: Outcome) -> str:
    return outcome.label_in(result.question.medication)
