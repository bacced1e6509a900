"""The rows behind a figure, which know where they came from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model import Model

_MOST_VALUES = 2**26


@dataclass(frozen=True)
class Rows:
    X: NDArray[Any]  # converted
    y: NDArray[Any] | None  # labels; values; or 1 (normal) and -1, which a detector can do without
    origin: str  # such as a file's name
    total: int  # the rows there, of which these may be a part
    groups: NDArray[Any] | None = None
    time_ordered: bool = False
    held_out: str = "rows"  # what a split keeps together, in words

    @classmethod
    def of(
        cls, model: Model, X: Any, y: Any, origin: str, groups: Any = None, **more: Any
    ) -> "Rows":
        """From raw X. Of more than memory should hold, it takes rows spread over all."""
        require(len(X), "there are no rows to report on")
        require(y is not None or model.head.kind == "anomaly", "the rows need their answers")
        require(y is None or len(y) == len(X), "X and y differ in length")
        taken = spread(len(X), _MOST_VALUES // model.inputs.size)
        converted = model.inputs.convert(
            X if len(taken) == len(X) else getattr(X, "iloc", X)[taken]
        )
        y, groups = (None if part is None else np.asarray(part)[taken] for part in (y, groups))
        return cls(converted, y, origin, len(X), groups, **more)

    def __len__(self) -> int:
        return len(self.X)

    def subset(self, which: NDArray[Any]) -> "Rows":
        y, groups = (None if part is None else part[which] for part in (self.y, self.groups))
        return replace(self, X=self.X[which], y=y, groups=groups)

    def share_in(self, others: "Rows") -> float:
        """The share of these rows that the others have too."""
        known = {hash(row.tobytes()) for row in others.X}
        return sum(hash(row.tobytes()) in known for row in self.X) / len(self)

    def at_most(self, count: int) -> "Rows":
        return self if len(self) <= count else self.subset(spread(len(self), count))


def spread(rows: int, count: int) -> NDArray[np.intp]:
    """Up to `count` rising row numbers. Every n-th could be in step with the file's classes."""
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, count), replace=False))
