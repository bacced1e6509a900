"""FernRegressor beside a random forest of 200 trees and no budget, in R² on test rows."""

import time
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import train_test_split

from edgeferns import FernRegressor
from edgeferns.measure import verify

Split = list[Any]  # X_train, X_test, y_train, y_test


def split(*arrays: Any, rows: int) -> Split:
    return list(train_test_split(*arrays, train_size=rows, random_state=1))


def skewed() -> Split:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 6))
    return split(
        X, np.exp(X[:, 0] + X[:, 1] * (X[:, 2] > 0) / 2 + rng.normal(0, 0.1, 6000)), rows=2000
    )


def outliers() -> Split:
    """One training target in fifty is far off."""
    X, y = datasets.make_friedman1(4000, noise=1, random_state=1)
    y[:1000:50] += np.random.default_rng(0).normal(0, 100, 20)
    return [X[:1000], X[1000:], y[:1000], y[1000:]]


def steps() -> Split:
    """No noise, and edges that a tree can place exactly."""
    X = np.random.default_rng(0).random((6000, 4))
    a, b, c, d = X.T
    return split(X, 5.0 * (a > 0.3) * (b > 0.6) + 20.0 * (c > 0.95) * (d < 0.5), rows=2000)


def airfoil(folder: Path) -> Split:
    with np.load(folder / "airfoil.npz") as file:
        return [file[key] for key in ("X_train", "X_test", "y_train", "y_test")]


def one_column(path: Path, column: int, rows: int) -> Split:
    """A column of a table, from the others."""
    if path.suffix == ".npz":
        table = np.load(path)["X_train"]
    else:
        table = pd.read_csv(path, sep=";").to_numpy()
    return split(np.delete(table, column, axis=1), table[:, column].astype(float), rows=rows)


def tasks(folder: Path) -> dict[str, Callable[[], Split]]:
    friedman1, friedman2 = datasets.make_friedman1, datasets.make_friedman2
    linear = {"n_informative": 10, "noise": 20, "random_state": 0}
    return {
        "airfoil": lambda: airfoil(folder),
        "wine": lambda: one_column(folder / "csv/winequality-red.csv", -1, 1200),
        "letter": lambda: one_column(folder / "letter.npz", 8, 8000),
        "diabetes": lambda: split(*datasets.load_diabetes(return_X_y=True), rows=300),
        "friedman1": lambda: split(*friedman1(5000, noise=1, random_state=0), rows=2000),
        "friedman2": lambda: split(*friedman2(4000, random_state=0), rows=1000),
        "linear": lambda: split(*datasets.make_regression(4000, 50, **linear), rows=1000),
        "tiny": lambda: split(*friedman1(2000, 5, noise=1, random_state=2), rows=40),
        "skewed": skewed,
        "outliers": outliers,
        "steps": steps,
    }


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.regression", description=__doc__)
    parser.add_argument("folder", type=Path, help="for airfoil, wine and letter")
    parser.add_argument("--data", nargs="+", choices=tasks(Path()), default=list(tasks(Path())))
    parser.add_argument("--flash", default="8k")
    options = parser.parse_args()

    print(
        "| data | rows | edgeferns | forest | flash | instructions | CPU s |\n" + "|---" * 7 + "|"
    )
    for name in options.data:
        X, X_test, y, y_test = tasks(options.folder)[name]()
        start = time.process_time()
        ferns = FernRegressor(options.flash, n_jobs=1, random_state=0).fit(X, y)
        seconds = time.process_time() - start
        forest = RandomForestRegressor(200, random_state=0).fit(X, y)
        verdict = verify(ferns.model_, X_test[:200], "cortex-m0")
        verdict.require_equal()
        assert verdict.footprint
        scores = " | ".join(f"{each.score(X_test, y_test):.3f}" for each in (ferns, forest))
        cost = f"{verdict.footprint.flash:,} | {verdict.footprint.instructions:,}"
        print(f"| {name} | {len(y):,} | {scores} | {cost} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
