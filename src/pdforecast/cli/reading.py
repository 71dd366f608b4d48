"""The options that say how to read a cohort, shared by every command that reads one."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from pdforecast.data.cohort import Cohort

Reader: TypeAlias = Callable[[Path], "Cohort"]


def _reader() -> Reader:
    """Each parameter of this function becomes an option."""
    from pdforecast.readers import read_cohort

    return read_cohort


def with_reader(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading options, and pass it the reader that they describe as its first argument."""
    options = inspect.signature(_reader).parameters

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(_reader(**{name: arguments.pop(name) for name in options}), **arguments)

    parameters = [*inspect.signature(command).parameters.values(), *options.values()][1:]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
