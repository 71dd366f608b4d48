"""What sites, plates and batches add to assays, so that samples are compared only with others of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.assays import Assays
from pdforecast.data.batches import BATCH, BATCH_COLUMNS, PLATE, SITE
from pdforecast.data.cohort import SOURCE, Cohort

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SWEEPS = 25  # of backfitting, where two factors cross
LEAST_WITHIN = 0.01  # of a feature's variance; with less, the batch decides it
BLOCK_VALUES = 2**20

# Numbers are reused, as when each batch has a plate 1, so the labels of a factor count in combination.
_FACTORS = ((SOURCE, SITE), (PLATE, BATCH))


class Layout(NamedTuple):
    """Analytes whose samples were grouped alike, as those of one panel are."""

    analytes: Ints  # columns of the assays
    factors: tuple[Ints, ...]  # each numbers the group of every sample; the one with most groups first
    levels: dict[str, int]  # how many sites, plates and so on, of those that vary


def layouts_of(cohort: Cohort) -> tuple[Layout, ...]:
    """They cover every analyte, the largest first. A sample without a label of its own takes its patient's."""
    assays = cohort.assays
    about = cohort.patients.filter([SOURCE]).join(cohort.batches).reindex(columns=[SOURCE, *BATCH_COLUMNS])
    of_patient = about.astype(str).iloc[assays.patient].reset_index(drop=True)
    if assays.batches is None:
        return (_layout(np.arange(len(assays.analytes)), of_patient),)
    own = assays.batches.labels.where(assays.batches.labels != "")
    found = [
        _layout(analytes, of_patient.assign(**own.reindex(code).reset_index(drop=True).fillna(of_patient)))
        for analytes, code in _panels(assays.batches.code)
    ]
    return tuple(sorted(found, key=lambda layout: -len(layout.analytes)))


def count_levels(layouts: Sequence[Layout]) -> dict[str, int]:
    """The most sites, plates and so on that any analyte was measured in."""
    names = dict.fromkeys(name for layout in layouts for name in layout.levels)
    return {name: max(layout.levels.get(name, 0) for layout in layouts) for name in names}


def _panels(code: Ints) -> list[tuple[Ints, Ints]]:
    """Sets of analytes whose labels agree wherever both have a value, each with its samples' labels."""
    panels: list[tuple[list[int], Ints]] = []
    for analyte, own in enumerate(np.ascontiguousarray(code.T)):
        for members, shared in panels:
            if ((own == shared) | (own < 0) | (shared < 0)).all():
                members.append(analyte)
                np.maximum(shared, own, out=shared)
                break
        else:
            panels.append(([analyte], own.copy()))
    return [(np.array(members), shared) for members, shared in panels]


def _layout(analytes: Ints, labels: pd.DataFrame) -> Layout:
    labels = labels.astype(str).apply(lambda column: column.str.casefold())
    factors = [labels.fillna("").groupby(list(names)).ngroup().to_numpy() for names in _FACTORS]
    varying = sorted((factor for factor in factors if factor.any()), key=lambda factor: -factor.max())
    return Layout(analytes, tuple(varying), {str(name): count for name, count in labels.nunique().items() if count > 1})


def indicators(group: Ints) -> "csr_array":
    """(rows, groups), with a 1 for each row's group."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(group)), (np.arange(len(group)), group)))


def group_effects(values: Floats, factors: Sequence[Ints]) -> tuple[list[Floats], Floats]:
    """Least squares for values = mean + an effect of each factor, for each column on the rows where it is known.

    Gives each factor's (groups, columns) effects, NaN for a group without a value, and the share of each
    column's variance that is left.
    """
    known = (~np.isnan(values)).astype(float)
    residual = known * (np.nan_to_num(values) - np.nansum(values, axis=0, dtype=float) / known.sum(axis=0).clip(min=1))
    total = np.square(residual).sum(axis=0)
    members = [indicators(factor).T for factor in factors]
    counts = [member @ known for member in members]
    effects = [np.zeros(count.shape) for count in counts]
    for _ in range(SWEEPS if len(factors) > 1 else 1):
        for factor, member, count, effect in zip(factors, members, counts, effects, strict=True):
            step = member @ residual / count.clip(min=1)
            effect += step
            residual -= known * step[factor]
    within = np.square(residual).sum(axis=0) / total.clip(min=1e-12)
    return [np.where(count > 0, effect, np.nan) for count, effect in zip(counts, effects, strict=True)], within


@dataclass(frozen=True, eq=False)
class BatchEffects:
    """The shift that each group gives each analyte's log2 abundance, and its presence."""

    groups: "csr_array"  # (samples, the groups of every layout and factor)
    shifts: Floats  # (2, groups, analytes), NaN where it could not be learnt, and 0 for other layouts' groups
    within: Floats  # (2, analytes) the share of variance that the groups leave

    @classmethod
    def learn(cls, assays: Assays, layouts: Sequence[Layout], training: Bools) -> Self:
        """From the `training` samples alone."""
        from scipy.sparse import hstack

        groups = hstack([indicators(factor) for layout in layouts for factor in layout.factors], format="csr")
        shifts = np.zeros((2, groups.shape[1], len(assays.analytes)), np.float32)
        within, start = np.ones((2, len(assays.analytes))), 0
        for analytes, factors, _ in (layout for layout in layouts if layout.factors):
            rows = slice(start, start := start + sum(factor.max() + 1 for factor in factors))
            for block in np.array_split(analytes, min(len(analytes), 1 + len(analytes) * len(assays) // BLOCK_VALUES)):
                log2 = assays.log2(block)
                for kind, values in enumerate((log2, ~np.isnan(log2))):
                    effects, left = group_effects(np.where(training[:, None], values, np.nan), factors)
                    shifts[kind][rows, block] = np.where(left < LEAST_WITHIN, np.nan, np.vstack(effects))
                    within[kind, block] = left
        return cls(groups, shifts, within)

    def offsets(self, presence: Ints | int, analytes: Ints) -> Floats:
        """(samples, features) to subtract from those analytes' abundance or, where `presence` is 1, presence."""
        return self.groups @ self.shifts[presence, :, analytes].T
