"""How long jobs tell a front end what they are doing. Silent unless one listens."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol


class Listener(Protocol):
    def begin(self, label: str, steps: int) -> Callable[[], None]:
        """Start a task, and return what to call after each of its steps."""

    def say(self, message: str) -> None: ...


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def begin(label: str, steps: int) -> Callable[[], None]:
    listener = _listener.get()
    return listener.begin(label, steps) if listener else lambda: None


def say(message: str) -> None:
    if listener := _listener.get():
        listener.say(message)


def raise_if_cancelled() -> None:
    """Ctrl-C reaches only the main thread, so long loops in the others ask."""
    event = cancelled.get()
    if event and event.is_set():
        raise KeyboardInterrupt
