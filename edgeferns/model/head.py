"""The head: from a layer's sums to scores, labels and probabilities."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require

MAX_CLASSES = 1024


@dataclass(frozen=True)
class ClassHead:
    """The highest score wins, and the lowest index wins a tie."""

    labels: tuple[Any, ...]
    scale: float  # softmax(scale * scores) gives the probabilities

    def __post_init__(self) -> None:
        count = len(self.labels)
        require(2 <= count <= MAX_CLASSES, f"{count:,} classes; the range is 2 to {MAX_CLASSES:,}")
        kinds = {type(label) for label in self.labels}
        require(
            len(kinds) == 1 and kinds <= {str, int, float, bool},
            "labels must be all text or all numbers",
        )
        require(len(set(self.labels)) == count, "two classes have the same label")
        require(1e-7 <= self.scale <= 100, "the probability scale is out of range")

    @property
    def n_columns(self) -> int:
        return columns_for(len(self.labels))

    def scores(self, sums: NDArray[np.int32]) -> NDArray[np.int32]:
        """Two classes share one table column: the first class always scores 0."""
        return np.hstack([np.zeros_like(sums), sums]) if self.n_columns == 1 else sums

    def predict(self, scores: NDArray[np.int32]) -> NDArray[Any]:
        return self._label_array[scores.argmax(axis=1)]

    def indices(self, labels: Any) -> NDArray[np.intp]:
        distinct, each = np.unique(labels, return_inverse=True)
        known = {label: index for index, label in enumerate(self.labels)}
        for label in distinct.tolist():
            require(label in known, f"the model has no class {label!r}")
        return np.array([known[label] for label in distinct.tolist()], np.intp)[each]

    def probabilities(self, scores: NDArray[np.int32]) -> NDArray[np.float64]:
        odds = np.exp(self.scale * (scores - scores.max(axis=1, keepdims=True)))
        return odds / odds.sum(axis=1, keepdims=True)

    def confidence(self, scores: NDArray[np.int32]) -> NDArray[np.int64]:
        """The winner's probability in percent, in the integer arithmetic of the C code."""
        factor, shift, reach = self.fixed_scale
        behind = (scores.max(axis=1, keepdims=True) - scores).astype(np.int64)
        halvings = np.minimum(behind, reach) * factor >> shift  # in sixteenths
        odds = (65536 - (halvings & 15) * 2048) >> (halvings >> 4)
        total = odds.sum(axis=1)
        return (100 * 65536 + total // 2) // total

    @cached_property
    def fixed_scale(self) -> tuple[int, int, int]:
        """(factor, shift, reach): a score d behind has 2**-((d * factor >> shift) / 16) the odds.

        From `reach` on, the odds are too small to count.
        """
        sixteenths = min(16 * self.scale / math.log(2), 255)
        shift = min(8 - math.frexp(sixteenths)[1], 22)
        factor = int(math.ldexp(sixteenths, shift))
        return factor, shift, -(-(16 * 17 << shift) // factor)

    @cached_property
    def _label_array(self) -> NDArray[Any]:
        return np.array(self.labels)


def columns_for(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes
