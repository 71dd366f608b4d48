"""Photograph the demo's pages for the README: python docs/images/reports.py DEMO_FOLDER"""

import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

SHEET = """<body style="margin:0;background:#e9edf0">
<style>iframe { position: absolute; border: 1px solid #c5ccd3; transform-origin: 0 0 }</style>
<iframe src="%(patients)s" style="left:16px;top:16px;width:1268px;height:1190px;scale:.72"></iframe>
<iframe src="%(evaluation)s" style="left:946px;top:16px;width:928px;height:485px;scale:.72"></iframe>
<iframe src="%(explanation)s" style="left:946px;top:382px;width:928px;height:682px;scale:.72"></iframe>"""


def main(demo: Path) -> None:
    pages = {"patients": "patients.html", "evaluation": "report.html", "explanation": "explanation/report.html"}
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        sheet = Path(folder, "sheet.html")
        sheet.write_text(SHEET % {name: (demo / file).resolve().as_uri() for name, file in pages.items()})
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-lcd-text"])
        tab = browser.new_page(viewport={"width": 1632, "height": 890})
        tab.goto(sheet.as_uri())
        while tab.frames[1].inner_text("article .note"):  # find a patient without cautions
            tab.frames[1].dispatch_event("[data-step='1']", "click")
        tab.frames[1].evaluate("fan.pending")
        for frame in tab.frames[1:]:
            frame.wait_for_selector("figure.chart:not([data-drawn])", state="detached")
        tab.frames[3].evaluate("scrollTo(0, document.querySelector('[data-name=effects]').offsetTop - 24)")
        tab.screenshot(path=Path(__file__).with_suffix(".png"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
