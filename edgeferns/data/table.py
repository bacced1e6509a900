"""A delimited text file as named columns, each of which can be read as numbers or as text."""

import io
import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection
from itertools import compress, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgeferns.data import cells
from edgeferns.data.layout import Layout, TextFormat, find_layout, records
from edgeferns.errors import EdgefernsError, require

MAX_FILE_BYTES = 2**31
MAX_COLUMNS = 70_000


class Columns(ABC):
    """The rows of one file, or of several."""

    names: list[str]
    unnamed: set[int]  # the columns whose names are made up
    has_header: bool
    lengths: list[int]  # the rows of each file

    def __len__(self) -> int:
        return sum(self.lengths)

    def file_of_rows(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @abstractmethod
    def place(self, row: int) -> str:
        """Where the user finds the row."""

    @property
    @abstractmethod
    def irregular(self) -> Collection[int]:
        """The columns that hold more than plain numbers."""

    @abstractmethod
    def parse_text(self, columns: Collection[int]) -> None:
        """Fetch the spelling of several columns in one pass, ahead of calls to `text`."""

    @abstractmethod
    def spelled(self, column: int) -> pd.Series:
        """The cells as they are written."""

    @abstractmethod
    def try_numbers(self, column: int) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The values, NaN where missing, and which cells are text instead."""

    def text(self, column: int) -> NDArray[np.object_]:
        """The cells as text, with None for the missing ones."""
        rows, distinct = pd.factorize(self.spelled(column))
        tidied = [None if cells.is_missing(c) else cells.tidy(c) for c in distinct.tolist()]
        return np.array(tidied, object)[rows]

    def numbers(self, column: int, advice: str = "") -> NDArray[Any]:
        values, is_text = self.try_numbers(column)
        if is_text.any():
            row = int(is_text.argmax())
            raise EdgefernsError(
                f"{self.place(row)}: the numeric column {self.names[column]!r} "
                f"holds the text {self.text(column)[row][:40]!r}{advice}"
            )
        return values


class Table(Columns):
    def __init__(self, path: Path, given: TextFormat, known: Collection[str] = ()) -> None:
        require(path.stat().st_size <= MAX_FILE_BYTES, "the file is over the limit of 2 GiB")
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise EdgefernsError("the file is not UTF-8 text; save it as CSV UTF-8") from None
        require("\0" not in text, "the file is not UTF-8 text; save it as CSV UTF-8")
        lines = text.split("\n")
        del text
        self._layout = layout = find_layout(lines, given, known)
        require(layout.width <= MAX_COLUMNS, f"{layout.width:,} columns; the limit is 70,000")
        self._lines, self._body = _data_rows(lines, layout)
        del lines
        self.lengths = [len(self._lines)]

        self._parsed = self._parse(na_values=[*cells.MISSING, "NA", "NaN"], decimal=layout.decimal)
        self._spelled: dict[int, pd.Series] = {}
        self.has_header = layout.header is not None
        self.top_line = layout.header.line if layout.header else layout.first_line
        self.names, self.unnamed = _column_names(layout)
        # A separator at the end of each line makes no column.
        while (
            len(self.names) - 1 in self.unnamed and self._parsed[len(self.names) - 1].isna().all()
        ):
            self.names.pop()
            require(self.names, "the file holds no values")
        kinds = [dtype.kind for dtype in self._parsed.dtypes]
        self._irregular = {c for c in range(len(self.names)) if kinds[c] not in "iuf"}

    def place(self, row: int) -> str:
        return f"line {self._lines[row]}"

    @property
    def irregular(self) -> Collection[int]:
        return self._irregular

    def parse_text(self, columns: Collection[int]) -> None:
        if wanted := sorted(set(columns) - set(self._spelled)):
            self._spelled |= self._parse(usecols=wanted, dtype=object, na_filter=False).items()

    def spelled(self, column: int) -> pd.Series:
        if column not in self._spelled:
            self.parse_text([column])
        return self._spelled[column]

    def try_numbers(self, column: int) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        if column not in self._irregular:
            return self._parsed[column].to_numpy(), np.zeros(len(self), bool)
        rows, distinct = pd.factorize(self.spelled(column))
        plain = _without_unit([cell.strip() for cell in distinct.tolist()])
        values = [cells.number(cell, self._layout.decimal) for cell in plain]
        return np.array(values, float)[rows], np.array([value is None for value in values])[rows]

    def _parse(self, **options: Any) -> pd.DataFrame:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are read again
            try:
                return pd.read_csv(
                    io.BytesIO(self._body),
                    sep=self._layout.separator,
                    names=range(self._layout.width),
                    skipinitialspace=True,
                    keep_default_na=False,
                    **options,
                )
            except pd.errors.ParserError:
                raise EdgefernsError(f"{self.place(-1)} has a quote that is never closed") from None


def _data_rows(lines: list[str], layout: Layout) -> tuple[NDArray[np.intp], bytes]:
    """The line numbers and the text of the data rows, all checked to be of the same width."""
    starts = _plain_rows(lines, layout)
    kept, others = starts.copy(), np.flatnonzero(~starts).tolist()
    header = layout.header.cells if layout.header else None
    for row in records([lines[i] for i in others], layout.separator, layout.first_line):
        first, last = others[row.line - 1], others[row.last_line - 1]
        if row.cells == header:  # logs that were joined end to end
            continue
        if len(row.cells) != layout.width:
            raise EdgefernsError(
                f"line {first + 1} has {len(row.cells)} fields, but the others have {layout.width}"
            )
        starts[first] = kept[first : last + 1] = True
        lines[first : last + 1] = [line.strip(" ") for line in lines[first : last + 1]]
    require(starts.any(), "the file has a header but no data rows")
    return np.flatnonzero(starts) + 1, "\n".join(compress(lines, kept.tolist())).encode()


def _plain_rows(lines: list[str], layout: Layout) -> NDArray[np.bool_]:
    """The lines that are data rows at a glance, which spares them the slow parser."""
    plain, body = np.zeros(len(lines), bool), lines[layout.first_line - 1 :]
    if layout.separator != " " and not any(map(str.__contains__, body, repeat('"'))):
        top = layout.separator.join(layout.header.cells).replace(" ", "") if layout.header else ""
        separator, count = layout.separator, layout.width - 1
        plain[layout.first_line - 1 :] = [
            (line[:1].isalnum() or (line[:1] == "-" and line[1:2].isdecimal()))
            and line.count(separator) == count
            and (line[0] != top[:1] or line.replace(" ", "") != top)
            for line in body
        ]
    return plain


def _column_names(layout: Layout) -> tuple[list[str], set[int]]:
    """A name for each column, and the columns for which the file gives none."""
    names = [cell.strip() for cell in layout.header.cells] if layout.header else [""] * layout.width
    if len(names) == layout.width + 1 and not names[-1]:
        names.pop()
    if len(names) == layout.width - 1:
        names.insert(layout.width if layout.ends_in_separator else 0, "")
    require(
        len(names) == layout.width,
        f"the header has {len(names)} names, but the rows have {layout.width} fields",
    )
    unnamed = {column for column, name in enumerate(names) if not name}
    names = [name or f"column {column + 1}" for column, name in enumerate(names)]
    name, count = Counter(names).most_common(1)[0]
    require(count == 1, f"{count} columns are named {name!r}; give each its own name")
    return names, unnamed


def _without_unit(distinct: list[str]) -> list[str]:
    """Strip a unit such as "%" or "mV", if all cells are numbers with the same one."""
    found = {
        cell: cells.WITH_UNIT.fullmatch(cell) for cell in distinct if not cells.is_missing(cell)
    }
    if len({match and match[2] for match in found.values()}) != 1:
        return distinct
    return [match[1] if (match := found.get(cell)) else cell for cell in distinct]
