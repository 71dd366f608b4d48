"""Counts, lists and users' text as they stand in a sentence."""

import re
from collections.abc import Iterable

_CONTROL = re.compile("\x1b\\[[0-9;]*m|[\0-\x08\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")


def printable(text: str) -> str:
    """Without characters that are invisible or that a terminal would obey, and on one line."""
    return re.sub("[\t-\r]", " ", _CONTROL.sub("", text))


def counted(count: int, noun: str) -> str:
    """Such as "1 visit" or "1,200 visits"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(words: Iterable[str]) -> str:
    """Such as "6, 12 and 24"."""
    *others, final = words
    return f"{', '.join(others)} and {final}" if others else final
