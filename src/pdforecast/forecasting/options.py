"""What is asked of a forecaster, checked once."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated

from pdforecast.data.medication import Medication
from pdforecast.errors import InputError
from pdforecast.options import Help

ENSEMBLE, STARTER = "ensemble", "starter"
STARTER_FILE = Path(__file__).with_name(STARTER) / "model.zip"
MODEL_NAMES = "ensemble, mixed, boosting, kan, formula, lstm, ridge, forest, rnn, paper-kan, paper-lstm or last"
HORIZONS, LEVEL = (6.0, 12.0, 24.0), 0.9
LAST, BASELINE = "last", "baseline"
MOST_HORIZONS, LONGEST_HORIZON = 240, 240.0

Horizons = Annotated[Sequence[float], Help("How far ahead to forecast.", "MONTHS")]
Level = Annotated[float, Help("The share of outcomes that an interval should hold.")]
Thresholds = Annotated[
    Mapping[str, float] | None,
    Help("The worsening that p_worse is the chance of, as in updrs_3=5,total=10.", "OUTCOME=POINTS", "published ones"),
]
State = Annotated[str | None, Help("Forecast for an examination in this medication state.", "on|off")]
Origin = Annotated[str | float, Help("The visit to forecast from. Nothing later is used.", "last|baseline|MONTH")]


@dataclass(frozen=True)
class Question:
    horizons: Horizons = HORIZONS
    level: Level = LEVEL
    state: State = None
    thresholds: Thresholds = None
    origin: Origin = LAST

    def __post_init__(self) -> None:
        if not 0 < self.level < 1:
            raise InputError(f"The level is {self.level:g}. Give a share between 0 and 1, such as 0.9 for 90%.")
        if self.state is not None and self.state.lower() not in ("on", "off"):
            raise InputError(f"The state is {self.state!r}. Give on or off, or leave it out.")
        for outcome, points in (self.thresholds or {}).items():
            if not 0 < points < math.inf:
                raise InputError(f"The threshold for {outcome} is {points:g}. Give a number of points above 0.")
        origin = word_or_month("origin", self.origin, (LAST, BASELINE), "Give last, baseline or a month such as 12.")
        object.__setattr__(self, "origin", origin)
        object.__setattr__(self, "horizons", checked_horizons(self.horizons))

    @property
    def medication(self) -> Medication | None:
        return Medication[self.state.upper()] if self.state else None

    @property
    def horizon_type(self) -> type:
        """Whole numbers where all horizons are, so that tables say 12 and not 12.0."""
        return int if all(horizon % 1 == 0 for horizon in self.horizons) else float

    @property
    def horizon_column(self) -> list[float]:
        return list(map(self.horizon_type, self.horizons))


def model_path(model: str | PathLike[str]) -> Path:
    """A model file's name ends in .zip, so none is taken for the built-in one."""
    return STARTER_FILE if str(model).lower() == STARTER else Path(model)


def checked_horizons(given: Iterable[float] | float) -> tuple[float, ...]:
    horizons = list(given) if isinstance(given, Iterable) else [given]
    if not 1 <= len(horizons) <= MOST_HORIZONS:
        raise InputError(f"There are {len(horizons)} horizons. Give 1 to {MOST_HORIZONS}, such as 6,12,24.")
    for horizon in horizons:
        if not 0 < horizon <= LONGEST_HORIZON:
            raise InputError(f"A horizon is {horizon:g}. Give months above 0 and up to {LONGEST_HORIZON:g}.")
    return tuple(sorted(set(map(float, horizons))))


def usual_horizon(horizons: Iterable[float]) -> float:
    """The one to speak of first."""
    return min(sorted(horizons), key=lambda months: abs(months - 12))


def word_or_month(name: str, given: str | float, words: Sequence[str], remedy: str) -> str | float:
    """Of an option that names a visit, or gives its month."""
    if (word := str(given).strip().lower()) in words:
        return word
    with suppress(ValueError):
        if math.isfinite(month := float(given)):
            return month
    raise InputError(f"The {name} is {given!r}. {remedy}")
