"""What is asked of a forecaster, checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pdforecast.arrays import Floats, Ints
from pdforecast.errors import InputError
from pdforecast.scale import LONGEST_HORIZON, THRESHOLDS, Medication

MOST_HORIZONS = 240
_STATES = {"on": Medication.ON, "off": Medication.OFF}


@dataclass(frozen=True)
class Question:
    horizons: tuple[float, ...]
    level: float
    state: Medication | None
    thresholds: Mapping[str, float]

    @classmethod
    def of(
        cls,
        horizons: Sequence[float],
        level: float = 0.9,
        state: str | None = None,
        thresholds: Mapping[str, float] | None = None,
    ) -> Self:
        if not 0 < level < 1:
            raise InputError(f"The level is {level:g}. Give a share between 0 and 1, such as 0.9 for 90%.")
        if state is not None and state.lower() not in _STATES:
            raise InputError(f"The state is {state!r}. Give on or off, or leave it out.")
        return cls(
            _horizons(np.atleast_1d(horizons).tolist()),
            level,
            _STATES[state.lower()] if state else None,
            _thresholds(thresholds or {}),
        )

    def labelled(self, months: Floats) -> Floats | Ints:
        """Horizons as whole numbers where they all are, so that tables say 12 and not 12.0."""
        return months.astype(np.int64) if all(horizon.is_integer() for horizon in self.horizons) else months


def _horizons(horizons: Sequence[float]) -> tuple[float, ...]:
    if not 1 <= len(horizons) <= MOST_HORIZONS:
        raise InputError(f"There are {len(horizons)} horizons. Give 1 to {MOST_HORIZONS}, such as 6,12,24.")
    for horizon in horizons:
        if not 0 < horizon <= LONGEST_HORIZON:
            raise InputError(f"A horizon is {horizon:g}. Give months above 0 and up to {LONGEST_HORIZON:g}.")
    return tuple(sorted(set(map(float, horizons))))


def _thresholds(overrides: Mapping[str, float]) -> dict[str, float]:
    for outcome, points in overrides.items():
        if outcome not in THRESHOLDS:
            raise InputError(f"A threshold is given for {outcome!r}. Choose from {', '.join(THRESHOLDS)}.")
        if not 0 < points < np.inf:
            raise InputError(f"The threshold for {outcome} is {points:g}. Give a number of points above 0.")
    return {**THRESHOLDS, **overrides}
