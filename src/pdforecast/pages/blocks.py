"""What a section is made of. Each kind of block has a template of its name in `assets`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import pandas as pd

from pdforecast.pages.wording import Format, format_cells

if TYPE_CHECKING:
    from altair import TopLevelMixin

ROWS_AT_ONCE = 20


class Block:
    template: ClassVar[str]
    scripts: ClassVar[tuple[str, ...]] = ()  # files in `assets` that the block needs

    def charts(self) -> list["Chart"]:
        return []


class KeyFigure(NamedTuple):
    value: str
    label: str
    detail: str = ""


class KeyFigures(Block):
    """A row of up to five large numbers."""

    template = "key_figures"

    def __init__(self, *figures: KeyFigure) -> None:
        self.figures = figures


class Bullets(Block):
    template = "bullets"

    def __init__(self, *items: str) -> None:
        self.items = items


@dataclass(frozen=True)
class Note(Block):
    """A caution that the reader must not miss."""

    template = "note"
    text: str


@dataclass(frozen=True)
class Facts(Block):
    """Terms, each with a line or a paragraph."""

    template = "facts"
    facts: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Chart(Block):
    """An Altair chart, at most about 860 pixels wide. The page narrows and re-wraps it for small screens."""

    template = "chart"
    name: str  # of its file, such as "error-by-horizon"
    title: str
    chart: "TopLevelMixin"
    caption: str = ""
    saved_heading: Sequence[str] = ()  # a title and lines under it, for a picture that must stand alone

    def charts(self) -> list["Chart"]:
        return [self]


class Column(NamedTuple):
    heading: str
    cells: list[str]
    numeric: bool

    @property
    def wordy(self) -> bool:
        """Such a column needs a least width on a phone, where giving one to all would hide the numbers."""
        return not self.numeric and any(len(cell) > 20 for cell in self.cells)


@dataclass(frozen=True, eq=False)
class Table(Block):
    """A table whose column names are its headings. The index is not shown."""

    template = "table"
    rows: pd.DataFrame
    title: str = ""
    caption: str = ""
    formats: Mapping[str, Format] = field(default_factory=dict)  # by column; floats default to ".2f"
    strong: Collection[str] = ()  # rows that begin with one of these are bold
    searchable: bool = False  # also sortable, and shown `ROWS_AT_ONCE` at a time

    @cached_property
    def columns(self) -> list[Column]:
        return [self._column(str(name), values, index) for index, (name, values) in enumerate(self.rows.items())]

    @property
    def narrow(self) -> bool:
        """Across a whole page, the eye would lose its way from a label to a lone column of numbers."""
        return len(self.columns) <= 3 and all(column.numeric for column in self.columns[1:])

    def shown(self) -> list[tuple[str, ...]]:
        """The rows that are written as HTML. A script draws the rest."""
        most = ROWS_AT_ONCE if self.searchable else None
        return list(zip(*(column.cells[:most] for column in self.columns), strict=True))

    def data(self) -> dict[str, Any]:
        """Every cell, and for columns of numbers the ranks by which they sort (0 where missing)."""
        pairs = zip(self.columns, self.rows.items(), strict=True)
        ranks = [_ranks(values) if column.numeric else None for column, (_, values) in pairs]
        return {"cells": [column.cells for column in self.columns], "ranks": ranks, "step": ROWS_AT_ONCE}

    def _column(self, heading: str, values: pd.Series, index: int) -> Column:
        cells = format_cells(values, self.formats.get(heading))
        figures = all(len(cell) < 32 and cell[:1] in "0123456789+−–<>" for cell in cells)
        return Column(heading, cells, index > 0 and figures)


def _ranks(values: pd.Series) -> list[int]:
    """Text such as "−1.2 (−2.0 to 0.4)" sorts by the number that it starts with."""
    if values.dtype.kind not in "iuf":
        plain = values.astype(str).str.replace("−", "-").str.replace(",", "")
        values = plain.str.extract(r"(-?\d+\.?\d*(?:e[-+]?\d+)?)", expand=False).astype(float)
    return values.rank(method="dense").fillna(0).astype(int).tolist()


class Section:
    """A heading and its blocks. A string is a paragraph, and None is skipped."""

    def __init__(self, title: str, *blocks: Block | str | None) -> None:
        self.title = title
        self.blocks = [block for block in blocks if block]


@dataclass(frozen=True, eq=False, repr=False)
class Content:
    """What a page says."""

    title: str
    verdict: str  # the answer in plain words, which opens the page
    sections: Sequence[Section | None]  # None is skipped; one without a title has no heading
    simulated: bool
