"""The trainer's kernels, against slow NumPy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax as exact_softmax

from edgeferns.model import Inputs
from edgeferns.model.lanes import padded_zeros
from edgeferns.train.compact.ensemble import Ensemble
from edgeferns.train.compact.grow import Rows
from edgeferns.train.compact.neighbours import neighbours
from edgeferns.train.compact.nodes import BINS, Sample, best_threshold
from edgeferns.train.compact.proposals import propose
from edgeferns.train.compact.validation import judge, split
from edgeferns.train.task import Task


@pytest.mark.parametrize("classes", [2, 15, 16, 40])
@pytest.mark.parametrize("limit", [0.05, 100.0])
def test_the_histogram_finds_the_best_cut(classes, limit, rng):
    count, n_leaves, ridge = 300, 4, 2.0
    gradients = padded_zeros(count, classes + 1)
    gradients[:, :classes] = rng.normal(size=(count, classes))
    gradients[:, -1] = rng.random(count)
    leaves = rng.integers(0, n_leaves, count).astype(np.uint8)
    values = rng.integers(-10, 20, count).astype(np.int16)

    def gain(threshold):
        result = 0
        for part in range(2 * n_leaves):
            rows = gradients[2 * leaves + (values > threshold) == part].astype(float)
            slope, curvature = rows[:, :classes].sum(0), rows[:, -1].sum() + ridge
            move = np.clip(slope / curvature, -limit, limit)
            result += (2 * move * slope - move**2 * curvature).sum()
        return result

    histogram, slots = (
        padded_zeros(n_leaves * BINS * gradients.shape[1]),
        np.zeros(count, np.uint32),
    )
    sample = Sample(
        slots.copy(), gradients, leaves, values, slots, histogram, padded_zeros(BINS, 1)
    )
    found, threshold, _ = best_threshold(sample, count, n_leaves, -10, 19, ridge, limit)
    assert threshold == max(range(-10, 19), key=gain)
    assert found == pytest.approx(gain(threshold), rel=1e-4)


def ensemble_for(codes, y, classes, kinds, n_ferns):
    targets = padded_zeros(len(y), classes + 1)
    targets[np.arange(len(y)), y] = 1
    rows = Rows(codes, targets, np.ones(len(y), np.float32))
    proposals = propose(codes, len(codes), targets[:, :classes])
    return Ensemble(rows, classes, proposals, kinds, n_ferns, 4000, seed=0)


@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        (0, lambda x: x[2] > 101),
        (1, lambda x: x[1] - x[3] > -40),
        (2, lambda x: x[0] + x[3] > 301),
    ],
)
def test_one_node_recovers_a_planted_rule_exactly(kind, rule, rng):
    codes = rng.integers(0, 256, (5, 3000), dtype=np.uint8)
    y = rule(codes.astype(int)).astype(np.intp)
    ensemble = ensemble_for(codes, y, 2, [kind], 1)
    ensemble.boost(1, tries=100, rate=1)
    assert (ensemble.ferns.leaves[0] == y).mean() in (0, 1)


@pytest.mark.parametrize("classes", [2, 5, 20])
@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_the_integer_layer_is_what_was_trained(classes, bits, rng):
    codes = rng.integers(0, 256, (6, 1500), dtype=np.uint8)
    y = (codes[0].astype(int) + codes[1]) * classes // 511
    ensemble = ensemble_for(codes, y, classes, [0, 1, 2], 30)
    ensemble.boost(30, tries=20, rate=0.5)
    ensemble.refit(bits, dropout=0.0, visits=30_000, rate=0.05)
    _, _, leaves, tables = ensemble.ferns
    logits = (ensemble.bias + tables[np.arange(30)[:, None], leaves].sum(0))[:, :classes]
    layer, unit = ensemble.to_layer(bits, shift=6)
    sums = layer.sums(codes) * unit
    sums = np.hstack([0 * sums, sums]) if classes == 2 else sums
    assert np.abs(exact_softmax(sums, 1) - exact_softmax(logits, 1)).max() < 0.02
    assert (sums.argmax(1) == y).mean() > 0.9


def test_neighbours_are_near_rows_of_the_same_class(rng):
    codes, y = rng.integers(0, 256, (3, 400), dtype=np.uint8), rng.choice([0, 2], 400)
    y[0] = 3
    found = neighbours(codes, y, seed=0)
    distances = cdist(codes.T, codes.T) + 1e6 * (y != y[:, None]) + 1e5 * np.eye(400)
    nearest = np.sort(distances, axis=1)[:, 7:8]
    assert (np.take_along_axis(distances, found, axis=1) <= nearest).all()
    assert (found[0] == 0).all()


def numbered_task(y, **options):
    X = np.arange(len(y), dtype=np.int32)[:, None]
    labels = tuple(range(y.max() + 1))
    return Task(Inputs("int32", ("row",)), labels, frozenset(), X, y, np.ones(len(y)), **options)


@pytest.mark.parametrize("time_ordered", [False, True])
@pytest.mark.parametrize("counts", [(1, 2), (3, 3), (500, 2, 1), (90_000, 7)])
def test_folds_are_apart_and_train_on_every_class(counts, time_ordered):
    task = numbered_task(np.repeat(range(len(counts)), counts), time_ordered=time_ordered)
    for train, held in split(task, 20_000, seed=0):
        assert len(held.y)
        assert len(train.y) + len(held.y) <= 20_100
        assert not set(train.X.ravel()) & set(held.X.ravel())
        assert set(train.y) == set(range(len(counts)))


def test_a_log_is_validated_on_whole_stretches():
    for _, held in split(numbered_task(np.repeat([0, 1], 500), time_ordered=True), 20_000, seed=0):
        assert (np.diff(held.X.ravel()) > 1).sum() == 1


@pytest.mark.parametrize("seed", range(30))
def test_a_group_is_held_out_whole(seed):
    rng = np.random.default_rng(seed)
    n_groups, classes = rng.integers(2, 14), rng.integers(2, 7)
    homes = [rng.choice(n_groups, rng.integers(2, n_groups + 1), False) for _ in range(classes)]
    groups = np.repeat(np.concatenate(homes), 9)
    y = np.repeat(range(classes), [9 * len(each) for each in homes])
    for train, held in split(numbered_task(y, groups=groups), 20_000, seed):
        assert len(held.y)
        assert not set(train.groups) & set(held.groups)
        assert set(train.y) == set(range(classes))


def test_a_class_of_one_recording_is_validated_on_stretches_clear_of_overlap():
    y, groups = np.repeat([0, 1], [600, 200]), np.repeat([0, 1, 2, 3], 200)
    parts = split(numbered_task(y, groups=groups, overlap=3), 20_000, seed=0)
    for train, held in parts:
        assert set(train.groups) & set(held.groups) == {3}
        assert np.abs(train.X[train.y == 1] - held.X[held.y == 1].T).min() == 4
    assert sum(len(held.y) for _, held in parts) == 800


def test_a_sample_keeps_a_rare_class():
    sample = numbered_task(np.repeat([0, 1], [50_000, 9])).sample(1000, seed=0)
    assert np.bincount(sample.y).tolist() == [pytest.approx(1000, abs=5), 9]


def test_calibration_recovers_a_known_temperature(rng):
    logits = rng.normal(size=(20_000, 4)) * 2
    y = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    assert judge(logits * 3, y, np.ones(len(y)), np.ones(4)).calibration.sharpness == pytest.approx(
        1 / 3, rel=0.05
    )
