import textwrap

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
def read(folder):
    """Read the text of a visits.csv."""
    return lambda text, **options: read_cohort(folder(visits=text), **options)
