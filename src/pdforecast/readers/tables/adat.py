"""SomaScan's .adat files: a row for each sample, with the reagents' annotations over the header."""

import io
import re
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pdforecast.readers.limits import check_memory
from pdforecast.readers.options import Options
from pdforecast.readers.tables.cells import spell
from pdforecast.readers.tables.sheet import Sheet

_MEMORY_PER_BYTE = 12


def open_adat(path: Path, options: Options) -> list[Sheet]:
    """Each row of `above` is the name of an annotation and then its value for each reagent."""
    import somadata

    check_memory(path.name, _MEMORY_PER_BYTE * path.stat().st_size)
    text = path.read_text(options.encoding or "utf-8-sig", "replace")
    file = io.StringIO(re.sub(r"\tNA(?=[\t\n]|$)", "\tnan", text.rstrip()))  # as R writes a missing value
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about headers that are not used here
        values, samples, reagents, _ = somadata.parse_file(file, compatibility_mode=True)
    frame = pd.concat([pd.DataFrame(samples), pd.DataFrame(np.array(values, float))], axis=1, ignore_index=True)
    header = [*map(spell, samples), *map(spell, reagents["SeqId"])]
    if frame.shape[1] != len(header):
        raise ValueError("its rows do not have a value for each reagent")

    def fetch(columns: Sequence[int], _: Collection[int]) -> pd.DataFrame:
        return frame[list(columns)].set_axis(pd.RangeIndex(1, len(frame) + 1))

    above = [[name, *map(spell, labels)] for name, labels in reagents.items()]
    return [Sheet(path.name, header, fetch, lambda: len(frame), options.mapped, above, path=path)]
