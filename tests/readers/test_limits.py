"""Input that is too large is refused before it is read."""

import gzip
import zipfile

import pytest

from pdforecast.errors import InputError
from pdforecast.readers import limits, read_cohort

HEADER = b"patient_id,visit_month,updrs_3\n"
UNREADABLE = HEADER + b"a,0,1\n" * 50 + b"a,b,c,d,e\n"  # reading its rows would give another message


def test_too_many_rows_or_bytes(read, monkeypatch):
    monkeypatch.setattr(limits, "MOST_CLINICAL_ROWS", 10)
    with pytest.raises(InputError, match="about 52 rows or more, but the limit is 10"):
        read(UNREADABLE)
    monkeypatch.setattr("pdforecast.readers.tables.containers.MOST_BYTES", 10)
    with pytest.raises(InputError, match="the limit for such a file"):
        read(UNREADABLE)


def test_the_rows_of_a_gzip_are_counted_and_set_against_the_memory(folder, monkeypatch):
    monkeypatch.setattr(limits, "memory_at_hand", lambda: 10**8)
    long_rows = (b"a" * 1000 + b",0,1\n") * 5000  # from which an estimate would fall far short
    path = folder(**{"visits.csv.gz": gzip.compress(HEADER + long_rows + b"a,0,1\n" * 10**6 + b"a,b,c,d,e\n")})
    with pytest.raises(InputError, match=r"would take about 0.5 GB of memory to read, but there are 0.1 GB"):
        read_cohort(path)


@pytest.mark.parametrize("name", ["visits.csv.gz", "visits.xlsx", "download.zip"])
def test_a_file_that_unpacks_to_far_more_than_any_table(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "_ANY_COMPRESSION_BELOW", 10**6)
    content = HEADER + b"a,0,1\n" * 10**6
    with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("visits.csv", content)
    if name.endswith(".gz"):
        (tmp_path / name).write_bytes(gzip.compress(content))
    with pytest.raises(InputError, match=f"{name} unpacks to at least"):
        read_cohort(tmp_path / name)


@pytest.mark.parametrize("cell", ["AZ1048576", "XFD1048576"])
def test_a_stray_cell_far_from_the_table_is_named(workbook, cell):
    path = workbook(lambda book: book.active.__setitem__(cell, "x"), Data=[["id", "month", "updrs_3"], [1, 0, 5]])
    with pytest.raises(InputError, match=f"has 7 values, but they reach as far as cell {cell}"):
        read_cohort(path)


def test_formatting_far_from_the_table_is_harmless(workbook):
    def format_far(book):
        book.active["AZ1048576"].number_format = "0.0"

    assert len(read_cohort(workbook(format_far, Data=[["id", "month", "updrs_3"], [1, 0, 5]])).visits) == 1


def test_a_cap_on_the_process_bounds_the_memory_at_hand():
    resource, psutil = pytest.importorskip("resource"), pytest.importorskip("psutil")
    if not psutil.LINUX:
        pytest.skip("only Linux enforces the cap")
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**9, before[1]))
    try:
        assert limits.memory_at_hand() == pytest.approx(10**9, rel=0.2)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
