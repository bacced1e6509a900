"""From a CatBoost model to a checked `Model`."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model import Model
from edgeferns.model.inputs import INPUT_TYPES
from edgeferns.model.inputs_fit import describe_inputs
from edgeferns.train.catboost.agreement import Agreement, agreement, probe_rows
from edgeferns.train.catboost.convert import to_model
from edgeferns.train.catboost.trees import Source, Trees


def import_catboost(source: Source, X: Any = None, *, input_type: str | None = None) -> Model:
    """The model in a .cbm file, or a fitted CatBoost model, as a `Model`.

    It is checked against CatBoost on the rows of X, or else on rows made from its borders, and a
    warning tells of any difference. The input type is float32, unless both the borders and X show
    that the features are whole numbers.
    """
    job = Import(source, input_type)
    if X is not None:
        job.use(X)
    if (result := job.check()).differing:
        warnings.warn(f"the import differs from CatBoost: {result}", stacklevel=2)
    return job.model


class Import:
    """The steps of `import_catboost`, for a caller that reads the data by the model's names."""

    def __init__(self, source: Source, input_type: str | None = None) -> None:
        require(
            input_type is None or input_type in INPUT_TYPES,
            f"the input type is {input_type!r}; choose from {', '.join(INPUT_TYPES)}",
        )
        self._trees, self._input_type = Trees.read(source), input_type
        self._rows: NDArray[Any] | None = None
        self.model = to_model(self._trees, input_type or "float32")

    def use(self, X: Any) -> None:
        """Take the rows to check on, and the input type from them."""
        rows = replace(self.model.inputs, dtype="float32").convert(X)
        require(len(rows), "the data has no rows")
        self._rows = rows
        # Trained on whole numbers, CatBoost puts every border at one or halfway between two.
        # One at the end of float32's range sets missing values apart, which only floats have.
        borders = np.array([border for tree in self._trees.trees for border in tree.borders])
        whole = (2 * borders % 1 == 0).all() and np.abs(borders).max() < 2**31
        if whole and self._input_type is None and (given := np.asarray(X)).dtype.kind in "biu":
            dtype = describe_inputs(given, None, (), None).dtype
            if np.dtype(dtype).itemsize < 4:  # CatBoost rounds wider ones to float32
                self.model = to_model(self._trees, dtype)

    def check(self, model: Model | None = None) -> Agreement:
        model = model or self.model
        rows = probe_rows(self._trees, model.inputs.dtype) if self._rows is None else self._rows
        return agreement(model, self._trees, rows)
