"""The input checks of an estimator that takes windows as well as rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.train.base import ModelEstimator
from edgeferns.train.task import Task
from edgeferns.train.windows.candidates import describe_windows


class WindowEstimator(ModelEstimator):
    _takes_windows = True

    def _described(self, X: Any, y: NDArray[Any] | None = None) -> Task:
        if X.ndim == 2:
            return super()._described(X, y)
        require(X.ndim == 3, f"X has shape {X.shape}; windows are (windows, time, channels)")
        require(self.categorical_features is None, "windows hold no categorical features")
        inputs = describe_windows(X, self.input_type)
        y = np.zeros(len(X), np.intp) if y is None else y
        return Task(inputs, (), frozenset(), inputs.convert(X), y, np.ones(len(X)))
