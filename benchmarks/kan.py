"""Time the KAN's training step and inference beside inkan and pykan. Needs the `bench` extra.

Every engine gets the same widths, grid, rows and threads. A step is the forward pass, mean squared
error, backward pass and Adam. Each peer runs in several modes, and is credited with its fastest.
The first run spends some minutes in PyTorch's compiler, which needs a C++ compiler.
"""

import argparse
import copy
import hashlib
import importlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, product
from pathlib import Path
from typing import NamedTuple

import inkan
import numpy as np
import torch

from pdforecast.engines.kan import Architecture, Examples, Training
from pdforecast.engines.kan.network import Network
from pdforecast.engines.kan.training import Trainer, initial_params

GRID, OUTPUTS, RATE, ROWS = 10, 4, 5e-4, 8192
BATCHES = (32, 256, 4096)
SHAPES = {
    "27-45-91-183-4": (27, Architecture((45, 91, 183), GRID, linear_head=True)),
    "40-16-4": (40, Architecture((16,), GRID)),
}
TASKS = ("step", "inference")
OURS, PEERS = "pdforecast", ("inkan", "pykan")
TURN_SECONDS = 0.1


class Contender(NamedTuple):
    engine: str
    mode: str
    step: Callable[[], object]
    inference: Callable[[], object]
    steps_per_call: int = 1


def ours(architecture: Architecture, examples: Examples, batch: int, threads: int) -> Contender:
    """The objects that `train` and `predict` use. An epoch's time includes its shuffle."""
    rng = np.random.default_rng(0)
    network = Network(initial_params(architecture, examples.inputs.shape[1], OUTPUTS, rng), threads)
    trainer = Trainer(network, Training(RATE, batch, max_epochs=1, patience=1), examples, rng)
    batches = cycle(np.split(examples.inputs, ROWS // batch))
    return Contender(OURS, "", trainer.run_epoch, lambda: network.predict(next(batches)), ROWS // batch)


def peer(engine: str, mode: str, model: torch.nn.Module, examples: Examples, batch: int, compiled: bool) -> Contender:
    optimiser = torch.optim.Adam([weight for weight in model.parameters() if weight.requires_grad], RATE, fused=True)
    batches = cycle(zip(*(torch.from_numpy(array).split(batch) for array in examples), strict=True))
    frozen = copy.deepcopy(model).eval()

    def loss(inputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.mse_loss(model(inputs), targets)

    if compiled:
        loss = torch.compile(loss, dynamic=False)
        frozen = torch.compile(frozen, dynamic=False, options={"freezing": True})

    def step() -> None:
        optimiser.zero_grad()
        loss(*next(batches)).backward()
        optimiser.step()

    return Contender(engine, mode + ", compiled whole" * compiled, step, lambda: frozen(next(batches)[0]))


def inkan_model(widths: list[int], **mode: object) -> torch.nn.Module:
    return inkan.KANNetwork(widths, GRID, grid_range=(-3, 3), **mode)


def pykan_model(widths: list[int]) -> torch.nn.Module:
    # pykan's module is called `kan`, and this file would hide it.
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != Path(__file__).resolve().parent]
    return importlib.import_module("kan").KAN(list(widths), GRID, grid_range=[-3, 3], auto_save=False).speed()


# inkan's other contraction, "direct", is meant for large grids and is slower on both shapes.
MODES = [
    ("inkan", "defaults", inkan_model, False),
    ("inkan", "local basis", partial(inkan_model, compile_basis=False), True),
    ("inkan", "dense basis", partial(inkan_model, compile_basis=False, basis_mode="dense"), True),
    ("pykan", "speed()", pykan_model, False),
    ("pykan", "speed()", pykan_model, True),
]


def contenders(shape: str, batch: int, threads: int) -> Iterator[Contender]:
    (inputs, architecture), rng = SHAPES[shape], np.random.default_rng(0)
    x = rng.standard_normal((ROWS, inputs), np.float32)
    examples = Examples(x, np.sin(2 * x[:, :OUTPUTS]) + rng.standard_normal((ROWS, OUTPUTS), np.float32))
    yield ours(architecture, examples, batch, threads)
    widths = [inputs, *architecture.hidden]
    for engine, mode, build, compiled in MODES:
        if architecture.linear_head:
            model = torch.nn.Sequential(build(widths), torch.nn.Linear(widths[-1], OUTPUTS))
        else:
            model = build([*widths, OUTPUTS])
        yield peer(engine, mode, model, examples, batch, compiled)


def take_turn(contender: Contender, task: str) -> float:
    """Milliseconds for the quickest call of a short turn."""
    call, times = getattr(contender, task), []
    with torch.inference_mode(task == "inference"):
        while sum(times) < TURN_SECONDS:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return 1000 * min(times) / (contender.steps_per_call if task == "step" else 1)


def race(field: list[Contender], task: str, rounds: int) -> dict[str, tuple[float, str]]:
    """Each engine's best time and mode. They take turns, so that a busy spell slows them all."""
    times = np.min([[take_turn(contender, task) for contender in field] for _ in range(rounds)], axis=0)
    slowest_first = np.argsort(-times)
    return {field[index].engine: (times[index], field[index].mode) for index in slowest_first}


def report(case: str, best: dict[str, tuple[float, str]]) -> float:
    """Print a row of the table, and return how many times faster we are than the fastest peer."""
    fastest = min(PEERS, key=best.get)
    ratio = best[fastest][0] / best[OURS][0]
    times = " | ".join(f"{best[engine][0]:.4g}" for engine in (OURS, *PEERS))
    print(f"| {case} | {times} | {ratio:.1f} | {fastest}, {best[fastest][1]} |", flush=True)
    return ratio


def free_cores(threads: int) -> float:
    """How many cores this process gets when it keeps `threads` threads busy."""
    wall, used = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(threads) as pool:
        pool.map(lambda _: hashlib.pbkdf2_hmac("sha256", b"", b"", 2_000_000), range(threads))
    return (time.process_time() - used) / (time.perf_counter() - wall)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=min(2, os.cpu_count() or 1), help="for every engine")
    parser.add_argument("--rounds", type=int, default=10, help="turns that each contender takes")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print(f"Milliseconds on {options.threads} thread(s)\n")
    print(f"| Widths | Task | Batch | {OURS} | {' | '.join(PEERS)} | Ratio | Fastest peer |\n{'|---' * 8}|")
    ratios, cores = [], []
    for shape, batch in product(SHAPES, BATCHES):
        torch.compiler.reset()  # or PyTorch gives up compiling after a few shapes
        field = list(contenders(shape, batch, options.threads))
        ratios += [report(f"{shape} | {task} | {batch}", race(field, task, options.rounds)) for task in TASKS]
        cores.append(free_cores(options.threads))
    if min(cores) < 0.85 * options.threads:
        print(f"\nThe machine was busy ({min(cores):.1f} cores free), which inflates the ratios. Run again.")
    print(f"\nworst ratio: {min(ratios):.2f}")


if __name__ == "__main__":
    main()
