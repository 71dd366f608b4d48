"""A trial's result in plain words, and its methods as a paper would give them."""

from collections.abc import Iterator
from importlib.metadata import version

import numpy as np
import pandas as pd

from pdforecast.pages.wording import interval, number
from pdforecast.prose import counted, listing
from pdforecast.studies.effect.study import ANCOVA, COX, COX_FORECAST, MMRM, PROCOVA, PROCOVA_MMRM, TrialEffect

LABELS = {
    ANCOVA: "ANCOVA",
    MMRM: "MMRM",
    PROCOVA: "ANCOVA with the forecast",
    PROCOVA_MMRM: "MMRM with the forecast",
    COX: "Cox",
    COX_FORECAST: "Cox with the forecast",
}


def verdict_of(result: TrialEffect) -> str:
    return " ".join([*_failures(result), *_differences(result), *_saving(result), *_hazards(result), *_tipping(result)])


def leading_analysis(result: TrialEffect) -> str:
    """Never chosen by its result: the MMRM, unless that could not be fitted."""
    return MMRM if result.final.query("analysis == @MMRM")["se"].notna().any() else ANCOVA


def coverage(result: TrialEffect) -> str:
    return f"{100 * (1 - result.options.alpha):.6g}%"


def unit_of(result: TrialEffect) -> str:
    outcome = result.endpoint.outcome
    return "points" if outcome.unit == "units" and outcome.has_range else outcome.unit


def figure_format(result: TrialEffect) -> str:
    """Two figures of a standard error, and at least two decimals."""
    se = result.effects["se"].min()
    return f",.{int(np.clip(1 - np.floor(np.log10(se)), 2, 8)) if se > 0 else 2}f"


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _failures(result: TrialEffect) -> Iterator[str]:
    for (analysis, note), rows in result.final.query("note != ''").groupby(["analysis", "note"], sort=False):
        whole = len(rows) == len(result.arms) - 1
        yield f"The {LABELS[analysis]} gives no estimate{'' if whole else ' for ' + listing(rows['arm'])}: {note}."
    if leading_analysis(result) != MMRM:
        yield "Fewer visits (--visits) may let the MMRM be fitted. The ANCOVA counts only those seen at the end."


def _differences(result: TrialEffect) -> Iterator[str]:
    analysis, outcome, spec = leading_analysis(result), result.endpoint.outcome, figure_format(result)
    for row in result.final[result.final["analysis"] == analysis].dropna().itertuples():
        finding = "no clear difference" if row.p >= result.options.alpha else "a clear difference"
        if row.p < result.options.alpha and outcome.has_range:
            finding = f"in favour of “{row.arm if outcome.sign * row.estimate < 0 else result.arms[0]}”"
        yield (
            f"At month {row.visit_month:g}, the change in {result.endpoint} on “{row.arm}” less that on "
            f"“{result.arms[0]}” is {number(row.estimate, spec)} {unit_of(result)} by {LABELS[analysis]} "
            f"({coverage(result)} interval {number(row.lower, spec)} to {number(row.upper, spec)}, {_p(row.p)}): "
            f"{finding}."
        )


def _saving(result: TrialEffect) -> Iterator[str]:
    analysis = leading_analysis(result)
    if analysis in result.variance_saved and np.isfinite(saved := result.variance_saved[analysis].mean()):
        yield f"Adjusting for the forecast saves {f'{saved:.0%}' if saved >= 0.005 else 'none'} of the variance."


def _hazards(result: TrialEffect) -> Iterator[str]:
    rows = result.hazards[result.hazards["analysis"] == COX]
    if result.milestone and len(rows):
        ratios = [
            (f"not known ({row.note})" if row.note else interval(row.hazard_ratio, row.lower, row.upper))
            + f" on “{row.arm}”" * (len(rows) > 1)
            for row in rows.itertuples()
        ]
        yield f"The hazard ratio for “{result.milestone.label}” is {listing(ratios)}."


def _tipping(result: TrialEffect) -> Iterator[str]:
    for row in tipping_points(result).itertuples():
        way = "higher" if row.shift > 0 else "lower"
        yield (
            f"The difference would no longer be significant if the {counted(row.leavers, 'patient')} on “{row.arm}” "
            f"without a final score had ended {abs(row.shift):.3g} {unit_of(result)} {way} than their history suggests."
        )


def tipping_points(result: TrialEffect) -> pd.DataFrame:
    return result.tipping[result.tipping["tips"].astype(bool)]


def methods_paragraph(result: TrialEffect) -> str:
    options, months = result.options, listing(f"{month:g}" for month in result.course["visit_month"].unique())
    adjusted = f", and for {listing(options.adjust)}" if options.adjust else ""
    sentences = [
        f"The endpoint was the change from baseline in {result.endpoint} at months {months}.",
        f"The estimand was “{result.endpoint.estimand}”.",
        f"We analysed the {result.patients['followed'].sum():,} patients who had a baseline and a later score, as "
        "randomised.",
        "The mixed model for repeated measures (MMRM) had terms for visit, arm by visit and baseline score by visit"
        f"{adjusted}. It had one unstructured covariance for all arms, was fitted by restricted maximum likelihood, "
        "and was tested with Satterthwaite's degrees of freedom. It takes missing scores to be missing at random.",
        "The analysis of covariance (ANCOVA) at each visit had the same covariates, in those seen at that visit.",
        *_optional_methods(result),
        f"Tests were two-sided at alpha {options.alpha:g}, with no adjustment for several arms, visits or analyses.",
        f"We used pdforecast {version('pdforecast')}.",
    ]
    return " ".join(sentences)


def _optional_methods(result: TrialEffect) -> Iterator[str]:
    if result.options.adjust:
        yield "In the further covariates, a missing number took the mean, and a missing category counted as one."
    if result.milestone and len(result.hazards):
        yield (
            f"The time to “{result.milestone.label}” was compared by Cox's model with Efron's ties and the same "
            "covariates, censored at the last visit that could have shown the event."
        )
    if result.forecaster:
        yield (
            "Each analysis was repeated with a prognostic covariate: the forecast for that visit by the "
            f"{result.forecaster.name} model, from the visits up to randomisation. No overlap with the patients that "
            "it was fitted on was detected. Standard errors were model-based."
        )
    if len(result.tipping):
        yield (
            "In a tipping-point analysis, the final scores that the MMRM expects of a treated arm's leavers were "
            "shifted against the effect."
        )
