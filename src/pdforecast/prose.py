"""Counts and lists as they stand in a sentence."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    """Such as "1 visit" or "1,200 visits"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(words: Iterable[str]) -> str:
    """Such as "6, 12 and 24"."""
    *others, final = words
    return f"{', '.join(others)} and {final}" if others else final
