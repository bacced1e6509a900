"""Choosing the margins of a model's exits, and counting the instructions that result.

Both use rows that the ferns have not seen, since training rows stop sooner than new ones. Neither
needs labels: the harm of stopping is how much likelier the whole model finds its own answer.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model import Layer, Model
from edgeferns.model.cost import route
from edgeferns.model.ferns import lead

NEVER = 2**30

_LOWEST_PRICE = 1e-5  # errors an instruction: 100 that save under 0.1 points are never spent
_BISECTIONS = 12
_STANDARD_ERRORS = 3


class Trial:
    """What would happen at each exit. The arrays are (stages, rows)."""

    def __init__(self, model: Model, X: NDArray[Any]) -> None:
        layer, codes, (stops, check) = model.layer, model.encoder.encode(X), route(model)
        starts = [layer.bias, *(0 * layer.bias + each.offset for each in layer.exits)]
        parts = [
            Layer((g,), start).sums(codes) for g, start in zip(layer.groups, starts, strict=True)
        ]
        sums = np.cumsum(parts, axis=0, dtype=np.int32)
        self._stops, self._leads = np.array(stops), np.array([lead(each) for each in sums])
        self._checks = np.array([np.broadcast_to(check(each), len(X)) for each in sums])
        odds = model.class_head.probabilities(model.head.scores(sums[-1]))
        answers = np.array([model.head.scores(each).argmax(axis=1) for each in sums])
        self._harms = odds.max(axis=1) - odds[np.arange(len(X)), answers]

    def margins_within(self, instructions: float) -> list[int]:
        """The least harm for that mean. A margin of 0 ends the model; one of NEVER is no exit."""
        dear = self._margins_at(_LOWEST_PRICE)
        if self.mean_bound(dear) <= instructions:
            return dear
        low, high, cheap = _LOWEST_PRICE, 1.0, [0] * len(dear)
        for _ in range(_BISECTIONS):
            price = (low * high) ** 0.5
            margins = self._margins_at(price)
            if self.mean_bound(margins) <= instructions:
                high, cheap = price, margins
            else:
                low, dear = price, margins
        # No price may hit the budget, since exits come and go whole. Approach it from both sides.
        near = [cheap, *(each for start in (cheap, dear) for each in _nudged(start))]
        near += [[NEVER] * stage + [0] * (len(dear) - stage) for stage in range(len(dear))]
        return min(
            (each for each in near if self.mean_bound(each) <= instructions),
            key=self._harm,
            default=cheap,
        )

    def _harm(self, margins: list[int]) -> float:
        stops = self._reaching(margins).sum(axis=0) - 1
        return float(np.take_along_axis(self._harms, stops[None], axis=0).mean())

    def mean_bound(self, margins: list[int]) -> float:
        """What the mean instructions of many more such rows will not exceed."""
        checked = self._reaching(margins) & (np.array(margins) < NEVER)[:, None]
        counts = (self._checks * checked).sum(axis=0) + (self._stops[:, None] * checked).max(axis=0)
        last = margins.index(0)
        most = self._stops[last] + self._checks[: last + 1][checked[: last + 1].any(1)].max(1).sum()
        # The second term stands for slow rows that are too rare to be among these.
        doubt = counts.std() / len(counts) ** 0.5 + (most - counts.mean()) / len(counts)
        return float(min(counts.mean() + _STANDARD_ERRORS * doubt, most))

    def _reaching(self, margins: list[int]) -> NDArray[np.bool_]:
        going = np.logical_and.accumulate(self._leads[:-1] < np.array(margins[:-1])[:, None])
        return np.vstack([np.ones(self._leads.shape[1], bool), going])

    def _margins_at(self, price: float) -> list[int]:
        """Lower instructions + harm / price, one exit at a time from the last to the first."""
        margins = [NEVER] * (len(self._stops) - 1) + [0]
        stopping = self._stops[:, None] + self._checks + self._harms / price
        for _ in range(3):
            reaching, onward = self._reaching(margins), stopping[-1]
            for stage in reversed(range(len(margins) - 1)):
                rows, leads, checks = reaching[stage], self._leads[stage], self._checks[stage]
                savings = np.bincount(leads[rows], (onward + checks - stopping[stage])[rows], 1)
                gains = np.cumsum(savings[::-1])[::-1] - checks[rows].sum()
                margins[stage] = int(gains.argmax()) if gains.max() > 0 else NEVER
                if margins[stage] < NEVER:
                    onward = np.where(leads >= margins[stage], stopping[stage], onward + checks)
        return margins


def _nudged(margins: list[int]) -> Iterator[list[int]]:
    """With a run of the exits' margins moved a little."""
    exits = [stage for stage in range(margins.index(0)) if margins[stage] < NEVER]
    step = max((margins[stage] for stage in exits), default=0) // 32 + 1
    for (first, last), steps in product(combinations_with_replacement(exits, 2), (-2, -1, 1, 2)):
        yield [
            max(margin + steps * step, 1) if stage in exits and first <= stage <= last else margin
            for stage, margin in enumerate(margins)
        ]
