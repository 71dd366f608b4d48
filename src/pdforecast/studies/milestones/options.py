"""What a forecast of milestones can be asked."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from pdforecast.forecasting.options import LAST, Origin, Question, State
from pdforecast.options import SEED, Help, Seed

Milestones = Annotated[
    str | Sequence[str],
    Help(
        'A level ("updrs_2>=13") or a rise ("updrs_3+5"), perhaps "confirmed", or several joined by "or". Repeat it.',
        "RULE",
        "a set that suits the outcomes",
        "--milestone",
    ),
]


@dataclass(frozen=True)
class MilestoneOptions:
    milestones: Milestones = ()
    horizons: Annotated[Sequence[float], Help("The months until each future examination.", "MONTHS")] = (
        6,
        12,
        18,
        24,
        30,
        36,
    )
    _: KW_ONLY
    state: State = None
    origin: Origin = LAST
    seed: Seed = SEED

    @property
    def question(self) -> Question:
        return Question(self.horizons, state=self.state, origin=self.origin)
