"""What a model takes: named columns of one C type, and the way from Python data to them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import EdgefernsError, require
from edgeferns.model.file import optional
from edgeferns.model.values import as_numbers, as_table, columns_of, spelled, spellings
from edgeferns.names import find_columns

INPUT_TYPES = ("uint8", "int8", "uint16", "int16", "int32", "float32")
MAX_FEATURES = 65_535
MAX_CATEGORIES = 254  # with "unknown", an index still fits a byte
_FEW_ROWS = 16


@dataclass(frozen=True)
class Inputs:
    """The columns of a sample. A category is passed as its index in `categories[column]`."""

    dtype: str
    names: tuple[str, ...]
    categories: dict[int, tuple[str, ...]] = field(default_factory=dict)
    named: bool = True  # False if the names are made up, so that data frames go by position
    # Each column's lowest and highest training value, if noted. They size the Verilog ports.
    ranges: tuple[tuple[float, float], ...] = optional(())
    # Of an image or a window, if a sample is one. `names` are then those of its channels.
    shape: tuple[int, ...] = optional(())

    def __post_init__(self) -> None:
        require(
            self.dtype in INPUT_TYPES,
            f"the input type is {self.dtype!r}; choose from {', '.join(INPUT_TYPES)}",
        )
        count = len(self.names)
        require(1 <= count <= MAX_FEATURES, f"{count:,} features; the limit is {MAX_FEATURES:,}")
        require(all(isinstance(name, str) for name in self.names), "feature names must be text")
        require(len(set(self.names)) == count, "two features have the same name")
        object.__setattr__(self, "ranges", tuple(map(tuple, self.ranges)))
        require(len(self.ranges) in (0, count), "the ranges do not match the features")
        require(all(-np.inf < low <= high < np.inf for low, high in self.ranges), "a bad range")
        if self.shape:
            require(all(type(n) is int and n > 0 for n in self.shape), "a bad input shape")
            require(count in self.shape and not self.categories, "the names are not the channels'")
            require(
                self.size <= MAX_FEATURES,
                f"a sample has {self.size:,} values; the limit is {MAX_FEATURES:,}",
            )
        for column, values in self.categories.items():
            require(0 <= column < count, "categories belong to a column that does not exist")
            require(all(isinstance(value, str) for value in values), "categories must be text")
            require(
                len(values) <= category_limit(self.dtype),
                f"{self.names[column]!r} has too many categories for {self.dtype}",
            )

    def __str__(self) -> str:
        if self.shape:
            return f"{self.dtype} samples of shape {'x'.join(map(str, self.shape))}"
        return f"{len(self.names)} {self.dtype} features"

    @property
    def size(self) -> int:
        """The values in one sample."""
        return math.prod(self.shape or [len(self.names)])

    def convert(self, X: Any) -> NDArray[Any]:
        """Return X as the (rows, features) array that the C code would be given.

        Values saturate at the type's range. An integer type takes the nearest whole number.
        """
        if self.shape:
            return self._flatten(np.asarray(X))
        if hasattr(X, "columns") and self.named and any(isinstance(c, str) for c in X.columns):
            X = X[[X.columns[i] for i in find_columns(self.names, list(map(str, X.columns)))]]
        table = as_table(X)
        require(
            table.ndim == 2 and table.shape[1] == len(self.names),
            f"the model takes rows of {len(self.names)} features, not shape {table.shape}",
        )
        types = getattr(table, "dtypes", None)
        kinds = {getattr(each, "kind", "O") for each in ([table.dtype] if types is None else types)}
        plain = not self.categories and kinds <= set("biuf")
        if plain and (array := np.asarray(table)).dtype != object:
            return self._cast(array, self.names)
        if len(table) <= _FEW_ROWS and isinstance(table, np.ndarray):
            rows = [self._numbers_of(row) for row in table.tolist()]
            if all(set(map(type, row)) <= {int, float} for row in rows):
                return self._cast(np.array(rows, float).reshape(table.shape), self.names)
        result = np.empty(table.shape, self.dtype)
        for index, (name, values) in enumerate(zip(self.names, columns_of(table), strict=True)):
            if index in self.categories:
                texts, found = spellings(values)
                indices = [self._index_of(index, text) for text in (*texts, None)]
                values = np.array(indices)[found]
            result[:, index] = self._cast(as_numbers(values, name)[:, None], [name])[:, 0]
        return result

    def _numbers_of(self, row: list[Any]) -> list[Any]:
        """The row with its ordinary categories numbered, which is quicker than by columns."""
        for column in self.categories:
            value = row[column]
            if value is None or type(value) in (str, int, float):
                missing = value is None or value != value
                row[column] = self._index_of(column, None if missing else spelled(value))
            else:
                row[column] = None
        return row

    def _index_of(self, column: int, text: str | None) -> int:
        exact, loose = self._category_indices[column]
        unknown = len(self.categories[column])
        return unknown if text is None else exact.get(text, loose.get(text.casefold(), unknown))

    @cached_property
    def _category_indices(self) -> dict[int, tuple[dict[str, int], ...]]:
        """For each column, by exact and by case-folded spelling."""
        return {
            column: tuple({form(t): i for i, t in enumerate(texts)} for form in (str, str.casefold))
            for column, texts in self.categories.items()
        }

    def _flatten(self, X: NDArray[Any]) -> NDArray[Any]:
        # An axis of length 1, such as a grey image's channel, may be left out.
        longer = [[n for n in shape if n > 1] for shape in (X.shape[1:], self.shape)]
        require(
            X.ndim > 1 and (longer[0] == longer[1] or X.shape[1:] == (self.size,)),
            f"the model takes an array of {self}, not shape {X.shape}",
        )
        rows = as_numbers(X.reshape(len(X), self.size), "a sample")
        return self._cast(rows, ["a value"] * self.size)

    def _cast(self, values: NDArray[Any], names: Sequence[str]) -> NDArray[Any]:
        if values.dtype == self.dtype:
            return np.ascontiguousarray(values)
        if self.dtype == "float32":
            with np.errstate(over="ignore"):
                return np.ascontiguousarray(values, self.dtype)
        limits = np.iinfo(self.dtype)
        if values.dtype.kind == "f":
            if np.isnan(values).any():
                row, column = np.argwhere(np.isnan(values))[0]
                raise EdgefernsError(
                    f"{names[column]!r} is missing in data row {row + 1}, and this model takes "
                    f"{self.dtype}, which has no missing value; train it with input type float32"
                )
            values = np.rint(values, dtype=np.float64)
        elif values.dtype.kind == "b":
            values = values.view(np.uint8)
        return np.ascontiguousarray(np.clip(values, limits.min, limits.max), self.dtype)


def category_limit(dtype: str) -> int:
    return 127 if dtype == "int8" else MAX_CATEGORIES
