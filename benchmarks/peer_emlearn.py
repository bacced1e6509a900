"""emlearn's trees and forests, compiled and run on the same emulated Cortex-M0.

The scaling of the inputs to integers is done in Python, and not counted against emlearn.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from benchmarks.datasets import Data
from benchmarks.result import Result
from edgeferns.measure.chip import INPUT, Chip
from edgeferns.measure.tools import ARM_GCC

_ENTRIES = """
#include "model.h"
static int predict(const {type} *x) {{ return model_predict(x, {features}); }}
__attribute__((section(".entries"), used)) int (*const entries[])(const {type} *) = {{predict}};
"""
_BYTES_A_LEAF = 10  # a first guess; the compiled size then corrects it
_RUNTIME_BYTES = 2700  # of the loadable form


@dataclass(frozen=True)
class Setting:
    kind: Any
    trees: int
    method: str  # "inline" takes hard votes; "loadable" averages probabilities of 3 bits

    def fit(self, X: NDArray[Any], y: NDArray[Any], leaves: float, n_jobs: int) -> Any:
        share = 0.15 if X.shape[1] > 200 else 1.0 if self.kind is ExtraTreesClassifier else 0.3
        return self.kind(
            self.trees,
            criterion="entropy",
            max_leaf_nodes=int(np.clip(leaves / self.trees, 2, len(y))),
            max_features=None if self.trees == 1 else share,
            bootstrap=False,
            n_jobs=n_jobs,
            random_state=0,
        ).fit(X, y)

    def validate(self, parts: list[NDArray[Any]], budget: int) -> float:
        X_fit, X_held, y_fit, y_held = parts
        loadable = self.method == "loadable"
        leaves = budget / _BYTES_A_LEAF
        forest = self.fit(X_fit, y_fit, leaves, 1)
        for _ in range(3 * loadable):
            leaves *= (budget - _RUNTIME_BYTES) / _loadable_bytes(forest)
            forest = self.fit(X_fit, y_fit, leaves, 1)
        odds = np.array([tree.predict_proba(X_held) for tree in forest.estimators_])
        votes = odds if loadable else odds == odds.max(axis=2, keepdims=True)
        return float(np.mean(forest.classes_[votes.sum(axis=0).argmax(axis=1)] == y_held))


def _loadable_bytes(forest: Any) -> int:
    """Eight bytes a split, and a byte a class for each distinct leaf."""
    trees = [tree.tree_ for tree in forest.estimators_]
    leaves = np.vstack([tree.value[tree.children_left < 0, 0] for tree in trees])
    return int(8 * len(leaves) + np.unique(np.rint(7 * leaves), axis=0).size)


def measure_emlearn(data: Data, budgets: Sequence[int], inline: bool = False) -> list[Result]:
    """The most accurate setting at each budget; if `inline`, of the quick form alone."""
    data = Data(data.name, *_as_integers(data))
    parts, results = data.tuning_split(), []
    for budget in budgets:
        counts = [n for n in (1, 3, 6, 12, 24) if budget / 2**15 <= n <= budget / 2**9]
        loads = not inline and data.X_train.shape[1] <= 127 and budget >= 2**13
        methods = ["inline", "loadable"][: 1 + loads]
        kinds = (RandomForestClassifier, ExtraTreesClassifier)
        settings = [Setting(*choice) for choice in product(kinds, counts, methods)]
        scores = Parallel(-1, prefer="threads")(
            delayed(s.validate)(parts, budget) for s in settings
        )
        results.append(_measure(data, settings[int(np.argmax(scores))], budget))
    return results


def _as_integers(data: Data) -> tuple[NDArray[Any], ...]:
    """Bytes stay as they are. Other columns become their rank among 255 quantiles."""
    train, test = data.X_train, data.X_test
    if train.dtype != np.uint8:
        edges = np.nanquantile(train, np.linspace(0, 1, 255), axis=0).T
        train, test = (
            np.column_stack(list(map(np.searchsorted, edges, X.T))).astype(np.uint8)
            for X in (train, test)
        )
    return train, data.y_train, test, data.y_test


def _measure(data: Data, setting: Setting, budget: int) -> Result:
    """Train on all rows, with as many leaves as fit."""
    dtype = np.dtype("int16" if setting.method == "loadable" else "uint8")
    leaves, fitting = budget / _BYTES_A_LEAF, None
    for attempt in range(20):
        start = time.perf_counter()
        forest = setting.fit(data.X_train, data.y_train, leaves, -1)
        seconds = time.perf_counter() - start
        grown = sum(tree.get_n_leaves() for tree in forest.estimators_)
        chip = _compile(forest, setting.method, dtype)
        if chip.flash_bytes <= budget:
            fitting = chip, seconds, grown
            if attempt >= 2 or chip.flash_bytes > 0.9 * budget or grown < 0.9 * leaves:
                break
        leaves = grown * 0.97 * budget / chip.flash_bytes
    assert fitting
    chip, seconds, grown = fitting
    samples, answers = data.X_test.astype(dtype), []
    for sample in samples:
        chip.write(INPUT, sample)
        answers.append(chip.call(0, INPUT))
    accuracy, cost = float(np.mean(data.y_test == answers)), chip.footprint(samples)
    settings = f"{setting.kind.__name__}, {setting.trees} trees, {grown} leaves, {setting.method}"
    figures = (cost.flash, cost.instructions, cost.ram, seconds)
    return Result(data.name, "emlearn", budget, accuracy, *figures, settings)


def _compile(forest: Any, method: str, dtype: np.dtype[Any]) -> Chip:
    with np.errstate():  # importing emlearn makes floating-point warnings raise
        import emlearn

    for tree in forest.estimators_:  # emlearn would turn x <= 3.5 into x < 3
        tree.tree_.threshold[:] = np.floor(tree.tree_.threshold) + 1
    bits = 3 if method == "loadable" else 0
    converted = emlearn.convert(forest, method=method, dtype=f"{dtype.name}_t", leaf_bits=bits)
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "model.h").write_text(converted.save(name="model"))
        source = _ENTRIES.format(type=f"{dtype.name}_t", features=forest.n_features_in_)
        (folder / "main.c").write_text(source)
        return Chip(folder / "main.c", ARM_GCC, f"-I{emlearn.includedir}")
