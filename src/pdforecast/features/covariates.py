"""Covariates as numbers, on scales learnt from the training patients."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Params
from pdforecast.data.cohort import ADVANCING
from pdforecast.data.history import History
from pdforecast.errors import InputError
from pdforecast.features.scaling import fit_scale, standardise

FEWEST_IN_LEVEL = 5  # a rarer level cannot be estimated, and could identify its patients
MOST_LEVELS = 8
FURTHEST = 4.0  # standard deviations


def fit_covariates(covariates: pd.DataFrame) -> Params:
    """One standardised column for each number, and one for each common level of a text but the commonest."""
    columns = [(str(name), level) for name in sorted(covariates) for level in _levels(covariates[name])]
    names, levels = np.array(columns, dtype=str).reshape(-1, 2).T
    params = {"names": names, "levels": levels, "advances": np.isin(names, ADVANCING)}
    return params | fit_scale(covariate_values(params, covariates), FURTHEST)


def encode_covariates(params: Params, covariates: pd.DataFrame) -> Floats:
    """(patients, columns). What is missing counts as the training average."""
    return np.nan_to_num(standardise(params, covariate_values(params, covariates)))


def covariates_at_origin(params: Params, past: History) -> Floats:
    """(origins, columns) in their own units. What is missing starts as the training average, and ages advance."""
    first = past.baseline(partial(covariate_values, params))
    return np.where(np.isnan(first), params["centre"], first) + params["advances"] * past.elapsed[:, None] / 12


def covariate_values(params: Params, covariates: pd.DataFrame) -> Floats:
    """(patients, columns) in their own units, with NaN for what is missing."""
    values = np.full((len(covariates), len(params["names"])), np.nan)
    for index, (name, level) in enumerate(zip(params["names"].tolist(), params["levels"].tolist(), strict=True)):
        if name in covariates and covariates[name].notna().any():
            values[:, index] = _as_numbers(covariates[name], level)
    return values


def covariate_labels(params: Params) -> list[str]:
    pairs = zip(params["names"].tolist(), params["levels"].tolist(), strict=True)
    return [f"{name} = {level}" if level else name for name, level in pairs]


def _levels(column: pd.Series) -> list[str]:
    """The levels that get a column, where "" stands for the number itself."""
    if pd.api.types.is_numeric_dtype(column):
        return [""] if column.count() >= FEWEST_IN_LEVEL and column.nunique() > 1 else []
    counts = column.str.casefold().value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return [level for level in counts.index[1:MOST_LEVELS] if counts[level] >= FEWEST_IN_LEVEL]


def _as_numbers(column: pd.Series, level: str) -> pd.Series:
    if not level:
        with suppress(ValueError):  # labels such as numbered sites are read as text
            column = column.astype(float)
    if pd.api.types.is_numeric_dtype(column) == bool(level):
        learnt = f"text such as {level!r}" if level else "numbers"
        raise InputError(
            f"Covariate {column.name} holds {column.dropna().iloc[0]}, but the model learnt it as {learnt}. "
            "Code it as in the training data."
        )
    return (column.str.casefold() == level).astype(float).where(column.notna()) if level else column
