"""From measured values, in any layout, to one matrix of samples by analytes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.assays import ANALYTE_COLUMNS, LINEAR, LOG2, PROTEIN, Assays
from pdforecast.errors import InputError
from pdforecast.readers.assays.samples import TISSUE
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table

MOST_VALUES = 1_000_000_000  # samples times analytes
HIGHEST_LOG2 = 64


def describe_analytes(names: Sequence[str], proteins: Sequence[str], scale: str, kind: str = PROTEIN) -> pd.DataFrame:
    return pd.DataFrame({"analyte": list(names), "kind": kind, "protein": list(proteins), "scale": scale}, dtype=str)


def read_values(table: Table, column: str) -> Floats:
    values = table.measures(column)
    table.refuse(np.abs(values) > np.finfo(np.float32).max, column, "which is too large. Correct it.")
    return np.where(table.kept, values, np.nan).astype(np.float32)


def apparent_scale(table: Table, values: Floats) -> str:
    """The user's word, or else linear if a value is too large for a logarithm.

    Small amounts taken for logarithms are merely used untransformed. Should two files of one assay be read
    differently, the model refuses the second.
    """
    if table.options.assay_scale:
        return table.options.assay_scale
    if (values > HIGHEST_LOG2).any():
        return LINEAR
    table.note(table.kept, "taken as log2; if they are not, give --assay-scale linear")
    return LOG2


def without_zeros(table: Table, column: str, values: Floats, linear: Bools | bool) -> Floats:
    """On the linear scale zero means not detected, and nothing is less."""
    table.refuse(
        linear & (values < 0), column, "but linear values are never negative. Correct it, or give --assay-scale log2."
    )
    return np.where(linear & (values == 0), np.float32(np.nan), values)


@dataclass(frozen=True, eq=False)
class Measurements:
    """A list of values, each with a row of `samples` and a row of `analytes`. NaN is no value."""

    samples: pd.DataFrame
    analytes: pd.DataFrame
    sample: Ints
    analyte: Ints
    values: Floats
    place: Callable[[int], str]


def assemble_rows(table: Table, found: Measurements, average: bool) -> Assays:
    """For a table with a row per value."""
    table.drop(np.isnan(found.values), "no value, or not detected")
    assays, repeated = _assemble(found, table.kept, average)
    if average:
        table.note(repeated, "averaged with a replicate")
    else:
        table.drop(repeated, "duplicate of another row")
    return assays


def assemble_grid(
    table: Table,
    samples: pd.DataFrame,
    analytes: pd.DataFrame,
    columns: Sequence[Floats],
    average: bool,
    samples_down: bool,
) -> Assays:
    """For a table whose rows are samples and whose columns are analytes, or the other way round."""
    values = np.array(columns, np.float32).reshape(len(columns), len(table))
    table.drop(np.logical_and.reduce(np.isnan(values)), "no value, or not detected")
    across, down = (index.ravel() for index in np.indices(values.shape, np.int32))
    sample, analyte = (down, across) if samples_down else (across, down)
    found = Measurements(samples, analytes, sample, analyte, values.ravel(), lambda cell: table.place(down[cell]))
    measured = ~np.isnan(values) & table.kept
    assays, repeated = _assemble(found, measured.ravel(), average)
    repeated = repeated.reshape(values.shape)
    if average:
        table.note(np.logical_or.reduce(repeated), "averaged with a replicate")
    else:
        table.drop(np.logical_and.reduce(repeated == measured), "duplicate of another row")
    return assays


def _assemble(found: Measurements, used: Bools, average: bool) -> tuple[Assays, Bools]:
    """The assays, and which values repeat an earlier one's sample and analyte."""
    repeated = np.zeros(len(used), bool)
    if not used.any():
        return Assays.none(), repeated
    sample, values = found.sample[used], found.values[used]
    times, row = _distinct_times(found.samples, sample)
    analytes, column = _distinct_analytes(found, sample, found.analyte[used], used)
    matrix = _empty_matrix(len(times), len(analytes))
    cell = row * np.int32(len(analytes)) + column
    matrix.ravel()[cell] = values
    if np.count_nonzero(~np.isnan(matrix)) < len(cell):
        shared = np.flatnonzero(_is_shared(cell, matrix.size))
        positions = np.flatnonzero(used)[shared]
        replicates = pd.Series(values[shared], positions).groupby(cell[shared])
        if not average:
            _check_replicates_agree(replicates, found)
        means = replicates.mean() if average else replicates.first()
        matrix.ravel()[means.index] = means
        repeated[positions] = replicates.cumcount() > 0
    return Assays(times.real.astype(np.int64), times.imag.copy(), matrix, analytes), repeated


def _is_shared(cell: Ints, size: int) -> Bools:
    """Which cells occur more than once, without sorting them all."""
    order = np.arange(len(cell), dtype=np.int32)
    owner = np.empty(size, np.int32)
    owner[cell] = order
    crowded = np.zeros(size, bool)
    crowded[cell[owner[cell] != order]] = True
    return crowded[cell]


def _check_replicates_agree(replicates: "pd.api.typing.SeriesGroupBy", found: Measurements) -> None:
    differs = replicates.obj != replicates.transform("first")
    if differs.any():
        second = differs.idxmax()
        group = replicates.ngroup()
        first = (group == group[second]).idxmax()
        analyte = found.analytes["analyte"].iloc[found.analyte[first]]
        raise InputError(
            f"{found.place(first)} and {found.place(second)} give {analyte} as {found.values[first]:g} and "
            f"{found.values[second]:g} for one patient and time. Delete one, or add a tissue column if they "
            "are different specimens."
        )


def _present(codes: Ints, size: int) -> Bools:
    present = np.zeros(size, bool)
    present[codes] = True
    return present


def _distinct_times(samples: pd.DataFrame, sample: Ints) -> tuple[Floats, Ints]:
    """Sorted patients and months, as real and imaginary parts, and each value's place among them."""
    keys = samples["patient"].to_numpy() + 1j * samples["month"].to_numpy()
    times = np.unique(keys[_present(sample, len(keys))])
    return times, np.searchsorted(times, keys).astype(np.int32)[sample]


def _distinct_analytes(found: Measurements, sample: Ints, analyte: Ints, used: Bools) -> tuple[pd.DataFrame, Ints]:
    """Sorted analytes, and each value's place among them. A protein in two tissues is two analytes."""
    tissue, tissues = pd.factorize(found.samples[TISSUE])
    named = pd.concat(
        [found.analytes.assign(analyte=found.analytes["analyte"] + (name and f"_{name}")) for name in tissues]
    )
    if len(tissues) > 1:
        analyte = analyte + (tissue * len(found.analytes)).astype(np.int32)[sample]
    analytes = _merge_analytes(
        named[_present(analyte, len(named))], found.place(int(used.argmax())).rpartition(" row ")[0]
    )
    return analytes, analytes.index.get_indexer(named["analyte"]).astype(np.int32)[analyte]


def _merge_analytes(analytes: pd.DataFrame, source: str) -> pd.DataFrame:
    scales = analytes.drop_duplicates(["analyte", "scale"])["analyte"]
    if scales.duplicated().any():
        raise InputError(
            f"Analyte {scales[scales.duplicated()].iloc[0]!r} is both linear and log2 in "
            f"{source}. Put its values on one scale, or give those of each platform their own name."
        )
    return (
        analytes.sort_values(["analyte", "protein"])
        .drop_duplicates("analyte")
        .set_index("analyte")[list(ANALYTE_COLUMNS)]
    )


def _empty_matrix(samples: int, analytes: int) -> Floats:
    if samples * analytes > MOST_VALUES:
        raise InputError(
            f"The assays have {samples:,} samples of {analytes:,} analytes, but the limit is {MOST_VALUES:,} "
            "values. Keep the patients and analytes that you need."
        )
    return np.full((samples, analytes), np.nan, np.float32)


def join_assays(files: dict[Sheet, Assays], ids: pd.Index) -> Assays:
    """Files may share samples, analytes or both, but must then agree."""
    files = {sheet: assays for sheet, assays in files.items() if len(assays)}
    if len(files) < 2:
        return next(iter(files.values()), Assays.none())
    names = ", ".join(sheet.name for sheet in files)
    analytes = _merge_analytes(pd.concat([assays.analytes.reset_index() for assays in files.values()]), names)
    times = np.unique(np.concatenate([assays.patient + 1j * assays.month for assays in files.values()]))
    matrix = _empty_matrix(len(times), len(analytes))
    for sheet, assays in files.items():
        rows = np.searchsorted(times, assays.patient + 1j * assays.month)
        cells = np.ix_(rows, analytes.index.get_indexer(assays.analytes.index))
        earlier = matrix[cells]
        for row, column in np.argwhere(np.abs(earlier - assays.values) > 0)[:1]:
            raise InputError(
                f"{sheet.name} gives {assays.analytes.index[column]} as {assays.values[row, column]:g} "
                f"for patient {ids[assays.patient[row]]!r} at month {assays.month[row]:g}, but another of "
                f"{names} gives {earlier[row, column]:g}. Choose the files with --assays."
            )
        matrix[cells] = np.fmax(earlier, assays.values)
    return Assays(times.real.astype(np.int64), times.imag.copy(), matrix, analytes)
