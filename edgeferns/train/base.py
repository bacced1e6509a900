"""What scikit-learn expects of an estimator, of a classifier, and of one that ends in a `Model`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from edgeferns.errors import EdgefernsError, require
from edgeferns.model import Inputs, Model
from edgeferns.model.head import MAX_CLASSES
from edgeferns.model.inputs import MAX_FEATURES
from edgeferns.model.inputs_fit import describe_inputs
from edgeferns.model.values import as_table
from edgeferns.names import find_columns
from edgeferns.train.task import Task


class TableEstimator(BaseEstimator):
    """Checks rows of numbers and categories, for training and for prediction."""

    input_type: str | None
    categorical_features: Any

    _takes_windows = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _converted(self, X: Any, inputs: Inputs) -> NDArray[Any]:
        if inputs.shape:
            return inputs.convert(X)
        X = _checked(X)
        if not (hasattr(X, "columns") and inputs.named):  # else matched by name
            validate_data(self, X, reset=False, skip_check_array=True)
        return inputs.convert(X)

    def _checked_rows(self, X: Any, reset: bool = True) -> Any:
        """X, checked but not copied. With `reset`, set the attributes that describe it."""
        with refusing():
            X = _checked(X, self._takes_windows)
            validate_data(self, X, reset=reset, skip_check_array=True)
        count = self.n_features_in_
        require(count <= MAX_FEATURES, f"{count:,} features; the limit is {MAX_FEATURES:,}")
        return X

    def _checked_pair(self, X: Any, y: Any, reset: bool) -> tuple[Any, NDArray[Any]]:
        X = self._checked_rows(X, reset)
        require(y is not None, "this estimator requires y to be passed, but the target y is None")
        with refusing():
            y = column_or_1d(check_array(y, dtype=None, ensure_2d=False, input_name="y"), warn=True)
            check_consistent_length(X, y)
        return X, y

    def _described(self, X: Any, y: NDArray[Any] | None = None) -> Task:
        """The checked rows as a task with even weights."""
        names = [*getattr(self, "feature_names_in_", ())] or None
        declared = self._categorical(X, names)
        inputs = describe_inputs(X, names, declared, self.input_type)
        categorical = frozenset(declared | set(inputs.categories))
        y = np.zeros(len(X), np.intp) if y is None else y
        return Task(inputs, (), categorical, inputs.convert(X), y, np.ones(len(y)))

    def _weighed(self, task: Task, weights: NDArray[Any], groups: Any = None) -> Task:
        """The task with its weights and groups, less the rows of no weight."""
        task = replace(task, weights=weights, groups=_numbered(groups, len(weights)))
        return task if weights.all() else task.subset(weights > 0)

    def _setting(self, name: str, low: float, high: float, kind: type = Integral) -> Any:
        value, noun = getattr(self, name), "whole number" if kind is Integral else "number"
        require(
            isinstance(value, kind) and low <= value <= high,  # type: ignore[operator]
            f"{name} is {value!r}; it must be a {noun} from {low:,} to {high:,}",
        )
        return int(value) if kind is Integral else float(value)

    @staticmethod
    def _weights(y: NDArray[Any], sample_weight: Any) -> NDArray[np.float64]:
        if sample_weight is None or np.isscalar(sample_weight):
            sample_weight = np.full(len(y), 1 if sample_weight is None else sample_weight)
        weights = check_array(sample_weight, dtype=np.float64, ensure_2d=False, copy=True)
        require(weights.shape == y.shape, f"sample_weight has shape {weights.shape}, not {y.shape}")
        require(weights.min() >= 0, "a sample weight is negative")
        require(weights.max() > 0, "every sample weight is zero")
        return np.asarray(weights)

    def _categorical(self, X: Any, names: list[str] | None) -> set[int]:
        given = np.atleast_1d(
            () if self.categorical_features is None else self.categorical_features
        )
        if given.dtype.kind == "b":
            require(len(given) == X.shape[1], "the categorical mask needs one entry a feature")
            given = np.flatnonzero(given)
        elif given.dtype.kind in "OU":
            given = np.array(find_columns(given.tolist(), names or ()))
        require(np.isin(given, range(X.shape[1])).all(), "a categorical feature does not exist")
        types = getattr(X, "dtypes", ())
        return {*map(int, given), *(i for i, kind in enumerate(types) if str(kind) == "category")}


class ModelEstimator(TableEstimator):
    model_: Model
    n_jobs: int | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _scores(self, X: Any) -> NDArray[np.int32]:
        check_is_fitted(self)
        return self.model_.scores_of_converted(self._converted(X, self.model_.inputs), self.n_jobs)


class TableClassifier(ClassifierMixin, TableEstimator):
    class_weight: Any

    def describe(self, X: Any, y: Any) -> Task:
        """Check the data and work out its inputs, for training that happens elsewhere."""
        return self._described(*self._labelled(X, y))

    def _task(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Task:
        """Check the training data, and set `classes_` and the attributes that describe X."""
        X, indices = self._labelled(X, y, n_classes=1)
        weights = self._weights(indices, sample_weight)
        weights *= compute_class_weight(
            self.class_weight,
            classes=self.classes_,
            y=self.classes_[indices],
            sample_weight=weights,
        ).clip(max=1e12)[indices]
        require(weights.any(), "every sample weight is zero")
        _require_classes(self.classes_[np.unique(indices[weights > 0])], 2)
        return self._weighed(self._described(X, indices), weights, groups)

    def _labelled(self, X: Any, y: Any, n_classes: int = 2) -> tuple[Any, NDArray[np.intp]]:
        """X, checked but not copied, and y as indices of `classes_`: at least `n_classes`."""
        X, y = self._checked_pair(X, y, reset=True)
        self._set_classes(y, n_classes)
        return X, np.searchsorted(self.classes_, y)

    def _set_classes(self, labels: Any, fewest: int = 2) -> None:
        self.classes_ = np.unique(labels)
        _require_classes(self.classes_, fewest)

    def _checked_pair(self, X: Any, y: Any, reset: bool) -> tuple[Any, NDArray[Any]]:
        X, y = super()._checked_pair(X, y, reset)
        with refusing():
            check_classification_targets(y)
        return X, y

    def _described(self, X: Any, y: NDArray[Any] | None = None) -> Task:
        labels = tuple(np.array(self.classes_.tolist()).tolist())
        return replace(super()._described(X, y), labels=labels)


class ModelClassifier(TableClassifier, ModelEstimator):
    def predict(self, X: Any) -> NDArray[Any]:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        scores = self._scores(X)
        return self.model_.class_head.probabilities(scores)

    def decision_function(self, X: Any) -> NDArray[Any]:
        """The integer scores as logits; for two classes, those of the second."""
        logits = self._scores(X) * self.model_.class_head.scale
        return logits[:, 1] if len(self.classes_) == 2 else logits


@contextmanager
def refusing() -> Iterator[None]:
    """Turn scikit-learn's complaints about the data into ours."""
    try:
        yield
    except ValueError as error:
        raise EdgefernsError(error) from None


def seed_from(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(np.iinfo(np.int32).max))


def _require_classes(classes: NDArray[Any], fewest: int) -> None:
    count, first = len(classes), classes[:1].tolist()[0]
    require(count <= MAX_CLASSES, f"{count:,} classes; the limit is {MAX_CLASSES:,}")
    require(
        count >= fewest, f"the data holds only one class, {first!r}; training needs two or more"
    )


def _checked(X: Any, allow_nd: bool = False) -> Any:
    """A data frame keeps its columns' types; anything else becomes an array."""
    if hasattr(X, "columns") and min(X.shape):
        return X
    X = X if issparse(X) else as_table(X)
    return check_array(X, dtype=None, ensure_all_finite=False, allow_nd=allow_nd)


def _numbered(groups: Any, n_rows: int) -> NDArray[np.intp] | None:
    if groups is None:
        return None
    shape = np.shape(groups)
    require(shape == (n_rows,), f"groups has shape {shape}; it needs one entry a row, {n_rows:,}")
    numbers = np.asarray(pd.factorize(pd.Series(groups))[0])
    require(numbers.min() >= 0, f"the group of row {numbers.argmin() + 1} is missing")
    return numbers
