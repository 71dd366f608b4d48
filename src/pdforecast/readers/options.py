"""What a user can say about their files."""

import codecs
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

from pdforecast.data.assays import LINEAR, LOG2
from pdforecast.data.cohort import KNOWN_MEASURES
from pdforecast.data.outcomes import Outcomes
from pdforecast.data.scales import PARTS, USUAL
from pdforecast.errors import InputError
from pdforecast.readers.columns import ROLES, role_for
from pdforecast.readers.items import SUBSCORES
from pdforecast.readers.tables.dates import ORDERS

SAME, SEPARATE = "same", "separate"


@dataclass(frozen=True)
class Options:
    """See `read_cohort`."""

    columns: Mapping[str, str] = field(default_factory=dict)
    covariates: Sequence[str] | None = None
    date_order: str | None = None
    events: Mapping[str, float] = field(default_factory=dict)
    missing: Sequence[str | float] = ()
    assay_scale: str | None = None
    encoding: str | None = None
    ignore: Sequence[str] = ()
    shared_ids: str | None = None
    model_covariates: Sequence[str] | None = None
    outcomes: Outcomes = USUAL

    def __post_init__(self) -> None:
        _check_choice("--date-order", self.date_order, ORDERS)
        _check_choice("--assay-scale", self.assay_scale, (LINEAR, LOG2))
        _check_choice("--shared-ids", self.shared_ids, (SAME, SEPARATE))
        if self.encoding is not None:
            object.__setattr__(self, "encoding", _standard_name(self.encoding))
        for role in self.columns:
            if role not in ROLES and role not in self.outcomes.names:
                close = get_close_matches(role.lower(), ROLES, 3) or ["patient_id", "visit_date", "updrs_3"]
                raise InputError(
                    f"--columns has {role!r}, which is not a column that pdforecast reads. Put its own name "
                    f"first and yours second, as in patient_id=MRN. Did you mean {' or '.join(close)}?"
                )
        for event, month in self.events.items():
            if not math.isfinite(month):
                raise InputError(f"--events puts {event!r} at month {month}. Give a number such as 12.")

    @cached_property
    def mapped(self) -> dict[str, str]:
        """The user's name for each role. An outcome of their own is a role too."""
        return {name: name for name in self.outcomes.names if name not in ROLES} | dict(self.columns)

    @property
    def measures(self) -> Sequence[str]:
        """The covariates to look for besides the lasting ones: the user's, or else a model's, or else the usual."""
        return next(names for names in (self.covariates, self.model_covariates, KNOWN_MEASURES) if names is not None)

    def needs_a_time(self, heading: str) -> bool:
        """An undated dose or stage may be today's, unless the user vouches for it by naming it as a covariate."""
        role = role_for(heading, self.mapped)
        return role in KNOWN_MEASURES and all(role_for(name, self.mapped) != role for name in self.covariates or ())

    @cached_property
    def outcome_columns(self) -> frozenset[str]:
        """The roles that give an outcome other than a part."""
        others = [name for name in self.outcomes.names if name not in PARTS]
        return frozenset([*others, *(item for name in others for items in SUBSCORES.get(name, ()) for item in items)])


def _standard_name(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"--encoding is {encoding!r}. Give a name such as utf-8, cp1250, gbk or shift_jis.") from None
    return codecs.lookup(encoding).name


def _check_choice(option: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{option} is {value!r}. Give one of {', '.join(choices)}.")
