"""The inside of a job's process."""

import io
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from pdforecast import progress
from pdforecast.app.questions import explain


class _Reporter:
    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._lock = pipe, threading.Lock()

    def send(self, **news: Any) -> None:
        with self._lock:
            self._pipe.send(news)

    def begin(self, label: str, steps: int) -> Callable[[], None]:
        done = count()

        def advance() -> None:
            self.send(progress={"label": label, "done": next(done), "steps": steps})

        advance()
        return advance

    def say(self, message: str) -> None:
        self.send(message=message)


def work(run: Callable[[Sequence[str]], None], arguments: Sequence[str], folder: Path, pipe: Connection) -> None:
    reporter = _Reporter(pipe)
    _confine(folder)
    try:
        with pipe, progress.listening(reporter):
            reporter.send(**_outcome(run, arguments))
    finally:
        os._exit(0)  # nothing here needs tidying, and a traceback could quote the data


def _outcome(run: Callable[[Sequence[str]], None], arguments: Sequence[str]) -> dict[str, Any]:
    try:
        with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()):
            run(arguments)
    except Exception as error:
        return {"error": explain(error)}
    return {"printed": printed.getvalue()}


def _confine(folder: Path) -> None:
    """It writes only in its folder and never to the terminal, and ends with the server."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":  # a thread pool's locks then have no names, which a killed job would leave behind
        multiprocessing.set_start_method("fork", force=True)
    os.chdir(folder)
    os.environ.pop("FORCE_COLOR", None)
    tempfile.tempdir = tempfile.mkdtemp(prefix=".", dir=folder)
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
