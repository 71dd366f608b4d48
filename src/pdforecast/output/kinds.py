"""Kinds of output. Each knows the extensions that suit it, and an earlier output of its kind when it sees one."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from pdforecast.errors import InputError

Destination: TypeAlias = str | os.PathLike[str]

CSV = (".csv", ".txt")
_FORMATS = (
    "csv txt tsv tab xlsx xlsm xlsb xls ods numbers parquet pq feather arrow sav zsav dta xpt sas7bdat rds rdata rda "
    "mat adat db sqlite json yaml yml xml html htm md tex pdf doc docx odt rtf ppt pptx svg png jpg jpeg gif tif tiff "
    "eps zip gz bz2 xz zst tar tgz 7z pkl pickle joblib npy npz h5 hdf5 pt pth onnx py r ipynb"
)
"""Extensions that promise a format. Any other, or none, suits every output."""


class Kind(NamedTuple):
    noun: str  # for messages
    suffixes: tuple[str, ...]  # the usual one first
    recognises: Callable[[Path], bool]

    def check_name(self, path: Path) -> None:
        if _promises_format(path.parent) and not path.parent.exists():
            raise InputError(
                f"{path.parent} would be a folder, but is named like a file. Leave out {path.parent.suffix}."
            )
        if _promises_format(path) and path.suffix.lower() not in self.suffixes:
            usual = self.suffixes[0]
            raise InputError(
                f"{path} ends in {path.suffix}, but a {self.noun} is written as {usual[1:].upper()}. "
                f"Name it {path.with_name(path.stem.removesuffix(usual) + usual)}."
            )


class Output(NamedTuple):
    content: pd.DataFrame | str | bytes  # a table becomes CSV
    kind: Kind
    companions: tuple[Path, ...] = ()  # the files beside or below it that last as long as it does


def _promises_format(path: Path) -> bool:
    return path.suffix.lower()[1:] in _FORMATS.split()


def table_output(table: pd.DataFrame, noun: str = "table") -> Output:
    return Output(table, Kind(noun, CSV, lambda path: has_header(path, table.columns)))


def has_header(path: Path, columns: Iterable[str]) -> bool:
    return opening(path).replace(b'"', b"").splitlines()[:1] == [",".join(columns).encode()]


def opening(path: Path) -> bytes:
    """Enough of a file to recognise it by."""
    with path.open("rb") as file:
        return file.read(2**13)
