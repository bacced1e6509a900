"""Growing ferns through joblib, and making a `Model` of them."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from numpy.typing import NDArray

from edgeferns.model import ClassHead, Encoder, Inputs, Layer, Model, SparseGroup
from edgeferns.model.cost import model_cost
from edgeferns.model.ferns import MAX_DEPTH
from edgeferns.model.prune import without_unused_borders, without_unused_channels
from edgeferns.train.extra.fern import Fern, Grower
from edgeferns.train.extra.likelihood import TOP

_WORK_A_BATCH = 10**7  # rows times nodes: about a tenth of a second
_WORTH_DENSE = 1.2  # times the bytes: a dense table takes a fraction of the instructions
_EVEN = TOP // 2  # with two classes, the entry that favours neither


@dataclass(frozen=True)
class Data:
    inputs: Inputs
    labels: tuple[Any, ...]
    encoder: Encoder
    codes: NDArray[np.uint8]
    y: NDArray[np.uint16]
    log_prior: NDArray[np.float64]


@dataclass
class Ensemble:
    data: Data
    grower: Grower
    n_jobs: int | None
    rows: NDArray[np.intp] | None = None  # to train on, if not all
    ferns: list[Fern] = field(default_factory=list)

    def grow_to(self, count: int, report: Callable[[float], None] = lambda share: None) -> None:
        numbers, (codes, y) = range(len(self.ferns), count), (self.data.codes, self.data.y)
        size = _WORK_A_BATCH // ((len(y) + 10_000) * self.grower.method.depth)
        size = max(1, min(size, len(numbers) // (4 * effective_n_jobs(self.n_jobs))))
        # Starting workers costs more than a few small ferns do.
        n_jobs = self.n_jobs if len(numbers) * (len(y) + 1000) > 50_000 else 1
        for batch in Parallel(n_jobs, prefer="threads", return_as="generator", batch_size=1)(
            delayed(self.grower.grow)(codes, y, self.rows, numbers[start : start + size])
            for start in range(0, len(numbers), size)
        ):
            self.ferns += batch
            report(len(self.ferns) / count)

    def fill(self, flash: int, most_ferns: int) -> int:
        """Grow as many ferns as fit, which may be none. Returns what the first one needs."""
        self.grow_to(1)
        need = taken = self._flash(1)
        while taken <= flash and (count := len(self.ferns)) < most_ferns:
            self.grow_to(min(most_ferns, 1 + int(count * min(1.1 * flash / taken, 8))))
            taken = self._flash(len(self.ferns))
        if taken > flash:
            del self.ferns[bisect_right(range(1, len(self.ferns)), flash, key=self._flash) :]
        return need

    def model(self, scale: float = 1) -> Model:
        return without_unused_channels(without_unused_borders(self._whole(scale)))

    def scores(self, codes: NDArray[np.uint8]) -> NDArray[np.int32]:
        model = self._whole(1)
        return model.head.scores(model.layer.sums(codes))

    def _flash(self, count: int) -> int:
        return model_cost(replace(self, ferns=self.ferns[:count]).model()).flash

    def _whole(self, scale: float) -> Model:
        """The model that reads the data's codes, with dense tables unless they are far larger."""
        data, ferns = self.data, self.ferns
        tables, empty = [fern.entries for fern in ferns], 0
        bias = data.log_prior / self.grower.likelihood.unit + sum(fern.offsets for fern in ferns)
        bias = np.maximum(bias - bias.max(), -TOP * len(ferns) - 1)  # lower never wins either
        if len(bias) == 2:  # one column holds the difference, at half the resolution
            tables, empty = list(map(_difference, tables)), _EVEN
            bias = np.diff(bias) * _EVEN / TOP - _EVEN * len(ferns)
        group = SparseGroup(
            np.array([fern.nodes.terms for fern in ferns]),
            np.array([fern.nodes.signs for fern in ferns]),
            np.array([fern.thresholds for fern in ferns]),
            np.concatenate(tables),
            bits=8,
            leaves=np.concatenate([fern.leaves for fern in ferns]),
            sizes=np.array([len(fern.leaves) for fern in ferns]),
            empty=empty,
        )
        head = ClassHead(data.labels, float(np.clip(scale, 1e-7, 100)))
        sparse = Model(data.inputs, data.encoder, Layer((group,), np.rint(bias)), head)
        if group.depth > MAX_DEPTH or 8 * len(group.leaves) < len(ferns) << group.depth:
            return sparse
        dense = replace(sparse, layer=replace(sparse.layer, groups=(group.to_dense(),)))
        return (
            dense if model_cost(dense).flash <= _WORTH_DENSE * model_cost(sparse).flash else sparse
        )


def _difference(entries: NDArray[np.uint8]) -> NDArray[Any]:
    return (np.rint(np.diff(entries.astype(np.int16)) * (_EVEN / TOP)) + _EVEN).astype(np.uint8)
