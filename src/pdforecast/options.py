"""Options are declared once, as the fields of a dataclass. Python's signatures and the command line both follow it."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Concatenate, NamedTuple, ParamSpec, TypeVar

Fields = ParamSpec("Fields")
Data = TypeVar("Data")
Options = TypeVar("Options")
Result = TypeVar("Result")


class Help(NamedTuple):
    """Puts a field on the command line."""

    text: str
    metavar: str | None = None
    default: str | None = None  # in words, where the value itself would say little


SEED = 0
Seed = Annotated[int, Help("The same seed gives the same result.")]


def takes(
    options: Callable[Fields, Options],
) -> Callable[[Callable[[Data, Options], Result]], Callable[Concatenate[Data, Fields], Result]]:
    """Turn `study(data, options)` into a function of `data` and each field of the options."""

    def decorate(study: Callable[[Data, Options], Result]) -> Any:
        @wraps(study)
        def run(data: Data, *arguments: Any, **named: Any) -> Result:
            return study(data, options(*arguments, **named))

        own = inspect.signature(study)
        parameters = [own.parameters["data"], *inspect.signature(options).parameters.values()]
        run.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
        return run

    return decorate
