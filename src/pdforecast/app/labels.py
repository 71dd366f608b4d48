"""What the app calls the command line's options, their values, and the columns of a table."""

import re

from pdforecast.data.scales import KNOWN

AS_LAST = "last"
"""Stands for the medication state of a patient's last examination."""

OPTIONS = {
    "adjust": "Also adjust for",
    "arm": "Column of the arms",
    "assay_scale": "Scale of the assays",
    "assays": "Assays",
    "baseline": "Baseline visit",
    "columns": "Column names",
    "control": "Control arm",
    "covariates": "Covariates",
    "date_order": "Order of dates",
    "difference": "Difference to detect",
    "dropout": "Dropout",
    "encoding": "Text encoding",
    "endpoint": "Endpoint",
    "entry": "Entry criteria",
    "estimand": "Estimand",
    "events": "Months of events",
    "fdr": "False-discovery rate",
    "fitted": "Saved model",
    "folds": "Folds",
    "horizons": "Months ahead",
    "ignore": "Leave out",
    "level": "Interval",
    "min_motor": "Least first part III",
    "missing": "Codes for missing",
    "model": "Kind of model",
    "models": "Kind of model",
    "months": "Months",
    "outcome": "Outcomes",
    "power": "Power",
    "shared_ids": "One id in two places",
    "slowing": "Slowing to detect",
    "state": "Medication state",
    "visits": "Months of the visits",
}
VALUES = {
    "assay_scale": {"linear": "Amounts", "log2": "Logarithms (log2)"},
    "assays": {"none": "Go on without the assays"},
    "date_order": {"dmy": "Day first (31/01/24)", "mdy": "Month first (01/31/24)", "ymd": "Year first (24-01-31)"},
    "encoding": {
        "utf-8": "Unicode (UTF-8)",
        "utf-16": "Unicode (UTF-16)",
        "cp1252": "Western European",
        "cp1250": "Central European",
        "cp1251": "Cyrillic",
        "cp1253": "Greek",
        "cp1254": "Turkish",
        "cp1255": "Hebrew",
        "cp1256": "Arabic",
        "gbk": "Chinese, simplified",
        "big5": "Chinese, traditional",
        "cp932": "Japanese",
        "cp949": "Korean",
    },
    "estimand": {"policy": "Visits on treatment count", "hypothetical": "Only until treatment starts"},
    "shared_ids": {"same": "The same people", "separate": "Different people"},
    "state": {"on": "ON", "off": "OFF", "not-on": "Not ON", "any": "Any"},
}
COLUMNS = {
    "patient_id": "Patient",
    "visit_date": "Date",
    "visit_month": "Month",
    "visit_day": "Day",
    "visit_week": "Week",
    "visit_year": "Year",
    "event": "Name of the visit",
    **{name: outcome.label for name, outcome in KNOWN.items()},
    "state": "State",
    "age": "Age",
    "sex": "Sex",
    "ledd": "LEDD",
    "dbs": "DBS",
}


def column_label(name: str) -> str:
    if name.endswith("_on"):
        return f"{column_label(name.removesuffix('_on'))} ON"
    return COLUMNS.get(name) or name.removeprefix("covariate_").replace("_", " ").capitalize()


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def without_flags(text: str) -> str:
    """A sentence that was written for the terminal, naming the app's fields in place of options."""
    labels = {flag(option): f"“{label}”" for option, label in OPTIONS.items()}
    return re.sub(r"('?)(--[a-z-]+)\1", lambda found: labels.get(found[2], found[0]), text)
