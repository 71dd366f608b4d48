"""What pages cost: CPU seconds to build, size, and how soon the patient view answers in Chromium.

python benchmarks/pages.py [PATIENTS]
"""

import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import sync_playwright

import pdforecast
from pdforecast.pages.page import Page

# Milliseconds from a click on Next until the next patient's chart is in the page.
PICK = """() => new Promise(done => {
    const start = performance.now();
    const watcher = new MutationObserver(() => done(performance.now() - start));
    watcher.observe(document.querySelector(".drawing"), { attributes: true, childList: true, subtree: true });
    document.querySelector("[data-step='1']").click();
})"""


def build(name: str, page: Callable[[], Page]) -> str:
    start = time.process_time()
    html = page().html()
    print(f"{name}: {time.process_time() - start:.2f} CPU seconds, {len(html.encode()) / 1e6:.1f} MB")
    return html


def browse(html: str) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = Path(folder, "patients.html")
        file.write_text(html, encoding="utf-8")
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        tab.goto(file.as_uri())
        tab.wait_for_selector("[data-drawn]")
        print(f"Patient view: first chart after {time.perf_counter() - start:.2f} s")
        print(f"Patient view: {statistics.median(tab.evaluate(PICK) for _ in range(9)):.0f} ms to pick a patient")


def main(patients: int) -> None:
    cohort = pdforecast.simulate_cohort(patients, analytes=0).cohort
    model = pdforecast.fit(pdforecast.simulate_cohort(seed=1, analytes=0).cohort)

    build("An empty page, with the libraries that a process loads once", lambda: Page("", "", [], True))
    browse(build("Patient view", lambda: pdforecast.patient_report(model, cohort)))
    build("Evaluation", pdforecast.evaluate(cohort, "ridge").page)
    build("Explanation", pdforecast.explain(model, cohort, patient=cohort.patients.index[0]).page)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5000)
