"""Models trained for speed beside emlearn's inline forests, and the host beside CatBoost."""

import sys
import timeit
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import Data
from benchmarks.peer_emlearn import measure_emlearn
from benchmarks.report import markdown
from edgeferns import FernClassifier, import_catboost
from edgeferns.measure import verify
from edgeferns.measure.tools import CHIPS
from edgeferns.model import Model
from edgeferns.model.cost import mean_instructions, parse_bytes

Row = Sequence[object]

_OTHER_CHIPS_ROWS = 2000
_HOST_ROWS = 100_000
_CATBOOST_ROWS = 3000  # to train on: the trees' number and depth set the speed, not their merit


def chips(data: Data, options: Namespace) -> Iterator[Row]:
    yield "data", "model", "accuracy", "flash", "promised mean", *CHIPS
    budgets: list[dict[str, Any]] = [{"flash": options.flash, "optimize": "speed"}]
    budgets += [budgets[0] | {"instructions": count} for count in options.instructions]
    for budget in [*budgets, {"flash": 8192}][: len(budgets) + options.default]:
        classifier = FernClassifier(
            **budget, categorical_features=data.categorical, n_jobs=options.jobs, random_state=0
        )
        model = classifier.fit(data.X_train, data.y_train).model_
        accuracy = f"{100 * classifier.score(data.X_test, data.y_test):.1f}"
        flash, counts = zip(*(_measured(model, data, chip) for chip in CHIPS), strict=True)
        name = ", ".join(f"{key}={value}" for key, value in budget.items())
        yield data.name, name, accuracy, flash[0], f"{mean_instructions(model):,}", *counts
    if options.peer_flash:
        (peer,) = measure_emlearn(data, [options.peer_flash], inline=True)
        figures = f"{100 * peer.accuracy:.1f}", f"{peer.flash:,}", "", f"{peer.instructions:,}"
        yield data.name, "emlearn, inline", *figures, *[""] * (len(CHIPS) - 1)


def _measured(model: Model, data: Data, chip: str) -> tuple[str, str]:
    verdict = verify(model, data.X_test[: None if chip == CHIPS[0] else _OTHER_CHIPS_ROWS], chip)
    verdict.require_equal()
    cost = verdict.footprint
    assert cost is not None
    return f"{cost.flash:,}", f"{cost.instructions:,} / {cost.most_instructions:,}"


def host(data: Data, options: Namespace) -> Iterator[Row]:
    """Microseconds a row. CatBoost is given the order of rows or columns that suits it best."""
    from catboost import CatBoostClassifier

    yield "data", "threads", "CatBoost", "edgeferns", "ratio", "one row"
    rows = np.random.default_rng(0).permutation(len(data.y_train))[:_CATBOOST_ROWS]
    peer = CatBoostClassifier(
        options.trees, verbose=False, allow_writing_files=False, thread_count=options.jobs
    ).fit(data.X_train[rows].astype(np.float32), data.y_train[rows])
    model = import_catboost(peer)
    X = np.resize(data.X_test.astype(np.float32), (_HOST_ROWS, data.X_test.shape[1]))
    one = _microseconds(partial(model.predict, X[:1]), 200)
    for threads in (1, 2):
        scores = partial(peer.predict, prediction_type="RawFormulaVal", thread_count=threads)
        theirs = min(_microseconds(partial(scores, each)) for each in (X, np.asfortranarray(X)))
        ours = _microseconds(partial(model.scores, X, threads))
        times = (f"{time / len(X):.2f}" for time in (theirs, ours))
        yield data.name, threads, *times, f"{theirs / ours:.1f}", round(one)


def _microseconds(call: Callable[[], object], number: int = 1) -> float:
    return min(timeit.repeat(call, number=number, repeat=5)) / number * 1e6


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("part", choices=["chips", "host"])
    parser.add_argument("folder", type=Path, help="of .npz files")
    parser.add_argument("--data", nargs="+", default=["letter", "fashion_mnist", "mnist"])
    parser.add_argument("--flash", type=parse_bytes, default="32k")
    parser.add_argument("--instructions", nargs="*", type=int, default=[], help="further budgets")
    parser.add_argument("--default", action="store_true", help="add the default 8 KiB model")
    parser.add_argument("--peer-flash", type=parse_bytes, default="128k", help="0 skips emlearn")
    parser.add_argument("--trees", type=int, default=1000, help="CatBoost's")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    table: list[Row] = []
    for data in datasets.from_folder(options.folder, options.data):
        heading, *rows = (chips if options.part == "chips" else host)(data, options)
        print(*rows, sep="\n", file=sys.stderr, flush=True)
        table = [heading, *table[1:], *rows]
    print(markdown(table))


if __name__ == "__main__":
    main()
