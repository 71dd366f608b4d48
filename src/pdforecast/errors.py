"""The exception that users are meant to see, with what a front end needs to put it as a question."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pdforecast.prose import printable


class Ask(NamedTuple):
    """A reading option that would let the work go on."""

    option: str  # as the command line names it, such as "date_order"
    values: Sequence[str] = ()  # to choose from, where the data suggests them
    keys: Sequence[str] = ()  # of an option that pairs names with values: the names that want one


class Remedy(NamedTuple):
    """The same advice twice: as a sentence that names options, and as those options."""

    text: str
    asks: Sequence[Ask] = ()


class Cell(NamedTuple):
    row: Any  # as the user sees it
    column: str
    problem: str  # goes on from the column's name, as in "is 140, but the maximum is 132."


class InputError(ValueError):
    """Something that the user can put right. The message gives the place, the value and the remedy."""

    def __init__(self, problem: str, remedy: Remedy | None = None, cells: Sequence[Cell] = ()) -> None:
        self.problem, self.remedy, self.cells = printable(problem), remedy or Remedy(""), cells
        super().__init__(printable(f"{problem} {remedy.text}" if remedy else problem))


class Contradiction(InputError):
    """A file that can be read, but says two things at once."""
