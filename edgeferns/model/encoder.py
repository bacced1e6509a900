"""The encoder: raw values to the 8-bit codes that the nodes compare."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model.inputs import Inputs
from edgeferns.model.lanes import kernel, uncounted

# Within these, the C code scales a float with integer operations on its bits.
FLOAT_SHIFTS = range(-100, 97)
INTEGER_SHIFTS = range(32)
FINE_SHIFTS = range(-5, 32)  # a network may spread short integers out, to pad between two of them
MAX_FLOAT_OFFSET = 2**29


@dataclass(frozen=True)
class Linear:
    """code = floor(x / 2**shift) - offset, saturated to 0..255."""

    column: int
    shift: int
    offset: int
    missing: int = 0


@dataclass(frozen=True)
class Borders:
    """code = the number of borders that are less than x."""

    column: int
    borders: tuple[float, ...]
    missing: int = 0


@dataclass(frozen=True)
class CategoryMap:
    """code = codes[floor(x)]. Any other index counts as missing."""

    column: int
    codes: tuple[int, ...]
    missing: int = 0


Channel = Linear | Borders | CategoryMap


@dataclass(frozen=True)
class Encoder:
    """One code for each channel. With no channels, uint8 input serves as the codes.

    A folded encoder gives the same codes, but C never computes them: each node's threshold is
    turned back into a raw value. That costs nothing for each feature, but allows no pair nodes.
    """

    linear: tuple[Linear, ...] = ()
    borders: tuple[Borders, ...] = ()
    categories: tuple[CategoryMap, ...] = ()
    folded: bool = False

    @classmethod
    def of(cls, channels: Iterable[Channel], folded: bool = False) -> "Encoder":
        channels = list(channels)
        return cls(
            tuple(c for c in channels if isinstance(c, Linear)),
            tuple(c for c in channels if isinstance(c, Borders)),
            tuple(c for c in channels if isinstance(c, CategoryMap)),
            folded,
        )

    @classmethod
    def from_document(cls, linear: Any, borders: Any, categories: Any, folded: Any) -> "Encoder":
        return cls(
            tuple(Linear(**channel) for channel in linear),
            tuple(Borders(**channel) for channel in borders),
            tuple(CategoryMap(**channel) for channel in categories),
            folded,
        )

    @cached_property
    def channels(self) -> tuple[Channel, ...]:
        return (*self.linear, *self.borders, *self.categories)

    def n_codes(self, inputs: Inputs) -> int:
        return len(self.channels) or len(inputs.names)

    def encode(self, X: NDArray[Any]) -> NDArray[np.uint8]:
        """Turn converted inputs (rows, features) into codes (codes, rows)."""
        columns, settings, lists = self._arrays
        codes = np.empty((len(columns) or X.shape[1], len(X)), np.uint8)
        if not self.channels:
            _transpose(X, codes)
        elif X.dtype.itemsize < 4 or X.dtype == np.float32:  # then float32 holds all values
            _encode(X, columns, settings, self._narrow, len(self.linear), len(self.borders), codes)
        else:
            _encode(X, columns, settings, lists, len(self.linear), len(self.borders), codes)
        return codes

    @cached_property
    def _arrays(self) -> tuple[NDArray[Any], ...]:
        settings, lists = [], list[float]()
        for channel in self.channels:
            if isinstance(channel, Linear):
                settings.append((2.0**-channel.shift, channel.offset, channel.missing))
            else:
                values = channel.borders if isinstance(channel, Borders) else channel.codes
                settings.append((len(lists), len(values), channel.missing))
                lists.extend(values)
                lists.extend([np.inf] * (-len(values) % _AT_ONCE))
        columns = np.array([channel.column for channel in self.channels], np.int64)
        return columns, np.array(settings, float).reshape(-1, 3), np.array(lists, float)

    @cached_property
    def _narrow(self) -> NDArray[np.float32]:
        return self._arrays[2].astype(np.float32)

    def validate(self, inputs: Inputs, network: bool = False) -> None:
        require(self.channels or inputs.dtype == "uint8", "only uint8 input needs no encoder")
        foldable = self.channels and not self.categories
        require(
            self.folded is False or (self.folded is True and foldable), "cannot fold this encoder"
        )
        floats = inputs.dtype == "float32"
        for channel in self.channels:
            require(_within(channel.column, len(inputs.names)), "a code reads a missing column")
            require(_within(channel.missing, 256), "a missing-value code is not a byte")
        for line in self.linear:
            reach = MAX_FLOAT_OFFSET if floats else 2**31
            require(_within(line.offset + reach, 2 * reach), "an offset is out of range")
            shifts = shifts_for(inputs.dtype, network)
            require(_within(line.shift - shifts.start, len(shifts)), "a shift is out of range")
        for steps in self.borders:
            borders = np.array(steps.borders, float)
            require(1 <= len(borders) <= 255, "a code needs 1 to 255 borders")
            require((borders[1:] > borders[:-1]).all(), "borders must rise")
            with np.errstate(all="ignore"):
                exact = (borders.astype(inputs.dtype) == borders).all()
            require(exact, f"a border is no {inputs.dtype} value")
        for table in self.categories:
            require(1 <= len(table.codes) <= 255, "a map needs 1 to 255 categories")
            require(all(_within(code, 256) for code in table.codes), "a code is not a byte")


def shifts_for(dtype: str, network: bool) -> range:
    if dtype == "float32":
        return FLOAT_SHIFTS
    return FINE_SHIFTS if network and dtype != "int32" else INTEGER_SHIFTS


def _within(value: Any, limit: int) -> bool:
    return isinstance(value, int) and 0 <= value < limit


_TILE = 256  # rows transposed at a time, so that both sides stay in the cache
_AT_ONCE = 8  # borders that a tile is compared with in one pass
_FEW_ROWS = 16  # are quicker by bisection


@kernel
def _transpose(X: Any, codes: Any) -> None:
    for start in range(0, len(X), _TILE // 4):
        rows = min(_TILE // 4, len(X) - start)
        for column in range(len(codes)):
            for row in range(rows):
                codes[column, np.uint64(start + row)] = X[np.uint64(start + row), column]


@kernel
def _encode(
    X: Any, columns: Any, settings: Any, lists: Any, n_linear: int, n_borders: int, codes: Any
) -> None:
    """Each inner loop is plain enough for the compiler to run it on vectors."""
    values, ranks = np.empty(_TILE, lists.dtype), np.empty(_TILE, np.int32)
    for start in range(0, len(X), _TILE):
        rows = min(_TILE, len(X) - start)
        for channel in range(len(columns)):
            column, first, second = (
                np.uint64(columns[channel]),
                settings[channel, 0],
                settings[channel, 1],
            )
            for row in range(rows):
                values[row] = X[np.uint64(start + row), column]
            missing = np.int32(settings[channel, 2])
            if channel < n_linear:
                for row in range(rows):
                    code = np.floor(values[row] * first) - second
                    ranks[row] = np.int32(min(code, 255.0) if code > 0 else 0.0)
            elif channel < n_linear + n_borders:
                _rank(values, rows, lists, int(first), int(second), ranks)
            else:
                for row in range(rows):
                    known = 0 <= values[row] < second
                    ranks[row] = lists[int(first) + int(values[row])] if known else missing
            for row in range(rows):
                code = ranks[row] if values[row] == values[row] else missing
                codes[channel, np.uint64(start + row)] = code


@uncounted
def _rank(values: Any, rows: int, lists: Any, first: int, count: int, ranks: Any) -> None:
    if rows < _FEW_ROWS:
        for row in range(rows):
            low, span = first, count
            while span > 1:
                low += span // 2 * (lists[low + span // 2] < values[row])
                span -= span // 2
            ranks[row] = low + (lists[low] < values[row]) - first
        return
    for row in range(rows):
        ranks[row] = 0
    for at in range(first, first + count, _AT_ONCE):
        borders = to_fixed_tuple(lists[at : at + _AT_ONCE], _AT_ONCE)
        for row in range(rows):
            rank = ranks[row]
            for border in borders:
                rank = np.int32(rank + (border < values[row]))
            ranks[row] = rank
