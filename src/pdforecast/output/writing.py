"""Replacing a set of files all together or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from pdforecast import progress
from pdforecast.errors import InputError
from pdforecast.output.companions import DIGESTS, companion_list, untouched_companions
from pdforecast.output.kinds import Kind, Output
from pdforecast.output.tables import write_csv


def write_files(files: Mapping[Path, Output], inputs: Iterable[Path] = (), force: bool = False) -> None:
    """Write each file, and remove what an earlier page in the same place leaves stale. Companions go first.

    Only an empty file or an earlier output of the same kind is replaced, unless `force`. An input never is.
    """
    inputs = [path for path in inputs if path.exists()]
    with _explaining(next(iter(files))):
        pages = [path for path, output in files.items() if isinstance(output.content, str) or output.companions]
        ours = {each for page in pages for each in untouched_companions(page)}
    for path, output in files.items():
        check_outputs({path: output.kind}, inputs, force or path in ours)
    stale = sorted(path for path in ours - files.keys() if not (path.is_symlink() or any(map(path.samefile, inputs))))
    with ExitStack() as cleanup:
        drafts: dict[Path, Path] = {}
        for path, output in files.items():
            listed = companion_list(path, {each: drafts[each] for each in output.companions})
            with _explaining(path), _hidden_twin(path, cleanup) as file:
                _write(output.content, listed, file)
                drafts[path] = Path(file.name)
        _move_in(drafts, stale, cleanup)
    if stale:
        progress.say(f"Removed from an earlier run: {', '.join(map(str, stale))}")
    for folder in {path.parent for path in stale}:
        with suppress(OSError):  # unless it is empty
            folder.rmdir()


def check_outputs(kinds: Mapping[Path, Kind], inputs: Iterable[Path] = (), force: bool = False) -> None:
    """Refuse what `write_files` would. Cheap enough to call before a long job."""
    inputs = [path for path in inputs if path.exists()]
    for path, kind in kinds.items():
        with _explaining(path):
            _check_place(path, inputs)
            kind.check_name(path)
            if path.exists():
                _check_replaceable(path, kind, force)


def _check_place(path: Path, inputs: Collection[Path]) -> None:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a device'}. Give the name of a file to write.")
    if path.exists() and any(map(path.samefile, inputs)):
        raise InputError(f"{path} is an input of this run and would be overwritten. Choose another output.")
    folder = next(parent for parent in _target(path).parents if parent.exists())
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, so {path} cannot go inside it. Choose another output.")
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is read-only. Choose another output.")


def _check_replaceable(path: Path, kind: Kind, force: bool) -> None:
    if not force and path.stat().st_size and not kind.recognises(path):
        raise InputError(
            f"{path} is not a {kind.noun} as an earlier run left it, and would be overwritten. "
            "Choose another output, or give --force to replace it."
        )
    path.open("r+b").close()  # fails if it is read-only, or if Windows has locked it


def _target(path: Path) -> Path:
    """Where a link leads."""
    return Path(os.path.realpath(path))


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if isinstance(error, PermissionError) or error.errno in (errno.EBUSY, errno.ETXTBSY):
            remedy = "It is read-only, or locked by a program such as Excel. Close it there,"
        else:
            remedy = "Free some space," if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Check the disk,"
        raise InputError(
            f"Cannot write {path} ({error.strerror or error}), so no file was changed. "
            f"{remedy} or choose another output."
        ) from error


@contextmanager
def _hidden_twin(path: Path, cleanup: ExitStack) -> Iterator[BinaryIO]:
    """A new file beside that one, as private as it is from the start. `cleanup` removes it if it is still there."""
    target = _target(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    twin = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    cleanup.callback(twin.unlink, missing_ok=True)
    mode = 0o600 if target.exists() else 0o666
    with open(twin, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        if target.exists():
            _copy_permissions(target, twin)
        yield file


def _copy_permissions(original: Path, twin: Path) -> None:
    with suppress(OSError, AttributeError):  # Windows has no groups, and only root can give a file away
        os.chown(twin, -1, original.stat().st_gid)
        os.chown(twin, original.stat().st_uid, -1)
    with suppress(OSError):  # some network drives and memory sticks have no modes
        shutil.copymode(original, twin)


def _write(content: pd.DataFrame | str | bytes, companions: str, file: BinaryIO) -> None:
    """The list of companions goes into a table's last cell, or a comment that ends a page."""
    if isinstance(content, pd.DataFrame):
        if companions:
            content = content.reindex(range(len(content) or 1))
            content[DIGESTS] = pd.Series({len(content) - 1: companions})
        write_csv(content, file)
    elif isinstance(content, str):
        file.write((f"{content}\n<!-- {companions} -->" if companions else content).encode())
    else:
        file.write(content)
    file.flush()
    os.fsync(file.fileno())


def _move_in(drafts: Mapping[Path, Path], stale: list[Path], cleanup: ExitStack) -> None:
    """Any step may meet a lock, so the earlier ones are undone from copies."""
    copies = {path: _copy(path, cleanup) for path in (*drafts, *stale) if path.exists()}
    with ExitStack() as undo:
        for path in (*drafts, *stale):
            with _explaining(path):
                target = _target(path)
                if path in drafts:
                    drafts[path].replace(target)
                else:
                    target.unlink()
            if path in copies:
                undo.callback(copies[path].replace, target)
            else:
                undo.callback(target.unlink)
        undo.pop_all()


def _copy(path: Path, cleanup: ExitStack) -> Path:
    with _explaining(path):
        with _hidden_twin(path, cleanup) as file, path.open("rb") as original:
            shutil.copyfileobj(original, file)
        os.utime(file.name, ns=(path.stat().st_atime_ns, path.stat().st_mtime_ns))
    return Path(file.name)
