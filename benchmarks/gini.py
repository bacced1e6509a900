"""Measure the training cores, and the Gini tree beside tuned C and scikit-learn."""

from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeClassifier

from benchmarks import datasets
from benchmarks.agrawal import agrawal
from benchmarks.gini_cortex import MAX_RECORDS, CortexGini
from edgeferns.emit.training_cores import gini_files, purity_files
from edgeferns.errors import require
from edgeferns.measure.design import Design
from edgeferns.measure.synthesis import place_and_route
from edgeferns.measure.training_cores import GiniCore, PurityCore, simulated_gini, simulated_purity
from edgeferns.train.extra.search import optimize_thresholds
from edgeferns.train.gini import GiniTreeClassifier
from edgeferns.train.gini.lists import bitmaps, presort

Tables = dict[str, tuple[NDArray[Any], NDArray[Any]]]
Rows = Iterator[Sequence[Any]]


def host(tables: Tables) -> Rows:
    yield "data", "rows", "leaves", "edgeferns, s", "scikit-learn, s", "times as fast"
    for name, (X, y) in tables.items():
        trees = GiniTreeClassifier(), DecisionTreeClassifier(random_state=0)
        ours, theirs = (_seconds(tree, X, y) for tree in trees)
        times = f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}"
        yield name, len(y), trees[0].get_n_leaves(), *times


def _seconds(tree: Any, X: NDArray[Any], y: NDArray[Any]) -> float:
    return min(repeat(lambda: tree.fit(X, y), number=1, repeat=3))


def logic(units: Sequence[int]) -> Rows:
    builds = [(f"gini, {n} units", gini_files(n), "ecp5", 100) for n in units]
    yield from _routed([*builds, ("purity", purity_files(), "ecp5", 50)])


def variants() -> Rows:
    small = gini_files(4, serial=True, byte_wide=True)
    yield from _routed(
        [
            ("gini, 4 units, 3 classes", gini_files(4, 3), "ecp5", 100),
            ("gini, 4 units, serial, byte-wide", small, "ice40", 12),
            ("gini, 4 units, serial, byte-wide", small, "gowin", 27),
            ("purity, depth 6, 512 samples", purity_files(6, 10, 512), "ice40", 12),
            ("purity, depth 8, 1,024 samples", purity_files(8, 10, 1024), "gowin", 27),
        ]
    )


def _routed(builds: Sequence[tuple[str, dict[str, str], str, int]]) -> Rows:
    yield "core", "family", "LUT4", "flip-flops", "multipliers", "block RAMs", "cells", "MHz"
    for name, files, family, mhz in builds:
        with TemporaryDirectory() as folder:
            used = place_and_route(Design.write(files, Path(folder)), family, mhz)
        parts = used.luts, used.flip_flops, used.multipliers, used.block_rams, used.logic_cells
        yield name, family, *parts, f"{used.fmax:.0f}"


@dataclass(frozen=True)
class Work:
    """Searches with their answers, and what they and all else take on the Cortex-M0+."""

    name: str
    searches: list[tuple[Any, Any]]
    searching: int
    rest: int = 0


def cycles(tables: Tables, units: Sequence[int], tree_rows: int) -> Rows:
    works = []
    with TemporaryDirectory() as folder:
        chip = CortexGini(Path(folder))
        for name, (X, y) in tables.items():
            works.append(_root(chip, name, X[:MAX_RECORDS], y[:MAX_RECORDS]))
            works.append(_whole_tree(chip, name, X[:tree_rows], y[:tree_rows]))
    columns = [_clocks(works, count) for count in units]
    yield "work", "search in C", "rest in C", *(f"{count} units" for count in units)
    for work, *clocks in zip(works, *columns, strict=True):
        gains = (f"{n:,} ({(work.searching + work.rest) / (n + work.rest):.1f}x)" for n in clocks)
        yield work.name, work.searching, work.rest, *gains


def _root(chip: CortexGini, name: str, X: NDArray[Any], y: NDArray[Any]) -> Work:
    job = bitmaps(presort(np.ascontiguousarray(X.T), y))
    instructions, split = chip.search(*job)
    return Work(f"{name}, root of {len(y):,} by {X.shape[1]}", [(job, split)], instructions)


def _whole_tree(chip: CortexGini, name: str, X: NDArray[Any], y: NDArray[Any]) -> Work:
    searches, costs = [], []

    def search(*job: Any) -> Any:
        instructions, split = chip.search(*job)
        searches.append((job, split))
        costs.append(instructions)
        return split

    tree = GiniTreeClassifier(split_search=search).fit(X, y).tree_
    same = np.array_equal(tree.counts, GiniTreeClassifier().fit(X, y).tree_.counts)
    splits = [split for _, split in searches if split]
    instructions, grown = chip.grow(X, y, len(splits))
    require(same and sorted(grown) == sorted(splits), "the C code grew another tree")
    name = f"{name}, tree of {len(y):,} by {X.shape[1]}"
    return Work(name, searches, sum(costs), instructions - sum(costs))


def _clocks(works: list[Work], units: int) -> list[int]:
    totals = []
    with simulated_gini(units, compiled=True) as simulator:
        core = GiniCore(simulator)
        for work in works:
            simulator.clocks.clear()
            require(all(core(*job) == split for job, split in work.searches), "the core differs")
            totals.append(sum(simulator.clocks))
    return totals


def purity(tables: Tables, reach: int = 8, updates: int = 30) -> Rows:
    yield "data", "clocks to load", "clocks to search", "samples moved", "clocks a move"
    with simulated_purity(compiled=True) as simulator:
        core = PurityCore(simulator)
        for name, (X, y) in tables.items():
            X, y = X[:4096, :8], y[:4096]
            codes = ((rankdata(X, "min", axis=0).T - 1) * 256 // len(y)).astype(np.uint8)
            start = np.random.default_rng(0).integers(0, 256, len(codes))
            core(codes, y, start, 2, reach, 0)
            found = core(codes, y, start, 2, reach, updates)
            loading, searching = simulator.clocks[-2], simulator.clocks[-1] - simulator.clocks[-2]
            moves, old = 0, start
            for _ in range(updates):
                new = optimize_thresholds(codes, y, old, 2, reach, 1)
                # A sample within reach crosses and comes back, and may then cross for good.
                moves += 2 * _crossings(codes, np.maximum(old - reach, 0), old + reach)
                moves += _crossings(codes, old, new)
                if np.array_equal(old, new):
                    break
                old = new
            require(np.array_equal(found, old), "the core differs")
            yield name, loading, searching, moves, f"{searching / moves:.2f}"


def _crossings(codes: NDArray[np.uint8], before: NDArray[Any], after: NDArray[Any]) -> int:
    return int(np.sum((codes > before[:, None]) != (codes > after[:, None])))


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.gini", description=__doc__)
    names = ["host", "logic", "variants", "cycles", "purity"]
    parser.add_argument("folder", nargs="?", type=Path, help="of .npz files (default: use OpenML)")
    parser.add_argument("--data", nargs="+", default=["magic"], help="sets with two classes")
    parser.add_argument("--parts", nargs="+", choices=names, default=names)
    parser.add_argument("--units", nargs="+", type=int, default=[2, 4, 8, 16, 32])
    parser.add_argument("--rows", type=int, default=1_000_000, help="to generate")
    parser.add_argument("--tree-rows", type=int, default=2048, help="in the emulator")
    options = parser.parse_args()
    folder = options.folder

    def tables(attributes: int) -> Tables:
        found = {"Agrawal": agrawal(options.rows, attributes)}
        for data in (
            datasets.from_folder(folder, options.data)
            if folder
            else datasets.from_openml(options.data)
        ):
            if data.y_train.max() > 1 or np.isnan(data.X_train).any():
                parser.error(f"{data.name} has more than two classes, or missing values")
            order = np.random.default_rng(0).permutation(len(data.y_train))
            found[data.name] = data.X_train[order].astype(np.float32), data.y_train[order]
        return found

    parts = {
        "host": lambda: host(tables(9)),
        "logic": lambda: logic(options.units),
        "variants": variants,
        "cycles": lambda: cycles(tables(32), options.units, min(options.tree_rows, MAX_RECORDS)),
        "purity": lambda: purity(tables(9)),
    }
    for part in options.parts:
        for index, row in enumerate(parts[part]()):
            cells = (f"{cell:,}" if isinstance(cell, int) else cell for cell in row)
            rule = "" if index else "\n|" + "---|" * len(row)
            print(f"| {' | '.join(cells)} |{rule}", flush=True)
        print()


if __name__ == "__main__":
    main()
