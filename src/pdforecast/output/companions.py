"""A page or an account ends with the digests of the files written with it, so that the next run knows its own."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, unquote

DIGESTS = "digests"  # the column of a table that holds the list

_ENTRY = re.compile(rb"written with ((?:\w+/)?[\w.%~-]+) ([0-9a-f]{64})")
_LIST_WITHIN = 2**16  # bytes from the end


def companion_list(page: Path, drafts: Mapping[Path, Path]) -> str:
    """`drafts` gives, for the place of each companion, the file that holds its content now."""
    return "; ".join(
        f"written with {quote(path.relative_to(page.parent).as_posix())} {_digest(draft)}"
        for path, draft in drafts.items()
    )


def untouched_companions(page: Path) -> set[Path]:
    """The files that an earlier page lists, and that nobody has changed since."""
    if not page.is_file():
        return set()
    with page.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LIST_WITHIN))
        entries = _ENTRY.findall(file.read())
    listed = {Path(unquote(name)): digest.decode() for name, digest in entries}
    inside = {page.parent / name: digest for name, digest in listed.items() if not (name.anchor or ".." in name.parts)}
    return {path for path, digest in inside.items() if path.is_file() and _digest(path) == digest}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
