"""The page of a trial design."""

import numpy as np
import pandas as pd

from pdforecast.pages.blocks import Bullets, Chart, Facts, KeyFigure, KeyFigures, Section, Table
from pdforecast.pages.charts import lines, panels
from pdforecast.pages.page import Page
from pdforecast.pages.wording import MISSING, number, provenance
from pdforecast.studies.trial.designs import BASELINE_ADJUSTED, ENRICHED, FORECAST_ADJUSTED, UNADJUSTED
from pdforecast.studies.trial.study import TrialDesign

DESIGN_LABELS = {
    UNADJUSTED: "Unadjusted",
    BASELINE_ADJUSTED: "Baseline-adjusted",
    FORECAST_ADJUSTED: "Forecast-adjusted",
    ENRICHED: "Enriched",
}


def trial_page(design: TrialDesign) -> Page:
    sections = [_sizes(design), _power(design), _enrichment(design), _basis(design), _methods(design)]
    return Page("Trial design", design.verdict, sections, design.cohort.simulated)


def size_table(design: TrialDesign) -> pd.DataFrame:
    """The four designs as text, for the page and the terminal."""
    sizes = design.sizes
    table = {
        "Design": sizes["design"].map(DESIGN_LABELS),
        "Per arm (95% interval)": _intervals(sizes, "per_arm", ",.0f"),
        "Saving (95% interval)": np.where(
            sizes["design"] == BASELINE_ADJUSTED, MISSING, _intervals(sizes, "saving", ".0%")
        ),
        "To screen": [_bounded(count, ",.0f") for count in sizes["to_screen"]],
    }
    return pd.DataFrame(table)


def _sizes(design: TrialDesign) -> Section:
    figures = [
        KeyFigure(_bounded(row.per_arm, ",.0f"), DESIGN_LABELS[row.design], "patients per arm")
        for row in design.sizes.itertuples()
    ]
    caption = (
        f"Sizes allow for {100 * design.options.dropout:g}% dropout. Savings are against the "
        "baseline-adjusted design, the usual analysis. The last two designs adjust for both the baseline "
        "score and the forecast. Those to screen already meet the entry criteria, and fill both arms."
    )
    table = Table(size_table(design), caption=caption, strong=[DESIGN_LABELS[BASELINE_ADJUSTED]])
    return Section("Patients needed", KeyFigures(*figures), table)


def _power(design: TrialDesign) -> Section:
    curves = design.power.assign(design=design.power["design"].map(DESIGN_LABELS))
    titles = ("Patients randomised per arm", "Power")
    chart = lines(
        curves, "per_arm", "power", *titles, colour="design", reference=design.options.power, zero=True, spec=".0%"
    )
    caption = "The level line is the power asked for. Curves that overlap are designs that need as many patients."
    return Section("Power", Chart("power", "Power by size of trial", chart, caption))


def _enrichment(design: TrialDesign) -> Section:
    table = design.enrichment[np.isfinite(design.enrichment["per_arm"])]
    table = table.assign(percent=100 * table["share"])
    usual, across = design.sizes.set_index("design").loc[BASELINE_ADJUSTED], "Eligible patients taken (%)"
    views = {
        title: lines(
            table, "percent", column, across, "Patients", reference=usual[column], points=True, zero=True, spec=",.0f"
        )
        for title, column in {"Randomised per arm": "per_arm", "To screen": "to_screen"}.items()
    }
    shares = {
        "Taken": design.enrichment["share"].map("{:.0%}".format),
        "Mean change": design.enrichment["mean_change"],
        "Per arm (95% interval)": _intervals(design.enrichment, "per_arm", ",.0f"),
        "Saving (95% interval)": _intervals(design.enrichment, "saving", ".0%"),
    }
    caption = "The level lines are the baseline-adjusted design, which takes everyone."
    return Section(
        "Enrichment",
        "Taking only those predicted to progress fastest can shrink the trial, but more must be screened, "
        "and the result applies to fewer patients. The share that looks best owes part of its lead to luck.",
        Chart("enrichment", "The trade-off", panels(views), caption),
        Table(pd.DataFrame(shares)),
    )


def _basis(design: TrialDesign) -> Section:
    names = {
        "design": "Design",
        "patients": "Cohort patients",
        "mean_change": "Mean change",
        "difference": "Difference to detect",
        "residual_sd": "Residual SD",
    }
    table = design.sizes.replace({"design": DESIGN_LABELS})[list(names)].rename(columns=names)
    return Section(
        "What the sizes rest on",
        Table(table, caption=f"In {design.endpoint.outcome.unit} of {design.endpoint}."),
        Bullets(
            f"{len(design.entrants):,} of the cohort’s {len(design.cohort.patients):,} patients were "
            "eligible and had the endpoint at both ends. They stand in for the placebo arm, "
            "though they show no placebo response.",
            f"{design.share_with_history:.0%} of them had earlier visits. "
            "The savings assume that a trial knows as much.",
            "Treatment is taken to remove a share of the mean change, and to leave its spread alone.",
            "Patients who drop out are taken to be like those who stay, and to contribute nothing.",
        ),
    )


def _methods(design: TrialDesign) -> Section:
    options = design.options
    facts = {
        "Endpoint": f"Change in {design.endpoint} over {options.months:g} months",
        "Entry": f"Each patient’s first eligible visit; {design.eligibility.describe(design.cohort)}",
        "Test": f"t-test or ANCOVA with equal arms, two-sided at alpha {options.alpha:g}",
        "Forecast": f"The {options.model} model on clinical data, fitted without the patient in question",
        "Fast progressors": "Ranked by the forecast’s own worsening, so a luckily good baseline does not count",
        "Intervals": "Percentiles over resamples of the patients, with the forecasts held fixed",
        "Seed": str(options.seed),
    }
    return Section("Methods", Facts(facts | provenance(design.cohort)))


def _intervals(table: pd.DataFrame, name: str, spec: str) -> list[str]:
    rows = table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy(float)
    return [
        f"{number(middle, spec)} ({_bounded(low, spec)} to {_bounded(high, spec)})" if np.isfinite(middle) else MISSING
        for middle, low, high in rows
    ]


def _bounded(value: float, spec: str) -> str:
    return "no limit" if np.isinf(value) else number(value, spec)
