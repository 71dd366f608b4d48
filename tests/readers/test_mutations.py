"""A damaged file gives a sound cohort or a clear error, never a traceback."""

import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from readers import downloads

from pdforecast.data.simulation.course import MAXIMA
from pdforecast.errors import InputError
from pdforecast.readers import read_cohort

PIECES = [
    *(b"", b",", b";", b"\t", b'"', b"\n", b"\r", b"\0", b"\xff", b" ", b"#", b"NA", b"-1", b"0", b"1e99", b"inf"),
    *(b"101", b"1,234", b"ON", b"BL", b"LOG", b"01/02/03", b"9001", b"=1", "²٣".encode(), b"x" * 300),
    *(b"patient_id", b"visit_month", b"date", b"updrs_3_on", b"sample", b"value", b"age", b"source", b"visit"),
]
EDITS = st.lists(
    st.tuples(
        st.sampled_from(["cell", "name", "column", "bytes", "cut", "repeat"]),
        st.integers(0, 10**6),
        st.sampled_from(PIECES),
    ),
    min_size=1,
    max_size=3,
)
WRITERS = [*downloads.CLINICAL.values(), *downloads.LINEAR_ASSAYS, *downloads.OLINK_ASSAYS]


def mutate(data, kind, where, piece):
    place = where % (len(data) + 1)
    if kind == "bytes":
        return data[:place] + piece + data[place + where % 3 :]
    if kind == "cut":
        return data[:place]
    rows = [re.split(rb"([,;\t])", line) for line in data.split(b"\n")]
    chosen = rows[where % len(rows)]
    if kind == "repeat":
        rows.insert(1, chosen)
    for row in {"cell": [chosen], "name": rows[:1], "column": rows[1:-1], "repeat": []}[kind]:
        row[2 * (where // 7 % (len(row) // 2 + 1))] = piece
    return b"\n".join(map(b"".join, rows))


def check_sound(cohort):
    visits, assays = cohort.visits, cohort.assays
    assert cohort.patients.index.is_monotonic_increasing and cohort.patients.index.is_unique
    assert np.array_equal(np.unique(visits.patient), np.arange(len(cohort.patients)))
    for rows in (visits, assays):
        times = rows.patient + 1j * rows.month
        assert np.isfinite(times).all() and np.array_equal(times, np.unique(times)) and (rows.patient >= 0).all()
    assert not ((visits.scores < 0) | (visits.scores > MAXIMA)).any()
    assert assays.analytes.index.is_monotonic_increasing and assays.analytes.notna().all(axis=None)
    assert not np.isinf(assays.log2()).any()
    assert all(dtype in (float, "str") for dtype in cohort.patients.dtypes)


@pytest.fixture(scope="module", params=WRITERS, ids=lambda write: write.__name__)
def original(request, tmp_path_factory):
    """A small download, and the files of it to damage."""
    folder, small = tmp_path_factory.mktemp("original"), downloads.truth().select(np.arange(40) % 20 == 10)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(downloads, "truth", lambda: small)
        if request.param not in downloads.CLINICAL.values():
            downloads.write_plain(folder)
        request.param(folder)
    return folder, sorted(path.relative_to(folder) for path in read_cohort(folder).files)


@settings(max_examples=12)
@given(which=st.integers(0, 100), edits=EDITS)
def test_damage_gives_a_cohort_or_a_clear_error(original, which, edits):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(original[0], folder, dirs_exist_ok=True)
        path = Path(folder, original[1][which % len(original[1])])
        for edit in edits:
            path.write_bytes(mutate(path.read_bytes(), *edit))
        try:
            cohort = read_cohort(folder)
        except InputError as error:
            assert re.search(r"\. [A-Z].*[.?]$", str(error)), "a message ends with its remedy"
        else:
            check_sound(cohort)
