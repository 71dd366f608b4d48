"""The 65 scored items of the MDS-UPDRS, and how they add up to parts.

An item is named by its CDISC code, such as `upd2303a` for item 3.3a.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats
from pdforecast.data.scales import PARTS, PIGD, TREMOR
from pdforecast.data.visits import on_column
from pdforecast.readers.names import key

HIGHEST_RATING = 4
RATER_HALF, PATIENT_HALF = "updrs_1a", "updrs_1b"
MOTOR_ON, MOTOR_OFF = "updrs_3_on", "updrs_3_off"

_PAIR = ("r right", "l left")
_LIMBS = ("rue ru", "lue lu", "rle rl", "lle ll")
_SIDES = {3: ("neck n", *_LIMBS), 17: (*_LIMBS, "lip jaw lj")} | dict.fromkeys((4, 5, 6, 7, 8, 15, 16), _PAIR)
"""The items of part III that are rated more than once, with the words for their letters a, b, c..."""

_PPMI = (
    "COG HALL DPRS ANXS APAT DDS SLPN SLPD PAIN URIN CNST LTHD FATG",
    "SPCH SALV SWAL EAT DRES HYGN HWRT HOBB TURN TRMR RISE WALK FREZ",
    "SPCH FACXP RIGN RIGRU RIGLU RIGRL RIGLL FTAPR FTAPL HMOVR HMOVL PRSPR PRSPL TTAPR TTAPL LGAGR LGAGL "
    "RISNG GAIT FRZGT PSTBL POSTR BRADY PTRMR PTRML KTRMR KTRML RTARU RTALU RTARL RTALL RTALJ RTCON",
    "WDYSK DYSKI OFF FLCTI FLCTX DYSTN",
)


def _codes(part: int, questions: int) -> tuple[str, ...]:
    return tuple(
        f"upd2{part}{question:02d}{letter}"
        for question in range(1, questions + 1)
        for letter in ("abcde"[: len(_SIDES[question])] if part == 3 and question in _SIDES else [""])
    )


class Subscale(NamedTuple):
    """What one total covers. The limits on missing items are those of Goetz et al. 2015."""

    items: tuple[str, ...]
    most_missing: int = 0  # at random
    most_always_missing: int = 0

    @property
    def maximum(self) -> int:
        return HIGHEST_RATING * len(self.items)


_ONE, _TWO, _THREE, _FOUR = _codes(1, 13), _codes(2, 13), _codes(3, 18), _codes(4, 6)
ITEMS = (*_ONE, *_TWO, *_THREE, *_FOUR)
SECTIONS = {
    RATER_HALF: Subscale(_ONE[:6]),
    PATIENT_HALF: Subscale(_ONE[6:]),
    PARTS[0]: Subscale(_ONE, 1, 1),
    PARTS[1]: Subscale(_TWO, 2, 1),
    PARTS[2]: Subscale(_THREE, 7, 3),
    PARTS[3]: Subscale(_FOUR),
    MOTOR_ON: Subscale(tuple(f"{item}_on" for item in _THREE), 7, 3),
    MOTOR_OFF: Subscale(tuple(f"{item}_off" for item in _THREE), 7, 3),
}
SUBSCORES = {  # the items of parts II and III (Stebbins et al. 2013)
    TREMOR: (("upd2210",), tuple(item for item in _THREE if item >= "upd2315")),
    PIGD: (("upd2212", "upd2213"), ("upd2310", "upd2311", "upd2312")),
}
RATINGS = frozenset(item for section in SECTIONS.values() for item in section.items)

_PPMI_NAMES = [f"np{part}{name.lower()}" for part, names in enumerate(_PPMI, 1) for name in names.split()]
_FROM_PPMI = dict(zip(_PPMI_NAMES, ITEMS, strict=True)) | {"pn3rigrl": "upd2303d"}  # misspelt in old files
_CODED = re.compile(r"(?:code_)?(upd2\d{3}[a-e]?)(?:_|$)")
_NUMBERED = re.compile(r"(?:(?:mds_?updrs|updrs|mds)_?(?:part|item|p|q)?_?)?([1-4])_(\d\d?)([a-z]*)(?:_|$)(.*)")
_RATING_WORDS = {"normal": 0, "slight": 1, "mild": 2, "moderate": 3, "severe": 4}
_HANDS_ON = ("upd2303", "upd2312")  # rigidity and postural stability, which a remote visit never rates


def item_named(name: str) -> str | None:
    """The item that a snake-case column name stands for, ending in `_on` or `_off` if the name does."""
    item = _FROM_PPMI.get(name.removesuffix("_on").removesuffix("_off"))
    if coded := _CODED.match(name):
        item = coded[1]
    elif numbered := _NUMBERED.fullmatch(name):
        item = _numbered_item(*numbered.groups())
    in_state = f"{item}_{name.rpartition('_')[2]}"
    return in_state if in_state in RATINGS else item if item in RATINGS else None


def _numbered_item(part: str, question: str, letter: str, rest: str) -> str:
    stem = f"upd2{part}{int(question):02d}"
    words = {letter, *rest.split("_")}
    for code, side in zip("abcde", _SIDES.get(int(question), ()) if part == "3" else (), strict=False):
        if words & {code, *side.split()}:
            return stem + code
    return stem + letter


def rating_named(text: str) -> float | None:
    """Labels such as `2: Mild`, or `Mild` alone."""
    numbered = re.match(r"([0-4])\s*[:.,=)-]?\s*[^\W\d]{3}", text)
    return float(numbered[1]) if numbered else _RATING_WORDS.get(key(text.partition(":")[0]))


def has_whole_part(columns: Collection[str]) -> bool:
    """Whether these columns are enough to score any part."""
    scorable = {
        name
        for name, section in SECTIONS.items()
        if name in columns or sum(item not in columns for item in section.items) <= section.most_always_missing
    }
    return len(scorable) > 1 or bool(scorable - {RATER_HALF, PATIENT_HALF})


class Totals(NamedTuple):
    scores: dict[str, Floats]  # for each of SECTIONS
    prorated: Bools
    incomplete: Bools  # a part was begun but is left missing
    corrected: Bools  # the items add up to something other than the stated total


def add_up(ratings: pd.DataFrame) -> Totals:
    """Score each row, from columns named after items and sections.

    A blank is NaN, and an item that could not be rated is infinite. Items overrule a stated total, because
    spreadsheets count blanks as zero.
    """
    flags = np.zeros((3, len(ratings)), bool)
    scores: dict[str, Floats] = {}
    for name, section in SECTIONS.items():
        stated = ratings[name].to_numpy(float) if name in ratings else np.full(len(ratings), np.nan)
        if name == PARTS[0]:
            stated = _join_halves(stated, scores[RATER_HALF], scores[PATIENT_HALF], ratings)
            flags[1] |= np.isnan(stated) & (np.isnan(scores[RATER_HALF]) != np.isnan(scores[PATIENT_HALF]))
        scores[name], found = _score(section, stated, ratings)
        if name not in (RATER_HALF, PATIENT_HALF):
            flags |= found
    return Totals(scores, flags[0], flags[1] & ~flags[0], flags[2])


def _join_halves(stated: Floats, rater: Floats, patient: Floats, ratings: pd.DataFrame) -> Floats:
    """Part I from its halves. Where only one of two was given, a stated total is just that half."""
    both_asked = all(half in ratings or SECTIONS[half].items[0] in ratings for half in (RATER_HALF, PATIENT_HALF))
    trusted = ~np.isnan(stated) & ~(both_asked & (np.isnan(rater) != np.isnan(patient)))
    return np.where(trusted, stated, rater + patient)


def _score(section: Subscale, stated: Floats, ratings: pd.DataFrame) -> tuple[Floats, Bools]:
    """A section's score, and the three flags of `Totals`."""
    present = [item for item in section.items if item in ratings]
    absent = len(section.items) - len(present)
    if not present:
        return stated, np.zeros((3, len(stated)), bool)
    values = ratings[present].to_numpy(float)
    rated, begun = np.isfinite(values), ~np.isnan(values).all(axis=1)
    if absent > section.most_always_missing:
        return stated, np.outer([False, True, False], begun & np.isnan(stated))
    hands_on = [item.startswith(_HANDS_ON) for item in present]
    missing = len(section.items) - rated.sum(axis=1)
    enough = missing <= section.most_missing
    enough &= absent + (~rated[:, hands_on]).sum(axis=1) <= section.most_always_missing
    if absent:  # a stated total knows the items that the table lacks
        enough, begun = enough & np.isnan(stated), begun & np.isnan(stated)
    total = values.sum(axis=1, where=rated) * len(section.items) / rated.sum(axis=1).clip(1)
    score = np.where(enough, total, np.where(begun | (stated == 0), np.nan, stated))
    corrected = (missing == 0) & (np.abs(total - stated) > 0)
    return score, np.array([enough & (missing > 0), begun & ~enough, corrected])


def subscore_sums(ratings: pd.DataFrame) -> dict[str, Floats]:
    """What each row's items add to the tremor and PIGD subscores, whose items may lie in two files."""
    sums = {}
    for name, (daily, motor) in SUBSCORES.items():
        on, off = ([f"{item}_{state}" for item in motor] for state in ("on", "off"))
        for piece, items in (("daily", daily), ("motor", motor), ("motor", off), (on_column("motor"), on)):
            if set(items) <= set(ratings):
                total = ratings[list(items)].to_numpy(float).sum(axis=1)
                sums[f"{name} {piece}"] = np.where(np.isinf(total), np.nan, total)
    return sums
