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
    arrays, part = _load(path, "train", options.groups, options.goal)
    X, names, log = arrays["X"], _names(arrays), options.log
    require(X.ndim < 4, f"X has shape {X.shape}; images are for the fern networks of edgeferns.nn")
    require(set(options.groups) <= set(arrays), f"the file has no array {''.join(options.groups)}")
    target = _target(arrays, options.goal, training=True)
    if X.ndim == 2 and log.window:
        data = cutting.with_classes(_cut(arrays, options.groups, target, log, training=True))
        data = replace(data, channels=names)
    elif X.ndim == 3:
        require(log.window in (None, X.shape[1]), f"X holds windows of {X.shape[1]:,} samples")
        log = replace(log, window=X.shape[1], period=_period(arrays))
        data = replace(_rows(arrays, options.groups, target), channels=names, log=log)
    else:
        data = _rows(arrays, options.groups, target)
        categorical = {*np.flatnonzero(arrays.get("is_categorical", ())).tolist()}
        categorical |= {locate(each, names or [""] * X.shape[1]) for each in options.categorical}
        table = pd.DataFrame(data.X, columns=names, copy=False) if names else data.X
        data = replace(data, X=table, categorical=tuple(sorted(categorical)))
    goal = target.goal if target else options.goal
    return replace(data, goal=goal, group_columns=tuple(options.groups), part=part)


def read_for_model(path: Path, expected: Expected) -> Dataset:
    goal, training, groups = expected.goal, expected.training, expected.groups
    arrays, part = _load(path, "train" if training else "test", groups, goal)
    target = _target(arrays, goal, training) if goal else None
    X, names, window = arrays["X"], _names(arrays), expected.log.window
    if names and expected.named and names != tuple(expected.features) and (X.ndim == 2 or window):
        X = arrays["X"] = X[..., find_columns(expected.features, names)]
    if window and X.ndim == 2 and X.shape[1] == len(expected.features):
        arrays["feature_names"] = np.array(expected.features)
        return replace(_cut(arrays, groups, target, expected.log, training), part=part)
    return replace(_rows(arrays, groups, target), part=part, log=expected.log)


def _groupings(arrays: Arrays, chosen: Collection[str]) -> dict[str, NDArray[np.intp]]:
    keys = (key for key in (*chosen, *_GROUPS) if key in arrays)
    return {groups_of([key]): pd.factorize(arrays[key])[0] for key in keys}


def _rows(arrays: Arrays, groups: Collection[str], target: Target | None) -> Dataset:
    rows = target.present if target and not target.present.all() else slice(None)
    held_out = "stretches of the windows" if arrays["X"].ndim == 3 else "rows"
    data = Dataset(arrays["X"][rows], None, held_out=held_out)
    data = target.answering(data) if target else data
    for name, codes in _groupings(arrays, groups).items():
        if len(np.unique(codes[rows])) > 1:
            return replace(data, groups=codes[rows], held_out=name)
    return data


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


def _cut(
    arrays: Arrays, groups: Collection[str], target: Target | None, log: LogFormat, training: bool
) -> Dataset:
    X, found = arrays["X"], _groupings(arrays, groups)
    require(X.dtype.kind in "biuf", f"X holds {X.dtype}, and a log needs numbers")
    firsts = np.any([np.arange(len(X)) == 0, *map(changes, found.values())], axis=0)
    names = _names(arrays) or tuple(f"x{index}" for index in range(X.shape[1]))
    samples = X if X.itemsize <= 4 else cutting.as_samples(X.T)
    stream = Stream(samples, names, lambda row: f"row {row + 1}", firsts, firsts)
    data = cutting.cut(stream, target, log)
    data = replace(data, log=replace(data.log, period=_period(arrays)))
    chosen = dict(list(found.items())[: len(groups)])
    return cutting.for_training(data, chosen, found) if training else data


def _load(path: Path, part: str, groups: Collection[str], goal: Goal | None) -> tuple[Arrays, str]:
    """The arrays without their suffix, and X's name if it has one."""
    needs_labels = goal is not None and goal.task != ANOMALY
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
            arrays[name].size == len(X) or (name == "y" and not goal),
            f"{keys[name]} needs one label for each of {len(X)} rows",
        )
    by_row = {name: values.ravel() for name, values in arrays.items() if values.size == len(X)}
    return {"X": X, **shared, **by_row}, keys["X"] if suffix else ""
