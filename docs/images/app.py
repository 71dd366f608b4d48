"""Photograph the app with its example patient, for the README: python docs/images/app.py"""

import runpy
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

running_app = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "app.py"))["running_app"]


def main() -> None:
    with running_app() as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-lcd-text"])
        tab = browser.new_page(viewport={"width": 1440, "height": 866})
        tab.goto(address)
        tab.click(".invitation button")
        tab.wait_for_selector(".chart[data-drawn]")
        tab.screenshot(path=Path(__file__).with_suffix(".png"))


if __name__ == "__main__":
    main()
