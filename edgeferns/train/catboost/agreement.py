"""Checking a model against CatBoost's own predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model import Model
from edgeferns.train.catboost.trees import Trees

_PROBES = 4000
_MOST_PROBED_VALUES = 2**23
_CLOSE = 1e-3  # of the range of CatBoost's values


@dataclass(frozen=True)
class Agreement:
    rows: int
    differing: int  # rows with another class, or with a value that is not close
    largest_gap: float | None = None  # between values

    @property
    def share(self) -> float:
        return 1 - self.differing / self.rows

    def __str__(self) -> str:
        if self.largest_gap is None:
            return f"the same class on {self.rows - self.differing:,} of {self.rows:,} rows"
        return f"values within {self.largest_gap:.2g} on {self.rows:,} rows"


def agreement(model: Model, trees: Trees, X: NDArray[Any]) -> Agreement:
    """X holds the raw values, in the model's order."""
    ours, theirs = model.predict(X), trees.predict(X)
    if trees.labels:
        return Agreement(len(X), int((ours != theirs).sum()))
    gaps = np.abs(ours - theirs)
    close = _CLOSE * np.ptp(theirs) + 1e-6 * np.abs(theirs).max()  # a float32 is no finer
    return Agreement(len(X), int((gaps > close).sum()), float(gaps.max()))


def probe_rows(trees: Trees, dtype: str) -> NDArray[Any]:
    """Rows whose values lie at CatBoost's borders or just above, or are missing."""
    rng, borders = np.random.default_rng(0), trees.original.get_borders()
    width = len(trees.nan_is_highest)
    rows = np.zeros((min(_PROBES, _MOST_PROBED_VALUES // width), width), np.float32)
    for column, values in borders.items():
        rows[:, column] = rng.choice(values or [0], len(rows))
    above = rng.random(rows.shape) < 0.5
    if dtype != "float32":
        limits = np.iinfo(dtype)
        return np.clip(np.floor(rows.astype(float)) + above, limits.min, limits.max).astype(dtype)
    with np.errstate(over="ignore"):
        rows[above] = np.nextafter(rows[above], np.inf)
    rows[rng.random(rows.shape) < 0.03] = np.nan
    return rows
