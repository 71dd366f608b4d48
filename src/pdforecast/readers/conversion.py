"""Converting a cohort to the plain format."""

from pathlib import Path

from pdforecast.data.cohort import Cohort
from pdforecast.output import Destination, Kind, Output, write_files
from pdforecast.output.companions import DIGESTS
from pdforecast.output.kinds import CSV, opening
from pdforecast.readers import CohortSource, as_cohort
from pdforecast.readers.account import ACCOUNT_COLUMNS

CONVERTED = ("visits.csv", "assays.csv", "account.csv")


def convert(data: CohortSource, output: Destination, *, force: bool = False) -> Cohort:
    """Write a cohort into the folder `output`, as `visits.csv` and `assays.csv`, and return it.

    `account.csv` says what became of all that was read. For reading options, pass `read_cohort(...)`.
    Only the untouched files of an earlier conversion are replaced, unless `force`.
    """
    cohort = as_cohort(data)
    visits, assays, account = (Path(output, name) for name in CONVERTED)
    kind = Kind("converted table", CSV, _is_converted)
    files = {visits: Output(cohort.visit_table(), kind), assays: Output(cohort.assay_table(), kind)}
    files[account] = Output(cohort.account.reindex(columns=ACCOUNT_COLUMNS), kind, (visits, assays))
    write_files(files, cohort.files, force)
    return cohort


def _is_converted(path: Path) -> bool:
    """A user's table may have the same header. An account vouches for ours by its digests, or else by being newer."""
    account = path.with_name(CONVERTED[-1])
    header = opening(account).replace(b'"', b"").partition(b"\n")[0] if account.is_file() else b""
    if not header.startswith(b"file,rows_read,status,"):
        return False
    is_older = path.stat().st_mtime_ns <= account.stat().st_mtime_ns
    return path == account or (is_older and DIGESTS.encode() not in header)
