"""NumPy .npz files: X_train and y_train for training, X_test and y_test otherwise, or X and y."""

import zipfile
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgeferns.data import cutting
from edgeferns.data.columns import groups_of
from edgeferns.data.dataset import (
    ANOMALY,
    Dataset,
    Expected,
    Goal,
    LogFormat,
    TrainingOptions,
    locate,
)
from edgeferns.data.recordings import Stream, changes
from edgeferns.data.targets import Target, settle
from edgeferns.errors import EdgefernsError, require
from edgeferns.names import find_columns

Arrays = dict[str, NDArray[Any]]

_GROUPS = ("groups", "group", "subject", "session", "recording")  # the coarsest first
_SHARED = ("feature_names", "is_categorical", "sample_rate_hz")


def read_for_training(path: Path, options: TrainingOptions) -> Dataset:
    require(not (options.target or options.drop), "an .npz file takes no --target or --drop")
    require(len(options.groups) < 2, "an .npz file takes one --group")
    arrays = _load(path, "train", options.groups, needs_labels=options.goal.task != ANOMALY)
    X, names, log = arrays["X"], _names(arrays), options.log
    require(X.ndim < 4, f"X has shape {X.shape}; images are for the fern networks of edgeferns.nn")
    require(set(options.groups) <= set(arrays), f"the file has no array {''.join(options.groups)}")
    target = _target(arrays, options.goal, training=True)
    keys = tuple(dict.fromkeys(key for key in (*options.groups, *_GROUPS) if key in arrays))
    groupings = {groups_of([key]): pd.factorize(arrays[key])[0] for key in keys}
    if X.ndim == 2 and log.window:
        data = replace(_cut(arrays, keys, target, log), channels=names, group_columns=keys)
        chosen = dict(list(groupings.items())[: len(options.groups)])
        data = data if target else replace(data, goal=options.goal)
        return cutting.for_training(data, chosen, groupings)

    rows = target.present if target and not target.present.all() else slice(None)
    data = Dataset(X[rows], None, goal=options.goal)
    data = target.answering(data) if target else data
    if X.ndim == 3:
        require(log.window in (None, X.shape[1]), f"X holds windows of {X.shape[1]:,} samples")
        log = replace(log, window=X.shape[1], period=_period(arrays))
        data = replace(data, channels=names, log=log, held_out="stretches of the windows")
    else:
        categorical = {*np.flatnonzero(arrays.get("is_categorical", ())).tolist()}
        categorical |= {locate(each, names or [""] * X.shape[1]) for each in options.categorical}
        table = pd.DataFrame(data.X, columns=names, copy=False) if names else data.X
        data = replace(data, X=table, categorical=tuple(sorted(categorical)))
    for name, groups in groupings.items():
        if len(np.unique(groups[rows])) > 1:
            return replace(data, groups=groups[rows], held_out=name)
    return data


def read_for_model(path: Path, expected: Expected) -> Dataset:
    part, goal = "train" if expected.training else "test", expected.goal
    arrays = _load(path, part, expected.groups, bool(goal) and not expected.needs_no_labels)
    target = _target(arrays, goal, expected.training) if goal else None
    X, names, window = arrays["X"], _names(arrays), expected.log.window
    if names and expected.named and names != tuple(expected.features) and (X.ndim == 2 or window):
        X = arrays["X"] = X[..., find_columns(expected.features, names)]
    if window and X.ndim == 2 and X.shape[1] == len(expected.features):
        keys = [key for key in (*expected.groups, *_GROUPS) if key in arrays]
        return _cut(
            arrays | {"feature_names": np.array(expected.features)}, keys, target, expected.log
        )
    if not target:
        return Dataset(X, None)
    return target.answering(Dataset(X if target.present.all() else X[target.present], None))


def _names(arrays: Arrays) -> tuple[str, ...]:
    """Of the features or channels, if each has its own."""
    names = tuple(str(name) for name in np.ravel(arrays.get("feature_names", ())))
    return names if len(set(names)) == len(names) == arrays["X"].shape[-1] else ()


def _period(arrays: Arrays) -> float:
    rate = np.ravel(arrays.get("sample_rate_hz", ()))
    return 1 / float(rate[0]) if rate.size == 1 and rate.dtype.kind in "iuf" and rate[0] > 0 else 0


def _target(arrays: Arrays, goal: Goal, training: bool) -> Target | None:
    if "y" not in arrays:
        return None
    return settle(Target("y", arrays["y"], np.ones(len(arrays["y"]), bool), goal), training)


def _cut(arrays: Arrays, keys: Collection[str], target: Target | None, log: LogFormat) -> Dataset:
    X = arrays["X"]
    require(X.dtype.kind in "biuf", f"X holds {X.dtype}, and a log needs numbers")
    firsts = np.any([np.arange(len(X)) == 0, *(changes(arrays[key]) for key in keys)], axis=0)
    names = _names(arrays) or tuple(f"x{index}" for index in range(X.shape[1]))
    samples = X if X.itemsize <= 4 else cutting.as_samples(X.T)
    stream = Stream(samples, names, lambda row: f"row {row + 1}", firsts, firsts)
    data = cutting.cut(stream, target, log)
    return replace(data, log=replace(data.log, period=_period(arrays)))


def _load(path: Path, part: str, groups: Collection[str], needs_labels: bool) -> Arrays:
    require(path.stat().st_size, "the file is empty")
    require(zipfile.is_zipfile(path), "this is not an .npz file, or it is truncated")
    try:
        with np.load(path) as file:
            suffix = f"_{part}" if f"X_{part}" in file else ""
            keys = {name: f"{name}{suffix}" for name in ("X", "y", *_GROUPS, *groups)}
            arrays = {name: file[key] for name, key in keys.items() if key in file}
            shared = {key: file[key] for key in _SHARED if key in file}
    except (ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise EdgefernsError(f"the arrays cannot be read: {error}") from None
    require("X" in arrays, f"the file has no array X_{part} or X")
    X = arrays.pop("X")
    require(X.ndim > 1 and X.size, f"{keys['X']} has shape {X.shape}; it needs rows of features")
    require("y" in arrays or not needs_labels, f"the file has no array {keys['y']}")
    for name in {"y", *groups} & set(arrays):
        require(
            arrays[name].size == len(X) or not (needs_labels or name != "y"),
            f"{keys[name]} needs one label for each of {len(X)} rows",
        )
    return {"X": X, **shared} | {k: v.ravel() for k, v in arrays.items() if v.size == len(X)}
