"""CPU time to train on one thread: FernClassifier beside CatBoost with its default settings."""

import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import numpy as np
from catboost import CatBoostClassifier

from benchmarks import datasets
from edgeferns import FernClassifier, import_catboost

_CATBOOST_TREES = 1000  # its default


def timed_fit(estimator: Any, data: datasets.Data) -> float:
    start = time.process_time()
    estimator.fit(data.X_train, data.y_train)
    return time.process_time() - start


def catboost(trees: int | None) -> Any:
    return CatBoostClassifier(trees, thread_count=1, verbose=False, allow_writing_files=False)


def catboost_cells(data: datasets.Data, trees: int | None) -> str:
    if trees:
        first, some = (timed_fit(catboost(count), data) for count in (1, trees + 1))
        return f"not run | {first + (some - first) / trees * (_CATBOOST_TREES - 1):,.0f}, estimated"
    seconds = timed_fit(peer := catboost(None), data)
    answers = peer.predict(data.X_test).ravel()
    agreement = np.mean(import_catboost(peer).predict(data.X_test) == answers)
    accuracy = 100 * np.mean(answers == data.y_test)
    return f"{accuracy:.1f} (its import agrees on {agreement:.2%}) | {seconds:,.0f}"


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.training_time", description=__doc__)
    parser.add_argument("folder", type=Path, help="of .npz files")
    parser.add_argument("--data", nargs="+", default=["letter", "fashion_mnist"])
    parser.add_argument("--flash", default="32k")
    parser.add_argument("--trees", type=int, help="estimate CatBoost's time from so many trees")
    options = parser.parse_args()

    print("| data | tool | accuracy, % | CPU s |\n|---|---|---|---|")
    for data in datasets.from_folder(options.folder, options.data):
        FernClassifier("1k").fit(data.X_train[:20], np.arange(20) % 2)  # compiles the kernels
        for tune in (False, True):
            ferns = FernClassifier(options.flash, tune=tune, n_jobs=1, random_state=0)
            seconds, tool = timed_fit(ferns, data), f"edgeferns {options.flash}, tune={tune}"
            accuracy = 100 * ferns.score(data.X_test, data.y_test)
            print(f"| {data.name} | {tool} | {accuracy:.1f} | {seconds:,.0f} |", flush=True)
        print(f"| {data.name} | CatBoost | {catboost_cells(data, options.trees)} |", flush=True)


if __name__ == "__main__":
    main()
