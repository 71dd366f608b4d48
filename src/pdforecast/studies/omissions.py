"""Sentences on what a study was asked to score and could not, so that nothing drops out in silence."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.data.targets import Pairs
from pdforecast.forecasting.calibration import FEWEST_TO_CALIBRATE
from pdforecast.prose import listing


def usual_gap(cohort: Cohort) -> str:
    """For a refusal that asks for horizons which suit the visit schedule."""
    gap = cohort.visits.usual_gap
    return f"Visits are typically {gap:.3g} months apart." if gap else "Nobody was seen twice."


def unscored_horizons(predictions: pd.DataFrame, horizons: Sequence[float]) -> list[str]:
    scored = set(predictions["horizon"].unique())
    lacking = [f"{horizon:g}" for horizon in horizons if horizon not in scored]
    return [f"There was no visit to score {listing(lacking)} months ahead."] if lacking else []


def unscored_outcomes(predictions: pd.DataFrame, pairs: Pairs) -> list[str]:
    """The outcomes observed in `pairs` that some or all folds had too few training patients to forecast."""
    outcomes = pairs.later.outcomes
    rounds = predictions["model"].nunique() * predictions["repeat"].nunique()
    scored = predictions["outcome"].value_counts().reindex(list(outcomes.separate), fill_value=0)
    observed = rounds * np.isfinite([pairs.later.score(each) for each in outcomes.separate.values()]).sum(axis=1)
    fates = {
        "left out": (scored == 0) & (observed > 0),
        "scored in only some folds": (scored > 0) & (scored < observed),
    }
    return [
        f"{listing(outcomes[name].label for name in scored.index[which])} "
        f"{'is' if which.sum() == 1 else 'are'} {fate}: "
        f"an outcome takes {FEWEST_TO_CALIBRATE} training patients who have it at a follow-up."
        for fate, which in fates.items()
        if which.any()
    ]
