"""Writing files so that a failure spoils nothing and text stays text."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

import pandas as pd
import pyarrow as pa

from pdforecast.errors import InputError

Content: TypeAlias = pd.DataFrame | str | bytes
Destination: TypeAlias = str | os.PathLike[str]

# What a spreadsheet would run. Earlier apostrophes are counted in, so that the guard can be undone exactly.
_FORMULA = re.compile(r"'*(?:[=+@\t\r]|-(?!\d+(?:\.\d+)?$))")


def guard_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguard_text(text: str) -> str:
    """Undo `guard_text`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_files(files: Mapping[Path, Content], inputs: Iterable[Path] = ()) -> None:
    """Write every file beside its place, then move them all in. Tables become CSV."""
    check_writable(files, inputs)
    drafts = {path: path.with_name(f".{path.name[:80]}.{secrets.token_hex(4)}.part") for path in files}
    try:
        for path, draft in drafts.items():
            with _explaining(path):
                _write_draft(draft, files[path])
        for path, draft in drafts.items():
            with _explaining(path):
                draft.replace(path)
    finally:
        for draft in filter(Path.exists, drafts.values()):
            draft.unlink()


def write_folder(folder: Destination, files: Mapping[str, Content], inputs: Iterable[Path] = ()) -> None:
    write_files({Path(folder, name): content for name, content in files.items()}, inputs)


def check_writable(paths: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Refuse outputs that would replace an input or cannot be written. Cheap enough to call before a long job."""
    inputs = [path for path in inputs if path.exists()]
    for path in paths:
        with _explaining(path):
            _check_path(path, inputs)


def _check_path(path: Path, inputs: list[Path]) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and any(path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input of this run and would be overwritten. Choose another output.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, so {path} cannot go inside it. Choose another output.")
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is read-only. Choose another output.")


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot write {path}: {reason}. Free some space or choose another output.") from error


def _write_draft(draft: Path, content: Content) -> None:
    draft.parent.mkdir(parents=True, exist_ok=True)
    with draft.open("xb") as file:
        if isinstance(content, pd.DataFrame):
            _write_csv(content, file)
        else:
            file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())


def _write_csv(table: pd.DataFrame, file: BinaryIO) -> None:
    """Arrow writes ten times as fast as pandas. It quotes all text or none, so none is tried first."""
    import pyarrow.csv

    columns = [_guard_column(column) for _, column in table.items()]
    guarded = pa.table(columns, names=[guard_text(str(name)) for name in table.columns])
    try:
        pyarrow.csv.write_csv(guarded, file, pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none"))
    except pa.ArrowInvalid:
        file.seek(0)
        file.truncate()
        pyarrow.csv.write_csv(guarded, file)


def _guard_column(column: pd.Series) -> pa.Array:
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column)
    codes, values = pd.factorize(column)
    texts = pa.array([guard_text(str(value)) for value in values], pa.string())
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), texts)
