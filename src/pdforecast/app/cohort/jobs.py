"""A command that runs in a process of its own, so that cancelling it stops it at once."""

import multiprocessing
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path, PurePosixPath
from typing import Any

from pdforecast.app.cohort.child import work
from pdforecast.app.cohort.plans import Plan
from pdforecast.app.uploads import Stored

RUNNING, DONE, FAILED, CANCELLED = "running", "done", "failed", "cancelled"

_LONGEST_SOCKET_FOLDER = 70  # bytes: the fork server's socket lies under it, and a socket's path is limited
_FORKS = sys.platform == "linux" and len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_SOCKET_FOLDER
_PROCESSES: Any = multiprocessing.get_context("forkserver" if _FORKS else "spawn")
if _FORKS:  # jobs fork from a process that has only loaded these, and so start in a moment
    _PROCESSES.set_forkserver_preload(["pdforecast.cli", f"{__package__}.preview", "pdforecast.forecasting.loading"])
_VANISHED = {"problem": "The job ended without a result. The computer may have run out of memory.", "questions": []}


class Job:
    """Its thread alone changes what it reports."""

    def __init__(self, run: Callable[[Sequence[str]], None], plan: Plan, folder: Path) -> None:
        self.plan, self.folder = plan, folder
        self.status = RUNNING
        self.report: dict[str, Any] = {}  # what the child last said of its progress, output and problem
        self._started, self._ended = time.monotonic(), 0.0
        self._cancelled = threading.Event()
        plan.lay_out(self._inside)
        self._thread = threading.Thread(target=self._follow, args=[run], daemon=True)
        self._thread.start()

    @property
    def seconds(self) -> float:
        return (self._ended or time.monotonic()) - self._started

    @property
    def outputs(self) -> dict[str, Path]:
        files = sorted((self.folder / "results").glob("*")) if self.status == DONE else []
        return {path.name: path for path in files}

    @property
    def model(self) -> Stored | None:
        return next(
            (Stored(PurePosixPath(name), path) for name, path in self.outputs.items() if path.suffix == ".zip"), None
        )

    def cancel(self) -> None:
        self._cancelled.set()

    def discard(self) -> None:
        self.cancel()
        self._thread.join()
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def _inside(self) -> Path:
        """Where the command runs, and has its temporary files."""
        return self.folder / "work"

    def _follow(self, run: Callable[[Sequence[str]], None]) -> None:
        status = FAILED
        try:
            status = self._run(run)
            if status == DONE and (self._inside / self.plan.results).is_dir():
                (self._inside / self.plan.results).rename(self.folder / "results")
        except (OSError, EOFError):  # no process could be started
            self.report = {"error": _VANISHED}
        finally:
            shutil.rmtree(self._inside, ignore_errors=True)
            self._ended, self.status = time.monotonic(), status

    def _run(self, run: Callable[[Sequence[str]], None]) -> str:
        ours, theirs = _PROCESSES.Pipe(duplex=False)
        process = _PROCESSES.Process(target=work, args=[run, self.plan.arguments, self._inside, theirs])
        with ours:
            with theirs:
                process.start()
            self._listen(ours)
        process.kill()
        process.join()
        if self._cancelled.is_set():
            return CANCELLED
        if "printed" in self.report:
            return DONE
        self.report = {"error": _VANISHED} | self.report
        return FAILED

    def _listen(self, pipe: Connection) -> None:
        with suppress(EOFError, OSError):
            while not self._cancelled.is_set():
                if pipe.poll(0.05):
                    self.report = self.report | pipe.recv()
