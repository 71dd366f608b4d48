"""Names of visits, such as `baseline`, `M12` or `V3`."""

import re
from collections.abc import Iterator

from pdforecast.readers.names import key, snake

MONTHS_IN = {"month": 1.0, "day": 12 / 365.25, "week": 7 * 12 / 365.25, "year": 12.0}
SCREENING_MONTH = -1.0

_UNITS = {"m|mo|months?": "month", "d|days?": "day", "w|wks?|weeks?": "week", "y|yrs?|years?": "year"}
_AROUND = r"_arm_\d.*|^(?:visit|follow_?up)_(?:\d+_(?=[a-z]{3,}_\d))?|_(?:visit|follow_?up|fu)\b"
_UNIT = "m|mo|months?|days?|w|wks?|weeks?|y|yrs?|years?"  # not d, which ends item 3.3d
_NUMBER = r"\d+(?:\.\d+)?"
_VISIT = re.compile(
    rf"(?=((?:(?<![a-z])(?:bl|baseline|screening|(?:{_UNIT}|v|visit|t|fu|follow.?up)[ _.-]?{_NUMBER})"
    rf"|(?<!\d){_NUMBER}[ _-]?(?:{_UNIT})(?![ _.-]?\d))(?![a-z\d])))",  # not the 3 of `UPDRS 3 year 1`
    re.I,
)


def month_named(event: str) -> float | None:
    """The month that a name such as `baseline`, `M12`, `6 months` or `year_2_arm_1` states."""
    name = re.sub(_AROUND, "", re.sub(r"_arm_\d.*", "", snake(event.partition("#")[0])))
    if re.fullmatch(r"bl|baseline|enroll?ment|randomi[sz]ation", name):
        return 0.0
    if re.fullmatch(r"sc|screen(ing)?", name):
        return SCREENING_MONTH
    sign = -1 if re.search(r"(^|\s)-\d", event) else 1
    for spellings, unit in _UNITS.items():
        if found := re.fullmatch(rf"(?:{spellings})_?(\d+(?:_\d)?)|(\d+(?:_\d)?)_?(?:{spellings})", name):
            return sign * round(float((found[1] or found[2]).replace("_", ".")) * MONTHS_IN[unit], 2)
    return None


def number_named(event: str) -> float | None:
    """The place in a series that a name such as `V3` or `follow_up_2_arm_1` states. 99 and the like are codes."""
    if (month := month_named(event)) is not None:
        return {SCREENING_MONTH: 0.0, 0.0: 1.0}.get(month)  # visit 1 may be either
    found = re.fullmatch(r"(v|visit|t|wave|fu|followup)?0?([1-4]?\d)(?:arm\d+)?", key(event))
    return float(found[2]) + (found[1] in ("fu", "followup")) if found and "." not in event else None


def visits_named_in(heading: str) -> Iterator[tuple[str, str]]:
    """Each way to read a heading such as `UPDRS III 12m` as a measure and a visit."""
    for found in _VISIT.finditer(heading):
        rest = f"{heading[: found.start()]} {heading[found.end(1) :]}"
        rest = re.sub(r"\(\s*\)|\[\s*\]|(?<![a-z])(at|of)[\W_]*$", "", rest, flags=re.I)
        yield " ".join(rest.split()).strip(" _.,:-"), found[1]
