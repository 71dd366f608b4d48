"""Options are declared once, as the fields of a dataclass. Python's signatures and the command line both follow it."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Annotated, Any, Concatenate, NamedTuple, ParamSpec, TypeVar

Fields = ParamSpec("Fields")
Data = TypeVar("Data")
Model = TypeVar("Model")
Options = TypeVar("Options")
Result = TypeVar("Result")


class Help(NamedTuple):
    """Puts a field on the command line."""

    text: str
    metavar: str | None = None
    default: str | None = None  # in words, where the value itself would say little
    flag: str | None = None  # where it is not the field's name


SEED = 0
Seed = Annotated[int, Help("The same seed gives the same result.")]


def from_fields(
    options: Callable[Fields, Options],
) -> Callable[[Callable[[Options], Result]], Callable[Fields, Result]]:
    """Turn `function(options)` into a function of each field of the options."""
    return partial(_spread, options)


def takes(
    options: Callable[Fields, Options],
) -> Callable[[Callable[[Data, Options], Result]], Callable[Concatenate[Data, Fields], Result]]:
    """The same for `study(data, options)`."""
    return partial(_spread, options)


def takes_model(
    options: Callable[Fields, Options],
) -> Callable[[Callable[[Model, Data, Options], Result]], Callable[Concatenate[Model, Data, Fields], Result]]:
    """The same for `study(model, data, options)`."""
    return partial(_spread, options)


def _spread(options: Callable[..., Any], function: Callable[..., Any]) -> Any:
    own = inspect.signature(function)
    leading = dict(list(own.parameters.items())[:-1])
    signature = own.replace(parameters=[*leading.values(), *inspect.signature(options).parameters.values()])

    @wraps(function)
    def run(*arguments: Any, **named: Any) -> Any:
        given = signature.bind(*arguments, **named).arguments
        return function(*map(given.pop, leading), options(**given))

    run.__signature__ = signature  # type: ignore[attr-defined]
    return run
