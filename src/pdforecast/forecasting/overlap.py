"""Whether a model has seen a cohort's patients, from a record that cannot say so of any one of them.

Each patient sets one bit, chosen by their id and first scores. A fifth of all bits are set, so a stranger matches one
time in five, and only a group that matches far more often than that was seen.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pdforecast.arrays import Ints
from pdforecast.data.cohort import Cohort
from pdforecast.data.scales import main_outcome

_BYTES_EACH = 0.5
_STRANGERS = 10  # made from each patient's id, with others' scores
_STANDARD_ERRORS = 5


def marks_of(cohort: Cohort) -> dict[str, str]:
    """For a model's provenance."""
    bits = np.zeros(8 * int(np.ceil(_BYTES_EACH * len(cohort.patients))), bool)
    bits[_places(_first_scores(cohort), len(bits))] = True
    return {"checksum": cohort.checksum(), "patient_bits": np.packbits(bits).tobytes().hex()}


def has_seen(provenance: Mapping[str, Any], cohort: Cohort) -> bool:
    """Whether the model was fitted or adapted on these patients, or on many of them. The cohort has its outcomes."""
    records = [provenance, provenance.get("adaptation", {})]
    if cohort.checksum() in [record.get("checksum") for record in records]:
        return True
    return any(_matches_many(record["patient_bits"], cohort) for record in records if "patient_bits" in record)


def _matches_many(marks: str, cohort: Cohort) -> bool:
    """Ids such as 1, 2, 3 with coarse scores match by chance more often, which the made-up strangers measure."""
    bits, scores = np.unpackbits(np.frombuffer(bytes.fromhex(marks), np.uint8)), _first_scores(cohort)
    shifted = [pd.Series(np.roll(scores.to_numpy(), shift), scores.index) for shift in range(1 + _STRANGERS)]
    own, *strangers = (bits[_places(each, len(bits))].mean() for each in shifted)
    chance = max(np.mean(strangers), bits.mean())
    return bool(own > chance + _STANDARD_ERRORS * np.sqrt(chance * (1 - chance) / len(scores)))


def _first_scores(cohort: Cohort) -> pd.Series:
    """By id, the main outcome's first two from month 0 as text. Another export may have other visits and scales."""
    visits = cohort.visits
    scores = pd.Series(visits.score(main_outcome(cohort.outcomes.scored)), visits.patient)[visits.month >= 0].dropna()
    texts = scores.groupby(level=0).head(2).map(" {:.3f}".format).astype(object).groupby(level=0).sum()
    return texts.reindex(range(len(cohort.patients)), fill_value="").set_axis(cohort.patients.index)


def _places(scores: pd.Series, bits: int) -> Ints:
    digests = (hashlib.blake2b(f"{id_}{text}".encode(), digest_size=8).digest() for id_, text in scores.items())
    return np.array([int.from_bytes(digest) % bits for digest in digests])
