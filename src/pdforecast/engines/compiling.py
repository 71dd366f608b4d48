"""How loops are compiled: free of the GIL, cached on disk, and never in silence."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

from numba import njit
from numba.core import event

from pdforecast.progress import say

# Callers supply all arrays, so the loops need no reference counts. Those, and wrappers that nothing
# calls, would take much of the time to compile.
_OPTIONS: Any = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INNER: Any = {**_OPTIONS, "no_cpython_wrapper": True}

inner: Any = njit(**_INNER)
inlined: Any = njit(forceinline=True, **_INNER)


class _Announcer(event.Listener):
    """Numba raises its compile event only after it has missed the cache."""

    def __init__(self, kernel: Any, message: str) -> None:
        self.kernel, self.message = kernel, message

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"] is self.kernel:
            say(self.message)

    def on_end(self, compilation: Any) -> None:
        """Nothing to add."""


def entry_point(purpose: str, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function that Python calls, on its first call."""

    def decorate(function: Callable[..., Any]) -> Any:
        kernel = njit(nogil=True, **_OPTIONS, **options)(function)
        with suppress(RuntimeError):  # neither the package's folder nor the user's cache is writable
            kernel.enable_caching()
        message = f"Compiling {purpose} for this processor (first run only)."
        event.register("numba:compile", _Announcer(kernel, message))

        @wraps(kernel, updated=())
        def call(*arguments: Any) -> Any:
            with suppress(OSError):  # compiled, but not yet run, and the disk has no room to cache it
                return kernel(*arguments)
            return kernel(*arguments)

        return call

    return decorate
