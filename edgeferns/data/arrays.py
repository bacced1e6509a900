"""NumPy .npz files: X_train and y_train for training, X_test and y_test otherwise, or X and y."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgeferns.data.dataset import Dataset, Expected, TrainingOptions, locate
from edgeferns.errors import EdgefernsError, require


def read_for_training(path: Path, options: TrainingOptions) -> Dataset:
    require(not (options.target or options.drop), "an .npz file takes no --target or --drop")
    arrays = _load(path, "train", needs_labels=True)
    X = arrays["X"]
    names = [str(name) for name in arrays.get("feature_names", ())]
    named = len(set(names)) == len(names) == X.shape[1]
    categorical = {*np.flatnonzero(arrays.get("is_categorical", ())).tolist()}
    for reference in options.categorical:
        categorical.add(locate(reference, names if named else [""] * X.shape[1]))
    table = pd.DataFrame(X, columns=names, copy=False) if named else X
    return Dataset(table, arrays["y"], categorical=tuple(sorted(categorical)))


def read_for_model(path: Path, expected: Expected) -> Dataset:
    arrays = _load(
        path, "train" if expected.training else "test", needs_labels=bool(expected.labels)
    )
    X, names = arrays["X"], [str(name) for name in arrays.get("feature_names", ())]
    reordered = len(names) == X.shape[1] and names != list(expected.features)
    return Dataset(pd.DataFrame(X, columns=names) if reordered else X, arrays.get("y"))


def _load(path: Path, part: str, needs_labels: bool) -> dict[str, NDArray[Any]]:
    require(path.stat().st_size, "the file is empty")
    require(zipfile.is_zipfile(path), "this is not an .npz file, or it is truncated")
    try:
        with np.load(path) as file:
            suffix = f"_{part}" if f"X_{part}" in file else ""
            keys = {"X": f"X{suffix}", "y": f"y{suffix}"}
            keys |= {key: key for key in ("feature_names", "is_categorical")}
            arrays = {name: file[key] for name, key in keys.items() if key in file}
    except (ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise EdgefernsError(f"the arrays cannot be read: {error}") from None
    require("X" in arrays, f"the file has no array X_{part} or X")
    X = arrays["X"]
    require(X.ndim == 2 and X.size, f"{keys['X']} has shape {X.shape}; it needs rows of features")
    if needs_labels:
        require("y" in arrays, f"the file has no array {keys['y']}")
        require(
            arrays["y"].size == len(X), f"{keys['y']} needs one label for each of {len(X)} rows"
        )
        arrays["y"] = arrays["y"].ravel()
    return arrays
