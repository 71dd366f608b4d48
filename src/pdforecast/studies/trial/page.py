"""The page of a trial design: the sizes, and then what they rest on."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pdforecast.pages.blocks import Chart, KeyFigure, KeyFigures, Note, Section, Table
from pdforecast.pages.charts import lines, panels
from pdforecast.pages.page import Page
from pdforecast.pages.wording import MISSING, chance, number
from pdforecast.studies.trial import designs
from pdforecast.studies.trial.basis_page import basis_sections, estimand_section, size_cells, unit_of_size
from pdforecast.studies.trial.designs import DESIGNS, USUAL_DESIGN
from pdforecast.studies.trial.study import TrialDesign

if TYPE_CHECKING:
    from pdforecast.studies.trial.report import TrialReport

_FIRST_GUESS = (
    "No real patient stands behind these sizes. The simulator follows published figures for Parkinson's disease on "
    "usual treatment, and the intervals do not cover how your patients differ from it. The forecast's saving is at "
    "its most hopeful here."
)


def trial_page(design: "TrialReport") -> Page:
    sections = [_sizes(design), estimand_section(design), _power(design), _events(design), _enrichment(design)]
    return Page("Trial design", design.verdict, [*sections, *basis_sections(design)], design.cohort.simulated)


def size_table(design: TrialDesign) -> pd.DataFrame:
    """The designs as text, for the page and the terminal."""
    sizes, given = design.sizes, design.options.per_arm
    table = {
        "Design": _labels(sizes),
        f"{unit_of_size(design)} (95% interval)": size_cells(sizes, "per_arm", ",.0f"),
        "Saving (95% interval)": np.where(sizes["design"] == USUAL_DESIGN.name, MISSING, _savings(sizes)),
        "Total": [number(count, ",.0f") if np.isfinite(count) else MISSING for count in sizes["total"]],
        "Power": _powers(sizes, "power"),
    }
    return pd.DataFrame(table | ({f"Power with {given:,}": _powers(sizes, "given_power")} if given else {}))


def _labels(rows: pd.DataFrame) -> pd.Series:
    return rows["design"].map({name: each.label for name, each in DESIGNS.items()})


def _savings(sizes: pd.DataFrame) -> list[str]:
    """The efficiency of a simulated analysis is not resampled, so its saving has no interval."""
    plain = [number(value, ".0%") if np.isfinite(value) else MISSING for value in sizes["saving"]]
    return np.where(sizes["analysis"] != designs.ANCOVA, plain, size_cells(sizes, "saving", ".0%")).tolist()


def _powers(sizes: pd.DataFrame, name: str) -> list[str]:
    pairs = sizes[[name, f"{name}_se"]].to_numpy()
    return [chance(power) + (f" ± {100 * error:.1f}" if error else "") for power, error in pairs]


def _sizes(design: TrialDesign) -> Section:
    options, sizes = design.options, design.sizes
    shown = sizes[(sizes["design"] == designs.WITH_FORECAST.name) | (sizes["covariates"] == 1)]
    figures = [
        KeyFigure(f"{count:,.0f}", label, unit_of_size(design).lower())
        for count, label in zip(shown["per_arm"], _labels(shown), strict=True)
        if np.isfinite(count)
    ]
    caption = (
        f"Sizes allow for {100 * options.dropout:g}% dropout. Savings are against the ANCOVA on the baseline score, "
        f"and every later design adjusts for that score too. The enriched design takes {options.enrich:.0%} of those "
        "who meet the entry criteria. A power with ± is that of simulated trials, with its Monte Carlo error."
    )
    table = Table(size_table(design), caption=caption, strong=[USUAL_DESIGN.label])
    return Section(
        "Patients needed", Note(_FIRST_GUESS) if design.is_first_guess else None, KeyFigures(*figures), table
    )


def _power(design: TrialDesign) -> Section:
    adjusts = design.power["design"].map({name: each.covariates > 1 for name, each in DESIGNS.items()})
    names = _labels(design.power).str.removesuffix(" with the forecast").replace(designs.ENRICHED.label, "Enriched")
    titles = (f"{unit_of_size(design)}, randomised", "Power")
    views = {
        title: lines(
            design.power.assign(design=names)[adjusts == wanted],
            "per_arm",
            "power",
            *titles,
            colour="design",
            series=names.unique().tolist(),
            reference=design.options.power,
            zero=True,
            spec=".0%",
        )
        for title, wanted in {"Without the forecast": False, "With the forecast": True}.items()
    }
    caption = "The level line is the power asked for. Curves that overlap are designs that need as many patients."
    return Section("Power", Chart("power", "Power by size of trial", panels(views).resolve_scale(y="shared"), caption))


def _events(design: TrialDesign) -> Section | None:
    if (rows := design.sizes[design.sizes["analysis"] == designs.COX]).empty:
        return None
    table = {
        "Design": _labels(rows),
        "Controls with the event": rows["event_share"].map("{:.0%}".format),
        "Hazard ratio": rows["hazard_ratio"],
        "Events needed": rows["events"].replace(np.inf, np.nan),
    }
    caption = (
        "The share is by the end, had nobody left. The hazard ratio is what the assumed effect gives in Cox's model "
        "with these covariates. A confirmed event needs the next visit too, so none dates from the last."
    )
    return Section(
        "Time to event",
        f"The event is “{design.milestone.label}”.",
        Table(pd.DataFrame(table), caption=caption, formats={"Events needed": ",.0f"}),
    )


def _enrichment(design: TrialDesign) -> Section | None:
    if not design.options.is_slowing:
        return None  # a given benefit does not grow with progression
    table = design.enrichment[np.isfinite(design.enrichment["per_arm"])]
    table, unit = table.assign(percent=100 * table["share"]), unit_of_size(design)
    usual, across = design.sizes.set_index("design").loc[USUAL_DESIGN.name], "Eligible patients taken (%)"
    views = {
        title: lines(
            table, "percent", column, across, "Patients", reference=usual[column], points=True, zero=True, spec=",.0f"
        )
        for title, column in {f"{unit}, randomised": "per_arm", "To screen": "to_screen"}.items()
    }
    shares = {
        "Taken": design.enrichment["share"].map("{:.0%}".format),
        "Progression": design.enrichment["progression"],
        f"{unit} (95% interval)": size_cells(design.enrichment, "per_arm", ",.0f"),
        "Saving (95% interval)": size_cells(design.enrichment, "saving", ".0%"),
    }
    caption = "The level lines are the ANCOVA, which takes everyone. Those to screen already meet the entry criteria."
    return Section(
        "Enrichment",
        "Taking only those predicted to progress fastest can shrink the trial, but more must be screened, "
        "and the result applies to fewer patients. The share that looks best owes part of its lead to luck.",
        Chart("enrichment", "The trade-off", panels(views), caption),
        Table(pd.DataFrame(shares)),
    )
