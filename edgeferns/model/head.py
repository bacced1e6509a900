"""The heads: from a layer's sums to scores, and on to a class, a value or an alarm."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model.ferns import Layer

MAX_CLASSES = 1024
_EXACT = 2**24  # float32 holds every whole number below this
_EXPONENTS = range(-126, 105)  # that keep those numbers normal and finite


@dataclass(frozen=True)
class ClassHead:
    """The highest score wins, and the lowest index wins a tie."""

    labels: tuple[Any, ...]
    scale: float  # softmax(scale * scores) gives the probabilities

    kind: ClassVar[str] = "class"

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

    def __str__(self) -> str:
        return f"{len(self.labels)} classes"

    @property
    def n_columns(self) -> int:
        return columns_for(len(self.labels))

    @property
    def n_scores(self) -> int:
        return len(self.labels)

    def fits(self, layer: Layer) -> bool:
        return len(layer.bias) == self.n_columns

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


class _OneScore:
    labels: ClassVar[tuple[Any, ...]] = ()
    n_columns: ClassVar[int] = 1
    n_scores: ClassVar[int] = 1

    def fits(self, layer: Layer) -> bool:
        return len(layer.bias) == 1

    def scores(self, sums: NDArray[np.int32]) -> NDArray[np.int32]:
        return sums


@dataclass(frozen=True)
class ValueHead(_OneScore):
    """value = ((score * factor >> shift) + offset) * 2**exponent, which a float32 holds exactly."""

    factor: int
    shift: int
    offset: int
    exponent: int

    kind: ClassVar[str] = "value"

    @classmethod
    def of(cls, unit: float, origin: float, layer: Layer) -> "ValueHead":
        """The head nearest to value = origin + unit * score. A power of two is an exact unit."""
        reach = max(layer.reach, 1)
        largest = (abs(origin) + unit * reach) * (1 + 2**-20)  # with room for the rounding below
        require(largest < 2.0**127, "the predicted values could exceed the range of float32")
        exponent = max(math.frexp(largest)[1] - 24, _EXPONENTS.start)
        step, most = math.ldexp(unit, -exponent), (2**31 - 1) // reach
        shift = max(s for s in range(32) if s == 0 or step * 2**s <= most)
        return cls(int(step * 2**shift), shift, round(math.ldexp(origin, -exponent)), exponent)

    def __post_init__(self) -> None:
        numbers = (self.factor, self.shift, self.offset, self.exponent)
        require(all(type(number) is int for number in numbers), "the value's scale is not whole")
        require(
            0 <= self.factor < 2**31 and 0 <= self.shift < 32 and self.exponent in _EXPONENTS,
            "the value's scale is out of range",
        )

    def __str__(self) -> str:
        return "one value"

    def fits(self, layer: Layer) -> bool:
        product = layer.reach * self.factor
        exact = (product >> self.shift) + 1 + abs(self.offset) < _EXACT
        return super().fits(layer) and product < 2**31 and exact

    def fixed(self, scores: NDArray[np.int32]) -> NDArray[np.int32]:
        """The value in units of 2**exponent."""
        return (scores[:, 0] * self.factor >> self.shift) + self.offset

    def predict(self, scores: NDArray[np.int32]) -> NDArray[np.float64]:
        return np.ldexp(self.fixed(scores).astype(np.float64), self.exponent)


@dataclass(frozen=True)
class AnomalyHead(_OneScore):
    """A score above 0 is an anomaly: the layer's bias holds the threshold."""

    false_alarms: float  # the share of normal samples that the threshold was set to flag

    kind: ClassVar[str] = "anomaly"

    def __post_init__(self) -> None:
        require(0 < self.false_alarms <= 0.5, "the false-alarm rate must be above 0 and up to 0.5")

    def __str__(self) -> str:
        return "an anomaly score"

    def predict(self, scores: NDArray[np.int32]) -> NDArray[np.int64]:
        """-1 for an anomaly and 1 for a normal sample, as in scikit-learn."""
        return np.where(scores[:, 0] > 0, -1, 1)


Head = ClassHead | ValueHead | AnomalyHead
HEADS: dict[str, type[Head]] = {head.kind: head for head in (ClassHead, ValueHead, AnomalyHead)}


def columns_for(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes
