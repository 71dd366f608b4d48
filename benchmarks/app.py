"""How soon the app is ready, and how soon it redraws, in a Chromium that is already open.

python benchmarks/app.py
"""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright

STARTS, CHANGES = 5, 20
STATES = ("on", "off", "on", "off")

# Seconds from a change to a cell until the new chart and tables have been painted.
CHANGE = """(cell, value) => new Promise(done => {
    const [start, forecast] = [performance.now(), document.querySelector(".forecast")];
    const painted = () => requestAnimationFrame(() => setTimeout(() => done((performance.now() - start) / 1000)));
    new MutationObserver(() => forecast.ariaBusy === "false" && painted()).observe(forecast, { attributes: true });
    cell.value = value;
    for (const name of ["input", "change"]) cell.dispatchEvent(new Event(name, { bubbles: true }));
})"""


@contextmanager
def running_app() -> Iterator[str]:
    """Gives its address."""
    command = [sys.executable, "-m", "pdforecast", "app", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as app:
        try:
            yield app.stdout.readline()
        finally:
            app.terminate()


def measure(tab: Page) -> dict[str, list[float]]:
    start = time.perf_counter()
    with running_app() as address:
        tab.goto(address)
        seconds = {}
        for moment, selector in {"Page shown": "#patient:not([hidden])", "Ready to type": ".grid input"}.items():
            tab.wait_for_function("selector => document.querySelector(selector)", arg=selector)
            seconds[moment] = [time.perf_counter() - start]
        tab.click(".invitation button")
        tab.wait_for_function("() => document.querySelector('.chart[data-drawn]')")
        seconds["The example drawn, if asked for at once"] = [time.perf_counter() - start]
        cell = tab.get_by_label("Part III, row 5")
        seconds["A typed change redrawn"] = [cell.evaluate(CHANGE, 30 + step) for step in range(CHANGES)]
        state = tab.get_by_label("State to forecast")
        return seconds | {"Another state, which needs another chart": [state.evaluate(CHANGE, each) for each in STATES]}


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        runs = [measure(browser.new_page(viewport={"width": 1440, "height": 900})) for _ in range(STARTS)]
    for moment in runs[0]:
        seconds = sorted(each for run in runs for each in run[moment])
        most = seconds[round(0.9 * (len(seconds) - 1))]
        print(f"{moment}: median {statistics.median(seconds):.2f} s, nine in ten within {most:.2f} s")


if __name__ == "__main__":
    main()
