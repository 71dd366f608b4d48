"""The page of a biomarker study."""

import altair as alt
import numpy as np
import pandas as pd

from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.forecasting.assay_learning import MOST_FEATURES
from pdforecast.pages.blocks import Chart, Facts, KeyFigure, KeyFigures, Note, Section, Table
from pdforecast.pages.charts import View, guides, intervals, layered, lines, panels
from pdforecast.pages.page import Page
from pdforecast.pages.theme import GREY, PALETTE
from pdforecast.pages.wording import MISSING, interval_cells, number, p_value, provenance
from pdforecast.studies.biomarkers.gain import HALVINGS, AssayGain
from pdforecast.studies.biomarkers.options import CONVINCING_P
from pdforecast.studies.biomarkers.questions import PROGRESSION, SEVERITY
from pdforecast.studies.biomarkers.screen import ABUNDANCE, SMALLEST_PANEL
from pdforecast.studies.biomarkers.study import BiomarkerStudy
from pdforecast.studies.metrics import AVERAGE

ALWAYS_DRAWN = 150  # the strongest points of a volcano; the others are thinned where they overlap
LONGEST_TITLE = 24
_HEADINGS = {"analyte": "Analyte", "protein": "Protein", "outcome": "Outcome", "feature": "Feature"}


def biomarkers_page(study: BiomarkerStudy) -> Page:
    sections = [
        Section("", _key_figures(study)),
        _gain(study.gain, study.cohort.outcomes) if study.gain else None,
        _screen(study),
        _trajectories(study),
        _stability(study.gain, study.cohort.outcomes) if study.gain else None,
        _methods(study),
    ]
    return Page("Biomarkers", study.verdict, sections, study.cohort.simulated)


def leading_tests(study: BiomarkerStudy) -> pd.DataFrame:
    """The strongest discoveries as text, for the terminal."""
    table = _readable(study.discoveries.head(10), study.cohort.outcomes).drop(columns=["Protein", "p"])
    return table.assign(q=table["q"].map(p_value))


def _key_figures(study: BiomarkerStudy) -> KeyFigures:
    answer = {True: "Yes", False: "No"}[study.gain.helps] if study.gain and not study.confounded else "Unknown"
    return KeyFigures(
        KeyFigure(answer, "Do assays improve forecasts?"),
        _found(study, PROGRESSION),
        _found(study, SEVERITY),
        KeyFigure(f"{len(study.cohort.assays.analytes):,}", "analytes", f"in {study.patients:,} patients"),
    )


def _found(study: BiomarkerStudy, question: str) -> KeyFigure:
    if (count := study.analytes_found(question)) is None:
        return KeyFigure(MISSING, f"linked to {question}", "too few patients to test")
    return KeyFigure(f"{count:,}", f"linked to {question}", f"false-discovery rate {100 * study.fdr:g}%")


def _gain(gain: AssayGain, outcomes: Outcomes) -> Section:
    gains = gain.by_part.replace({"outcome": outcomes.labels | {AVERAGE: "Average"}})
    fall = f"Fall in RMSE ({outcomes.unit})"
    views = {
        "Gain by outcome": intervals(gains, "outcome", "gain", "lower", "upper", fall, reference=0, spec=".3f"),
        "Average gain against chance": _null_chart(gain, fall),
    }
    table = {
        "Outcome": gains["outcome"],
        "RMSE, clinical": gains["clinical"].map("{:.3f}".format),
        "RMSE, with assays": gains["with_assays"].map("{:.3f}".format),
        "Gain (95% interval)": interval_cells(gains, "gain", "lower", "upper", ".3f"),
    }
    caption = (
        f"The bars are the gains when patients were given each other’s assays, {len(gain.null):,} times. "
        f"The dashed line there is the real gain (p = {number(gain.p, '.3f')})."
    )
    return Section(
        "Do the assays improve forecasts?",
        f"Analytes were chosen and weighted without the patients that they were tried on ({gain.patients:,} "
        "in all). The answer is yes if the average gain’s interval lies above zero, the permutation p is at "
        f"most {CONVINCING_P}, and some analyte is more likely real than not.",
        Chart("gain", "What assays add to the clinical forecast", panels(views, height=160), caption),
        Table(pd.DataFrame(table), strong=["Average"]),
    )


def _null_chart(gain: AssayGain, title: str) -> View:
    edges = np.histogram_bin_edges(np.append(gain.null, gain.overall["gain"]), 40)
    counts = pd.DataFrame({"from": edges[:-1], "to": edges[1:], "count": np.histogram(gain.null, edges)[0]})
    bars = alt.Chart(counts).mark_rect(color=GREY)
    x = alt.X("from:Q", title=title, scale=alt.Scale(padding=10), axis=alt.Axis(grid=False, format="~g"))
    y = alt.Y("count:Q", title="Permutations")
    return layered(bars.encode(x=x, x2="to:Q", y=y, y2=alt.datum(0)), *guides(x=gain.overall["gain"]))


def _screen(study: BiomarkerStudy) -> Section | None:
    tests = study.tests.dropna(subset="p")
    if tests.empty:
        return None
    views = {
        f"{question.capitalize()}, by {feature}": _volcano(
            rows, study.cohort.outcomes, _unit(feature, question, study.cohort.outcomes), study.critical_p(question)
        )
        for (feature, question), rows in tests.groupby(["feature", "question"])
    }
    listed = tests[(tests["q"] <= study.fdr) | ~tests.duplicated(["analyte", "question"])]
    volcano = "Points on or above the dashed line are discoveries. Weak points that overlap are drawn once."
    table = (
        "Every discovery, and each analyte’s strongest test of each question. Search for a protein to see "
        f"its peptides. Units are as in the chart. biomarkers.csv has all {len(tests):,} tests."
    )
    return Section(
        "Which analytes matter?",
        Chart("volcano", "Effect against evidence", panels(views, height=220), volcano),
        Table(
            _readable(listed, study.cohort.outcomes), "Analytes", table, {"p": p_value, "q": p_value}, searchable=True
        ),
    )


def _unit(feature: str, question: str, outcomes: Outcomes) -> str:
    points = outcomes.unit.capitalize() + " a year" * (question == PROGRESSION)
    return f"{points} per SD of log2 abundance" if feature == ABUNDANCE else f"{points}, present less absent"


def _volcano(tests: pd.DataFrame, outcomes: Outcomes, unit: str, bar: float) -> View:
    data = tests[["analyte", "protein", "effect", "q"]].assign(
        outcome=tests["outcome"].map(outcomes.labels), height=-np.log10(tests["p"].clip(lower=1e-300))
    )
    place = data[["effect", "height"]]
    cell = (50 * place / place.abs().max()).round().assign(outcome=data["outcome"])
    data = data[~cell.duplicated() | (np.arange(len(data)) < ALWAYS_DRAWN)].iloc[::-1]
    colours = alt.Scale(domain=[outcome.label for outcome in outcomes.scored], range=list(PALETTE))
    points = alt.Chart(data).mark_point(size=24, opacity=0.65)
    encoded = points.encode(
        x=alt.X("effect:Q", title=unit),
        y=alt.Y(
            "height:Q", title="−log10 p", scale=alt.Scale(domainMax=1.1 * max(data["height"].max(), -np.log10(bar)))
        ),
        color=alt.Color("outcome:N", title=None, scale=colours),
        tooltip=[
            "analyte:N",
            "protein:N",
            "outcome:N",
            *(alt.Tooltip(f"{name}:Q", format=".2g") for name in ("effect", "q")),
        ],
    )
    return layered(encoded, *guides(y=-np.log10(bar)))


def _readable(tests: pd.DataFrame, outcomes: Outcomes) -> pd.DataFrame:
    table = tests.replace({"outcome": outcomes.labels})[list(_HEADINGS)].rename(columns=_HEADINGS)
    effects = interval_cells(tests, "effect", "lower", "upper")
    return table.assign(Question=tests["question"], **{"Effect (95% interval)": effects}, p=tests["p"], q=tests["q"])


def _trajectories(study: BiomarkerStudy) -> Section | None:
    if study.trajectories.empty:
        return None
    found = set(study.discoveries["analyte"])
    hits = study.trajectories.groupby(["analyte", "outcome"], sort=False)
    views = {
        _hit_title(rank, analyte, analyte in found): _course(rows, study.cohort.outcomes[name])
        for rank, ((analyte, name), rows) in enumerate(hits, 1)
    }
    chart = panels(views, height=180).resolve_scale(color="independent", strokeDash="independent")
    caption = "Unadjusted means with 95% intervals, by the first sample. Later years hold only those who stayed."
    warning = Note("The best of many noise analytes also draw apart. Only discoveries count as evidence.")
    return Section(
        "Trajectories of the top analytes",
        None if found.issuperset(study.trajectories["analyte"]) else warning,
        Chart("trajectories", "Scores by tertile of abundance, or by presence", chart, caption),
    )


def _hit_title(rank: int, analyte: str, found: bool) -> str:
    name = analyte if len(analyte) <= LONGEST_TITLE else f"{analyte[:LONGEST_TITLE]}…"
    return f"{rank}. {name}" if found else f"{rank}. {name} (no discovery)"


def _course(rows: pd.DataFrame, outcome: Outcome) -> View:
    titles = ("Years since the first sample", f"{outcome.label} ({outcome.unit})")
    return lines(rows, "years", "mean", *titles, colour="group", band=("lower", "upper"), points=True)


def _stability(gain: AssayGain, outcomes: Outcomes) -> Section:
    shares = {"folds": "Folds", "both_halves": "Both halves", "chance_real": "Chance real"}
    names = _HEADINGS | shares
    table = gain.stability.head(10).replace({"outcome": outcomes.labels})[list(names)].rename(columns=names)
    return Section(
        "How stable is the selection?",
        f"The forecast shortlists up to {MOST_FEATURES} features for each outcome. Folds share most of their "
        f"patients, so even noise recurs in them. The sterner check splits the patients in two, {HALVINGS} "
        "times: a strong marker is nearly always shortlisted by both halves, and noise seldom.",
        Table(table, formats=dict.fromkeys(shares.values(), ".0%")) if len(table) else "No feature was shortlisted.",
    )


def _batches(study: BiomarkerStudy) -> str:
    if not study.confounding:
        return "The data has no site, plate or batch that varies, so none was adjusted for"
    return (
        f"The screen has a fixed effect for each of the {study.confounding.groups}. Forecasts use each sample’s "
        "difference from the training samples of its group, and permutations swap assays within groups"
    )


def _methods(study: BiomarkerStudy) -> Section:
    wide = len(study.cohort.assays.analytes) >= SMALLEST_PANEL
    quality = ["the sample’s overall intensity", "its share of analytes present"] if wide else []
    adjusters = ", ".join([*study.covariates, "month", *quality, "medication state where it changes the score"])
    facts = {
        "Entry": f"At the first visit; {study.eligibility.describe(study.cohort)}",
        "Severity": "The score at the visit of each sample, with each patient weighted equally",
        "Progression": "The yearly slope of the scores from the first sample on, given the scores until then. It must "
        "also hold without them, or a marker of severity would pass: p is the larger of the two, and the interval "
        "spans both",
        "Adjusted for": f"{adjusters}. Covariates are as at the first visit",
        "Sites and batches": _batches(study),
        "Inference": "Standard errors clustered by patient, with Satterthwaite’s degrees of freedom. "
        f"{study.tests['p'].isna().sum():,} tests were not made, as too few patients inform them "
        "beside the adjusters",
        "False discoveries": "Benjamini–Hochberg over all outcomes and features, for each question apart",
        "Clinical forecast": f"The {study.model} model, fitted without assays or the patient that it forecasts",
        "Seed": str(study.seed),
    }
    return Section("Methods", Facts(facts | provenance(study.cohort)))
