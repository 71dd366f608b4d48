"""Converting a cohort to the plain format."""

from pathlib import Path

from pdforecast.data.cohort import Cohort
from pdforecast.errors import InputError
from pdforecast.output import Destination, check_writable, write_files
from pdforecast.readers import CohortSource, as_cohort
from pdforecast.readers.account import ACCOUNT_COLUMNS

CONVERTED = ("visits.csv", "assays.csv", "account.csv")
_ACCOUNT_HEADER = ",".join(ACCOUNT_COLUMNS).encode()


def convert(data: CohortSource, output: Destination) -> Cohort:
    """Write a cohort into the folder `output`, as `visits.csv` and `assays.csv`, and return it.

    `account.csv` says what became of each row that was read. For reading options, pass `read_cohort(...)`.
    Only the untouched files of an earlier conversion are ever replaced.
    """
    cohort = as_cohort(data)
    paths = [Path(output, name) for name in CONVERTED]
    check_writable(paths, cohort.files)
    _check_replaceable(paths)
    tables = [cohort.visit_table(), cohort.assay_table(), cohort.account.reindex(columns=ACCOUNT_COLUMNS)]
    write_files(dict(zip(paths, tables, strict=True)))
    return cohort


def _check_replaceable(paths: list[Path]) -> None:
    """The account is written last, so a newer file was put there or edited by the user."""
    account = paths[-1]
    converted = account.is_file() and account.read_bytes().replace(b'"', b"").startswith(_ACCOUNT_HEADER)
    for path in filter(Path.exists, paths):
        if not converted or path.stat().st_mtime_ns > account.stat().st_mtime_ns:
            raise InputError(
                f"{path} is not as an earlier conversion left it, and would be overwritten. "
                "Choose another folder, or delete the file."
            )
