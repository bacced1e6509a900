"""The ExtraFerns paper's tables and figures, and the speed of training beside ExtraTrees."""

import resource
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.model_selection import train_test_split

from benchmarks import datasets
from benchmarks.datasets import Data
from benchmarks.report import markdown
from edgeferns import ExtraFernsClassifier, RFernsClassifier
from edgeferns.train.extra import PaperCost, paper_cost

DEPTHS = (15, 20, 25)
ESTIMATORS = {
    "ExtraFerns": ExtraFernsClassifier,
    "random forest": RandomForestClassifier,
    "extra trees": ExtraTreesClassifier,
    "rFerns": RFernsClassifier,
}
Row = Sequence[object]


@dataclass(frozen=True)
class Fit:
    accuracy: float  # percent
    cost: PaperCost


class Study:
    """Fits each setting once on one data set."""

    def __init__(self, data: Data, n_ferns: int, n_trees: int, n_jobs: int) -> None:
        self.data, self.n_ferns, self._n_trees, self._n_jobs = data, n_ferns, n_trees, n_jobs
        self._fitted = cache(self._fit)

    def fit(self, name: str = "ExtraFerns", depth: int = 15, **options: Any) -> Fit:
        return self._fitted(name, depth, **{key: value for key, value in options.items() if value})

    def _fit(self, name: str, depth: int, **options: Any) -> Fit:
        data, ferns = self.data, "Ferns" in name
        size = {"n_ferns": self.n_ferns, "depth": depth}
        size = size if ferns else {"n_estimators": self._n_trees, "max_depth": depth}
        estimator = ESTIMATORS[name](**size | options, n_jobs=self._n_jobs, random_state=0)
        accuracy = estimator.fit(data.X_train, data.y_train).score(data.X_test, data.y_test)
        print(data.name, name, depth, options, accuracy, file=sys.stderr, flush=True)
        return Fit(round(100 * accuracy, 1), paper_cost(estimator, len(data.y_train)))

    def validated(self, depth: int, projection: int) -> float:
        X, held_X, y, held_y = train_test_split(
            self.data.X_train, self.data.y_train, test_size=1 / 6, random_state=0
        )
        few = ExtraFernsClassifier(self.n_ferns // 10, depth, projection=projection, random_state=0)
        return float(few.set_params(n_jobs=self._n_jobs).fit(X, y).score(held_X, held_y))

    def compared(self, depth: int) -> list[Fit]:
        return [self.fit(name, depth) for name in ESTIMATORS if depth == 15 or name != "rFerns"]


def table_4(study: Study) -> Iterator[Row]:
    yield "baseline", "bootstrap", "Dirichlet 0.1", "Dirichlet 1"
    variants: list[dict[str, Any]] = [{}, {"bootstrap": True}, {"dirichlet": 0.1}, {"dirichlet": 1}]
    yield [study.fit(**variant).accuracy for variant in variants]


def table_5(study: Study) -> Iterator[Row]:
    yield "depth", *ESTIMATORS
    for depth in DEPTHS:
        yield depth, *(fit.accuracy for fit in study.compared(depth))


def table_6(study: Study) -> Iterator[Row]:
    yield "depth", *ESTIMATORS
    for depth in DEPTHS:
        yield depth, *(f"{fit.cost.leaves:,.0f}" for fit in study.compared(depth))


def table_9(study: Study) -> Iterator[Row]:
    yield "measure", *ESTIMATORS
    costs, rows = [fit.cost for fit in study.compared(15)], len(study.data.y_train)
    yield "case 2: values a row", *(round(cost.fetches[2] / rows) for cost in costs)
    yield "case 3: times rFerns", *(round(cost.fetches[3] / (15 * rows)) for cost in costs)
    yield "model KiB", *(round(cost.model_bytes / 1024) for cost in costs)
    yield "case 2: microjoules", *(round(cost.energy() * 1e6) for cost in costs)


def table_10(study: Study) -> Iterator[Row]:
    """The paper gives the best of its values of E. Here validation rows choose it."""
    yield "depth", "none", "E = 2", "chosen E", "its accuracy"
    for depth in (15, 25):
        best = max((2, 3, 4, 5), key=partial(study.validated, depth))
        plain, pairs, chosen = (study.fit(depth=depth, projection=e).accuracy for e in (0, 2, best))
        yield depth, plain, pairs, best, chosen


def table_11(study: Study) -> Iterator[Row]:
    shares = (0, 0.25, 0.5, 0.75, 1)
    yield shares
    yield [study.fit(pair_share=share).accuracy for share in shares]


def figure_4(study: Study) -> Iterator[Row]:
    updates, few = (1, 10, 30, 50), study.n_ferns // 5
    yield "R", *(f"U = {count}" for count in updates)
    for reach in (2, 8, 16):
        fits = [study.fit(n_ferns=few, search_range=reach, n_updates=u) for u in updates]
        yield reach, *(fit.accuracy for fit in fits)


def figure_8(study: Study) -> Iterator[Row]:
    terms = (0, 2, 4, 7, 10)
    yield "depth", "projection", *(f"E = {count}" if count else "none" for count in terms)
    for depth in (15, 25):
        for kind in ("modified", "sparse"):
            options: dict[str, Any] = {"n_ferns": study.n_ferns // 10, "depth": depth}
            sparse = kind == "sparse"
            fits = [
                study.fit(**options, projection=e, sparse_projection=e and sparse) for e in terms
            ]
            yield depth, kind, *(fit.accuracy for fit in fits)


def speed(study: Study) -> Iterator[Row]:
    """Whole calls of `fit`, by the clock."""
    X, y, count = study.data.X_train, study.data.y_train, study.n_ferns

    def seconds(estimator: Any, rows: int = len(y), **options: Any) -> float:
        start = time.perf_counter()
        clone(estimator).set_params(**options).fit(X[:rows], y[:rows])
        return time.perf_counter() - start

    ferns = ExtraFernsClassifier(count, n_jobs=1, random_state=0)
    trees = ExtraTreesClassifier(max(count // 25, 1), max_depth=15, random_state=0)
    seconds(ferns, 100)  # compiles
    fern, tree = seconds(ferns) / count, seconds(trees) / trees.n_estimators
    with ProcessPoolExecutor(1, get_context("forkserver")) as fresh:
        peak = fresh.submit(_peak_bytes, clone(ferns).set_params(depth=25), study.data).result()
    yield "ms a fern", "ms a tree", "ratio", "gain of 2 cores", "10x the rows", "GB at depth 25"
    ratios = (fern * count / seconds(ferns, **o) for o in ({"n_jobs": 2}, {"rows": len(y) // 10}))
    yield [round(x, 2) for x in (1e3 * fern, 1e3 * tree, tree / fern, *ratios, peak / 1e9)]


def _peak_bytes(estimator: Any, data: Data) -> int:
    estimator.set_params(n_jobs=2).fit(data.X_train, data.y_train)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


_ALL = (table_4, table_5, table_6, table_9, table_10, table_11, figure_4, figure_8, speed)
PARTS: dict[str, Callable[[Study], Iterator[Row]]] = {part.__name__: part for part in _ALL}


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.extra_ferns", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="of .npz files (default: use OpenML)")
    parser.add_argument("--data", nargs="+", default=["mnist", "fashion_mnist"])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--ferns", type=int, default=1000)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    folder, names = options.folder, options.data
    sets = datasets.from_folder(folder, names) if folder else datasets.from_openml(names)
    studies = [Study(data, options.ferns, options.trees, options.jobs) for data in sets]
    for part in options.parts:
        rows: list[Row] = []
        for study in studies:
            header, *figures = PARTS[part](study)
            rows += [(study.data.name, *row) for row in figures]
        print(f"\n{part}\n\n{markdown([('data', *header), *rows])}", flush=True)


if __name__ == "__main__":
    main()
