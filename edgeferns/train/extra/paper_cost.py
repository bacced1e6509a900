"""The cost model of the ExtraFerns paper (Tables 7 to 9): model bytes, off-chip fetches, energy.

It describes the paper's own layout, with float probabilities, so that ferns and forests compare as
they do there. What a model takes on a chip is `edgeferns.model.cost.model_cost`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.utils.validation import check_is_fitted

from edgeferns.errors import require
from edgeferns.train.extra.family import CountingFerns

JOULES_A_BIT = 20e-12
_ATTRIBUTE, _FLOAT_THRESHOLD, _BYTE_THRESHOLD, _POINTER, _PROBABILITY = 2, 4, 1, 2, 4  # bytes


@dataclass(frozen=True)
class PaperCost:
    """Means for one fern or tree."""

    leaves: float
    node_bytes: float
    leaf_bytes: float
    # Training values read from off-chip memory, if the chip holds: 1, all the data; 2, the
    # columns in use; 3, neither.
    fetches: dict[int, float]

    @property
    def model_bytes(self) -> float:
        return self.node_bytes + self.leaf_bytes

    def energy(self, case: int = 2, value_bits: int = 8) -> float:
        """Joules to read the training data and write the model back."""
        require(case in self.fetches, f"there is no case {case!r}; choose 1, 2 or 3")
        return JOULES_A_BIT * (self.fetches[case] * value_bits + 8 * self.model_bytes)


def paper_cost(estimator: Any, n_rows: int) -> PaperCost:
    """For a fitted member of the family, or a scikit-learn forest, trained on `n_rows`."""
    require(
        isinstance(estimator, CountingFerns | RandomForestClassifier | ExtraTreesClassifier),
        "the paper's cost model covers its fern ensembles, random forests and extra trees",
    )
    check_is_fitted(estimator)
    ferns = isinstance(estimator, CountingFerns)
    count, (leaves, nodes, leaf, cached, streamed) = (_ferns if ferns else _forest)(estimator)
    reads = {1: estimator.n_features_in_ / count, 2: cached, 3: streamed}
    row = leaf + len(estimator.classes_) * _PROBABILITY
    return PaperCost(leaves, nodes, leaves * row, {c: n * n_rows for c, n in reads.items()})


def _ferns(estimator: Any) -> tuple[int, tuple[float, ...]]:
    method, count = estimator.method_, len(estimator.n_leaves_)
    columns = np.count_nonzero(estimator.model_.layer.groups[0].signs) / count
    passes = method.n_updates if method.search_range and method.n_pairs < method.depth else 0
    threshold = _FLOAT_THRESHOLD if method.rferns else _BYTE_THRESHOLD
    nodes = columns * _ATTRIBUTE + method.depth * threshold
    if method.dirichlet:  # the paper then stores every leaf
        leaves, listing = 2.0**method.depth, 0
    else:
        leaves = estimator.n_leaves_.mean()
        listing = 2 * _POINTER + (2 if method.depth <= 16 else 4)
    return count, (float(leaves), nodes, listing, columns, max(passes, 1) * columns)


def _forest(forest: Any) -> tuple[int, tuple[float, ...]]:
    trees = forest.estimators_
    leaves = float(np.mean([tree.get_n_leaves() for tree in trees]))
    depth = forest.max_depth or float(np.mean([tree.get_depth() for tree in trees]))
    nodes, tried = (leaves - 1) * (_ATTRIBUTE + _FLOAT_THRESHOLD + _POINTER), trees[0].max_features_
    return len(trees), (leaves, nodes, 0, tried * float(np.log2(leaves)), 2 * tried * depth)
