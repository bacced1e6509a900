"""Working out a model's inputs from training data: its categories and its C type."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import EdgefernsError
from edgeferns.model.inputs import INPUT_TYPES, MAX_CATEGORIES, Inputs, category_limit
from edgeferns.model.values import as_numbers, as_table, columns_of, is_missing, spellings


def describe_inputs(
    X: Any, names: Sequence[str] | None, categorical: Collection[int], dtype: str | None
) -> Inputs:
    """Work out the inputs of training data: its categories, and a C type unless one is given."""
    table = as_table(X)
    labels = tuple(names or (f"x{index}" for index in range(table.shape[1])))
    categories, numeric = {}, []
    for index, values in enumerate(columns_of(table)):
        listed = index in categorical
        if (listed and not is_own_index(values)) or _is_mostly_text(values):
            categories[index] = _vocabulary(values, category_limit(dtype or "int16"))
        else:
            numeric.append(as_numbers(values, labels[index]))
    natural = _natural_type(numeric, bool(categories))
    if dtype in INPUT_TYPES[:-1] and dtype != natural:
        _check_whole(numeric, [n for i, n in enumerate(labels) if i not in categories], dtype)
    return Inputs(dtype or natural, labels, categories, named=names is not None)


def is_own_index(values: NDArray[Any]) -> bool:
    """Whether categories are small whole numbers, which C can take as they are."""
    if values.dtype.kind not in "biuf":
        return False
    known = values[~np.isnan(values)]
    return bool(((known >= 0) & (known <= MAX_CATEGORIES) & (known % 1 == 0)).all())


def _is_mostly_text(values: NDArray[Any]) -> bool:
    """A stray word among numbers is a fault, and must not turn them into categories."""
    if values.dtype.kind not in "OUS" or not any(isinstance(v, str | bytes) for v in values):
        return False
    import pandas as pd

    known = values[~is_missing(values)].astype(object)
    return bool(np.isnan(pd.to_numeric(known, errors="coerce").astype(float)).mean() > 0.5)


def _vocabulary(values: NDArray[Any], limit: int) -> tuple[str, ...]:
    """The commonest categories, sorted. The others will count as missing."""
    texts, rows = spellings(values)
    counts = np.bincount(rows[rows >= 0], minlength=len(texts))
    commonest = sorted(zip(-counts, texts, strict=True))[:limit]
    return tuple(sorted({text for _, text in commonest}))


def _natural_type(columns: list[NDArray[Any]], has_categories: bool) -> str:
    common = np.result_type(np.uint8 if has_categories else np.bool_, *{c.dtype for c in columns})
    if common.kind == "f":
        return "float32"
    if common.kind == "b":
        return "uint8"
    if common.itemsize <= 2:
        return common.name
    # A later sample may go beyond the training range, and must not wrap around in C.
    reach = max(max(-int(column.min()), int(column.max())) for column in columns)
    return "int16" if reach < 2**13 else "int32" if reach < 2**29 else "float32"


def _check_whole(columns: list[NDArray[Any]], names: list[str], dtype: str) -> None:
    limits = np.iinfo(dtype)
    for name, values in zip(names, columns, strict=True):
        with np.errstate(invalid="ignore"):
            misfits = values[(values < limits.min) | (values > limits.max) | (values % 1 != 0)]
        if len(misfits):
            raise EdgefernsError(f"{name!r} holds {misfits[0]}, which {dtype} cannot hold")
