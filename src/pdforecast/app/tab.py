"""What belongs to one tab of the browser. The browser itself keeps only the tab's key."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pdforecast.app.cohort.jobs import DONE, Job
from pdforecast.app.uploads import Stored
from pdforecast.errors import InputError
from pdforecast.forecasting.options import STARTER

Item = TypeVar("Item")


@dataclass(eq=False)
class Tab:
    folder: Path
    draft: dict[str, Any] = field(default_factory=dict)  # whatever the page wants back after a reload
    files: dict[str, Stored] = field(default_factory=dict)  # of the cohort
    uploaded_models: dict[str, Stored] = field(default_factory=dict)
    reading: Job | None = None
    jobs: dict[str, Job] = field(default_factory=dict)

    def new_path(self) -> Path:
        return self.folder / secrets.token_hex(12)

    @property
    def models(self) -> dict[str, Stored]:
        """Those that were uploaded, fitted or adapted."""
        made = {key: job.model for key, job in self.jobs.items()}
        return self.uploaded_models | {key: model for key, model in made.items() if model}

    def model(self, key: str) -> Stored | None:
        """None is the starter."""
        return None if key == STARTER else find(self.models, key, "model")

    def add_file(self, file: Stored) -> None:
        """A corrected file takes the place of its namesake."""
        self.remove_files([key for key, other in self.files.items() if other.name == file.name])
        self.files[file.path.name] = file

    def remove_files(self, keys: list[str]) -> None:
        for key in keys:
            self.files.pop(key).path.unlink()
        self.forget_reading()

    def add_job(self, job: Job) -> None:
        """Those that failed or were cancelled have had their say."""
        for key in [key for key, other in self.jobs.items() if other.status != DONE]:
            self.jobs.pop(key).discard()
        self.jobs[job.folder.name] = job

    def forget_reading(self) -> None:
        if self.reading:
            self.reading.discard()
        self.reading = None

    def close(self) -> None:
        self.forget_reading()
        for job in self.jobs.values():
            job.discard()


def find(items: Mapping[str, Item], key: str, what: str) -> Item:
    if key not in items:
        raise InputError(f"That {what} is no longer here. Choose another, or reload the page.")
    return items[key]
