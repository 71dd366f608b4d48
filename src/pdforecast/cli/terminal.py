"""What commands show in the terminal. Results go to standard output and progress to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from pdforecast import progress
from pdforecast.cli.options import Workers
from pdforecast.parallel import workers

if TYPE_CHECKING:
    import pandas as pd


def _console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def show(*lines: Any) -> None:
    """Sentences, and DataFrames whose cells are already formatted."""
    for line in lines:
        is_table = hasattr(line, "itertuples")
        _console().print(_as_table(line) if is_table else str(line), soft_wrap=not is_table)


def _as_table(rows: "pd.DataFrame") -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(rows.columns):
        table.add_column(str(name), justify="right" if index else "left", overflow="fold")
    for row in rows.astype(str).itertuples(index=False):
        table.add_row(*row)
    return table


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
def working(where: Workers) -> Iterator[None]:
    """Run a command's work on those workers, with progress bars."""
    console = _console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with workers(where.jobs, where.scheduler), ExitStack() as stack:
        if sys.stderr.isatty():  # otherwise whoever listens already, such as the app, goes on hearing
            bars = stack.enter_context(Progress(*columns, console=console, transient=True))
            stack.enter_context(progress.listening(_Bars(bars)))
        yield
