"""Converting a cohort to the plain format."""

from pathlib import Path

from pdforecast.data.cohort import Cohort
from pdforecast.output import Destination, Kind, Output, write_files
from pdforecast.output.kinds import CSV, opening
from pdforecast.readers import CohortSource, as_cohort
from pdforecast.readers.account import ACCOUNT_COLUMNS

CONVERTED = ("visits.csv", "assays.csv", "account.csv")


def convert(data: CohortSource, output: Destination, *, force: bool = False) -> Cohort:
    """Write a cohort into the folder `output`, as `visits.csv` and `assays.csv`, and return it.

    `account.csv` says what became of all that was read. For reading options, pass `read_cohort(...)`.
    Only the untouched files of an earlier conversion are replaced, unless `force`.
    """
    cohort, kind = as_cohort(data), Kind("converted table", CSV, _is_converted)
    tables = [cohort.visit_table(), cohort.assay_table(), cohort.account.reindex(columns=ACCOUNT_COLUMNS)]
    files = {Path(output, name): Output(table, kind) for name, table in zip(CONVERTED, tables, strict=True)}
    write_files(files, cohort.files, force)
    return cohort


def _is_converted(path: Path) -> bool:
    """A user's own table may have the same header. The account is written last, so a newer file is theirs."""
    account = path.with_name(CONVERTED[-1])
    if not account.is_file() or not opening(account).replace(b'"', b"").startswith(b"file,rows_read,status,"):
        return False
    return path.stat().st_mtime_ns <= account.stat().st_mtime_ns
