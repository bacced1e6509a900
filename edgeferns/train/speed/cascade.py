"""An ensemble in stages, each of which is trained to be the last."""

from itertools import pairwise
from typing import Any

import numpy as np

from edgeferns.model import Group
from edgeferns.model.lanes import padded_zeros
from edgeferns.train.compact.budget import score_shift
from edgeferns.train.compact.ensemble import Ensemble
from edgeferns.train.compact.grow import Ferns, add_fern, as_sums
from edgeferns.train.compact.refit import Schedule
from edgeferns.train.speed.refit import refit_stages
from edgeferns.train.speed.stages import Stages


class Cascade(Ensemble):
    """`scale` is the logit that one unit of an entry is worth."""

    def __init__(self, stages: Stages, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.stages, self.spans = stages, stages.spans()

    def keep(self, count: int) -> None:
        self.ferns, self.n_grown = Ferns(*(array[:count] for array in self.ferns)), count
        self.stages, self.spans = self.stages.first(count), self.spans[:count]

    def regrow(self, tries: int, dropout: float) -> None:
        """Grow every fern again, given the others up to the end of its own stage."""
        present = self._coin_flips(len(self.scores) + self.n_grown, 1 - dropout)
        self.scores[:] = self.bias * (1 - dropout)
        for start, stop in pairwise([0, *self.stages.ends]):
            for fern in range(start, stop):
                leaves, table = self.ferns.leaves[fern], self.ferns.tables[fern]
                add_fern(self.scores, leaves, table, present[fern:], 1.0)
            self._grow(start, stop, present, tries, 0.7, self.scale * self.spans[start] / 2)

    def refit_stages(self, dropout: float, mixing: float, visits: int, rate: float) -> None:
        tables, halves = self.ferns.tables, self.spans[:, None, None] / 2
        if self.n_classes == 2:  # the model stores one column
            tables[:, :, 0] = -tables[:, :, 1]
        spread = float((tables / halves)[:, :, : self.n_classes].std())
        self.scale = self.scale or 2.5 * spread + 1e-6
        work = padded_zeros(5, *tables.shape)
        work[0] = np.clip(tables / (self.scale * halves), -1, 1)
        batch = min(512, max(16, len(self.scores) // 8))
        self.scale = refit_stages(
            self.rows,
            np.ascontiguousarray(self.ferns.leaves.T),
            work,
            self.bias,
            self.scale,
            np.array(self.stages.ends),
            self.spans,
            self._noise(dropout, mixing),
            Schedule(max(1, visits // batch), batch, rate, 0, 1 - dropout),
            self.state,
        )
        tables[:] = work[1] * self.scale

    def whole_numbers(self, bias_change: Any) -> tuple[Group, Any, float]:
        """All ferns, the bias in entries, and the logit that one unit of score is worth."""
        entries = self.ferns.tables[:, :, : self.n_classes] / self.scale
        entries = np.rint(entries + self.spans[:, None, None] / 2)
        bias, unit = (self.bias[: self.n_classes] + bias_change) / self.scale, self.scale
        if self.n_classes == 2:
            entries, bias, unit = entries[:, :, 1:], np.diff(bias) / 2, 2 * unit
        bits = self.stages.shape.bits
        bits = 4 if bits > 4 and self.spans.max() < 16 else bits
        terms, signs, thresholds = (
            array.reshape(*self.ferns.nodes.shape[:2], *array.shape[1:])
            for array in as_sums(self.ferns.nodes.reshape(-1, 4))
        )
        ferns = Group(terms, signs, thresholds, entries, bits, score_shift(bits))
        reach = self.spans.sum()  # beyond what the ferns can outweigh, a bias changes no answer
        return (
            ferns,
            np.clip(bias, -reach, reach) if len(bias) == 1 else bias,
            unit / 2**ferns.shift,
        )
