import csv
import errno
import os
import threading

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdforecast import InputError, progress
from pdforecast.output import guard_text, unguard_text, write_folder
from pdforecast.parallel import run_all, workers


@given(st.text("'=+-@\t1.a ", max_size=5))
def test_guarded_text_is_no_formula_and_can_be_undone(text):
    guarded = guard_text(text)
    assert unguard_text(guarded) == text
    assert not guarded.startswith(("=", "+", "@", "\t"))
    assert not guarded.startswith("-") or float(guarded) <= 0


def test_a_table_keeps_its_text_and_numbers(tmp_path):
    ids = ["=1+1", 'a,"b"', "007", "é\nx", None]
    write_folder(tmp_path, {"t.csv": pd.DataFrame({"=id": ids, "n": [-1.5, 0.1, 2, None, 1e-9], "ok": True})})
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=id", "n", "ok"]
    assert [row[0] for row in rows] == ["'=1+1", 'a,"b"', "007", "é\nx", ""]
    assert [float(row[1]) for row in rows if row[1]] == [-1.5, 0.1, 2, 1e-9]


@pytest.mark.parametrize(
    ("fault", "seen"),
    [(OSError(errno.ENOSPC, "No space left on device"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_fault_in_the_second_file_spoils_neither(tmp_path, monkeypatch, fault, seen):
    write_folder(tmp_path, {"a": "old", "b": "old"})
    faults = iter([None, fault])

    def sync(_):
        if error := next(faults):
            raise error

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(seen):
        write_folder(tmp_path, {"a": "new", "b": "new"})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old", "b": "old"}


def test_an_input_is_not_overwritten_under_another_name(tmp_path):
    (tmp_path / "input.csv").write_text("kept")
    (tmp_path / "link").symlink_to(tmp_path)
    with pytest.raises(InputError, match="is an input"):
        write_folder(tmp_path / "link", {"input.csv": "lost"}, [tmp_path / "input.csv"])
    assert (tmp_path / "input.csv").read_text() == "kept"


def test_writers_at_once_leave_one_whole_file(tmp_path):
    with workers(4):
        run_all(lambda letter: write_folder(tmp_path, {"f": letter * 10**6}), "abcd", "Writing")
    assert [path.name for path in tmp_path.iterdir()] == ["f"]
    assert (tmp_path / "f").read_text() in {letter * 10**6 for letter in "abcd"}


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
