"""Window models beside a random forest on floating-point features of the same windows."""

from argparse import ArgumentParser
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from edgeferns import FernClassifier
from edgeferns.measure import verify

Arrays = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]  # windows, labels, subjects

LENGTH, HOP = 128, 64


def load(path: Path, part: str) -> Arrays:
    """A stream is cut within each stretch of one recording and one label."""
    with np.load(path) as file:
        X, y, subjects = (file[f"{name}_{part}"] for name in ("X", "y", "subject"))
        if X.ndim == 3:
            return X, y, subjects
        recordings = file[f"recording_{part}"]
    changes = np.flatnonzero((y[1:] != y[:-1]) | (recordings[1:] != recordings[:-1])) + 1
    stretches = zip([0, *changes], [*changes, len(y)], strict=True)
    starts = np.concatenate([np.arange(first, end - LENGTH + 1, HOP) for first, end in stretches])
    return X[starts[:, None] + np.arange(LENGTH)], y[starts], subjects[starts]


def float_features(X: NDArray[Any]) -> NDArray[Any]:
    """The same statistics for every channel and pair, with bands of half an octave."""
    centred = X - X.mean(axis=1, keepdims=True)
    deviations = X.std(axis=1) + 1e-9
    power = np.abs(np.fft.rfft(centred * np.hanning(X.shape[1])[:, None], axis=1)) ** 2
    edges = np.unique(np.rint(2 ** np.arange(0, np.log2(X.shape[1] / 2), 0.5)).astype(int))
    correlations = [
        (centred[:, :, a] * centred[:, :, b]).mean(axis=1) / deviations[:, a] / deviations[:, b]
        for a, b in combinations(range(X.shape[2]), 2)
    ]
    steps, crossings = np.abs(np.diff(X, axis=1)), np.diff(centred < 0, axis=1)
    bands = np.add.reduceat(power, edges, axis=1).reshape(len(X), -1)
    plain = X.mean(1), deviations, X.min(1), X.max(1), steps.mean(1), crossings.sum(1)
    return np.column_stack([*plain, *correlations, bands])


def compare(path: Path, budgets: list[str], seeds: list[int]) -> Iterator[tuple[Any, ...]]:
    (X, y, subjects), (X_test, y_test, _) = load(path, "train"), load(path, "test")
    for seed in seeds:
        for budget in budgets:
            start = process_time()
            ours = FernClassifier(budget, hop=HOP, n_jobs=1, random_state=seed)
            model = ours.fit(X, y, groups=subjects).model_
            seconds = process_time() - start
            verdict = verify(model, X_test[::20], "cortex-m0", probes=16)
            verdict.require_equal()
            assert verdict.footprint and model.window
            cost, name = (
                verdict.footprint,
                f"edgeferns {budget}, {len(model.window.features)} features",
            )
            figures = (f"{n:,}" for n in (cost.flash, cost.ram, cost.most_instructions))
            yield name, seed, f"{ours.score(X_test, y_test):.1%}", *figures, f"{seconds:.0f}"
        start = process_time()
        features = float_features(X)
        forest = RandomForestClassifier(100, random_state=seed).fit(features, y)
        seconds, accuracy = process_time() - start, forest.score(float_features(X_test), y_test)
        nodes = f"{sum(tree.tree_.node_count for tree in forest.estimators_):,} nodes"
        name = f"100-tree forest, {features.shape[1]} features"
        yield name, seed, f"{accuracy:.1%}", nodes, "", "", f"{seconds:.0f}"


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.windows", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help=".npz files with subject_train")
    parser.add_argument("--budgets", nargs="+", default=["8k"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    options = parser.parse_args()
    print("| data | model | seed | accuracy | flash | RAM | instructions | training, CPU s |")
    print("|---" * 8 + "|")
    for path in options.files:
        for row in compare(path, options.budgets, options.seeds):
            print(f"| {path.stem} | {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main()
