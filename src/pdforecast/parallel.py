"""Running folds, seeds and permutations side by side."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import Context, ContextVar, copy_context
from functools import lru_cache, partial
from typing import Any, TypeVar

from pdforecast import progress
from pdforecast.cluster import Cluster, connected
from pdforecast.errors import InputError
from pdforecast.options import whole_numbers

Task = TypeVar("Task")
Result = TypeVar("Result")

_jobs: ContextVar[int] = ContextVar("jobs", default=-1)
_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
_inside_task: ContextVar[bool] = ContextVar("inside_task", default=False)


@whole_numbers
@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Within this block, use `jobs` threads (default: every core) or the Dask cluster at `scheduler`."""
    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError(f"jobs is {jobs}. Give a number from 1 up, or leave it out to use every core.")
    with ExitStack() as stack:
        stack.callback(_jobs.reset, _jobs.set(jobs or -1))
        if scheduler:
            stack.callback(_cluster.reset, _cluster.set(stack.enter_context(connected(scheduler))))
        yield


def run_all(work: Callable[[Task], Result], tasks: Sequence[Task], label: str) -> list[Result]:
    """`work` applied to each task, in order. Calls from inside a task run in its thread.

    Threads suffice because the heavy loops release the interpreter lock. BLAS is held to one thread,
    which avoids oversubscription and makes results independent of the number of workers.
    """
    if _inside_task.get():
        return [_checked(work, task) for task in tasks]
    advance = progress.begin(label, len(tasks))
    results = []
    cluster = _cluster.get()
    for result in cluster.run(partial(_remote, work), tasks) if cluster else _on_threads(work, tasks):
        results.append(result)
        advance()
    return results


def _on_threads(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    from joblib import Parallel, delayed

    stop = threading.Event()
    calls = [delayed(_task_context(copy_context(), stop).run)(_checked, work, task) for task in tasks]
    with one_blas_thread():
        try:
            yield from Parallel(_jobs.get(), backend="threading", return_as="generator", batch_size=1)(calls)
        finally:
            stop.set()


def one_blas_thread() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy brings its own BLAS, which must be loaded to be limited)

    return _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> Any:
    """Searching the loaded libraries is slow, so it is repeated only when an import may have added one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _remote(work: Callable[[Task], Result], task: Task) -> Result:
    with one_blas_thread():
        return _task_context(Context(), threading.Event()).run(work, task)


def _task_context(context: Context, stop: threading.Event) -> Context:
    context.run(_inside_task.set, True)
    context.run(progress.cancelled.set, stop)
    return context


def _checked(work: Callable[[Task], Result], task: Task) -> Result:
    progress.raise_if_cancelled()
    return work(task)
