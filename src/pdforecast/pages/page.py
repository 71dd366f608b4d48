"""A page: sections of blocks, as one HTML file that needs no network. All text is shown as text, never as markup."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path

from pdforecast.errors import InputError
from pdforecast.output import Destination, Output, write_files
from pdforecast.pages.blocks import Block, Chart, Content
from pdforecast.pages.files import chart_output, page_kind

CHART_FORMATS = ("svg", "png")


@dataclass(frozen=True, eq=False, repr=False)
class Page(Content):
    inputs: tuple[Path, ...] = ()  # files that `save` must not overwrite

    def html(self) -> str:
        from pdforecast.pages.rendering import render_page

        return render_page(self)

    def charts(self) -> Iterator[Chart]:
        for section in filter(None, self.sections):
            for block in section.blocks:
                if isinstance(block, Block):
                    yield from block.charts()

    def chart_files(self, kind: str | None) -> dict[str, bytes]:
        """Each chart as "svg" or "png", by file name. None gives none."""
        check_chart_format(kind)
        if kind is None:
            return {}
        from pdforecast.pages.rendering import render_chart

        return {f"{chart.name}.{kind}": render_chart(chart, kind, self.simulated) for chart in self.charts()}

    def chart_outputs(self, folder: Path, kind: str | None) -> dict[Path, Output]:
        return {folder / name: chart_output(picture, str(kind)) for name, picture in self.chart_files(kind).items()}

    def files(self, path: Destination, charts: str | None = None) -> dict[Path, Output]:
        """The HTML at `path` and, with `charts` as "svg" or "png", each chart beside it."""
        pictures = self.chart_outputs(Path(path).parent, charts)
        return pictures | {Path(path): Output(self.html(), page_kind(self.title), tuple(pictures))}

    def save(self, path: Destination, charts: str | None = None, *, force: bool = False) -> list[Path]:
        """Write `files`, and give their paths. `force` replaces files that are not earlier outputs."""
        files = self.files(path, charts)
        write_files(files, self.inputs, force)
        return [Path(path), *files[Path(path)].companions]

    def __repr__(self) -> str:
        return f"{self.title}: {self.verdict}"

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles and scripts apart from the notebook's."""
        return (
            f'<iframe title="{escape(self.title)}" sandbox="allow-scripts allow-downloads allow-modals" '
            f'style="width:100%;height:760px;border:0" srcdoc="{escape(self.html())}"></iframe>'
        )


def check_chart_format(kind: str | None) -> None:
    if kind is not None and kind not in CHART_FORMATS:
        raise InputError(f"charts is {kind!r}. Give {' or '.join(CHART_FORMATS)}, or leave it out.")
