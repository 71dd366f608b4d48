"""Listing a folder, and making one of a zip."""

import shutil
import zipfile
from pathlib import Path, PurePosixPath

from pdforecast.errors import InputError
from pdforecast.readers.limits import MOST_BYTES, MOST_FILES, check_size
from pdforecast.readers.tables.containers import explaining, is_table


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def list_folder(folder: Path, *patterns: str) -> list[Path]:
    """Hidden files and the locks of open workbooks are left out."""
    with explaining(str(folder)):
        paths = (path for pattern in patterns for path in folder.glob(pattern))
        return sorted(path for path in paths if not _is_hidden(path.relative_to(folder).parts))


def check_count(name: str, tables: int) -> None:
    if tables > MOST_FILES:
        raise InputError(f"{name} has {tables:,} tables, but the limit is {MOST_FILES:,}. Give one file.")


def unzip(path: Path, scratch: Path) -> tuple[Path, list[str]]:
    """Unpack the tables. Gives the folder that holds them all, and the names of the other files."""
    with explaining(path.name), zipfile.ZipFile(path) as archive:
        files = [entry for entry in archive.infolist() if not entry.is_dir()]
        files = [entry for entry in files if not _is_hidden(PurePosixPath(entry.filename).parts)]
        tables = [entry for entry in files if is_table(Path(entry.filename))]
        check_count(path.name, len(tables))
        room = min(MOST_BYTES, shutil.disk_usage(scratch).free)
        check_size(path.name, sum(entry.file_size for entry in tables), room, path.stat().st_size)
        archive.extractall(scratch, tables)  # this keeps every name inside `scratch`
    while len(inside := list(scratch.iterdir())) == 1 and inside[0].is_dir():
        scratch = inside[0]
    return scratch, [entry.filename for entry in files if not is_table(Path(entry.filename))]


def _is_hidden(parts: tuple[str, ...]) -> bool:
    return any(part.startswith((".", "~", "__MACOSX")) for part in parts)
