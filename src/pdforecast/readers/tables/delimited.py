"""Text files with commas, semicolons, tabs or bars between their cells, gzipped or not."""

import csv
import gzip
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import charset_normalizer
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from pdforecast.errors import InputError, Remedy
from pdforecast.output.tables import unguard_text
from pdforecast.readers.columns import Mapped
from pdforecast.readers.limits import MOST_ASSAY_ROWS, MOST_BYTES, check_size
from pdforecast.readers.options import Options
from pdforecast.readers.remedies import ENCODING
from pdforecast.readers.tables.cells import relabel, spell
from pdforecast.readers.tables.headers import HEADER_WITHIN, familiarity, find_header, whole_header
from pdforecast.readers.tables.sheet import Sheet, empty_file

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_SEPARATORS = ",;\t|"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_SAMPLE_BYTES = 2**22
_MOST_MISFITS = 100_000
_Types: TypeAlias = dict[str, pa.DataType]
_LABELS = pa.dictionary(pa.int32(), pa.string())


def open_delimited(path: Path, options: Options) -> list[Sheet]:
    sample, mapped = _read_sample(path), options.mapped
    encoding = encoding_of(sample, path.name, options)
    text = sample.decode(encoding, "ignore").removeprefix("\ufeff")  # the sample may end inside a character
    lines = [line[0] for line in islice(_LINE.finditer(text), HEADER_WITHIN + 1)]
    separator = _find_separator(lines, mapped)
    rows, ends = _split(lines, separator)
    if not any(map(any, rows[:HEADER_WITHIN])):
        raise empty_file(path)
    top = find_header(rows[:HEADER_WITHIN], mapped)
    rows[top] = [unguard_text(name) for name in _fit_header(rows[top], rows[top + 1 :])]
    header, bottom = whole_header(rows, top, mapped)
    layout = _Layout(path, encoding, separator, ends[bottom], len(header), b'"' in sample, not lines[ends[bottom] :])
    estimate = round(path.stat().st_size / len(sample) * _count_lines(sample))
    count = cache(partial(_count_gzipped, path)) if _is_gzipped(path) else lambda: estimate
    remarks = describe_encoding(encoding, options)
    return [Sheet(path.name, header, layout.fetch, count, mapped, rows[:top], separator == ";", path, remarks=remarks)]


def encoding_of(sample: bytes, name: str, options: Options, among: Sequence[str] = _ENCODINGS) -> str:
    if options.encoding:
        return options.encoding
    # All of the sample must decode, but only its start need look like language: figures and signs never do.
    if found := charset_normalizer.from_bytes(sample, steps=1, chunk_size=32, cp_isolation=list(among)):
        return min(found, key=lambda match: match.encoding != "utf_8").encoding  # hardly ever valid by chance
    raise InputError(
        f"{name} is not readable text.", Remedy("Give its --encoding, or save it as CSV in UTF-8.", [ENCODING])
    )


def describe_encoding(encoding: str, options: Options) -> dict[str, str]:
    """For the account. Unicode proves itself, but almost any bytes pass for Windows text."""
    if options.encoding or encoding.startswith("utf"):
        return {}
    return {"encoding": f"the encoding is taken to be Windows-1252 ({encoding}); if names look wrong, give --encoding"}


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _read_sample(path: Path) -> bytes:
    """The first lines."""
    with gzip.open(path) if _is_gzipped(path) else path.open("rb") as file:
        sample, rest = file.read(_SAMPLE_BYTES), file.readline(_SAMPLE_BYTES)
        return sample + rest[: len(rest) // 2 * 2]


def _count_lines(text: bytes) -> int:
    return text.count(b"\n") or text.count(b"\r")


def _count_gzipped(path: Path) -> int:
    """Its start says nothing of what the rest unpacks to. Counting stops at the limits."""
    rows = size = 0
    with pa.input_stream(path, "gzip") as file:
        while rows <= MOST_ASSAY_ROWS and (block := file.read(_SAMPLE_BYTES)):
            rows, size = rows + _count_lines(block), size + len(block)
            check_size(path.name, size, MOST_BYTES, path.stat().st_size)
    return rows


def _find_separator(lines: list[str], mapped: Mapped) -> str:
    def fit(separator: str) -> tuple[int, int]:
        rows = [row for row in _split(lines, separator)[0] if len(row) > 1]
        return familiarity(rows[find_header(rows, mapped)], mapped) if rows else 0, len(rows)

    found = [separator for separator in _SEPARATORS if any(separator in line for line in lines)]
    return max(found, key=fit) if found[1:] else (found or [","])[0]


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Rows of cells, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    with suppress(csv.Error):  # the wrong separator can make one enormous cell
        for row in reader:
            rows.append([spell(cell) for cell in row])
            ends.append(reader.line_num)
    return rows, ends


def _fit_header(header: list[str], below: list[list[str]]) -> list[str]:
    """Allow for a separator that ends only the header or only the rows, and for R's unheaded row names."""
    rows = [row for row in below if sum(map(bool, row)) > 1]
    widths = {len(row) for row in rows}
    if widths == {len(header) - 1} and not header[-1]:
        return header[:-1]
    if widths == {len(header) + 1} and not any(row[-1] for row in rows):
        return [*header, ""]
    if widths == {len(header) + 1} and all(row[0].isdigit() for row in rows) and _distinct_starts(rows):
        return ["", *header]
    return header


def _distinct_starts(rows: list[list[str]]) -> bool:
    return len({row[0] for row in rows}) == len(rows) > 1


def _to_pandas(column: pa.ChunkedArray) -> pd.Series:
    pa.default_memory_pool().release_unused()  # what the column before took
    return _unwrap(column.to_pandas())


def _unwrap(cells: pd.Series) -> pd.Series:
    """Take off quotes that came after a space, and the apostrophes that keep text from being a formula."""
    if isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.categories.str.match("'| +\"").any():
        return pd.Series(relabel(cells.array, lambda text: unguard_text(re.sub(r'^ +"(.*)" *$', r"\1", text))))
    return cells


@dataclass(frozen=True)
class _Layout:
    path: Path
    encoding: str
    separator: str
    header_line: int
    width: int
    quoted: bool
    header_only: bool

    def fetch(self, columns: Sequence[int], varied: Collection[int]) -> pd.DataFrame:
        if self.header_only:
            return pd.DataFrame(columns=columns, dtype=str)
        wanted = {*columns, self.width - 1} if self.quoted else columns
        types = {str(column): pa.string() if column in varied else _LABELS for column in wanted}
        parsed, remarks = self._parse_rows(types)
        count = len(next(iter(parsed.values()))) + len(remarks)
        rows = (pd.RangeIndex(count) + self.header_line + 1).difference(remarks)
        cells = {column: _to_pandas(parsed.pop(str(column))) for column in wanted}
        if self.quoted:
            self._check_quotes_close(cells[self.width - 1], rows)
        return pd.DataFrame({column: cells[column] for column in columns}, copy=False).set_axis(rows)

    def _parse(self, types: _Types, on_misfit: Callable[[arrow_csv.InvalidRow], str] | None = None) -> pa.Table:
        reading = arrow_csv.ReadOptions(
            column_names=list(map(str, range(self.width))),
            skip_rows=self.header_line,
            encoding=self.encoding,
            use_threads=on_misfit is None,  # only a single thread counts lines
            block_size=_SAMPLE_BYTES,
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.separator,
            newlines_in_values=self.quoted,
            ignore_empty_lines=False,
            invalid_row_handler=on_misfit,
        )
        converting = arrow_csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=["", "NA"], strings_can_be_null=True
        )
        with pa.input_stream(self.path, "gzip" if _is_gzipped(self.path) else None) as file:
            return arrow_csv.read_csv(file, reading, parsing, converting)

    def _parse_rows(self, types: _Types) -> tuple[dict[str, pa.ChunkedArray], list[int]]:
        """The columns of the rows that are as wide as the header, and the numbers of the other lines."""
        misfits: list[arrow_csv.InvalidRow] = []

        def skip(row: arrow_csv.InvalidRow) -> str:
            misfits.append(row)
            return "skip" if len(misfits) < _MOST_MISFITS else "error"

        try:
            table = self._parse(types)
        except pa.ArrowInvalid:
            table = self._parse(types, skip)
        finally:
            for misfit in misfits:
                self._check_is_remark(misfit)
        return dict(zip(table.column_names, table.columns, strict=True)), [row.number for row in misfits]

    def _check_is_remark(self, row: arrow_csv.InvalidRow) -> None:
        """A line of another width may be a comment or a footer. Anything else may be cut short or shifted."""
        cells = [cell for cell in row.text.split(self.separator) if cell.strip()]
        if (len(cells) > 1 and not row.text.startswith("#")) or len(row.text.splitlines()) > 1:
            raise InputError(
                f"{self.path.name} row {row.number} has {row.actual_columns} cells, but the header has "
                f"{self.width}: {row.text[:60]!r}. Give every row the same cells, with quotes round any that "
                f"holds {self.separator!r}."
            )

    def _check_quotes_close(self, last: pd.Series, rows: pd.Index) -> None:
        """A quote left open in the last cell of a row swallows the rows below it."""
        rest = rf"(?:[^\r\n]*[{self.separator}]){{{min(self.width - 1, 500)}}}"
        swallowed = last.str.contains(rf"[\r\n]{rest}", na=False).to_numpy(bool)
        if swallowed.any():
            raise InputError(
                f"{self.path.name} row {rows[swallowed][0]} opens a quote that runs into the rows below. "
                "Close it or remove it."
            )
