"""The size of each design, from the entrants and from resamples of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.data.splits import random_stream
from pdforecast.studies.metrics import RESAMPLES
from pdforecast.studies.trial.options import TrialOptions
from pdforecast.studies.trial.power import FEWEST_PER_ARM, completers_needed, power_at

UNADJUSTED, BASELINE_ADJUSTED, FORECAST_ADJUSTED, ENRICHED = "unadjusted", "baseline", "forecast", "enriched"
VARIABLES = ("change", "baseline", "forecast")


class Design(NamedTuple):
    name: str
    covariates: int  # how many of the `VARIABLES` after the change it adjusts for
    share: float = 1.0  # of the eligible patients, taken in order of predicted rise


REFERENCE = Design(BASELINE_ADJUSTED, 1)


def four_designs(enrich: float) -> list[Design]:
    return [Design(UNADJUSTED, 0), REFERENCE, Design(FORECAST_ADJUSTED, 2), Design(ENRICHED, 2, enrich)]


def size_designs(
    entrants: pd.DataFrame, designs: Sequence[Design], options: TrialOptions, sign: int = 1
) -> pd.DataFrame:
    """A row per design. Intervals are 95%, from resampling patients; savings are against `REFERENCE`.

    `sign` is that of a change for the worse.
    """
    rng, count = random_stream(options.seed, "trial bootstrap"), len(entrants)
    order = np.argsort(-entrants["predicted_rise"].to_numpy(), kind="stable")
    values = entrants[list(VARIABLES)].to_numpy()[order]
    copies = np.vstack([np.ones(count), rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)])
    reference = _size(values, copies, REFERENCE, options, sign)["per_arm"]
    return pd.DataFrame([_row(design, _size(values, copies, design, options, sign), reference) for design in designs])


def power_curves(sizes: pd.DataFrame, options: TrialOptions) -> pd.DataFrame:
    """Power against patients randomised per arm, for each design that has progression to slow."""
    sizes = sizes[np.isfinite(sizes["per_arm"])]
    fewest = np.ceil(FEWEST_PER_ARM / (1 - options.dropout))
    per_arm = np.unique(np.linspace(fewest, 1.6 * sizes["per_arm"].iloc[:3].max(), 80).round())
    curves = [
        pd.DataFrame({"design": row.design, "per_arm": per_arm}).assign(
            power=power_at(
                per_arm * (1 - options.dropout), abs(row.difference) / row.residual_sd, options.alpha, row.covariates
            )
        )
        for row in sizes.itertuples()
    ]
    return pd.concat(curves, ignore_index=True)


def _size(values: Floats, copies: Floats, design: Design, options: TrialOptions, sign: int) -> dict[str, Floats]:
    """Each figure for each row of `copies`, which says how often a resample holds each patient."""
    patients = round(design.share * len(values))
    taken = (patients - (copies.cumsum(axis=1) - copies)).clip(0, copies)
    mean, spread = _regress(values[:, : 1 + design.covariates], taken / patients)
    residual_sd = np.sqrt(spread.clip(min=1e-12) * patients / (patients - 1 - design.covariates))
    difference = options.slowing * mean
    completers = completers_needed(sign * difference / residual_sd, options.power, options.alpha, design.covariates)
    return {
        "per_arm": np.ceil(completers / (1 - options.dropout) - 1e-9),
        "completers": completers,
        "mean_change": mean,
        "difference": difference,
        "residual_sd": residual_sd,
        "patients": np.full(len(copies), patients),
    }


def _regress(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """For each row of weights: the first column's mean, and its variance left after fitting the others."""
    mean, size = weights @ values, values.shape[1]
    products = weights @ (values[:, :, None] * values[:, None, :]).reshape(len(values), -1)
    covariance = products.reshape(-1, size, size) - mean[:, :, None] * mean[:, None, :]
    inverse = np.linalg.pinv(covariance[:, 1:, 1:], rcond=1e-10)
    explained = covariance[:, :1, 1:] @ inverse @ covariance[:, 1:, :1]
    return mean[:, 0], covariance[:, 0, 0] - explained[:, 0, 0]


def _row(design: Design, figures: dict[str, Floats], reference: Floats) -> dict[str, str | float]:
    per_arm = figures["per_arm"]
    with np.errstate(invalid="ignore"):  # neither design has a size in a resample without progression
        saving = 1 - per_arm / reference
    return {
        "design": design.name,
        **_with_interval(per_arm, "per_arm"),
        "total": 2 * per_arm[0],
        "to_screen": np.ceil(2 * per_arm[0] / design.share - 1e-9),
        **_with_interval(saving, "saving"),
        "share": design.share,
        "covariates": design.covariates,
        **{name: values[0] for name, values in figures.items()},
    }


def _with_interval(values: Floats, name: str) -> dict[str, float]:
    lower, upper = np.nanquantile(values[1:], [0.025, 0.975], method="inverted_cdf")
    return {name: values[0], f"{name}_lower": lower, f"{name}_upper": upper}
