"""Checked training data, in the form that every trainer starts from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model import Inputs, Model
from edgeferns.train.folds import Rows, folds

Progress = Callable[[str, float], None]  # the stage's name, and the share of all work that is done

_SMALL_TABLE = 200
_NOTICED_ROWS = 150
_MOST_EMPHASIS = 30


@dataclass(frozen=True)
class Task:
    inputs: Inputs
    labels: tuple[Any, ...]  # empty unless the task is to classify
    categorical: frozenset[int]
    X: NDArray[Any]  # as the C code would be given it
    y: NDArray[Any]  # indices of labels, or the values to predict
    weights: NDArray[Any]
    time_ordered: bool = False  # if not, the order of the rows means nothing
    groups: NDArray[np.intp] | None = None  # rows of one number are held out together
    overlap: int = 0  # in a log, the rows on either side that share samples with a row
    foldable: bool = True  # if not, pair nodes are known to matter, and so there must be codes
    mentor: Model | None = None  # a larger model of the same inputs and labels, to learn from

    @property
    def needs_encoder(self) -> bool:
        return self.inputs.dtype != "uint8" or bool(self.categorical)

    def subset(self, rows: NDArray[Any]) -> "Task":
        groups = None if self.groups is None else self.groups[rows]
        X, y, weights = self.X[rows], self.y[rows], self.weights[rows]
        return replace(self, X=X, y=y, weights=weights, groups=groups)

    def folds(self, most_rows: int, seed: int) -> list[tuple[Rows, Rows]]:
        """The training and validation rows of each fold, from about `most_rows` at most."""
        strata = self.y if self.labels else np.zeros(len(self.y), np.intp)
        return folds(strata, self.time_ordered, most_rows, seed, self.groups, self.overlap)

    def sample(self, most_rows: int, seed: int) -> "Task":
        """About so many rows, among them all those of a rare class."""
        if len(self.y) <= most_rows:
            return self
        train, held = replace(self, overlap=0).folds(most_rows, seed)[0]
        return self.subset(np.union1d(train, held))

    def emphasis(self) -> NDArray[np.float64]:
        """A factor for each class that gives a rare one the weight to be noticed.

        It makes the class likelier than it is, which calibration has to undo.
        """
        rows = np.bincount(self.y, self.weights / self.weights.mean(), len(self.labels))
        noticed = min(_NOTICED_ROWS, len(self.y) / len(self.labels) / 2)
        return np.clip(noticed / (rows + 1e-9), 1, _MOST_EMPHASIS)

    def without_repeats(self) -> "Task":
        """In a small table, merge equal rows into one of their total weight.

        A few copies among so few validation rows would decide the whole search. They stay where
        most rows are repeats, as with a few on/off features, since new data repeats them too.
        """
        if len(self.y) > _SMALL_TABLE or self.time_ordered or self.groups is not None:
            return self
        keyed = np.hstack([self.X.view(np.uint8), self.y.astype(float)[:, None].view(np.uint8)])
        keys = keyed.view(f"V{keyed.shape[1]}").ravel()
        _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
        if len(first) <= len(keys) / 4:
            return self
        return replace(self.subset(first), weights=np.bincount(copy_of, self.weights))
