"""All that the running app holds: a folder, the tabs, and the thread that forecasts."""

import asyncio
import pkgutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from starlette.requests import Request

from pdforecast.app.cohort.commands import CommandLine
from pdforecast.app.tab import Tab


class Site:
    def __init__(self, folder: Path, command_line: CommandLine) -> None:
        self.folder, self.command_line = folder, command_line
        self._tabs: dict[str, Tab] = {}
        self._thread = ThreadPoolExecutor(1)  # one, since Altair's settings are global
        self._thread.submit(_call, "patient.models:open_model")

    def tab(self, key: str) -> Tab:
        """The browser makes up the key, so it names no folder."""
        if key not in self._tabs:
            self._tabs[key] = Tab(Path(tempfile.mkdtemp(dir=self.folder)))
        return self._tabs[key]

    async def compute(self, function: str, *arguments: Any) -> Any:
        """Call a function of this package, which is named so that its libraries load off the server's thread."""
        return await asyncio.wrap_future(self._thread.submit(_call, function, *arguments))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        for tab in self._tabs.values():
            tab.close()


def _call(function: str, *arguments: Any) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{function}")(*arguments)


def site_of(request: Request) -> Site:
    return request.app.state.site


def tab_of(request: Request) -> Tab:
    return site_of(request).tab(request.path_params["tab"])
