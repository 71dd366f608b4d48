"""The sections of a trial design that say what its sizes rest on."""

import numpy as np
import pandas as pd

from pdforecast.pages.blocks import Bullets, Chart, Facts, Note, Section, Table
from pdforecast.pages.charts import lines
from pdforecast.pages.wording import MISSING, interval, number, provenance
from pdforecast.prose import listing
from pdforecast.studies.options import SMALLEST_GROUP
from pdforecast.studies.trial.designs import ANCOVA, DESIGNS
from pdforecast.studies.trial.sensitivity import AS_HISTORY, as_options
from pdforecast.studies.trial.study import TrialDesign
from pdforecast.studies.trial.verdict import describe_step


def unit_of_size(design: TrialDesign) -> str:
    return "Per arm" if design.options.ratio == 1 else "Controls"


def size_cells(table: pd.DataFrame, name: str, spec: str) -> list[str]:
    """Each estimate with its interval, unless resamples without progression leave that unbounded."""

    def cell(estimate: float, lower: float, upper: float) -> str:
        if not np.isfinite(estimate):
            return MISSING
        bounded = np.isfinite(upper - lower)
        return interval(estimate, lower, upper, spec) if bounded else f"{number(estimate, spec)} (cannot be estimated)"

    return [cell(*row) for row in table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy(float).tolist()]


def estimand_section(design: TrialDesign) -> Section:
    rows, opening = design.estimands, f"These sizes are for the estimand “{design.endpoint.estimand}”."
    if len(rows) == 1:
        return Section("Estimand", f"{opening} No visit is recorded as being on treatment, so no other would differ.")
    table = {
        "Estimand": rows["description"],
        "Option": as_options(rows),
        "Entrants": rows["entrants"],
        "Progression": rows["progression"],
        "Completing": rows["retention"].where(rows["progression"].notna()),
        f"{unit_of_size(design)} (95% interval)": rows["note"].where(
            rows["note"] != "", size_cells(rows, "per_arm", ",.0f")
        ),
    }
    caption = (
        "Sizes are the ANCOVA's. Where visits on treatment are left out, those who start it complete no trial, and "
        "the size allows for as many as did so in the cohort."
    )
    return Section(
        "Estimand",
        f"{opening} Symptomatic treatment hides progression, so the choice can matter more than any other.",
        Table(pd.DataFrame(table), caption=caption, formats={"Completing": ".0%"}, strong=[design.endpoint.estimand]),
    )


def basis_sections(design: TrialDesign) -> list[Section | None]:
    return [_placebo_course(design), _leavers(design), _attrition(design), _methods(design)]


def _placebo_course(design: TrialDesign) -> Section:
    names = {
        "design": "Design",
        "patients": "Entrants",
        "mean_change": "Mean change",
        "progression": "Progression",
        "difference": "Difference to detect",
        "residual_sd": "Residual SD",
    }
    rows = design.sizes[design.sizes["analysis"] == ANCOVA]
    table = rows.replace({"design": {name: each.label for name, each in DESIGNS.items()}})[list(names)]
    rebound = (
        "Entry depends on a score, so some enter on a good or a bad day and then rebound. No drug slows that, so "
        "progression is judged from the visits after entry."
    )
    return Section(
        "The placebo course",
        rebound if design.rebounds else None,
        *map(Note, describe_step(design)),
        _course_chart(design),
        Table(table.rename(columns=names), caption=f"In {design.endpoint.outcome.unit} of {design.endpoint}."),
    )


def _course_chart(design: TrialDesign) -> Chart:
    names = {"placebo": "Placebo: all entrants", "treated": "Treated, as assumed", "seen": "Only those seen then"}
    course = design.course.assign(seen=design.course["seen"].where(design.course["patients_seen"] >= SMALLEST_GROUP))
    course = pd.concat([pd.DataFrame(0.0, [0], ["visit_month", *names]), course]).rename(columns=names)
    long = course.melt("visit_month", list(names.values())).dropna()
    titles = "Months since entry", f"Mean change ({design.endpoint.outcome.unit})"
    chart = lines(
        long, "visit_month", "value", *titles, colour="variable", points=True, ticks=list(course["visit_month"])
    )
    caption = "For all entrants, a mixed model fills each gap from that patient's other visits."
    return Chart("course", f"Change in {design.endpoint}", chart, caption)


def _leavers(design: TrialDesign) -> Section | None:
    if (rows := design.leavers).empty:
        return None
    unit = design.endpoint.outcome.unit
    assumed = [
        f"{abs(extra):g} {unit} {kind}" if abs(extra) > 0 else kind.capitalize()
        for kind, extra in zip(rows["leavers"], rows["extra"], strict=True)
    ]
    table = {
        "Leavers at the end": assumed,
        "Progression": rows["progression"],
        "Residual SD": rows["residual_sd"],
        unit_of_size(design): rows["per_arm"].replace(np.inf, np.nan),
    }
    return Section(
        "If those who left did worse",
        f"{design.share_who_left:.0%} of the entrants have no score that counts at the end or later. The sizes take "
        "them to have gone on as their history suggests. No data can test that, so here is the ANCOVA's size if they "
        "did better or worse.",
        Table(pd.DataFrame(table), formats={unit_of_size(design): ",.0f"}, strong=[AS_HISTORY.capitalize()]),
    )


def _attrition(design: TrialDesign) -> Section:
    entry, follow_up = (design.attrition[design.attrition["stage"] == stage] for stage in ("entry", "follow-up"))
    return Section(
        "Who stands in for the placebo arm",
        Table(pd.DataFrame({"Step": entry["step"], "Patients": entry["patients"]})),
        Table(pd.DataFrame({"Follow-up": follow_up["step"], "Entrants": follow_up["patients"]})),
        Bullets(
            f"{design.share_with_history:.0%} of the entrants had earlier visits. The savings assume that a trial "
            "knows as much.",
            "The entrants are a trial's control arm, from its baseline."
            if design.arms
            else "A cohort shows no placebo response, which a trial's control arm may.",
            "Treatment is taken to lower the mean by an amount that grows in step with time.",
            "In the planned trial, patients are taken to leave at random, and at a constant rate.",
        ),
    )


def _methods(design: TrialDesign) -> Section:
    options, trials = design.options, design.sizes["trials"][design.sizes["trials"] > 0]
    counts = " to ".join(f"{count:,}" for count in sorted({trials.min(), trials.max()})) if len(trials) else "no"
    facts = {
        "Endpoint": f"Change in {design.endpoint} over {options.duration:g} months",
        "Visits": f"Months {listing(f'{month:.3g}' for month in design.course['visit_month'])}",
        "Entry": f"Each patient’s first eligible visit; {design.eligibility.describe(design.cohort)}",
        "Test": f"Two-sided at alpha {options.alpha:g}, with {options.ratio:g} treated for each control",
        "t-test and ANCOVA": "Of the completers; power from the noncentral t distribution",
        "MMRM": "Unstructured covariance, REML and Satterthwaite's degrees of freedom; tested at the last visit",
        "Time to event": "Cox's model with Efron's ties, adjusted for the baseline score",
        "Simulation": f"Joint paths calibrated on the entrants, and {counts} trials for each design",
        "Forecast": f"The {design.model} model, which never saw the patient in question",
        "Fast progressors": "Ranked by the forecast’s own worsening, so a luckily good baseline does not count",
        "Intervals": "Percentiles over resamples of the entrants, with the forecasts held fixed. Those of the "
        "simulated designs are the ANCOVA's, in proportion",
        "Seed": str(options.seed),
    }
    return Section("Methods", Facts(facts | provenance(design.cohort)))
