"""The fast threshold search, held against Algorithm 1 as the paper writes it."""

from collections import Counter

import numpy as np
import pytest

from edgeferns.train.extra.nodes import quantize, unquantize
from edgeferns.train.extra.search import _purity, optimize_thresholds, search
from edgeferns.train.extra.tally import empty_tally, filled_leaves


def cells(codes, y, thresholds, copies=1):
    leaves = sum(
        (column > t).astype(int) << d
        for d, (column, t) in enumerate(zip(codes, thresholds, strict=True))
    )
    counts = Counter()
    for leaf, label, count in np.column_stack(np.broadcast_arrays(leaves, y, copies)).tolist():
        counts[leaf, label] += count
    return counts


def objective(codes, y, thresholds, copies):
    rows, squares = Counter(), Counter()
    for (leaf, _), count in cells(codes, y, thresholds, copies).items():
        rows[leaf] += count
        squares[leaf] += count**2
    return sum(2**16 * squares[leaf] // rows[leaf] for leaf in rows)


def literal_algorithm_1(codes, y, thresholds, search_range, n_updates, copies=1):
    thresholds = list(thresholds)
    for _ in range(n_updates):
        best = list(thresholds)
        for d in range(len(thresholds)):
            trial, highest = list(thresholds), 0
            for r in range(-search_range, search_range + 1):
                trial[d] = thresholds[d] + r
                if 0 <= trial[d] <= 255 and highest < (value := objective(codes, y, trial, copies)):
                    highest, best[d] = value, trial[d]
        thresholds = best
    return thresholds


def problem(seed):
    """Few rows and few distinct codes make ties, and short cycles."""
    rng = np.random.default_rng(seed)
    depth, rows = rng.choice([1, 2, 3, 6, 13, 25]), rng.choice([1, 2, 9, 40, 150])
    low = rng.choice([0, 100, 236])
    codes = rng.integers(low, low + rng.choice([2, 6, 20]), (depth, rows)).astype(np.uint8)
    codes[-1] = codes[rng.integers(depth)]  # one feature may be asked twice
    classes = rng.choice([2, 3, 17])
    y = (codes[0] // 3 + (rng.random(rows) < 0.4) * rng.integers(classes, size=rows)) % classes
    start = (low + rng.integers(-6, 26, depth)).clip(0, 255)
    return codes, y, start, classes, rng.choice([1, 3, 8]), rng.integers(0, 100 // depth + 1) % 31


@pytest.mark.parametrize("seed", range(80))
def test_the_thresholds_are_those_of_algorithm_1(seed):
    codes, y, start, classes, reach, updates = problem(seed)
    expected = literal_algorithm_1(codes, y, start.tolist(), reach, updates)
    assert optimize_thresholds(codes, y, start, classes, reach, updates).tolist() == expected


def test_so_they_are_beyond_two_million_rows(rng):
    codes = rng.integers(0, 6, (2, 100)).astype(np.uint8)
    y = (codes.sum(axis=0) + rng.integers(0, 4, 100)) // 6
    copies = np.where(np.arange(100) == 0, 2**21, 1000)  # one leaf alone outgrows a shared word
    tally, start = empty_tally(copies.sum(), 2, 3), np.array([0, 4])
    many = codes.repeat(copies, axis=1), y.astype(np.uint16).repeat(copies)
    found = search(tally, *many, start, np.full(2, 3), 3)
    assert found.tolist() == literal_algorithm_1(codes, y, start, 3, 3, copies) != start.tolist()


def test_so_they_are_when_one_code_has_many_rows(rng):
    codes = rng.integers(0, 5, (3, 3000)).astype(np.uint8)
    y = (codes.sum(axis=0) + rng.integers(0, 4, 3000)) // 6
    expected = literal_algorithm_1(codes, y, [0, 4, 9], 8, 5)
    assert optimize_thresholds(codes, y, [0, 4, 9], 3, 8, 5).tolist() == expected


@pytest.mark.parametrize("seed", range(80))
def test_the_search_leaves_the_counts_of_its_thresholds(seed):
    codes, y, start, classes, reach, _ = problem(seed)
    tally = empty_tally(len(y), len(codes), int(classes))
    thresholds = search(tally, codes, y.astype(np.uint16), start, np.full(len(codes), reach), 30)
    leaves, counts, _ = filled_leaves(tally, classes)
    found = {(leaves[row], label): counts[row, label] for row, label in np.argwhere(counts)}
    assert found == dict(cells(codes, y, thresholds))


def test_the_objective_is_exact_up_to_the_limit_of_rows(rng):
    for rows in rng.integers(2**29, 2**30 + 1, 200).tolist():
        whole = int(rng.integers(rows // 2, rows))
        # Just under a step of the fixed point, where rounding would show.
        squares = whole * rows + (int(rng.integers(1, 2**16)) * rows - 1) // 2**16
        for near in (squares, squares + 1):
            for error in (-4e-16, 4e-16):
                assert _purity(rows, near, 2**16 / rows * (1 + error)) == 2**16 * near // rows


def test_a_threshold_maps_back_to_the_same_answers(rng):
    codes = (rng.integers(0, 256, (6, 400)) // [[1], [2], [9], [50], [200], [256]]).astype(np.uint8)
    terms = rng.integers(0, 6, (256, 3)).astype(np.uint16)
    signs = rng.integers(-1, 2, (256, 3)).astype(np.int8)
    values, *scales = quantize(codes, terms, signs, 0)
    sums = (codes[terms].astype(int) * signs[:, :, None]).sum(axis=1)
    varied = np.ptp(sums, axis=1) > 0
    assert (values.min(axis=1) == 0).all()
    assert (values.max(axis=1)[varied] == 255).all()
    thresholds = np.arange(256)
    mapped = unquantize(thresholds, *scales)
    assert np.array_equal(sums > mapped[:, None], values > thresholds[:, None])
