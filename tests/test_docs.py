"""The manual's examples run as written, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import pdforecast
from pdforecast.data.history import History

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python|csv)\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    ("page", "last_file"),
    [
        ("README.md", "evaluation/report.html"),
        ("docs/tutorial.md", "explanation/report.html"),
        ("docs/starter.md", "check/report.html"),
        ("docs/outcomes.md", "independence.csv"),
        ("docs/course.md", "worst.csv"),
        ("docs/trial.md", "padova/report.html"),
        ("docs/api.md", "ridge/report.html"),
    ],
)
def test_examples_run(brief_fits, cli, tmp_path, monkeypatch, page, last_file):
    monkeypatch.chdir(tmp_path)
    for language, code in examples(page):
        if language == "python":
            exec(code, {})
        elif language == "csv":
            Path("example.csv").write_text(code)
            assert len(pdforecast.read_cohort("example.csv").visits) == code.count("\n") - 1
        else:
            for program, *arguments in map(shlex.split, code.splitlines()):
                status, _, error = cli(*arguments)
                assert (program, status) == ("pdforecast", 0), error
    assert Path(last_file).exists()


def test_the_example_model_forecasts_a_rise():
    names = {"__name__": "__main__"}
    exec(examples("docs/architecture.md")[0][1], names)
    model, cohort = names["Drift"](), pdforecast.simulate_cohort(100).cohort
    past, params = History.at_last_visits(cohort), model.fit(cohort, None)
    soon, late = (model.predict(params, past, np.full(100, months)) for months in (6.0, 24.0))
    assert (late > soon).all()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
