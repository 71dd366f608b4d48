"""Opening a file or a DataFrame as sheets."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from pdforecast.errors import InputError, Remedy
from pdforecast.readers.limits import MOST_BYTES, check_size
from pdforecast.readers.options import Options
from pdforecast.readers.remedies import ENCODING
from pdforecast.readers.tables.adat import open_adat
from pdforecast.readers.tables.cells import spell
from pdforecast.readers.tables.delimited import open_delimited
from pdforecast.readers.tables.headers import name_columns, whole_header
from pdforecast.readers.tables.r_frames import remarks_on, with_missing_restored
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.statistical import READERS, open_statistical
from pdforecast.readers.tables.workbook import open_workbook

_NOT_TABLES = (".tar", ".tgz", ".7z", ".rds", ".rdata", ".pdf", ".docx", ".json", ".pkl")


def open_file(path: Path, options: Options) -> list[Sheet]:
    """A file of an unknown kind is taken for text."""
    if path.suffix.lower() in _NOT_TABLES:
        raise InputError(f"{path.name} is not a table that can be read. Unpack it, or save it as CSV.")
    with explaining(path.name):
        check_size(path.name, path.stat().st_size, MOST_BYTES)
        return CONTAINERS.get(_suffix(path), open_delimited)(path, options)


def open_frame(frame: pd.DataFrame, name: str, options: Options) -> Sheet:
    if any(level is not None and level not in frame for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)

    def fetch(columns: Sequence[int], _: Collection[int]) -> pd.DataFrame:
        return with_missing_restored(frame.iloc[:, list(columns)].set_axis(columns, axis=1))

    levels = [list(map(spell, frame.columns.get_level_values(level))) for level in range(frame.columns.nlevels)]
    levels[1:] = [["" if label.startswith("Unnamed:") else label for label in level] for level in levels[1:]]
    header = whole_header(levels, 0, options.mapped)[0]
    return Sheet(name, header, fetch, lambda: len(frame), options.mapped, remarks=remarks_on(frame))


def is_table(path: Path) -> bool:
    return _suffix(path) in CONTAINERS


@contextmanager
def explaining(name: str) -> Iterator[None]:
    """Each library has its own exceptions for a damaged file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())[:200]
        advice = (
            "Check that it is whole and is what its extension says, give its --encoding, or save it as CSV in UTF-8."
        )
        raise InputError(f"{name} cannot be read ({reason}).", Remedy(advice, [ENCODING])) from error


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _open_parquet(path: Path, options: Options) -> list[Sheet]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        names, rows = file.schema_arrow.names, file.metadata.num_rows

    def fetch(columns: Sequence[int], varied: Collection[int]) -> pd.DataFrame:
        labels = [names[column] for column in columns if column not in varied]
        with parquet.ParquetFile(path, read_dictionary=labels) as file:  # a column at a time, to stay lean
            cells = {column: file.read([names[column]]).column(0).to_pandas() for column in columns}
        return pd.DataFrame(cells, copy=False).set_axis(pd.RangeIndex(1, rows + 1))

    return [Sheet(path.name, name_columns(list(map(spell, names))), fetch, lambda: rows, options.mapped, path=path)]


CONTAINERS: dict[str, Callable[[Path, Options], list[Sheet]]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab"), open_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), open_workbook),
    **dict.fromkeys((".parquet", ".pq"), _open_parquet),
    **dict.fromkeys(READERS, open_statistical),
    ".adat": open_adat,
}
