"""Array types that signatures share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

State: TypeAlias = dict[str, NDArray[Any]]
"""All that a model has learnt: named arrays of numbers or text, never objects."""


def nest(prefix: str, state: State) -> State:
    """Name a component's arrays so that they can share a state with others."""
    return {f"{prefix}/{name}": array for name, array in state.items()}


def unnest(prefix: str, state: State) -> State:
    """The component that `nest` put under `prefix`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in state.items() if name.startswith(start)}
