"""Arrays, lists and data frames as columns of numbers or of text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import EdgefernsError, require


def as_table(X: Any) -> Any:
    """A data frame as it is; anything else as an array in which numbers stay numbers."""
    if hasattr(X, "columns") or isinstance(X, np.ndarray):
        return X
    array = np.asarray(X)
    return np.asarray(X, dtype=object) if array.dtype.kind in "US" else array


def columns_of(table: Any) -> list[NDArray[Any]]:
    if hasattr(table, "columns"):
        return [np.asarray(table[name]) for name in table.columns]
    return list(table.T)


def as_numbers(values: NDArray[Any], name: str) -> NDArray[Any]:
    if values.dtype.kind in "biuf":
        return values
    require(values.dtype.kind in "OUS", f"{name!r} holds {values.dtype}, which is no feature type")
    try:
        return np.where(is_missing(values), np.nan, values.astype(object)).astype(np.float64)
    except ValueError as error:
        raise EdgefernsError(f"{name!r} should hold numbers: {error}") from None


def is_missing(values: NDArray[Any]) -> NDArray[np.bool_]:
    import pandas as pd  # slow to import, and numeric arrays never get here

    return np.asarray(pd.isna(values))


def spellings(values: NDArray[Any]) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct values as text, and each row's index among them (-1 if missing)."""
    import pandas as pd

    rows, distinct = pd.factorize(values)
    return list(map(spelled, distinct.tolist())), rows


def spelled(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
