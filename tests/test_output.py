import csv
import errno
import os
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdforecast import InputError
from pdforecast.output import Kind, Output, write_files
from pdforecast.output.tables import guard_text, unguard_text
from pdforecast.parallel import run_all, workers

ANY = Kind("note", (".csv",), lambda path: True)


def write_folder(folder, files, inputs=()):
    write_files({folder / name: Output(content, ANY) for name, content in files.items()}, inputs)


def write_page(folder, **companions):
    files = {folder / name: Output(content, ANY) for name, content in companions.items()}
    write_files(files | {folder / "page": Output("page", ANY, tuple(files))})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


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


@pytest.mark.parametrize("locked", ["a", "new", "page", "stale"])
def test_a_locked_file_leaves_all_old_and_is_named(tmp_path, monkeypatch, locked):
    write_page(tmp_path, a="old", stale="old")
    before, written = contents(tmp_path), (tmp_path / "a").stat().st_mtime_ns

    def locking(change):
        def guarded(*paths, **options):
            if Path(paths[-1]).name == locked:
                raise PermissionError(errno.EACCES, "Access is denied")
            return change(*paths, **options)

        return guarded

    monkeypatch.setattr(os, "replace", locking(os.replace))
    monkeypatch.setattr(os, "unlink", locking(os.unlink))
    with pytest.raises(InputError, match=rf"{locked} \(Access is denied\).*locked by a program such as Excel"):
        write_page(tmp_path, a="new", new="new")
    assert (contents(tmp_path), (tmp_path / "a").stat().st_mtime_ns) == (before, written)


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_the_mode_is_kept_and_a_link_is_written_through(tmp_path, mode):
    private = tmp_path / "vault" / "kept"
    write_folder(private.parent, {"kept": "old"})
    private.chmod(mode)
    (tmp_path / "link").symlink_to(private)
    (tmp_path / "dangling").symlink_to("vault/later")
    write_folder(tmp_path, {"link": "new", "dangling": "first"})
    assert (tmp_path / "link").is_symlink() and (tmp_path / "dangling").is_symlink()
    assert contents(private.parent) == {"kept": b"new", "later": b"first"}
    assert private.stat().st_mode & 0o777 == mode


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_device_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="is a device"):
        write_folder(tmp_path, {"pipe": "text"})


def test_only_untouched_companions_of_the_earlier_page_are_removed(tmp_path):
    write_page(tmp_path, **{"stale é": "old", "edited": "old", "read": "old", "charts/one": "old"})
    (tmp_path / "edited").write_text("mine")
    (tmp_path / "copy").write_text("old")
    write_folder(tmp_path, {"page": "new"}, inputs=[tmp_path / "read"])
    assert set(contents(tmp_path)) == {"page", "edited", "read", "copy"}


@pytest.mark.parametrize("name", ["%2E%2E%2Fother", "{}%2Fother"])
def test_a_page_cannot_claim_a_file_outside_its_folder(tmp_path, name):
    write_page(tmp_path, other="kept")
    claim = (tmp_path / "page").read_text().replace("other", name.format(quote(str(tmp_path), safe="")))
    write_folder(tmp_path / "inner", {"page": claim})
    write_page(tmp_path / "inner")
    assert (tmp_path / "other").read_text() == "kept"
