import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pdforecast
from pdforecast import InputError
from pdforecast.forecasting import model_file

KEPT = Path(__file__).parent / "model_files"
CURRENT = KEPT / f"version-{model_file.VERSION}" / "ensemble.zip"


def entries(path=CURRENT):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, contents):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


def with_manifest(contents, **changes):
    return contents | {"model.json": json.dumps(json.loads(contents["model.json"]) | changes)}


def with_array(contents, name, array):
    """Replace an array, and make the manifest agree."""
    file = io.BytesIO()
    np.save(file, array)
    layouts = json.loads(contents["model.json"])["arrays"] | {name: {"dtype": array.dtype.str, "shape": array.shape}}
    return with_manifest(contents, arrays=layouts) | {f"{name}.npy": file.getvalue()}


@pytest.mark.parametrize("version", range(1, model_file.VERSION + 1))
def test_files_of_every_format_version_forecast_as_they_did(version):
    folder = KEPT / f"version-{version}"
    for name, expected in pd.read_csv(folder / "expected.csv").groupby("model"):
        table = pdforecast.load(folder / f"{name}.zip").forecast(folder / "cohort", horizons=[12])
        for column in ("mean", "p_worse"):
            assert table[column].to_numpy() == pytest.approx(expected[column].to_numpy(), abs=2e-3, nan_ok=True), name


def test_saving_what_was_loaded_gives_the_same_content(tmp_path):
    pdforecast.load(CURRENT).save(tmp_path / "again.zip")
    assert entries(tmp_path / "again.zip") == entries()


def test_the_file_names_no_patient():
    contents = b"".join(entries().values())
    assert b"S1-0001" not in contents
    assert "S1-0001".encode("utf-32-le") not in contents
    assert "SIM000001_A".encode("utf-32-le") in contents  # the planted analyte, so text would be found


def test_a_newer_format_says_to_upgrade(tmp_path):
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        pdforecast.load(write(tmp_path / "m.zip", with_manifest(entries(), version=99)))


def test_an_oversized_file_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(model_file, "MOST_BYTES", 2**20)
    with pytest.raises(InputError, match="would unpack to"):
        pdforecast.load(write(tmp_path / "m.zip", entries() | {"padding": bytes(2**21)}))


def test_a_pickled_array_is_never_opened(tmp_path):
    with pytest.raises(InputError, match="damaged"):
        pdforecast.load(write(tmp_path / "m.zip", with_array(entries(), "weights/kan", np.array([{}], dtype=object))))


@pytest.mark.parametrize(
    "name",
    ["mixed/covariance", "mixed/effects", "kan/network/spline_0", "kan/network/skip", "boosting/updrs_1/children"],
)
def test_arrays_that_do_not_fit_their_model_are_refused_even_with_a_valid_checksum(tmp_path, name):
    with model_file.opened(CURRENT) as (manifest, arrays):
        arrays[f"members/{name}"] = arrays[f"members/{name}"][..., :-1]
    model_file.write(tmp_path / "m.zip", manifest, arrays)
    with pytest.raises(InputError, match="damaged") as refusal:
        pdforecast.load(tmp_path / "m.zip")
    assert "checksum" not in str(refusal.value)


@pytest.mark.parametrize("change", ["shorter", "extra axis", "nan", "gone"])
def test_a_spoilt_array_is_noticed(tmp_path, change):
    contents = entries()
    for name in list(json.loads(contents["model.json"])["arrays"])[::9]:
        array = np.load(io.BytesIO(contents[f"{name}.npy"]))
        if change == "gone":
            spoilt = {key: value for key, value in contents.items() if key != f"{name}.npy"}
        else:
            changed = {
                "shorter": array.ravel()[1:],
                "extra axis": np.stack([array] * 2, -1),
                "nan": np.full(array.shape, np.nan),
            }
            spoilt = with_array(contents, name, changed[change])
        with pytest.raises(InputError, match="damaged"):
            pdforecast.load(write(tmp_path / "m.zip", spoilt))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 0.999), st.booleans())
def test_a_cut_or_flipped_file_is_refused_or_unchanged(tmp_path, place, cut):
    content = bytearray(CURRENT.read_bytes())
    at = int(place * len(content))
    content[at] ^= 0xFF
    (tmp_path / "m.zip").write_bytes(content[:at] if cut else content)
    try:
        pdforecast.load(tmp_path / "m.zip").save(tmp_path / "again.zip")
    except InputError as error:
        assert "m.zip" in str(error)
    else:
        assert entries(tmp_path / "again.zip") == entries()
