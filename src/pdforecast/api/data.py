"""Converting a cohort to the plain format."""

from pdforecast.data.cohort import Cohort
from pdforecast.output import Destination, write_folder
from pdforecast.readers import CohortSource, as_cohort
from pdforecast.readers.account import ACCOUNT_COLUMNS

CONVERTED = ("visits.csv", "assays.csv", "account.csv")


def convert(data: CohortSource, output: Destination) -> Cohort:
    """Write a cohort into the folder `output`, as `visits.csv` and `assays.csv`, and return it.

    `account.csv` says what became of each row that was read. For reading options, pass `read_cohort(...)`.
    """
    cohort = as_cohort(data)
    tables = [cohort.visit_table(), cohort.assay_table(), cohort.account.reindex(columns=ACCOUNT_COLUMNS)]
    write_folder(output, dict(zip(CONVERTED, tables, strict=True)), cohort.files)
    return cohort
