"""The states that a patient was examined in, and so the state to expect next."""

from functools import partial

import numpy as np

from pdforecast.arrays import Floats
from pdforecast.data.history import History
from pdforecast.features.lags import medication_flags


def medication_inputs(memory: float, past: History, months_ahead: Floats) -> Floats:
    """The state of a future examination is unknown, so it is forecast from the earlier ones."""
    history = past.running(partial(medication_flags, memory=memory))
    time = np.log((months_ahead[:, None] + 1) / 12)
    return np.column_stack([history, time, history * time])
