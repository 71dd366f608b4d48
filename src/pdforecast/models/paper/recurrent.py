"""A recurrent network that reads the paper's 27 inputs at each visit up to the origin."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Floats, Params, nest, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.engines.recurrent import training
from pdforecast.engines.recurrent.packing import Sequences
from pdforecast.features.examples import decode_targets, encode_horizon, encode_targets, split_pairs
from pdforecast.models.paper import inputs as paper_inputs


@dataclass(frozen=True)
class PaperRecurrent(training.Training):
    """The paper's training of its LSTM. It gives no figure for the weight decay, so this is its KAN's."""

    learning_rate: float = 0.001
    weight_decay: float = 1e-5
    max_epochs: int = 500
    patience: int = 50

    network: ClassVar[training.Network]
    reads_assays = needs_four_parts = ignores_covariates = True

    def fit(self, train: Cohort, rng: Generator) -> Params:
        params = paper_inputs.fit_inputs(train, rng)
        examples, held_out = (
            training.Examples(
                paper_sequences(params, pairs.past, pairs.months_ahead), encode_targets(params, pairs.later.scores)
            )
            for pairs in split_pairs(train, rng)
        )
        return params | nest("network", training.train(self.network, self, examples, held_out, rng))

    def predict(self, params: Params, past: History, months_ahead: Floats) -> Floats:
        sequences = paper_sequences(params, past, months_ahead)
        outputs = training.predict(self.network, unnest("network", params), sequences)
        return decode_targets(params, outputs)


def paper_sequences(params: Params, past: History, months_ahead: Floats) -> Sequences:
    def all_but_horizon(visits: History) -> Floats:
        raw = paper_inputs.raw_inputs(params, visits, np.zeros(len(visits)))
        return paper_inputs.encode_inputs(params, raw)[:, :-1]

    return Sequences.up_to(past, encode_horizon(params, months_ahead), all_but_horizon)
