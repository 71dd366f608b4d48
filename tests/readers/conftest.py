import textwrap

import openpyxl
import pytest

from pdforecast.readers import read_cohort


@pytest.fixture
def folder(tmp_path):
    """Write files, given as `name=text`, and return their folder. A name without a dot is a CSV file."""

    def write(**files):
        for name, text in files.items():
            path = tmp_path / (name if "." in name else f"{name}.csv")
            path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
        return tmp_path

    return write


@pytest.fixture
def workbook(tmp_path):
    """Write a workbook whose tabs are given as `name=rows`. `edit` may change it before it is saved."""

    def write(edit=lambda book: None, **tabs):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in tabs.items():
            tab = book.create_sheet(name)
            for row in rows:
                tab.append(row)
        edit(book)
        book.save(tmp_path / "clinic.xlsx")
        return tmp_path / "clinic.xlsx"

    return write


@pytest.fixture
def read(folder):
    """Read the text of a visits.csv."""
    return lambda text, **options: read_cohort(folder(visits=text), **options)
