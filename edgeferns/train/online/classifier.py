"""`OnlineFernClassifier`: the host's twin of a board that learns."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model import Model
from edgeferns.model.cost import parse_bytes
from edgeferns.model.values import as_table
from edgeferns.train.base import ModelClassifier, seed_from
from edgeferns.train.online.adapt import adaptable
from edgeferns.train.online.rule import learn
from edgeferns.train.online.start import from_nothing

_ENOUGH_EXAMPLES = 200


class OnlineFernClassifier(ModelClassifier):
    """Ferns that learn one sample at a time, in fixed memory.

    From the same start, the same samples in the same order give a board's tables, bit for bit.

    Parameters
    ----------
    memory : str or int, default="12k"
        Bytes for the whole model on a board, `base` included.
    base : Model, optional
        A model to go on from: a trained one, or one read back from a board.
    examples : array or data frame, optional
        With no `base`: rows that show each feature's range, such as one of lows and one of highs.
        By default the first samples do: all of the call that brings them to 200.
    passes : int, default=5
        For `fit`, which shuffles each one.
    input_type, categorical_features, random_state
        As for `FernClassifier`.

    Attributes
    ----------
    model_ : Model
        With the learner's state, so that a board can take over.
    predictions_ : ndarray of shape (rows,)
        The label that each sample of the last `partial_fit` got, just before it was learned.
    """

    n_jobs = -1
    _takes_windows = True  # if `base` does
    _early: tuple[Any, NDArray[Any]] | None  # the samples so far, while they are too few

    def __init__(
        self,
        memory: str | int = "12k",
        *,
        base: Model | None = None,
        examples: Any = None,
        passes: int = 5,
        input_type: str | None = None,
        categorical_features: Any = None,
        random_state: Any = None,
    ) -> None:
        self.memory = memory
        self.base = base
        self.examples = examples
        self.passes = passes
        self.input_type = input_type
        self.categorical_features = categorical_features
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh, and learn the samples `passes` times."""
        X, y = self._checked_pair(X, y, reset=True)
        self.start(X, y)
        rows = self.model_.inputs.convert(X)
        for order in self.orders(len(y)):
            self._learn(rows[order], y[order])
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn the samples in their order. A new label gets a class, at the cost of some ferns."""
        first = not hasattr(self, "model_")
        X, y = self._checked_pair(X, y, reset=first)
        count = len(y)
        if first:
            self._seed, self._declared = seed_from(self.random_state), classes
        elif self._early:  # the ranges were a guess from few rows, so begin again with more
            X, y = _joined(self._early[0], X), np.append(self._early[1], y)
        if first or self._early:
            self._start(X, y if self._declared is None else np.union1d(self._declared, y))
            guessed = self.base is None and self.examples is None and len(y) < _ENOUGH_EXAMPLES
            self._early = (X.copy(), y.copy()) if guessed else None
        elif not np.isin(y, self.classes_).all():
            self._adopt(adaptable(self.model_, np.unique(y).tolist(), self._bytes, self._seed))
        self.predictions_ = self._learn(self.model_.inputs.convert(X), y)[-count:]
        return self

    def start(self, X: Any, classes: Any) -> Self:
        """Make the `model_` that has learned nothing yet, with X as the examples, for a board."""
        X, _ = self._checked_pair(X, np.zeros(len(X), int), reset=True)
        self._seed, self._early = seed_from(self.random_state), None
        self._start(X, classes)
        return self

    def orders(self, n_rows: int) -> Iterator[NDArray[np.intp]]:
        """After `start`: the order of the rows in each of `fit`'s passes."""
        return shuffles(n_rows, self._setting("passes", 1, 10_000), self._seed)

    def _start(self, X: Any, classes: Any) -> None:
        if self.base is not None:
            require(
                isinstance(self.base, Model), "base takes a Model, such as an estimator's model_"
            )
            self._adopt(adaptable(self.base, np.unique(classes).tolist(), self._bytes, self._seed))
            return
        require(X.ndim == 2, "to learn from windows, give a base model that was trained on windows")
        self._set_classes(classes)
        examples = X if self.examples is None else as_table(self.examples)
        require(
            examples.shape[1:] == X.shape[1:] and len(examples),
            f"examples needs rows of {X.shape[1]} features, not shape {examples.shape}",
        )
        task = self._described(examples, np.zeros(len(examples), np.intp))
        self._adopt(from_nothing(task, self._bytes, self._seed))

    @property
    def _bytes(self) -> int:
        return parse_bytes(self.memory, "memory")

    def _adopt(self, model: Model) -> None:
        self.model_, self.classes_ = model, np.array(model.labels)

    def _learn(self, rows: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
        self.model_, before = learn(self.model_, rows, self.model_.class_head.indices(y))
        return self.classes_[before]


def shuffles(n_rows: int, passes: int, seed: int) -> Iterator[NDArray[np.intp]]:
    rng = np.random.default_rng(seed)
    return (rng.permutation(n_rows) for _ in range(passes))


def _joined(first: Any, second: Any) -> Any:
    if hasattr(first, "columns"):
        import pandas as pd

        return pd.concat([first, pd.DataFrame(second, columns=first.columns)])
    return np.vstack([first, second])
