"""Visit sequences of any length, laid end to end in lanes of one length.

Every batch then has the same shape, so JAX compiles once, and hardly any work goes on padding.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.history import History

STEPS = 16  # of a lane, and so the most visits that a network reads before an origin
PADDING = -1


class Sequences(NamedTuple):
    """For each origin, the `length` rows of `visits` that finish at `end`."""

    visits: Floats  # (visits, inputs - 1)
    end: Ints  # (origins,)
    length: Ints  # (origins,)
    horizon: Floats  # (origins,) the last input at each step

    @classmethod
    def up_to(cls, past: History, horizon: Floats, encode: Callable[[History], Floats]) -> Self:
        """The latest visits up to each origin. Each is encoded once, from what was known at that visit."""
        length = past.visit_count.clip(max=STEPS)
        rows = np.unique(np.concatenate([past.origins[length > back] - back for back in range(STEPS)]))
        return cls(encode(replace(past, origins=rows)), np.searchsorted(rows, past.origins), length, horizon)


class Batch(NamedTuple):
    inputs: Floats  # (steps, lanes, inputs)
    first: Bools  # (steps, lanes) where a sequence starts
    last: Bools  # (steps, lanes) where one ends, at its origin
    owner: Ints  # (steps, lanes) the flat place of the sequence's last step; padding owns itself


@dataclass(frozen=True, eq=False)
class Lanes:
    """Where each sequence lies. The final lane is all padding, to fill batches with."""

    sequences: Sequences
    sequence: Ints  # (steps, lanes + 1), or PADDING
    to_go: Ints  # (steps, lanes + 1) steps until the sequence ends

    @classmethod
    def pack(cls, sequences: Sequences, order: Ints) -> Self:
        """Take the sequences in `order`, and put each in the fullest lane that has space for it."""
        length = sequences.length[order]
        lane, start = _best_fit(length.tolist())
        sequence = np.full((STEPS, lane.max(initial=-1) + 2), PADDING, np.int32)
        to_go = np.zeros_like(sequence)
        for step in range(STEPS):
            on = length > step
            sequence[start[on] + step, lane[on]] = order[on]
            to_go[start[on] + step, lane[on]] = length[on] - 1 - step
        return cls(sequences, sequence, to_go)

    def __len__(self) -> int:
        return self.sequence.shape[1] - 1

    def batch(self, lanes: Ints, width: int) -> tuple[Batch, Ints]:
        """Those lanes padded to `width`, and the sequence that ends at each place, or PADDING."""
        lanes = np.append(lanes, np.full(width - len(lanes), len(self)))
        sequence, to_go = self.sequence[:, lanes], self.to_go[:, lanes]
        visits, end, length, horizon = self.sequences
        real = sequence != PADDING
        inputs = np.dstack([visits[end[sequence] - to_go], horizon[sequence]]) * real[..., None]
        first, last = real & (to_go == length[sequence] - 1), real & (to_go == 0)
        owner = np.arange(sequence.size, dtype=np.int32).reshape(sequence.shape) + to_go * width
        return Batch(inputs.astype(np.float32), first, last, owner), np.where(last, sequence, PADDING)


def _best_fit(lengths: list[int]) -> tuple[Ints, Ints]:
    """The lane and the first step of each sequence."""
    lanes_with_free: list[list[int]] = [[] for _ in range(STEPS)]
    places, opened = [], 0
    for length in lengths:
        free = next((free for free in range(length, STEPS) if lanes_with_free[free]), STEPS)
        lane = lanes_with_free[free].pop() if free < STEPS else opened
        opened += free == STEPS
        lanes_with_free[free - length].append(lane)
        places.append((lane, STEPS - free))
    lanes, starts = np.array(places, dtype=np.int64).reshape(-1, 2).T
    return lanes, starts
