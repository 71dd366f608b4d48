"""What was understood of a cohort: its size, its first visits, and the account of the read."""

import json

import pandas as pd

from pdforecast.app.labels import column_label, without_flags
from pdforecast.app.questions import question
from pdforecast.data.cohort import SOURCE, Cohort
from pdforecast.data.scales import PARTS
from pdforecast.errors import Ask
from pdforecast.pages.blocks import Facts, KeyFigure, KeyFigures, Table
from pdforecast.pages.rendering import render_blocks
from pdforecast.prose import counted, listing
from pdforecast.readers.account import describe_files
from pdforecast.readers.columns import DATE, MONTH, PATIENT, STATE

FIRST_VISITS = 8
MOST_FILES = 30


def preview_json(cohort: Cohort) -> str:
    visits = cohort.visit_table().drop(columns=SOURCE, errors="ignore")
    html = render_blocks(_figures(cohort), _first_visits(visits), Facts(_account(cohort)))
    return json.dumps(
        {"html": html, "simulated": cohort.simulated, "questions": list(map(question, _asks(cohort, visits)))}
    )


def _figures(cohort: Cohort) -> KeyFigures:
    followed, assays = (cohort.visits.rank == 1).sum(), cohort.assays
    figures = [
        KeyFigure(f"{len(cohort.patients):,}", "Patients", f"{followed:,} with a second visit"),
        KeyFigure(f"{len(cohort.visits):,}", "Visits"),
    ]
    if len(assays):
        figures.append(KeyFigure(f"{len(assays):,}", "Samples", f"of {counted(len(assays.analytes), 'analyte')}"))
    return KeyFigures(*figures)


def _first_visits(visits: pd.DataFrame) -> Table:
    leading = [name for name in (PATIENT, DATE, MONTH) if name in visits]
    rows = visits[list(dict.fromkeys([*leading, *visits]))].head(FIRST_VISITS).round(1)
    formats = {column_label(name): "g" for name in rows.select_dtypes("number")}
    return Table(rows.rename(columns=column_label), "The first visits, as they were read", formats=formats)


def _account(cohort: Cohort) -> dict[str, str]:
    lines = describe_files(cohort.account)
    facts = {
        "Outcomes": listing(outcome.label for outcome in cohort.outcomes),
        "Covariates": listing([column_label(name) for name in cohort.covariates] or ["None"]),
    }
    facts |= {file: without_flags("; ".join(said)) for file, said in list(lines.items())[:MOST_FILES]}
    return facts | ({"Other files": f"{len(lines) - MOST_FILES:,} more"} if len(lines) > MOST_FILES else {})


def _asks(cohort: Cohort, visits: pd.DataFrame) -> list[Ask]:
    """A column that was not used may be one that is lacking, or another outcome."""
    unused = [name for name in cohort.account["column"].unique() if name]
    empty = [name for name in (*PARTS, STATE) if name in visits and visits[name].replace("", None).isna().all()]
    lacking = [*empty, *(name for name in ("age", "sex", "ledd") if name not in visits)]
    return [Ask("columns", unused, lacking)] * bool(unused and lacking) + [Ask("outcome", unused)]
