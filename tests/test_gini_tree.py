"""GiniTreeClassifier, against exact fractions and scikit-learn."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numba import njit
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from edgeferns import EdgefernsError
from edgeferns.train.gini import GiniTreeClassifier
from edgeferns.train.gini.lists import _compare


def impurity(y, left):
    sides = [np.bincount(y[left]).tolist(), np.bincount(y[~left]).tolist()]
    return sum(sum(side) - Fraction(sum(n * n for n in side), sum(side)) for side in sides)


def nodes(classifier, X):
    """Each node with its training rows, and those of them that go left, as predictions do."""
    tree, leaves = classifier.tree_, classifier.apply(X)
    under = [leaves == node for node in range(len(tree.left))]
    for node in reversed(range(len(under))):
        left = tree.left[node]
        if left >= 0:
            under[node] = under[left] | under[left + 1]
        yield node, under[node], under[left][under[node]] if left >= 0 else None


@parametrize_with_checks([GiniTreeClassifier()])
def test_the_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(12))
def test_every_split_is_the_first_of_the_best(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 2 + seed, (60, 1 + seed % 4)), rng.integers(0, 2 + seed % 3, 60)
    classifier = GiniTreeClassifier().fit(X, y)
    tree = classifier.tree_
    for node, rows, left in nodes(classifier, X):
        assert tree.counts[node].tolist() == np.bincount(y[rows], minlength=y.max() + 1).tolist()
        splits = [
            (impurity(y[rows], values <= low), np.sum(values <= low), feature, (low + high) / 2)
            for feature, values in enumerate(X[rows].T)
            for low, high in zip(np.unique(values), np.unique(values)[1:], strict=False)
        ]
        if len(set(y[rows])) == 1 or not splits:
            assert left is None
        else:
            assert min(splits)[1:] == (left.sum(), tree.feature[node], tree.threshold[node])


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_every_split_is_as_pure_as_scikit_learns(load, missing, rng):
    X, y = load(return_X_y=True)
    X[rng.random(X.shape) < missing * (y[:, None] + 1) / 3] = np.nan
    classifier = GiniTreeClassifier().fit(X, y)
    assert classifier.score(X, y) == 1
    for _, rows, left in nodes(classifier, X):
        if left is not None:
            stump = DecisionTreeClassifier(max_depth=1, random_state=0).fit(X[rows], y[rows])
            assert impurity(y[rows], left) == impurity(y[rows], stump.apply(X[rows]) == 1)


def test_scores_too_close_for_floating_point(rng):
    compare = njit(lambda *numbers: _compare(*numbers))
    for _ in range(2000):
        records = int(rng.integers(4, 2 ** rng.integers(3, 32)))
        n0, m0 = rng.integers(1, records, 2).tolist()
        s0, s1, t0 = (int(rng.integers(n * n)) for n in (n0, records - n0, m0))
        first = Fraction(s0, n0) + Fraction(s1, records - n0)
        t1 = max(0, round((first - Fraction(t0, m0)) * (records - m0)))
        second = Fraction(t0, m0) + Fraction(t1, records - m0)
        assert compare(s0, s1, n0, t0, t1, m0, records) == (first > second) - (first < second)


@pytest.mark.parametrize(("classes", "kinds"), [(2, 9), (4, 7)])
def test_the_best_subset_of_categories(classes, kinds, rng):
    for _ in range(5):
        codes, y = rng.integers(0, kinds, 80), rng.integers(0, classes, 80)
        stump = GiniTreeClassifier(1, categorical_features=[0]).fit(codes[:, None], y)
        subsets = (s for size in range(1, 5) for s in combinations(range(kinds), size))
        least = min(impurity(y, np.isin(codes, subset)) for subset in subsets)
        assert impurity(y, stump.apply(codes[:, None]) == 1) == least


def test_text_beside_numbers(rng):
    towns = rng.choice([*"abcdefghijklmnopqrstuvwxyz", None], 900)
    frame = pd.DataFrame({"size": rng.random(900), "town": towns})
    coast = frame.town.isin([*"aeiou"]) | frame.town.isna()
    y = np.where(coast, "coast", np.where(frame["size"] > 0.8, "city", "village"))
    classifier = GiniTreeClassifier().fit(frame, y)
    assert classifier.get_n_leaves() == 3
    new = pd.DataFrame({"town": ["e", None, "b", "b"], "size": [0.9, 0.1, 0.9, 0.1]})
    assert classifier.predict(new).tolist() == ["coast", "coast", "city", "village"]


def test_infinities_and_missing_values():
    X = np.array([[-np.inf], [np.nan], [0], [1], [np.inf]])
    for y in ([0, 1, 0, 0, 0], [1, 1, 0, 0, 0], [0, 1, 2, 3, 4]):
        assert GiniTreeClassifier().fit(X, y).predict(X).tolist() == y
    for y in ([0, 0, 1], [1, 0, 0]):  # never seen in training, it takes the larger side
        assert GiniTreeClassifier().fit([[0], [1], [2]], y).predict([[np.nan]]) == 0


def test_depth_and_shares():
    X, y = load_wine(return_X_y=True)
    ours, theirs = GiniTreeClassifier(1).fit(X, y), DecisionTreeClassifier(max_depth=1).fit(X, y)
    assert np.array_equal(ours.predict_proba(X), theirs.predict_proba(X))
    assert GiniTreeClassifier(3).fit(X, y).get_depth() == 3
    assert GiniTreeClassifier().fit([[1], [1]], [0, 1]).get_n_leaves() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_depth": 0}, "max_depth is 0"),
        ({"split_search": "core"}, "split_search is 'core'"),
        ({"split_search": lambda labels, marks: (0, 1)}, "no valid split"),
        ({"split_search": lambda labels, marks: (0, 3)}, "no valid split"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(EdgefernsError, match=message):
        GiniTreeClassifier(**options).fit([[0], [0], [1]], [0, 1, 1])
