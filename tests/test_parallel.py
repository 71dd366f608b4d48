import logging
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
from distributed import LocalCluster

from pdforecast import InputError, cluster, progress
from pdforecast.parallel import run_all, workers

SCHEDULER = """
import time
from distributed import LocalCluster
cluster = LocalCluster(n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None)
print(cluster.scheduler_address, flush=True)
time.sleep(120)
"""


def test_a_failed_task_cancels_the_others():
    started, stopped = threading.Event(), threading.Event()

    def work(fails):
        if fails:
            started.wait(30)
            raise InputError("first")
        started.set()
        progress.cancelled.get().wait(30)
        with pytest.raises(KeyboardInterrupt):
            progress.raise_if_cancelled()
        stopped.set()

    with workers(2), pytest.raises(InputError, match="first"):
        run_all(work, [True, False], "Working")
    assert stopped.wait(30)


@contextmanager
def scheduler_process():
    with subprocess.Popen([sys.executable, "-c", SCHEDULER], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def idle_cluster(count):
    return LocalCluster(n_workers=count, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 3)


def test_a_scheduler_without_workers_is_named():
    refusal = pytest.raises(InputError, match=r"tcp://127.0.0.1:\d+ has no workers")
    with idle_cluster(0) as idle, refusal, workers(scheduler=idle.scheduler_address):
        run_all(abs, [1], "Working")


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGSTOP"])
def test_a_scheduler_that_dies_ends_the_run(name, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("distributed"), "handlers", [caplog.handler])
    refusal = pytest.raises(InputError, match="stopped answering")
    with scheduler_process() as (process, address), refusal, workers(scheduler=address):
        threading.Timer(0.5, process.send_signal, [getattr(signal, name)]).start()
        run_all(time.sleep, [100], "Working")
    assert "Traceback" not in caplog.text


def test_a_cluster_keeps_the_order_and_passes_on_errors():
    def work(number):
        if number < 0:
            raise InputError("negative")
        time.sleep(number / 10)
        return number

    with idle_cluster(2) as busy, workers(scheduler=busy.scheduler_address):
        assert run_all(work, [3, 0, 0, 1], "Working") == [3, 0, 0, 1]
        with pytest.raises(InputError, match="negative"):
            run_all(work, [0, -1], "Working")
