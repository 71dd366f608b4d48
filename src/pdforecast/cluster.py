"""Running tasks on a Dask cluster, which may have no workers or go away."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from pdforecast.errors import InputError

PATIENCE = 10  # seconds without an answer, or without a worker


@dataclass(frozen=True)
class Cluster:
    client: Any
    address: str

    def run(self, work: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
        """The results in order. Dask itself would wait for ever."""
        from distributed import KilledWorker

        try:
            # In a list, `work` and the cohort that it holds travel once and not with every task.
            shared = self.client.submit(list, [work], pure=False)
            futures = [self.client.submit(_apply, shared, task, pure=False) for task in tasks]
            yield from map(self._result, futures)
        except KilledWorker as error:
            raise InputError(
                f"The workers at {self.address} died on a task. Give them more memory and the same pdforecast."
            ) from error
        except (OSError, CancelledError) as error:
            raise self._gone() from error

    def _result(self, future: Any) -> Any:
        staffed = time.monotonic()
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=1)  # waits without fetching, which may take longer
                break
            if self._workers():
                staffed = time.monotonic()
            elif time.monotonic() - staffed > PATIENCE:
                raise InputError(
                    f"The Dask scheduler at {self.address} has no workers. Start one with "
                    f"`dask worker {self.address}`, or leave out --scheduler."
                )
        return future.result()

    def _workers(self) -> int:
        if self.client.status != "running":
            raise self._gone()
        return len(self.client.sync(self.client.scheduler.ncores, callback_timeout=PATIENCE))

    def _gone(self) -> InputError:
        return InputError(
            f"The Dask scheduler at {self.address} stopped answering. Start it again, or leave out --scheduler."
        )


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("A scheduler needs Dask. Install pdforecast with its `cluster` extra.") from error
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Check the address.") from error
    try:
        yield Cluster(client, address)
    finally:
        _close(client)


def _close(client: Any) -> None:
    """Closing cancels any attempt to reconnect, which Dask would log with a traceback."""
    logger = logging.getLogger("distributed.client")
    was_disabled, logger.disabled = logger.disabled, True
    with suppress(OSError, CancelledError):
        client.close(timeout=1)
    logger.disabled = was_disabled


def _apply(shared: list[Callable[[Any], Any]], task: Any) -> Any:
    return shared[0](task)
