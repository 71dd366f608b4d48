"""What a KAN's parameters are, and the check that its arrays fit together.

spline_0, spline_1, ...   (inputs, grid + 3, outputs)     each edge's coefficients
head, bias                (inputs, outputs), (outputs,)   if the last layer is linear
skip                      (inputs, outputs)               if there is a skip
losses                    (epochs, 2)                     on training and held-out examples
"""

from itertools import count, pairwise, takewhile

import numpy as np

from pdforecast.arrays import Floats, Params

FINEST_GRID = 100_000  # float32 must number the cells exactly


def layer_names(params: Params) -> list[str]:
    """The layers from inputs to outputs, without the skip."""
    splines = takewhile(params.__contains__, (f"spline_{index}" for index in count()))
    return [*splines, "head"] if "head" in params else list(splines)


def checked_widths(params: Params) -> list[int]:
    """The widths from inputs to outputs, or a ValueError if the arrays do not make a network."""
    names = layer_names(params)
    expected = {*names, *(["bias"] if "head" in params else [])}
    if not names or expected != params.keys() - {"skip", "losses"}:
        raise ValueError(f"The arrays {sorted(params)} are not the layers of a KAN.")
    for name in params.keys() - {"losses"}:
        _check_array(name, params[name])
    for before, after in pairwise(names):
        _check_shape(after, params[after], (params[before].shape[-1], *params[after].shape[1:]))
    widths = [len(params[name]) for name in names] + [params[names[-1]].shape[-1]]
    for name, shape in ("bias", (widths[-1],)), ("skip", (widths[0], widths[-1])):
        if name in params:
            _check_shape(name, params[name], shape)
    return widths


def as_rows(name: str, values: Floats, width: int) -> Floats:
    """A table as the kernel reads it, or a ValueError if it is not `width` numbers a row."""
    values = np.asarray(values)
    if values.ndim != 2 or values.shape[1] != width or values.dtype.kind not in "fiub":
        raise ValueError(f"The KAN needs {name} of {width} numbers a row, not {values.dtype} {values.shape}.")
    # Numba would compile the kernel anew for a read-only array.
    ready = values.dtype == np.float32 and values.flags.carray
    return values if ready else np.array(values, dtype=np.float32, order="C")


def _check_array(name: str, array: Floats) -> None:
    axes = {"bias": 1, "head": 2, "skip": 2}.get(name, 3)
    if not isinstance(array, np.ndarray) or array.dtype != np.float32 or array.ndim != axes:
        raise ValueError(f"The KAN's {name} is not a float32 array with {axes} axes.")
    if array.size == 0 or (axes == 3 and not 1 <= array.shape[1] - 3 <= FINEST_GRID):
        raise ValueError(f"The KAN's {name} is shaped {array.shape}, which no layer can be.")
    if not np.isfinite(array).all():
        raise ValueError(f"The KAN's {name} holds a number that is not finite.")


def _check_shape(name: str, array: Floats, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise ValueError(f"The KAN's {name} is shaped {array.shape}, but its other layers need {shape}.")
