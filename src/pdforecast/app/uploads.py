"""Taking in what a request carries. A file is kept under a name of the server's, and its own is only a label."""

import json
import re
from collections.abc import AsyncIterator, Collection
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

from starlette.requests import Request

from pdforecast.errors import InputError
from pdforecast.prose import printable

MOST_BYTES, MOST_FILES = 2 * 10**9, 1_000  # of a cohort
MOST_MODEL_BYTES = 256 * 10**6
MOST_TYPED_BYTES = 2 * 10**6

_DEEPEST, _LONGEST_BYTES = 5, 200


class TooLarge(InputError):
    """More than the app takes."""


class Stored(NamedTuple):
    name: PurePosixPath  # as the user knows it, from `safe_name`
    path: Path

    @property
    def size(self) -> int:
        return self.path.stat().st_size


def safe_name(given: str) -> PurePosixPath:
    """A path that stays inside any folder. The readers know formats by name, so a harmless one is kept as it is."""
    parts = [_safe_part(part) for part in re.split(r"[/\\]", printable(given)) if part.strip(". ")][-_DEEPEST:]
    first, *rest = parts or ["file"]
    return PurePosixPath(re.sub("^[-~]", "_", first), *rest)  # or a command would see an option, or a home folder


def _safe_part(part: str) -> str:
    part = re.sub(r'[<>:"|?*]', "_", part).rstrip(". ")
    return part.encode()[-_LONGEST_BYTES:].decode(errors="ignore")


def unused_name(name: str, taken: Collection[str]) -> str:
    """Such as `fitted-2.zip`."""
    path = PurePosixPath(name)
    numbered = (f"{path.stem}-{number}{path.suffix}" for number in range(2, len(taken) + 3))
    return next(each for each in (name, *numbered) if each.casefold() not in map(str.casefold, taken))


def spell_size(size: int) -> str:
    return f"{size / 1e9:g} GB" if size >= 1e9 else f"{size / 1e6:g} MB"


async def receive_file(request: Request, path: Path, limit: int, used: int = 0) -> Stored:
    """The name comes in a header, since an address would put it in the browser's history."""
    try:
        with path.open("xb") as file:
            async for chunk in _chunks(request, limit, used):
                file.write(chunk)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return Stored(safe_name(unquote(request.headers.get("x-file-name", ""))), path)


async def receive_json(request: Request) -> Any:
    return json.loads(b"".join([chunk async for chunk in _chunks(request, MOST_TYPED_BYTES)]))


async def _chunks(request: Request, limit: int, used: int = 0) -> AsyncIterator[bytes]:
    """A request need not state its length, so its bytes are counted too."""
    _check_size(used + int(request.headers.get("content-length", 0)), limit)
    async for chunk in request.stream():
        _check_size(used := used + len(chunk), limit)
        yield chunk


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"That is over the limit of {spell_size(limit)}. Give less, or use the command line.")
