"""A model, and the columns that it wants typed."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from pdforecast.app.labels import column_label
from pdforecast.app.uploads import Stored
from pdforecast.arrays import unnest
from pdforecast.data.cohort import KNOWN_COVARIATES, LEDD, covariate_label
from pdforecast.errors import InputError
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.forecasting.loading import load
from pdforecast.forecasting.options import STARTER
from pdforecast.prose import listing
from pdforecast.readers.clinical.values import known_range
from pdforecast.readers.columns import DATE, STATE

ALWAYS_OFFERED = ("age", LEDD)
_HINTS = {DATE: "or month", "age": "years", "disease_duration": "years", "education": "years", LEDD: "mg/day"}


class Column(NamedTuple):
    name: str
    label: str
    hint: str
    choices: Sequence[str] = ()  # of a column that holds words


def open_model(file: Stored | None = None) -> Forecaster:
    """None is the starter."""
    try:
        return _load(str(file.path) if file else STARTER)
    except InputError as error:
        raise InputError(str(error).replace(str(file.path), file.name.name) if file else str(error)) from None


@lru_cache(maxsize=8)
def _load(path: str) -> Forecaster:
    return load(path)


def columns_of(forecaster: Forecaster) -> list[Column]:
    scores = {each.name: Column(each.name, each.label, _span(each.limits)) for each in forecaster.definitions.scored}
    others = [name for name in dict.fromkeys([*ALWAYS_OFFERED, *forecaster.covariates]) if name not in scores]
    return [
        Column(DATE, column_label(DATE), _HINTS[DATE]),
        *scores.values(),
        Column(STATE, column_label(STATE), "of exam", ["OFF", "ON", "Untreated"]),
        *(Column(name, column_label(name), _hint(name), _levels(forecaster, name)) for name in others),
    ]


def _span(limits: tuple[float, float]) -> str:
    return "{:g}–{:g}".format(*limits)


def _hint(name: str) -> str:
    return _HINTS.get(name) or (_span(limits) if (limits := known_range(name)) else "")


def _levels(forecaster: Forecaster, name: str) -> list[str]:
    """The categories that the model learnt, if the covariate has any."""
    found: set[str] = set()
    for learnt in (unnest(group, forecaster.support) for group in ("covariates", "measures")):
        for kind in learnt.keys() & {"levels", "commonest"}:
            found.update(learnt[kind][learnt["names"] == name].tolist())
    return sorted(found - {""})


def describe_model(file: Stored | None) -> dict[str, Any]:
    forecaster = open_model(file)
    unread = [name for name in ALWAYS_OFFERED if name not in forecaster.covariates]
    lasting = [name for name in forecaster.covariates if name in KNOWN_COVARIATES]
    remarks = {
        "This model leaves {} out of its forecasts.": unread,
        "It takes {} from the first visit.": lasting,
    }
    return {
        "columns": [column._asdict() for column in columns_of(forecaster)],
        "remark": " ".join(
            text.format(listing(map(covariate_label, names))) for text, names in remarks.items() if names
        ),
    }
