"""A table known by its header alone, so that a folder can be searched without reading its rows."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from pdforecast.errors import Ask, InputError, Remedy
from pdforecast.readers.columns import ROLES, Mapped, role_of
from pdforecast.readers.items import has_whole_part
from pdforecast.readers.limits import MOST_COLUMNS
from pdforecast.readers.names import key, some

Fetch: TypeAlias = Callable[[Sequence[int], Collection[int]], pd.DataFrame]
"""Given columns, and those with many distinct values, the cells indexed by the row that a user sees."""


@dataclass(frozen=True, eq=False)
class Sheet:
    name: str  # for messages
    header: list[str]
    fetch: Fetch
    count_rows: Callable[[], int]  # an estimate, for text
    mapped: Mapped
    above: list[list[str]] = field(default_factory=list)  # the rows over the header
    decimal_comma: bool = False
    path: Path | None = None
    tab: str = ""  # in a workbook
    hidden: bool = False
    ignored: Collection[str] = ()  # the keys of headings that the user has ruled out
    outcomes: Collection[str] = ()  # the roles that give an outcome other than a part
    remarks: Mapping[str, str] = field(default_factory=dict)  # what was assumed in reading it, by subject

    def __post_init__(self) -> None:
        if len(self.header) > MOST_COLUMNS:
            raise InputError(
                f"{self.name} has {len(self.header):,} columns, but the limit is {MOST_COLUMNS:,}. "
                "Keep the columns that you need."
            )

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def has_any(self, columns: Collection[str]) -> bool:
        return not self.columns.keys().isdisjoint(columns)

    @property
    def has_outcome(self) -> bool:
        return has_whole_part(self.columns) or self.has_any(self.outcomes)

    @property
    def identity(self) -> tuple[Path | None, str]:
        """The same for a sheet and for a copy of it with other roles."""
        return self.path, self.name

    @cached_property
    def stem(self) -> str:
        return stem_of(self.path) if self.path else ""

    def is_named(self, *names: str) -> bool:
        return not {self.stem, key(self.tab)}.isdisjoint(map(key, names))

    @cached_property
    def headings(self) -> dict[int, str]:
        """Those that are not ignored, by position."""
        return {at: name for at, name in enumerate(self.header) if not (self.ignored and key(name) in self.ignored)}

    @cached_property
    def claims(self) -> dict[str, list[int]]:
        """For each role, the positions of the columns with the best claim to it. More than one is a tie."""
        chosen = {key(name): role for role, name in self.mapped.items() if name}
        ranks: dict[str, dict[int, list[int]]] = {}
        for position, name in self.headings.items():
            claim = (chosen[key(name)], -1) if key(name) in chosen else role_of(name)
            if claim and self.mapped.get(claim[0]) != "":
                ranks.setdefault(claim[0], {}).setdefault(claim[1], []).append(position)
        return {role: ranked[min(ranked)] for role, ranked in ranks.items()}

    @cached_property
    def columns(self) -> dict[str, int]:
        """The position of each column under its role, or else under the key of its name."""
        roles = {positions[0]: role for role, positions in self.claims.items()}
        columns: dict[str, int] = {}
        for position, name in self.headings.items():
            taken = key(name) in columns or key(name) in ROLES
            columns[roles.get(position) or (f"{key(name)} {position}" if taken else key(name))] = position
        return columns

    def heading(self, column: str) -> str:
        """What the user calls a column."""
        return self.header[self.columns[column]] if column in self else column

    def find(self, name: str) -> str | None:
        """The column that the user calls `name`, or that has it as its role."""
        found = (column for column, position in self.columns.items() if key(self.header[position]) == key(name))
        return next(found, name if name in self else None)

    @property
    def outline(self) -> str:
        return some([name[:40] for name in self.header], 12)

    def require(self, choices: Sequence[str], what: str, aside: str = "", *asks: Ask) -> None:
        """`aside` and `asks` are for any way out other than naming one of the `choices`."""
        if not self.has_any(choices):
            text = f"Name one {choices[0]}, or say which it is with --columns {choices[0]}=NAME.{aside}"
            remedy = Remedy(f"Its columns are {self.outline}. {text}", [self.ask_for(choices), *asks])
            raise InputError(f"{self.name} has no column for {what}.", remedy)

    def ask_for(self, roles: Sequence[str]) -> Ask:
        return Ask("columns", list(self.headings.values()), roles)


def stem_of(path: Path) -> str:
    """The key of a file's name, without extensions or the mark of a second download or a copy."""
    return key(re.sub(r"( ?\(\d+\)|[ -]+copy)+$", "", Path(path.name.lower().removesuffix(".gz")).stem))


def empty_file(path: Path) -> InputError:
    return InputError(f"{path.name} is empty. Export it again, with a header and a row for each record.")
