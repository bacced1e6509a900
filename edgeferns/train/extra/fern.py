"""Growing one fern. It depends on the seed and its own number, and on no other fern."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.train.extra.likelihood import Likelihood
from edgeferns.train.extra.method import Method
from edgeferns.train.extra.nodes import (
    Sums,
    draw_nodes,
    midway_thresholds,
    quantize,
    uniform_thresholds,
    unquantize,
)
from edgeferns.train.extra.search import search
from edgeferns.train.extra.tally import Tally, empty_tally, filled_leaves


@dataclass(frozen=True)
class Fern:
    nodes: Sums
    thresholds: NDArray[np.int16]
    leaves: NDArray[np.uint32]  # those that are not empty, rising
    entries: NDArray[np.uint8]  # (leaves, classes)
    offsets: NDArray[np.float64]  # (classes,)


def node_draws(seed: int, number: int) -> np.random.Generator:
    return np.random.default_rng([seed, number, 1])


@dataclass(frozen=True)
class Grower:
    """All that a worker needs beside the data."""

    method: Method
    seed: int
    n_classes: int
    choices: Sums
    likelihood: Likelihood

    def grow(
        self, codes: NDArray[np.uint8], y: NDArray[Any], rows: NDArray[Any] | None, numbers: range
    ) -> list[Fern]:
        """These ferns, on some rows or on all."""
        labels = y if rows is None else y[rows]
        tally = empty_tally(len(labels), self.method.depth, self.n_classes)
        return [self._fern(codes, labels, rows, number, tally) for number in numbers]

    def bag(self, number: int, n_rows: int) -> NDArray[np.intp]:
        """How many times each row is drawn for a fern's bootstrap sample."""
        draws = np.random.default_rng([self.seed, number, 2]).integers(n_rows, size=n_rows)
        return np.bincount(draws, minlength=n_rows)

    def _fern(self, codes: Any, y: NDArray[Any], rows: Any, number: int, tally: Tally) -> Fern:
        method, rng = self.method, node_draws(self.seed, number)
        nodes = draw_nodes(method, self.choices, rng)
        values, *scales = quantize(codes, *nodes, method.n_pairs)
        if method.bootstrap:
            drawn = np.arange(len(y)).repeat(self.bag(number, len(y)))
            y, rows = y[drawn], drawn if rows is None else rows[drawn]
        if rows is not None:
            values = values.take(rows, axis=1)

        reach = np.where(np.arange(method.depth) < method.n_pairs, 0, method.search_range)
        start = midway_thresholds(values, rng) if method.rferns else uniform_thresholds(method, rng)
        thresholds = search(tally, values, y, start, reach, method.n_updates)
        leaves, counts, class_rows = filled_leaves(tally, self.n_classes)
        return Fern(
            nodes,
            unquantize(thresholds, *scales).astype(np.int16),
            leaves,
            self.likelihood.entries(counts, class_rows),
            self.likelihood.offsets(class_rows),
        )
