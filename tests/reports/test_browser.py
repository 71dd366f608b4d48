"""Every page, in a real browser."""

import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from research.trials import as_visits, finished

import pdforecast
from pdforecast import patient_report
from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.pages.blocks import Section, Table
from pdforecast.pages.page import Page

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on the PATH")

PHONE, LAPTOP = {"width": 390, "height": 800}, {"width": 1280, "height": 800}
PATIENCE = 60_000  # milliseconds

# For each chart, whether every panel has a mark of some size, and no coordinate is undefined.
DRAWN = """figures => figures.map(figure => {
    const sized = mark => mark.getBBox().width + mark.getBBox().height > 0;
    const whole = figure.querySelector(".drawing").lastChild;
    const panels = [...whole.querySelectorAll(".role-scope:not(.role-legend *)")];
    const filled = panel => [...panel.querySelectorAll(".role-mark > *")].some(sized);
    return [whole, ...panels].every(filled) && !/NaN|undefined/.test(whole.innerHTML);
})"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM)
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Open HTML from a file. Afterwards, insist that nothing went wrong and nothing else was fetched."""
    context, faults = browser.new_context(viewport=LAPTOP, offline=True), []
    context.set_default_timeout(PATIENCE)
    file = tmp_path / "report.html"

    def open_page(html, viewport=LAPTOP):
        file.write_text(html, encoding="utf-8")
        tab = context.new_page()
        tab.set_viewport_size(viewport)
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("pageerror", lambda error: faults.append(str(error)))
        tab.on(
            "request", lambda request: request.url == file.as_uri() or local(request.url) or faults.append(request.url)
        )
        tab.goto(file.as_uri())
        expect(tab.locator("figure.chart:not([data-drawn])")).to_have_count(0, timeout=PATIENCE)
        return tab

    def local(url):
        return url.startswith(("blob:", "data:"))

    yield open_page
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def forecasts(cohort, ridge):
    return ridge.forecast(cohort)


@pytest.fixture(scope="module")
def patients(cohort, forecasts, ridge):
    return patient_report(ridge, cohort)


@pytest.fixture(
    params=[
        "evaluation",
        "patients",
        "explanation",
        "milestones",
        "profile",
        "reproduction",
        "biomarkers",
        "trial",
        "effect",
    ]
)
def page(request, cohort, markup):
    use, (wide, arm) = request.getfixturevalue, finished(effects={markup: -6, "low": -1})
    return {
        "evaluation": lambda: use("evaluation").page(ids=True),
        "patients": lambda: use("patients"),
        "explanation": lambda: pdforecast.explain(use("ensemble"), cohort, patient=markup).page(),
        "milestones": lambda: pdforecast.milestones(use("ridge"), cohort).page(),
        "profile": lambda: pdforecast.profile(cohort).page(),
        "reproduction": lambda: pdforecast.reproduce(cohort, folds=2, max_epochs=2).page(),
        "biomarkers": lambda: pdforecast.biomarkers(cohort, model="ridge", permutations=99).page(),
        "trial": lambda: pdforecast.trial(simulate_cohort(250, analytes=0).cohort, model="last", trials=100).page(),
        "effect": lambda: pdforecast.effect(as_visits(wide, arm=arm, source="simulated"), model="starter").page(),
    }[request.param]()


def test_every_page_draws_its_charts_offline_and_fits_a_phone(visit, page):
    tab = visit(page.html(), PHONE)
    names = [chart.name for chart in page.charts()]
    assert names and len(set(names)) == len(names)
    drawn = tab.eval_on_selector_all("figure.chart", DRAWN)
    assert dict(zip(names, drawn, strict=True)) == dict.fromkeys(names, True)
    assert tab.locator("b").count() == 0
    text = tab.inner_text("body").lower()
    assert text.count("research use") == 1
    expect(tab.locator(".simulated")).to_be_visible()
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_picking_a_patient_shows_their_id_as_text_and_their_own_figures(visit, patients, cohort, forecasts, markup):
    tab = visit(patients.html())
    tab.fill(".ranking input", "<b>")
    tab.click(".ranking tbody tr")
    expect(tab.locator("article h2")).to_have_text(f"Patient {markup}")
    assert tab.locator("b").count() == 0

    own = forecasts[(forecasts["patient_id"] == markup) & (forecasts["outcome"] == "updrs_3")]
    scores, chances, course, _ = (
        table.locator("tr").nth(2).locator("td") for table in tab.locator(".outlook tbody").all()
    )
    shown = [list(map(float, re.findall(r"[\d.]+", cell))) for cell in scores.all_inner_texts()[2:]]
    assert np.allclose(np.divide(shown, [1, 1, 1, 100]), own[["mean", "lower", "upper", "p_inside"]], atol=0.051)
    percents = [float(cell.strip("<>%")) for cell in chances.all_inner_texts()[2:]]
    assert np.allclose(percents, 100 * own["p_worse"], atol=1)

    level, *rises = (float(cell.split()[0].replace("−", "-")) for cell in course.all_inner_texts()[1:])
    assert np.allclose([level, *rises], [own["underlying"].iloc[0], *own["rise"]], atol=0.051)

    scored = np.isfinite(cohort.visits.scores[cohort.visits.patient == 0, 0]).sum()
    marks = tab.locator(".drawing > :last-child .concat_0_group .mark-symbol.role-mark").last.locator("path")
    expect(marks).to_have_count(int(scored), timeout=PATIENCE)


def test_the_cohort_is_ranked_by_the_rise_and_the_choice_survives_going_back(visit, patients, forecasts):
    tab = visit(patients.html())
    rise = forecasts.set_index(["outcome", "horizon", "patient_id"])["rise"].sort_index()
    expect(tab.locator("article h2")).to_have_text(f"Patient {rise['updrs_3', 12].idxmax()}")
    tab.select_option("[name=outcome]", label="Part II")
    tab.select_option("[name=horizon]", label="24 months")
    listed = tab.locator(".ranking tbody td:first-child").all_inner_texts()
    assert np.allclose(rise["updrs_2", 24][listed], rise["updrs_2", 24].nlargest(20), atol=1e-3)
    expect(tab.locator("article h2")).to_have_text(f"Patient {listed[0]}")
    tab.click("[data-step='1']")
    tab.goto("data:text/html,elsewhere")
    tab.go_back()
    expect(tab.locator("article h2")).to_have_text(f"Patient {listed[1]}")
    assert tab.locator("option:checked").all_inner_texts() == ["Part II", "24 months"]
    assert tab.locator(".ranking tbody td:first-child").all_inner_texts() == listed


def test_only_a_whole_id_opens_a_patient_and_the_keyboard_reaches_everyone(visit, ridge):
    ids = ["15551", "155", "1550", "55", "7", "8", "9"]
    visits = pd.DataFrame({"patient_id": ids, "visit_month": 0, "updrs_3": range(20, 27)})
    tab = visit(patient_report(ridge, visits, patient="7").html(), PHONE)
    heading, rows = tab.locator("article h2"), tab.locator(".ranking tbody tr")
    assert tab.eval_on_selector(".ranking .scroller", "list => list.scrollHeight <= list.clientHeight")
    tab.fill(".ranking input", "555")
    tab.press(".ranking input", "Enter")
    expect(tab.locator("[role=status]")).to_have_text("No patient has the id 555")
    expect(heading).to_have_text("Patient 7")
    tab.fill(".ranking input", "55")
    listed = rows.locator("td:first-child").all_inner_texts()
    assert listed[0] == "55" and len(listed) == 4
    rows.first.press("Enter")
    expect(heading).to_have_text("Patient 55")
    tab.keyboard.press("ArrowDown")
    expect(heading).to_have_text(f"Patient {listed[1]}")
    expect(rows.nth(1)).to_be_focused()


def test_the_view_names_the_state_keeps_its_headlines_horizon_and_dates_an_old_score(visit, ridge):
    dates = ["2015-03-02", "2020-03-02"]
    visits = pd.DataFrame({"patient_id": "a", "visit_date": dates, "age": 70, "updrs_2": [9, None], "updrs_3": 20})
    tab = visit(patient_report(ridge, visits, [3, 6, 12, 18, 24], state="off").html())
    for place, text in {
        ".verdict": "Part III OFF",
        ".drawing": "Part III OFF",
        "[data-table=scores] thead": "+12",
        "[data-table=scores] tbody": "9 (2015-03)",
        "[data-table=milestones]": "First motor complication",
        "article .note": "Part II and Total I+II+III: last score over 15 months old",
        ".summary": "age 75",
    }.items():
        expect(tab.locator(place)).to_contain_text(text)


def test_a_link_to_a_section_takes_the_focus_there(visit):
    tab = visit(Page("Title", "Verdict", [Section(name, "Text") for name in "ABCD"], False).html())
    tab.press("nav a >> text=C", "Enter")
    expect(tab.locator("#section-3")).to_be_focused()


def test_one_patient_prints_on_one_page_even_with_cautions_many_horizons_and_a_phone(visit, cohort, ridge):
    page = pdforecast.patient_report(ridge, cohort, [1, 6, 12, 24, 120, 240], state="off")
    tab = visit(page.html(), PHONE)
    expect(tab.locator("article .note")).to_contain_text("outside the training range")
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type\s*/Page\b", tab.pdf(format=paper))) == 1


def test_a_chart_saves_as_svg_and_png(visit, patients):
    tab, saved = visit(patients.html()), {}
    for kind in ("svg", "png"):
        with tab.expect_download() as download:
            tab.click(f"[data-save={kind}]")
        assert download.value.suggested_filename.endswith(f".{kind}")
        saved[kind] = download.value.path().read_bytes()
    words = list(ElementTree.fromstring(saved["svg"]).itertext())
    here = list(ElementTree.fromstring(*patients.chart_files("svg").values()).itertext())
    for picture in (words, here):
        assert tab.inner_text("article h2") in picture and any("at least 50% and 90%" in word for word in picture)
    assert "Simulated data" in words and "Score (points)" in words
    assert saved["png"].startswith(b"\x89PNG") and int.from_bytes(saved["png"][16:20]) > 2000


def test_a_long_table_searches_sorts_and_turns(visit, markup):
    rows = pd.DataFrame({"Name": [markup, *(f"row {n}" for n in range(1, 20_000))], "Value": np.arange(20_000) - 9.0})
    rows.loc[5, "Value"] = np.nan
    tab = visit(Page("Title", "Verdict", [Section("Rows", Table(rows, searchable=True))], False).html())
    first = tab.locator("tbody td").first
    expect(first).to_have_text(markup)
    tab.click("th >> text=Value")
    expect(first).to_have_text(markup)  # -9, and not the missing value
    tab.click("th >> text=Value")
    expect(first).to_have_text("row 19999")
    tab.click("text=Next")
    expect(first).to_have_text("row 19979")
    tab.fill("input", "ROW 12345")
    expect(tab.locator("[role=status]")).to_have_text("1 to 1 of 1")
    assert tab.locator(".simulated").count() == 0


def test_a_report_draws_inside_a_notebook_cell(visit, patients):
    cell = visit(f"<!doctype html><meta charset=utf-8>{patients._repr_html_()}").frame_locator("iframe")
    expect(cell.locator("figure.chart[data-drawn] svg:visible")).to_be_visible(timeout=PATIENCE)
