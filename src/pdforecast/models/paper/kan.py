"""The paper's Kolmogorov-Arnold network."""

from dataclasses import dataclass

from numpy.random import Generator

from pdforecast.arrays import Floats, Params, nest, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.targets import Pairs
from pdforecast.engines import kan
from pdforecast.features.examples import decode_targets, encode_targets, split_pairs
from pdforecast.models.paper import inputs as paper_inputs

ARCHITECTURE = kan.Architecture(hidden=(45, 91, 183), grid=10, linear_head=True)


@dataclass(frozen=True)
class PaperKan:
    """The Kolmogorov-Arnold network of Roy et al. (2024).

    It has cubic splines of widths 27, 45, 91 and 183, then a linear layer to the four parts."""

    learning_rate: float = 0.0005
    weight_decay: float = 1e-5
    dropout: float = 0.2
    max_epochs: int = 500
    patience: int = 50
    batch_size: int = 128  # the paper gives none

    reads_assays = needs_four_parts = ignores_covariates = True
    inputs = staticmethod(paper_inputs.raw_inputs)
    encode = staticmethod(paper_inputs.encode_inputs)
    describe = staticmethod(paper_inputs.describe_inputs)

    def fit(self, train: Cohort, rng: Generator) -> Params:
        params = paper_inputs.fit_inputs(train, rng)
        examples, held_out = (self._examples(params, pairs) for pairs in split_pairs(train, rng))
        training = kan.Training(
            self.learning_rate, self.batch_size, self.max_epochs, self.patience, self.dropout, self.weight_decay
        )
        return params | nest("network", kan.train(ARCHITECTURE, training, examples, held_out, rng))

    def predict(self, params: Params, past: History, months_ahead: Floats) -> Floats:
        return self.from_inputs(params, self.inputs(params, past, months_ahead))

    def from_inputs(self, params: Params, raw: Floats) -> Floats:
        return decode_targets(params, kan.predict(unnest("network", params), self.encode(params, raw)))

    def _examples(self, params: Params, pairs: Pairs) -> kan.Examples:
        encoded = self.encode(params, self.inputs(params, pairs.past, pairs.months_ahead))
        return kan.Examples(encoded, encode_targets(params, pairs.later.scores))
