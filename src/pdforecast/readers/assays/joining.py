"""Several files' assays as one."""

import numpy as np
import pandas as pd

from pdforecast.arrays import Ints
from pdforecast.data.assays import Assays
from pdforecast.data.batches import BATCH_COLUMNS, Batches
from pdforecast.data.visits import sort_key
from pdforecast.errors import Ask, Contradiction, Remedy
from pdforecast.readers.assays.matrix import empty_matrix, merge_analytes
from pdforecast.readers.tables.sheet import Sheet


class Disagreement(Contradiction):
    """Between `sheet` and an earlier file."""

    sheet: Sheet


def join_assays(files: dict[Sheet, Assays], ids: pd.Index) -> Assays:
    """Files may share samples, analytes or both, but must then agree."""
    files = {sheet: assays for sheet, assays in files.items() if len(assays)}
    if len(files) < 2:
        return next(iter(files.values()), Assays.none())
    names = ", ".join(sheet.name for sheet in files)
    analytes = merge_analytes(pd.concat([assays.analytes.reset_index() for assays in files.values()]), names)
    times = np.unique(np.concatenate([sort_key(assays.patient, assays.month) for assays in files.values()]))
    matrix = empty_matrix(len(times), len(analytes))
    places = {}
    for sheet, assays in files.items():
        rows = np.searchsorted(times, sort_key(assays.patient, assays.month))
        cells = places[assays] = np.ix_(rows, analytes.index.get_indexer(assays.analytes.index))
        earlier = matrix[cells]
        for row, column in np.argwhere(np.abs(earlier - assays.values) > 0)[:1]:
            error = Disagreement(
                f"{sheet.name} gives {assays.analytes.index[column]} as {assays.values[row, column]:g} "
                f"for patient {ids[assays.patient[row]]!r} at month {assays.month[row]:g}, but another of "
                f"{names} gives {earlier[row, column]:g}.",
                Remedy("Choose the files with --assays or --ignore.", [Ask("ignore", [each.name for each in files])]),
            )
            error.sheet = sheet
            raise error
        matrix[cells] = np.fmax(earlier, assays.values)
    return Assays(times.real.astype(np.int64), times.imag.copy(), matrix, analytes, _join_batches(places, matrix.shape))


def _join_batches(places: dict[Assays, tuple[Ints, ...]], shape: tuple[int, ...]) -> Batches | None:
    """`places` are the cells that each file takes. The first label is for values of a file that has none."""
    labelled = [assays.batches.labels for assays in places if assays.batches]
    if not labelled:
        return None
    labels = pd.concat([pd.DataFrame("", [0], BATCH_COLUMNS), *labelled], ignore_index=True)
    code, start = np.full(shape, -1, np.min_scalar_type(-len(labels))), 1
    for assays, cells in places.items():
        own = assays.batches.code.astype(code.dtype) + start if assays.batches else 0
        code[cells] = np.where(np.isnan(assays.values), code[cells], own)
        start += len(assays.batches.labels) if assays.batches else 0
    return Batches(labels, code)
