"""From a leaf's class counts to table entries: log P(leaf | class), in 8 bits."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.lanes import kernel
from edgeferns.train.extra.method import Method

TOP = 255


class Likelihood:
    """A leaf that is empty has entries of 0, so that only the others need to be stored.

    With no Dirichlet prior, an entry is `255 + 4 * log2(count / class rows)`. A class that a leaf
    lacks gets 0, a probability of 6e-20: the paper's log 0 would veto nearly every class.
    With a prior, it is in proportion to `log(1 + count / prior)`, and the rest goes into the bias.
    """

    def __init__(self, method: Method, most_rows: int) -> None:
        counts, prior = np.arange(most_rows + 1), method.dirichlet
        self._prior_rows = prior * (1 if method.rferns else 2**method.depth)
        self.unit = math.log1p(most_rows / prior) / TOP if prior else math.log(2) / 4  # in nats
        logs = np.log1p(counts / prior) if prior else np.log(np.maximum(counts, 1e-40))
        self._logs = logs / self.unit

    def entries(self, counts: NDArray[np.int32], class_rows: NDArray[Any]) -> NDArray[np.uint8]:
        shifts = TOP - self._logs[class_rows.clip(min=1)]
        return _entries(counts, self._logs, 0 * shifts if self._prior_rows else shifts)

    def offsets(self, class_rows: NDArray[Any]) -> NDArray[np.float64]:
        """What a fern adds to each class in every leaf."""
        if not self._prior_rows:
            return np.zeros(len(class_rows))
        return -np.log1p(class_rows / self._prior_rows) / self.unit


@kernel
def _entries(counts: Any, logs: Any, shifts: Any) -> Any:
    entries = np.empty(counts.shape, np.uint8)
    for row in range(len(counts)):
        for label in range(len(shifts)):
            entries[row, label] = max(logs[np.uint32(counts[row, label])] + shifts[label] + 0.5, 0)
    return entries
