"""The command line: parse, call, print."""

import gc
import io
import signal
import sys
from collections.abc import Callable
from importlib import import_module

from pdforecast import progress
from pdforecast.cli.app import app
from pdforecast.errors import InputError

# Importing a module adds its commands to the app, in this order.
for _module in ("forecasting", "data", "studies", "serve"):
    import_module(f"{__name__}.{_module}")


class _Messages:
    """Listens while no progress bars are shown."""

    def begin(self, label: str, steps: int) -> Callable[[], None]:
        return lambda: None

    def say(self, message: str) -> None:
        print(message, file=sys.stderr)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that drafts are removed
    gc.set_threshold(100_000)  # or the collector rescans the scientific libraries many times as they load
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a letter of a name
    try:
        with progress.listening(_Messages()):
            app()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
