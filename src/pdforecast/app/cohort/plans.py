"""A job as someone would type it, in a folder that holds their files under their own names."""

import os
import shlex
import subprocess
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pdforecast.app.cohort.commands import TASKS
from pdforecast.app.uploads import Stored, unused_name
from pdforecast.errors import InputError


@dataclass(frozen=True)
class Plan:
    arguments: Sequence[str]
    data: str  # the DATA among them
    inputs: Mapping[PurePosixPath, Path] = field(default_factory=dict)  # where each upload is to appear
    results: str = "results"  # the folder that it writes to

    @property
    def command(self) -> str:
        return spell_command(self.arguments)

    def lay_out(self, folder: Path) -> None:
        """Links cost no room, and keep a job's inputs as they were if a file is removed meanwhile."""
        for name, source in self.inputs.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).hardlink_to(source)


def spell_command(arguments: Sequence[str]) -> str:
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(["pdforecast", *arguments])


def plan_reading(files: Collection[Stored], options: Sequence[str]) -> Plan:
    data, inputs = arrange(files)
    return Plan(["preview", data, *options], data, inputs)


def plan_task(
    name: str, files: Collection[Stored], model: Stored | str | None, options: Sequence[str], models: Collection[str]
) -> Plan:
    """`models` are the names that a new model's must differ from."""
    task, (data, inputs) = TASKS[name], arrange(files)
    if isinstance(model, Stored):
        file, model = model.path, unused_name(model.name.name, [data])
        inputs[PurePosixPath(model)] = file
    words = [name, data, task.model_flag, model] if model and task.model_flag else [name, *filter(None, [model]), data]
    results = unused_name(f"{name}-results", [data])
    for flag, output in task.outputs:
        words += [flag, f"{results}/{unused_name(output, models)}" if output else results]
    return Plan([*words, *options], data, inputs, results)


def arrange(files: Collection[Stored]) -> tuple[str, dict[PurePosixPath, Path]]:
    """One file or folder is the data. Several are poured into one folder, since a cohort is read from one."""
    if not files:
        raise InputError("There is no data yet. Drop in the cohort's files.")
    tops = {file.name.parts[0] for file in files}
    if len(tops) == 1:
        return tops.pop(), {file.name: file.path for file in files}
    inputs: dict[PurePosixPath, Path] = {}
    for file in files:
        if (name := PurePosixPath("data", *file.name.parts[1:] or file.name.parts)) in inputs:
            raise InputError(f"Two files are named {name.name}. Remove one, or rename it and add it again.")
        inputs[name] = file.path
    return "data", inputs
