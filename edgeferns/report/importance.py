"""Which inputs matter: how far the model's answer moves when one is shuffled among the rows."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model import Model
from edgeferns.model.cost import model_cost
from edgeferns.report.rows import Rows

_MOST_PARTS = 4096  # beyond, neighbouring features are shuffled together
_GRID = 7  # an image is cut into so many patches each way
_WORK = 1e10  # in all, counted in a chip's instructions
_ROWS = 48, 2000


@dataclass(frozen=True)
class Importance:
    names: list[str]
    moves: NDArray[np.float64]  # for an image, on its grid of patches
    rows: int
    unused: int = 0  # features that no node reads

    def ranked(self) -> list[tuple[str, float]]:
        pairs = zip(self.names, self.moves.ravel().tolist(), strict=True)
        return sorted(pairs, key=lambda pair: -pair[1])


def importance(model: Model, rows: Rows) -> Importance:
    """A window model is asked about its features, and a model of images about patches."""
    behind = model.without_window
    parts, grid = _patches(behind.inputs.shape) if behind.inputs.shape else _features(behind)
    work = len(parts) * (model_cost(behind).instructions + behind.inputs.size)
    X = rows.at_most(int(np.clip(_WORK / work, *_ROWS))).X
    X = model.window.compute(X) if model.window else X.copy()
    others, before, moves = np.random.default_rng(0).permutation(len(X)), _answers(behind, X), []
    for columns in parts.values():
        own = X[:, columns]
        X[:, columns] = own[others]
        moves.append(np.abs(_answers(behind, X) - before).sum(axis=1).mean())
        X[:, columns] = own
    unused = behind.inputs.size - sum(map(len, parts.values()))
    return Importance(list(parts), np.reshape(moves, grid), len(X), unused)


def _answers(model: Model, X: NDArray[Any]) -> NDArray[Any]:
    """Rows whose differences add up to the probability that moved, or to the change in value."""
    scores = model.scores_of_converted(X, n_jobs=1)
    if model.labels:
        return model.class_head.probabilities(scores) / 2
    return (model.head.predict(scores)[:, None] if model.head.kind == "value" else scores) * 1.0


def _features(model: Model) -> tuple[dict[str, NDArray[np.intp]], tuple[int, ...]]:
    names, parts = model.feature_names, {}
    used = np.arange(len(names)) if model.stack else np.array(sorted(model.used_columns) or [0])
    for run in np.array_split(used, math.ceil(len(used) / math.ceil(len(used) / _MOST_PARTS))):
        parts[" to ".join(dict.fromkeys((names[run[0]], names[run[-1]])))] = run
    return parts, (len(parts),)


def _patches(shape: tuple[int, ...]) -> tuple[dict[str, NDArray[np.intp]], tuple[int, ...]]:
    """A grid over the last two axes."""
    places = np.arange(math.prod(shape)).reshape(-1, *(1, *shape)[-2:])
    downs, acrosses = (np.array_split(np.arange(n), min(n, _GRID)) for n in places.shape[1:])
    parts = {}
    for down, across in product(downs, acrosses):
        name = f"[{down[0]}:{down[-1] + 1}, {across[0]}:{across[-1] + 1}]"
        parts[name] = places[:, down[:, None], across].ravel()
    return parts, (len(downs), len(acrosses))
