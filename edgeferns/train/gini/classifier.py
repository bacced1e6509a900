"""GiniTreeClassifier"""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from edgeferns.errors import require
from edgeferns.train.base import TableClassifier
from edgeferns.train.gini.grow import Grower, SplitSearch


class GiniTreeClassifier(TableClassifier):
    """A decision tree whose every split has the least Gini impurity, exactly.

    It runs on the host, and has no `model_`. Of equally good splits, the one with the fewest rows
    on the left wins, then the lowest feature; a categorical split must be better than those.

    Parameters
    ----------
    max_depth : int or None
        None splits until each leaf holds one class, or rows that no feature tells apart.
    split_search : callable or None
        Finds a node's best split on the numeric features, as `GiniCore` in
        `edgeferns.measure.training_cores` does. None uses numba, and gives the same tree.
    categorical_features : indices, names or a mask
        Columns of text and pandas categories are categorical anyway.

    Attributes
    ----------
    tree_ : Tree
        The nodes, as arrays.
    """

    input_type = "float32"

    def __init__(
        self,
        max_depth: int | None = None,
        split_search: SplitSearch | None = None,
        *,
        categorical_features: Any = None,
    ) -> None:
        self.max_depth = max_depth
        self.split_search = split_search
        self.categorical_features = categorical_features

    def fit(self, X: Any, y: Any) -> Self:
        depth, search = self.max_depth, self.split_search
        require(
            depth is None or (isinstance(depth, Integral) and depth >= 1),
            f"max_depth is {depth!r}; give None or a whole number from 1",
        )
        require(
            search is None or callable(search),
            f"split_search is {search!r}; give None for numba, or a callable such as a GiniCore",
        )
        task = self._described(*self._labelled(X, y, n_classes=1))
        categorical = np.isin(range(self.n_features_in_), list(task.categorical))
        self.tree_ = Grower(task.X, task.y, categorical, search).grow(depth)
        self._inputs = task.inputs
        return self

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Each row's leaf, as an index into the arrays of `tree_`."""
        check_is_fitted(self)
        return self.tree_.leaves(self._converted(X, self._inputs))

    def predict(self, X: Any) -> NDArray[Any]:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        counts = self._scores(X)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def get_depth(self) -> int:
        check_is_fitted(self)
        return self.tree_.depth

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return int(np.count_nonzero(self.tree_.feature < 0))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "tree_")

    def _scores(self, X: Any) -> NDArray[Any]:
        leaves = self.apply(X)
        return self.tree_.counts[leaves]
