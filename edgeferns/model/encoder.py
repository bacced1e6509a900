"""The encoder: raw values to the 8-bit codes that the nodes compare."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model.inputs import Inputs
from edgeferns.model.lanes import kernel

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
        if not self.channels:
            columns = np.arange(X.shape[1])
        codes = np.empty((len(columns), len(X)), np.uint8)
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
        columns = np.array([channel.column for channel in self.channels], np.int64)
        return columns, np.array(settings, float).reshape(-1, 3), np.array(lists, float)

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


@kernel
def _encode(
    X: Any, columns: Any, settings: Any, lists: Any, n_linear: int, n_borders: int, codes: Any
) -> None:
    for start in range(0, len(X), _TILE):
        for channel in range(len(columns)):
            values = X[start : start + _TILE, columns[channel]]
            out = codes[channel, start : start + _TILE]
            if len(settings) == 0:
                for row in range(len(values)):
                    out[row] = values[row]
                continue
            first, second = settings[channel, 0], settings[channel, 1]
            for row in range(len(values)):
                x = np.float64(values[row])
                code = settings[channel, 2]
                if x != x:
                    pass
                elif channel < n_linear:
                    code = min(max(np.floor(x * first) - second, 0.0), 255.0)
                elif channel < n_linear + n_borders:
                    low, span = int(first), int(second)
                    while span > 1:
                        low += span // 2 * (lists[low + span // 2] < x)
                        span -= span // 2
                    code = low + (lists[low] < x) - first
                elif 0 <= x < second:
                    code = lists[int(first) + int(x)]
                out[row] = int(code)
