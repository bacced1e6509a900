"""How many ferns there are, where they may stop, and what whole numbers their tables hold."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model import Exit, Group, Layer
from edgeferns.model.c.layout import Shape
from edgeferns.model.c.unrolled import LANE, MOST_COLUMNS

UNROLLED_BITS = 8  # in a recipe; narrower tables are for loops
BIAS_ROOM = 31  # of a byte's 255

_COSTLIEST_MARGIN = 256  # stands in until the margins are chosen
_DECAY = 0.4  # boosting's first ferns take the largest steps
_SPACING = {True: 1.4, False: 2.2}  # from one stage's end to the next; a loop's stages cost flash


def unrolls(shape: Shape) -> bool:
    return shape.bits == UNROLLED_BITS and shape.columns <= MOST_COLUMNS


@dataclass(frozen=True)
class Stages:
    shape: Shape
    ends: tuple[int, ...]  # the ferns up to each exit, and then all of them

    @classmethod
    def down_to(cls, shape: Shape, n_ferns: int, fewest: float) -> "Stages":
        ends = [n_ferns]
        while ends[0] > max(fewest, 1):
            ends.insert(0, max(1, int(ends[0] / _SPACING[unrolls(shape)])))
        return cls(shape, tuple(ends))

    def first(self, count: int) -> "Stages":
        return replace(self, ends=(*(end for end in self.ends if end < count), count))

    def spans(self) -> NDArray[np.float64]:
        """Each fern's largest entry. Unrolled, all ferns share the byte that counts a class."""
        count = self.ends[-1]
        if not unrolls(self.shape):
            return np.full(count, 2.0**self.shape.bits - 1)
        weights = np.repeat(self.ends, np.diff([0, *self.ends])) ** -_DECAY
        if self.shape.columns == 1:
            return np.rint(LANE * weights / weights[0])
        spare = LANE - BIAS_ROOM - count
        totals = np.floor(spare * np.cumsum(weights) / weights.sum())
        return 1 + np.sort(np.diff(totals, prepend=0))[::-1]

    def layer(self, ferns: Group, bias: Any, middles: Any, margins: Any = None) -> Layer:
        """`middles` are the entries that count as 0, and `bias` is in entries too."""
        bounds = list(pairwise([0, *self.ends]))
        arrays = ("terms", "signs", "thresholds", "tables")
        groups = tuple(
            replace(ferns, **{name: getattr(ferns, name)[start:stop] for name in arrays})
            for start, stop in bounds
        )
        # Several classes rise alike, so only a single column needs to be taken back down.
        falls = [middles[start:stop].sum() * (len(bias) == 1) for start, stop in bounds]
        bias = np.rint((bias - falls[0]) * 2**ferns.shift)
        if len(bias) > 1:
            highest = BIAS_ROOM if unrolls(self.shape) else 2 * middles.sum() * 2**ferns.shift
            bias = np.maximum(bias - bias.max(), -int(highest))
        offsets = [-round(fall * 2**ferns.shift) for fall in falls[1:]]
        exits = map(Exit, margins or [_COSTLIEST_MARGIN] * len(offsets), offsets)
        return Layer(groups, bias, tuple(exits), unrolls(self.shape))
