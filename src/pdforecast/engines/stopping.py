"""The early-stopping loop of every network."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from pdforecast.arrays import Floats
from pdforecast.progress import raise_if_cancelled

Weights = TypeVar("Weights")


def train_until_stale(
    run_epoch: Callable[[], float],
    validation_loss: Callable[[], float],
    snapshot: Callable[[], Weights],
    max_epochs: int,
    patience: int,
) -> tuple[Weights, Floats]:
    """The weights of the best epoch, and the training and validation losses, shaped (epochs, 2)."""
    losses: list[tuple[float, float]] = []
    best, best_loss, best_epoch = snapshot(), np.inf, 0
    for epoch in range(max_epochs):
        raise_if_cancelled()
        losses.append((run_epoch(), validation_loss()))
        if losses[-1][1] < best_loss:
            best, best_loss, best_epoch = snapshot(), losses[-1][1], epoch
        elif epoch - best_epoch >= patience:
            break
    return best, np.array(losses, dtype=np.float64)
