"""Both jobs in a real browser, from an empty start."""

import re
import shlex
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright
from served import PATIENCE, until

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on the PATH")

MARKUP = "<b>x</b>"
PASTE = """text => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
}"""
DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.querySelector(".drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)
    expect.set_options(timeout=None)


@pytest.fixture
def page(browser, served, tmp_path, monkeypatch):
    """Afterwards, insist that no script failed, and that every address was the app's and named nobody."""
    monkeypatch.chdir(tmp_path)
    context, faults, addresses = browser.new_context(viewport={"width": 1440, "height": 900}), [], []
    context.set_default_timeout(1000 * PATIENCE)
    context.on("weberror", lambda error: faults.append(str(error.error)))
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    context.on("request", lambda request: addresses.append(request.url))
    page = context.new_page()
    page.goto(served.address)
    yield page
    assert served.token not in page.url
    context.close()
    assert faults == []
    assert all(each.removeprefix("blob:").startswith(f"http://127.0.0.1:{served.port}/") for each in addresses)
    assert not [each for each in addresses[1:] if re.search(r"clinic|%|\?", each)]


def cell(page, label, row):
    return page.get_by_label(f"{label}, row {row}", exact=True)


def settle(page, state="shown"):
    page.wait_for_selector(f".forecast[aria-busy=false][data-state={state}]")


def figures(page, table, label):
    cells = page.locator(f"[data-table={table}] tr", has_text=label).first.locator("td").all_inner_texts()
    return [[float(each) for each in re.findall(r"[\d.]+", text)] for text in cells[-3:]]


def download(page, text):
    with page.expect_download() as started:
        page.get_by_text(text, exact=True).click()
    started.value.save_as(started.value.suggested_filename)
    return Path(started.value.suggested_filename)


def repeat(cli, command):
    program, *arguments = shlex.split(command.text_content())
    status, _, error = cli(*arguments)
    assert (program, status) == ("pdforecast", 0), error


def assert_forecast_is_the_commands(page, cli):
    download(page, "Download the visits")
    repeat(cli, page.locator(".forecast .command"))
    rows = pd.read_csv("forecast.csv").query("outcome == 'updrs_3'")
    assert np.allclose(
        np.array(figures(page, "scores", "Part III"))[:, :3], rows[["mean", "lower", "upper"]], atol=0.051
    )
    assert np.allclose(np.ravel(figures(page, "chances", "Part III")), 100 * rows["p_worse"], atol=0.6)
    assert np.allclose(np.ravel(figures(page, "course", "Part III")), rows["rise"].abs(), atol=0.056)


def test_one_patient_is_typed_corrected_and_forecast_as_by_the_command(page, cli):
    expect(page.get_by_text("not a medical device")).to_be_visible()
    page.get_by_label("Patient", exact=True).fill(MARKUP)
    cell(page, "Date", 1).focus()
    for row in ("2023-01-15 6 7 22 0 OFF 64", "2024-01-20 7 9 27 1 OFF"):
        for text in row.split():
            page.keyboard.type(text)
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
    settle(page)
    expect(page.locator(".forecast h2").last).to_contain_text(MARKUP)
    expect(page.locator(".summary + .note")).to_contain_text("fitted on simulated patients")
    before, drawing = figures(page, "scores", "Part III"), page.inner_html(".drawing")

    cell(page, "Part III", 2).fill("140")
    expect(cell(page, "Part III", 2)).to_have_attribute("aria-invalid", "true")
    expect(page.locator(".entry .mistakes")).to_have_text("Row 2: Part III is 140, but the maximum is 132.")
    settle(page, "withheld")
    page.reload()
    expect(cell(page, "Part III", 2)).to_have_value("140")
    assert list(page.evaluate("({ ...localStorage, ...sessionStorage })")) == ["tab"]

    cell(page, "Part III", 2).fill("27")
    settle(page)
    assert figures(page, "scores", "Part III") == before
    cell(page, "Part III", 2).fill("40")
    settle(page)
    assert figures(page, "scores", "Part III")[0][0] > before[0][0] + 3 and page.inner_html(".drawing") != drawing
    assert page.locator("b, [aria-invalid]").count() == 0
    assert_forecast_is_the_commands(page, cli)
    cli("milestones", "starter", "visits.csv", "-o", "milestones", "--horizons", "6,12,24", "--state", "off")
    chances = pd.read_csv("milestones/milestones.csv")["probability"][:3]
    assert np.allclose(np.ravel(figures(page, "milestones", "Part I of")), 100 * chances, atol=0.6)

    held = []
    page.route("**/patient/forecast", lambda route: held.append(route) if not held else route.continue_())
    cell(page, "Part III", 2).fill("80")
    until(lambda: page.evaluate("1") and held)
    cell(page, "Part III", 2).fill("27")
    page.evaluate(
        "seen = []; new MutationObserver(() => seen.push(document.querySelector('[data-table=scores]').innerText))"
        ".observe(document.querySelector('.outlook'), { childList: true, subtree: true })"
    )
    held[0].continue_()
    settle(page)
    assert figures(page, "scores", "Part III") == before and "80 (OFF)" not in "".join(page.evaluate("seen"))


def test_a_dozen_pasted_visits_print_on_one_page_and_fit_a_phone_and_another_tab_has_none(page):
    page.click(".invitation button")
    settle(page)
    expect(page.locator(".forecast .simulated")).to_be_visible()
    page.get_by_text("Clear", exact=True).click()
    page.evaluate(PASTE, "".join(f"01/02/{2010 + n}\t5\t{n}\t{20 + n},5\t0\ton\t{60 + n}\t300\r\n" for n in range(12)))
    page.get_by_role("button", name="Day first").click()
    settle(page)
    expect(page.locator(".summary")).to_contain_text("12 visits, the last at month 132 (2021-02-01)")
    expect(page.locator("[data-table=scores]")).to_contain_text("31.5 (ON)")
    expect(page.locator(".forecast .simulated")).to_be_hidden()

    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_selector(".grid.cards")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="Letter"))) == 1  # shorter than A4

    with page.expect_popup() as opened:  # like a duplicate, it inherits the tab's storage
        page.evaluate("void open(location.href)")
    expect(cell(opened.value, "Date", 1)).to_have_value("")
    assert opened.value.evaluate("sessionStorage.tab") != page.evaluate("sessionStorage.tab")


def run(page, task, status="done"):
    page.check(f"[name=task][value={task}]")
    with page.expect_response("**/jobs"):
        page.click(f"[data-task={task}] .primary")
    page.wait_for_selector(f".history [aria-pressed=true]:has-text('{task}')")
    page.wait_for_selector(f"[data-status={status}]")


def test_a_cohort_is_read_by_answering_questions_and_its_results_are_the_commands(page, served, visits, cli):
    dates = [f"01/02/{2010 + rank}" for rank in visits.groupby("patient_id").cumcount()]
    table = visits.drop(columns=["visit_month", "source"]).assign(date=dates).replace("S0001", MARKUP)
    table.loc[1, "updrs_3"] = 999
    table.rename(columns={"patient_id": f"Who, {MARKUP}"}).to_csv("my clinic.csv", index=False)
    page.get_by_text("A cohort", exact=True).click()
    expect(page.locator(".drop")).to_be_visible()  # and so listening
    page.evaluate(DROP, ["my clinic.csv", Path("my clinic.csv").read_text()])
    page.locator(".question").get_by_label("Patient").select_option(f"Who, {MARKUP}")
    page.get_by_text("Go on", exact=True).click()
    page.get_by_text("Treat “999.0” as missing").click()
    page.get_by_role("button", name="Day first").click()
    expect(page.locator("#reading .key-figures")).to_contain_text("30 Patients")
    expect(page.locator("#reading td").first).to_have_text(MARKUP)
    assert page.locator("b").count() == 0

    run(page, "evaluate", "running")
    page.reload()
    expect(page.locator("#results .working")).to_contain_text("Folds")
    job = max(psutil.Process(served.process.pid).children(recursive=True), key=lambda each: len(each.parents()))
    page.locator("#results").get_by_text("Cancel").click()
    page.wait_for_selector("[data-status=cancelled]", timeout=10_000)
    assert not job.is_running()

    page.fill("#evaluate-folds", "2.5")
    run(page, "evaluate", "failed")
    expect(page.locator("#results .wrong")).to_contain_text("“Folds”")
    expect(page.locator("#evaluate-folds")).to_have_value("2.5")

    page.check("[name=task][value=fit]")
    page.select_option("#fit-model", "ridge")
    run(page, "fit")
    model = download(page, "Download fitted.zip")
    page.get_by_text("Forecast the cohort with it").click()
    expect(page.frame_locator("#results iframe").locator(".chart[data-drawn]")).to_be_visible()
    page.reload()
    with zipfile.ZipFile(download(page, "Download all")) as results:
        repeat(cli, page.locator("#results .command"))
        assert results.read("forecast.csv") == Path("forecast-results/forecast.csv").read_bytes()

    page.click(".history >> text=Fit")
    repeat(cli, page.locator("#results .command"))
    assert Path("fit-results/fitted.zip").read_bytes() == model.read_bytes()
    page.get_by_text("Use it for one patient").click()
    expect(cell(page, "Sex", 1)).to_be_visible()
    page.click(".invitation button")
    settle(page)
    assert_forecast_is_the_commands(page, cli)
