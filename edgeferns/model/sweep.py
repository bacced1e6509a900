"""The geometry of one layer of a network: a convolution's patches, and pooling.

An image is an array (channels, height, width, samples). A signal is an image of width 1, and a
row of features one of a single pixel.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model.ferns import freeze

MAX_POSITIONS = 2**20
_MAX_REACH = 2**16


@dataclass(frozen=True, eq=False)
class Sweep:
    """Where a layer's ferns are applied, and how their sums are pooled into cells.

    At position (y, x), code i is the image's at `taps[i]` from (y, x) * stride. Cell (i, j) adds
    up the positions in the ranges `rows[i]` and `columns[j]`.
    """

    taps: NDArray[Any]  # (codes, 3): channel, rows down, columns to the right
    stride: tuple[int, ...]  # down, across
    rows: NDArray[np.int32]  # (cells down, 2): start and stop
    columns: NDArray[np.int32]  # (cells across, 2)
    pads: NDArray[np.uint8]  # each channel's code outside the image

    def __post_init__(self) -> None:
        for name in ("taps", "rows", "columns"):
            freeze(self, name, np.int32)
        freeze(self, "pads", np.uint8)
        require(self.taps.shape[1:] == (3,) and self.pads.ndim == 1, "a sweep is malformed")
        channels = self.taps[:, 0]
        require(channels.min() >= 0 and channels.max() < len(self.pads), "a tap has no channel")
        require(np.abs(self.taps, dtype=np.int64).max() <= _MAX_REACH, "a tap is out of range")
        for step, cells in zip(self.stride, (self.rows, self.columns), strict=True):
            starts, stops = cells.T
            overlaps = stops[:-1] - starts[1:]
            in_order = starts[0] == 0 and (starts < stops).all() and np.isin(overlaps, (0, 1)).all()
            require(cells.ndim == 2 and in_order, "a sweep's cells are out of order")
            require(type(step) is int and 0 < step * int(stops[-1]) < 2**20, "a bad stride")
        require(self.areas.sum() <= MAX_POSITIONS, f"a layer has over {MAX_POSITIONS:,} positions")

    @cached_property
    def areas(self) -> NDArray[np.int64]:
        """The positions in each cell, row by row."""
        return np.outer(
            *(np.diff(cells).astype(np.int64) for cells in (self.rows, self.columns))
        ).ravel()

    @property
    def top(self) -> int:
        """The first row that the first position reads."""
        return int(self.taps[:, 1].min())

    @property
    def span(self) -> int:
        """The rows that one position reads."""
        return int(self.taps[:, 1].max()) - self.top + 1

    def margins(self, axis: int, length: int) -> tuple[int, int]:
        """How far the taps reach before and after the image's rows (axis 0) or columns (1)."""
        last = (int((self.rows, self.columns)[axis][-1, 1]) - 1) * self.stride[axis]
        offsets = self.taps[:, 1 + axis]
        return max(-int(offsets.min()), 0), max(last + int(offsets.max()) + 1 - length, 0)

    def row_bytes(self, width: int) -> int:
        """One row of the image's codes, with its margins."""
        return (width + sum(self.margins(1, width))) * len(self.pads)

    def read(self, image: NDArray[Any], pads: NDArray[Any]) -> NDArray[Any]:
        """(taps, positions, samples), with the positions cell by cell."""
        channels, height, width, samples = image.shape
        (above, below), (left, right) = self.margins(0, height), self.margins(1, width)
        padded = np.empty(
            (channels, above + height + below, left + width + right, samples), image.dtype
        )
        padded[:] = pads[:, None, None, None]
        padded[:, above : above + height, left : left + width] = image
        channel, down, across = self.taps.T[:, :, None]
        y, x = self._origins
        return padded[channel, above + down + y, left + across + x]

    def pool(self, sums: NDArray[np.int32]) -> NDArray[np.int32]:
        """From (positions, ...) to (cells, ...)."""
        starts = np.cumsum(self.areas) - self.areas
        return sums if len(starts) == len(sums) else np.add.reduceat(sums, starts, dtype=np.int32)

    @cached_property
    def _origins(self) -> NDArray[np.intp]:
        cells = [np.mgrid[a:b, c:d].reshape(2, -1) for a, b in self.rows for c, d in self.columns]
        return np.hstack(cells) * np.array(self.stride)[:, None]
