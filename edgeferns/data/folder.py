"""A folder with one file a recording, read as one table."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgeferns.data.layout import TextFormat
from edgeferns.data.table import MAX_FILE_BYTES, Columns, Table
from edgeferns.errors import EdgefernsError, require
from edgeferns.names import find_columns

_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".dat")
_NO_RECORDING = re.compile(r"[.~]|__MACOSX|(readme|licen[cs]e|notes)\b", re.IGNORECASE)


class Folder(Columns):
    """Columns are matched by name, and follow the first file's order."""

    def __init__(self, path: Path, given: TextFormat, known: Collection[str] = ()) -> None:
        self.files = sorted(_recordings(path), key=_in_natural_order)
        require(self.files, f"the folder holds no {', '.join(_SUFFIXES)} file")
        size = sum((path / file).stat().st_size for file in self.files)
        require(size <= MAX_FILE_BYTES, "the files are over the limit of 2 GiB together")
        self._tables: list[tuple[Table, list[int]]] = []
        for file in self.files:
            with naming(file):
                table = Table(path / file, given, known)
                if not self._tables:
                    self.names, self.unnamed = table.names, table.unnamed
                    self.has_header = table.has_header
                self._tables.append((table, self._matched(table)))
        self.lengths = [len(table) for table, _ in self._tables]
        self._irregular = {at.index(column) for t, at in self._tables for column in t.irregular}
        self._ends = np.cumsum(self.lengths)

    def place(self, row: int) -> str:
        index = int(np.searchsorted(self._ends, row, "right"))
        line = self._tables[index][0].place(row - self._ends[index] + self.lengths[index])
        return f"{self.files[index]}: {line}"

    @property
    def irregular(self) -> Collection[int]:
        return self._irregular

    def parse_text(self, columns: Collection[int]) -> None:
        for table, at in self._tables:
            table.parse_text([at[column] for column in columns])

    def spelled(self, column: int) -> pd.Series:
        return pd.concat([t.spelled(at[column]) for t, at in self._tables], ignore_index=True)

    def try_numbers(self, column: int) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        values, is_text = zip(*(t.try_numbers(at[column]) for t, at in self._tables), strict=True)
        return np.concatenate(values), np.concatenate(is_text)

    def _matched(self, table: Table) -> list[int]:
        differs = f"line {table.top_line}: the columns differ from those of {self.files[0]}"
        try:
            positions = find_columns(self.names, table.names)
        except EdgefernsError as error:
            raise EdgefernsError(f"{differs}: {error}") from None
        for extra in sorted(set(range(len(table.names))) - set(positions)):
            raise EdgefernsError(f"{differs}, which has no {table.names[extra]!r}")
        return positions


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except EdgefernsError as error:
        raise EdgefernsError(f"{path}: {error}") from None


def _recordings(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not _NO_RECORDING.match(name)]
        for name in files:
            if name.lower().endswith(_SUFFIXES) and not _NO_RECORDING.match(name):
                yield Path(folder, name).relative_to(root)


def _in_natural_order(file: Path) -> list[Any]:
    """walk_2 comes before walk_10."""
    parts = re.split(r"(\d+)", file.as_posix())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
