"""Windows over a stream of samples, which take no memory until they are asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_BATCH_BYTES = 2**27


@dataclass(frozen=True, eq=False)
class Windows:
    """Stands for the array (windows, length, channels)."""

    samples: NDArray[Any]  # (rows, channels)
    starts: NDArray[np.intp]  # rising
    length: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.starts), self.length, self.samples.shape[1]

    @property
    def n_batches(self) -> int:
        return -(-len(self) * self.length * self.samples[0].nbytes // _BATCH_BYTES)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: Any) -> NDArray[Any]:
        shape = self.shape[1:]
        return np.lib.stride_tricks.sliding_window_view(self.samples, shape)[self.starts[which], 0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def subset(self, which: Any) -> "Windows":
        return replace(self, starts=self.starts[which])

    def batches(self) -> Iterator[NDArray[Any]]:
        size = -(-len(self) // self.n_batches)
        return (self[first : first + size] for first in range(0, len(self), size))


def window_starts(spans: NDArray[np.intp], length: int, hop: int) -> NDArray[np.intp]:
    """The first row of each window that lies within one of the spans (first row, end)."""
    counts = np.maximum((spans[:, 1] - spans[:, 0] - length) // hop + 1, 0)
    rank = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(spans[:, 0], counts) + rank * hop
