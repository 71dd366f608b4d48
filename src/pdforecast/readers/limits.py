"""How much can be read: well past the largest real cohorts, and within this computer's memory."""

from contextlib import suppress
from pathlib import Path

from pdforecast.errors import InputError

MOST_FILES = 5_000
MOST_BYTES = 20 * 10**9
MOST_WORKBOOK_BYTES = 500 * 10**6  # unpacked
MOST_COLUMNS = 100_000
MOST_CLINICAL_ROWS = 20_000_000
MOST_ASSAY_ROWS = 100_000_000  # PPMI's largest Olink project has 22 million
MOST_VALUES = 1_000_000_000  # samples times analytes
MOST_COMPRESSION = 100  # real tables reach about 30

_ANY_COMPRESSION_BELOW = 200 * 10**6
_ALWAYS_FITS = 50 * 10**6
_LESS = "Keep the patients and columns that you need."


def check_size(name: str, size: int, limit: int, packed: int | None = None) -> None:
    """`size` is in bytes once unpacked, from a file of `packed` bytes."""
    if packed is not None:
        limit = min(limit, max(_ANY_COMPRESSION_BELOW, MOST_COMPRESSION * packed))
    if size > limit:
        raise InputError(
            f"{name} {'has' if packed is None else 'unpacks to'} at least {size / 1e6:,.0f} MB, but the limit for "
            f"such a file is {limit / 1e6:,.0f} MB. {_LESS}"
        )


def check_rows(name: str, rows: int, limit: int) -> None:
    if rows > limit:
        raise InputError(f"{name} has about {rows:,} rows or more, but the limit is {limit:,}. {_LESS}")


def check_values(samples: int, analytes: int) -> None:
    name = f"A table of {samples:,} samples and {analytes:,} analytes"
    if samples * analytes > MOST_VALUES:
        raise InputError(f"{name} is past the limit of {MOST_VALUES:,} values. {_LESS}")
    check_memory(name, 12 * samples * analytes)  # each value, its label and a copy


def check_tab(name: str, cells: int) -> None:
    """`cells` counts the empty ones too, which a workbook's reader allocates as well."""
    check_memory(name, 50 * cells)


def check_memory(name: str, needed: float) -> None:
    if needed > _ALWAYS_FITS and needed > (spare := memory_at_hand()):
        raise InputError(
            f"{name} would take about {needed / 1e9:,.1f} GB of memory to read, but there are {spare / 1e9:,.1f} GB. "
            f"{_LESS}"
        )


def memory_at_hand() -> int:
    """Bytes that this process may still take, of the computer's, its container's and its own allowance."""
    import psutil

    process = psutil.Process()
    taken = process.memory_info()
    spare = [psutil.virtual_memory().total - taken.rss]
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            spare.append(int(Path("/sys/fs/cgroup", limit).read_text()) - taken.rss)
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        spare.append(cap - taken.vms)
    return max(0, min(spare))
