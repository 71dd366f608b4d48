"""Time the paper's LSTM beside the same network in PyTorch. Needs the `bench` extra.

Both get the same weights and a cohort's own visit sequences, as many to a step, and their outputs must agree.
Training is the batching, forward pass, mean squared error, backward pass and Adam. To set the threads of
both, restrict the process to some cores, as with `taskset -c 0`.
"""

import argparse
import time
from collections.abc import Callable

import jax
import joblib
import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from pdforecast.arrays import Params, nest
from pdforecast.data.cohort import Cohort
from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.data.targets import training_pairs
from pdforecast.engines.recurrent import training
from pdforecast.engines.recurrent.packing import STEPS
from pdforecast.features.examples import encode_targets
from pdforecast.models.paper.inputs import fit_inputs
from pdforecast.models.paper.lstm import DEPTH, DROPOUT, HIDDEN, PaperLstm
from pdforecast.models.paper.recurrent import paper_sequences
from pdforecast.readers import read_cohort

MODEL = PaperLstm()
ORIGINS = 2048
DENSE = {
    "attention/hidden": (128, 128),
    "attention/score": (128, 1),
    "dense_64": (128, 64),
    "dense_16": (32, 16),
    "output": (16, 4),
}


class TorchLstm(nn.Module):
    """Only packing gives the right outputs. Without it, the backward direction reads the padding."""

    def __init__(self, weights: Params, packed: bool) -> None:
        super().__init__()
        self.packed = packed
        self.lstm = nn.LSTM(27, HIDDEN, DEPTH, batch_first=True, dropout=DROPOUT, bidirectional=True)
        self.dense = nn.ModuleDict({name: nn.Linear(*shape) for name, shape in DENSE.items()})
        self.wide, self.narrow = nn.BatchNorm1d(32), nn.BatchNorm1d(16)
        self.load_state_dict(_torch_names(weights), strict=False)

    def forward(self, inputs: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        inputs = inputs[:, : lengths.max()]
        if self.packed:
            values = self.lstm(pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False))[0]
            values = pad_packed_sequence(values, batch_first=True)[0]
        else:
            values = self.lstm(inputs)[0]
        scores = self.dense["attention/score"](self.dense["attention/hidden"](values).tanh())
        padding = torch.arange(inputs.shape[1]) >= lengths[:, None]
        pooled = (scores.masked_fill(padding[..., None], -torch.inf).softmax(1) * values).sum(1)
        values = self.wide(nn.functional.glu(self.dense["dense_64"](pooled)))
        return self.dense["output"](self.narrow(self.dense["dense_16"](values)).relu())


def _torch_names(weights: Params) -> dict[str, torch.Tensor]:
    names = {f"dense.{name}.{kind}": f"{name}/{kind}" for name in DENSE for kind in ("weight", "bias")}
    kinds = {"weight_ih": "weight", "weight_hh": "loop", "bias_ih": "bias", "bias_hh": "loop_bias"}
    for depth in range(DEPTH):
        for suffix, way in (("", "forward"), ("_reverse", "backward")):
            names |= {f"lstm.{a}_l{depth}{suffix}": f"lstm/{depth}/{way}/{b}" for a, b in kinds.items()}
    return {theirs: torch.tensor(np.asarray(weights[ours]).T) for theirs, ours in names.items()}


class Peer:
    def __init__(self, weights: Params, examples: training.Examples, batch: int, packed: bool) -> None:
        visits, end, length, horizon = examples.sequences
        steps = np.arange(STEPS)
        rows = np.minimum((end - length + 1)[:, None] + steps, end[:, None])
        inputs = np.dstack([visits[rows], np.repeat(horizon[:, None], STEPS, axis=1)])
        self.inputs = torch.tensor(inputs * (steps < length[:, None])[..., None], dtype=torch.float32)
        self.lengths, self.targets = torch.tensor(length), torch.tensor(examples.targets, dtype=torch.float32)
        self.model, self.batch = TorchLstm(weights, packed), batch
        self.adam = torch.optim.Adam(
            self.model.parameters(), MODEL.learning_rate, weight_decay=MODEL.weight_decay, fused=True
        )

    def run_epoch(self) -> None:
        self.model.train()
        for rows in torch.randperm(len(self.inputs)).tensor_split(len(self.inputs) // self.batch):
            errors = self.model(self.inputs[rows], self.lengths[rows]) - self.targets[rows]
            self.adam.zero_grad()
            errors[~errors.isnan()].square().mean().backward()
            self.adam.step()

    @torch.inference_mode()
    def predict(self) -> np.ndarray:
        """In batches of similar length, which spares nearly all padding."""
        self.model.eval()
        outputs = torch.empty_like(self.targets)
        for rows in self.lengths.argsort().split(256):
            outputs[rows] = self.model(self.inputs[rows], self.lengths[rows])
        return outputs.numpy()


def examples_of(cohort: Cohort, rng: np.random.Generator) -> training.Examples:
    state, pairs = fit_inputs(cohort, rng), training_pairs(cohort).thin(ORIGINS, rng)
    sequences = paper_sequences(state, pairs.past, pairs.months_ahead)
    return training.Examples(sequences, encode_targets(state, pairs.later.scores))


def fastest(calls: dict[str, Callable[[], object]], rounds: int, clock: Callable[[], float]) -> dict[str, float]:
    """The least time of each call. They take turns, so that a busy spell slows them alike."""
    times = dict.fromkeys(calls, np.inf)
    for _ in range(rounds + 1):  # the first round compiles
        for name, call in calls.items():
            start = clock()
            call()
            times[name] = min(times[name], clock() - start)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="a cohort; a simulated one by default")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, in place of the wall clock")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    torch.set_num_threads(joblib.cpu_count())
    examples = examples_of(read_cohort(options.data) if options.data else simulate_cohort().cohort, rng)
    trainer = training.Trainer(MODEL.network, MODEL, examples, rng)
    weights, moments = jax.device_get(trainer.current())
    state, count = nest("weights", weights) | nest("moments", moments), len(examples.targets)
    batches = np.array_split(np.arange(len(trainer.lanes)), -(-len(trainer.lanes) // training.LANES))
    packed, padded = (Peer(weights, examples, count // len(batches), each) for each in (True, False))

    def predict() -> np.ndarray:
        return training.predict(MODEL.network, state, examples.sequences)

    np.testing.assert_allclose(predict(), packed.predict(), atol=1e-5)
    print(f"{count} origins of {examples.sequences.length.mean():.1f} visits, {packed.batch} to a step")
    tasks = {
        "training": (lambda: jax.device_get(list(map(trainer.step, batches))), packed.run_epoch, padded.run_epoch),
        "inference": (predict, packed.predict, padded.predict),
    }
    for task, calls in tasks.items():
        names = ("pdforecast", "PyTorch, packed", "PyTorch, padded (inexact)")
        clock = time.process_time if options.cpu_time else time.perf_counter
        times = fastest(dict(zip(names, calls, strict=True)), options.rounds, clock)
        for name, seconds in times.items():
            print(f"{task:10} {name:26} {1e3 * seconds:7.1f} ms {seconds / times[names[0]]:5.2f}x")


if __name__ == "__main__":
    main()
