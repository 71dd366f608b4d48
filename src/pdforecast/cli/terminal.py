"""What commands show in the terminal. Results go to standard output and progress to standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from pdforecast import progress
from pdforecast.parallel import workers

if TYPE_CHECKING:
    import pandas as pd


def _console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def show(*lines: object) -> None:
    for line in lines:
        _console().print(str(line), soft_wrap=True)


def show_table(rows: "pd.DataFrame") -> None:
    """Print a table whose cells are already formatted."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(rows.columns):
        table.add_column(str(name), justify="right" if index else "left", overflow="fold")
    for row in rows.astype(str).itertuples(index=False):
        table.add_row(*row)
    _console().print(table)


def show_written(*paths: Path) -> None:
    show("Wrote " + ", ".join(map(str, paths)))


class _Bars:
    def __init__(self, bars: Progress) -> None:
        self.bars = bars

    def begin(self, label: str, steps: int) -> Callable[[], None]:
        task = self.bars.add_task(label, total=steps)
        return lambda: self.bars.advance(task)

    def say(self, message: str) -> None:
        self.bars.console.print(message, soft_wrap=True)


@contextmanager
def working(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run a command's work on those workers, with progress bars."""
    console = _console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bars = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with workers(jobs, scheduler), bars, progress.listening(_Bars(bars)):
        yield
