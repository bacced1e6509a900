"""ExtraFerns, random ferns and rFerns, as their users call them."""

import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks

from edgeferns import (
    EdgefernsError,
    ExtraFernsClassifier,
    RandomFernsClassifier,
    RFernsClassifier,
    load,
)
from edgeferns.measure import verify
from edgeferns.model.cost import model_cost
from edgeferns.train.extra import paper_cost

FAMILY = (ExtraFernsClassifier, RandomFernsClassifier, RFernsClassifier)
_X, _y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(_X.astype(np.uint8), _y, random_state=0)


def extra(n_ferns=60, depth=10, **options):
    return ExtraFernsClassifier(n_ferns, depth, **{"random_state": 0} | options)


def leaves_of(model, X):
    (group,) = model.layer.groups
    answers = (X[:, group.terms].astype(int) * group.signs).sum(axis=3) > group.thresholds
    return (answers << np.arange(group.depth)).sum(axis=2)


@parametrize_with_checks(
    [ExtraFernsClassifier(20, 5), RandomFernsClassifier(20, 5), RFernsClassifier(20, 5)]
)
def test_the_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "classifier",
    [
        extra(),
        extra(depth=25),
        extra(bootstrap=True),
        extra(dirichlet=0.1),
        extra(projection=2),
        extra(projection=4, sparse_projection=True),
        extra(pair_share=0.5),
        RandomFernsClassifier(60, random_state=0),
        RFernsClassifier(100, random_state=0),
    ],
    ids=str,
)
def test_every_variant_learns_and_goes_through_the_file_into_c(classifier, tmp_path):
    accuracy = classifier.fit(X_train, y_train).score(X_test, y_test)
    assert accuracy > 0.93
    assert abs(classifier.predict_proba(X_test).max(axis=1).mean() - accuracy) < 0.06
    classifier.model_.save(tmp_path / "m.ferns")
    model = load(tmp_path / "m.ferns")
    assert np.array_equal(model.predict(X_test), classifier.predict(X_test))
    assert verify(model, X_test).equal


@pytest.mark.parametrize("dirichlet", [0, 0.1, 1])
@pytest.mark.parametrize("classes", [2, 10])
def test_scores_are_the_papers_log_probabilities(dirichlet, classes):
    """Equation 7, with equation 8 or 5, in floating point."""
    y = np.minimum(y_train, classes - 1)
    model = extra(30, 9, dirichlet=dirichlet).fit(X_train, y).model_
    trained, asked = leaves_of(model, X_train), leaves_of(model, X_test)
    expected = np.log(np.bincount(y)) + np.zeros((len(X_test), classes))
    for fern in range(30):
        counts = np.zeros((2**9, classes))
        np.add.at(counts, (trained[:, fern], y), 1)
        chances = (counts + dirichlet) / (counts + dirichlet).sum(axis=0)
        if not dirichlet:
            chances[counts.sum(axis=1) == 0] = 1
        expected += np.log(np.maximum(chances, 2**-63.75))[asked[:, fern]]
    expected, scores = ((s[:, 1:] - s[:, :1]).ravel() for s in (expected, model.scores(X_test)))
    unit = expected @ scores / np.square(scores, dtype=float).sum()
    assert np.abs(expected - unit * scores).max() < 12 * unit  # rounding, over 30 ferns


def test_optimizing_the_thresholds_helps_and_only_filled_leaves_are_kept():
    X, y = make_classification(4000, 8, n_informative=6, n_classes=3, random_state=0)
    tuned, untuned = (extra(10, 6, n_updates=u).fit(X[:3000], y[:3000]) for u in (30, 0))
    assert tuned.score(X[3000:], y[3000:]) > untuned.score(X[3000:], y[3000:]) + 0.02
    deep = extra(5, 25).fit(X_train, y_train)
    filled = [len(set(column)) for column in leaves_of(deep.model_, X_train).T]
    assert deep.n_leaves_.tolist() == deep.model_.layer.groups[0].sizes.tolist() == filled


def test_the_nodes_have_the_variants_forms():
    def signs(classifier):
        (group,) = classifier.fit(X_train, y_train).model_.layer.groups
        return group.signs, group.thresholds

    assert (np.abs(signs(extra(projection=3))[0]).sum(axis=2) == 3).all()
    sizes = np.abs(signs(extra(projection=3, sparse_projection=True))[0]).sum(axis=2)
    assert (2.5 < sizes.mean() < 3.5, sizes.min() < 3 < sizes.max()) == (True, True)
    for classifier, share in ((extra(pair_share=0.3), 0.3), (RandomFernsClassifier(9), 1)):
        kinds, thresholds = signs(classifier)
        pairs = (kinds == (1, -1)).all(axis=2)
        assert (pairs.mean(), thresholds[pairs].any()) == (share, False)


def test_the_class_prior_decides_where_the_ferns_cannot():
    X, y = np.zeros((40, 2), np.uint8), np.arange(40) // 10 % 3
    assert extra().fit(X, y).predict(X[:1]) == [0]
    assert extra(class_prior=[1, 1, 5]).fit(X, y).predict(X[:1]) == [2]


def test_out_of_bag_figures_match_a_test_set_and_find_the_features():
    options = {"n_informative": 3, "n_redundant": 0, "shuffle": False, "random_state": 1}
    X, y = make_classification(4000, 9, flip_y=0.2, **options)
    X = np.insert(X, 0, 7, axis=1)  # a constant column gets no channel
    classifier = RFernsClassifier(300, 12, random_state=0).fit(X[::2], y[::2])
    assert classifier.oob_error_ == pytest.approx(1 - classifier.score(X[1::2], y[1::2]), abs=0.025)
    importances = classifier.feature_importances_
    assert importances[1:4].min() > 3 * np.abs(np.delete(importances, [1, 2, 3])).max()


@pytest.mark.parametrize("flash", [1500, 16384])
@pytest.mark.parametrize("estimator", FAMILY)
def test_a_budget_is_filled_and_kept(estimator, flash, tool):
    tool("arm-none-eabi-gcc")
    X, y = load_breast_cancer(return_X_y=True) if flash < 2000 else (X_train, y_train)
    classifier = estimator(flash=flash, random_state=0).fit(X, y)
    verdict = verify(classifier.model_, X[:50], "cortex-m0")
    assert verdict.equal
    assert 0.6 * flash < verdict.footprint.flash <= flash
    assert min(classifier.score(X, y), classifier.validation_accuracy_) > 0.88


@pytest.mark.parametrize("estimator", FAMILY)
def test_a_budget_that_is_too_small_names_one_that_works(estimator):
    with pytest.raises(EdgefernsError, match="too small") as refusal:
        estimator(flash=200, random_state=0).fit(X_train, y_train)
    need = int(re.search(r"\d+$", str(refusal.value))[0])
    model = estimator(flash=need, random_state=0).fit(X_train, y_train).model_
    assert model_cost(model).flash == need


def test_categories_gaps_and_heavy_tails(rng):
    frame = pd.DataFrame(
        {
            "colour": rng.choice(["red", "green", "blue", None], 900),
            "level": np.where(rng.random(900) < 0.25, np.nan, rng.normal(size=900)),
            "size": np.exp(8 * rng.normal(size=900)),
        }
    )
    marked = (frame.colour == "red") ^ (frame["size"] > 1)
    y = np.select([frame.level.isna(), marked], ["gap", "marked"], "plain")
    classifier = extra(200, 8).fit(frame[:600], y[:600])
    assert classifier.score(frame[600:], y[600:]) > 0.96
    assert verify(classifier.model_, frame).equal


def test_threads_processes_and_a_dask_cluster_give_one_model():
    from distributed import Client

    def fitted(n_jobs, seed=0):
        return extra(n_jobs=n_jobs, random_state=seed).fit(X_train, y_train).model_.hash

    alone = fitted(1)
    assert alone == fitted(3) != fitted(1, seed=1)
    with parallel_config("loky"):
        assert fitted(2) == alone
    cluster = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(**cluster) as client, parallel_config("dask"):
        assert fitted(-1) == alone
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 4


@pytest.mark.parametrize(("dtype", "order"), [("uint8", "C"), ("uint8", "F"), ("float32", "C")])
def test_mapped_data_stays_on_disk_and_gives_the_same_model(dtype, order, tmp_path, rng):
    values = rng.integers(0, 256, (400_000, 160 if dtype == "uint8" else 40), np.uint8)
    y = values[:, :20].sum(axis=1) > 2550
    np.save(tmp_path / "X.npy", values.astype(dtype, order))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    in_memory = extra(4, 3, n_jobs=1).fit(np.array(X), y)
    tracemalloc.start()
    mapped = extra(4, 3, n_jobs=1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.9 * X.nbytes
    assert np.array_equal(mapped.model_.scores(X[:999]), in_memory.model_.scores(X[:999]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"depth": 40}, "depth of 40 is over the limit of 30: a full table would need 1 TiB"),
        ({"depth": 0}, "depth is 0"),
        ({"n_ferns": 2.5}, "n_ferns is 2.5"),
        ({"pair_share": 2}, "pair_share is 2"),
        ({"dirichlet": -1}, "dirichlet is -1"),
        ({"projection": "yes"}, "projection is 'yes'"),
        ({"sparse_projection": True}, "needs a projection"),
        ({"class_prior": [1, 2]}, "10 positive numbers"),
    ],
)
def test_bad_settings_are_named(options, cause):
    with pytest.raises(EdgefernsError, match=cause):
        extra(**options).fit(X_train, y_train)


def test_tables_beyond_the_memory_are_refused_before_any_work(monkeypatch):
    monkeypatch.setattr("edgeferns.train.extra.family.coded", None)
    X, y = np.zeros((200_000, 2), np.uint8), np.arange(200_000) % 1000
    with pytest.raises(EdgefernsError, match=r"1,000 classes could need [\d.]+ TiB"):
        extra(100_000, 25).fit(X, y)


@pytest.mark.parametrize("method", ["extra", "random", "rferns"])
def test_the_command_line_reaches_each_method(method, cli, tmp_path):
    np.savez(tmp_path / "d.npz", X_train=X_train, y_train=y_train, X_test=X_test, y_test=y_test)
    options = ("--method", method, "-o", "m.ferns")
    status, out, _ = cli("train", "d.npz", *options, "--ferns", 70, "--depth", 13)
    assert (status, "70 ferns of depth 13 with sparse" in out) == (0, True)
    assert cli("verify", "m.ferns", "d.npz")[0] == 0
    assert "of 4,096 bytes" in cli("train", "d.npz", *options, "--flash", "4k")[1]
    assert model_cost(load("m.ferns")).flash <= 4096


def test_an_option_of_another_method_is_refused(cli):
    status, _, err = cli("train", "d.npz", "-o", "m.ferns", "--depth", 5)
    assert (status, err) == (1, "error: --method compact takes no --depth\n")


def test_the_cost_model_gives_the_papers_figures():
    """Table 9 follows from the leaves of Table 6; the bytes are Table 7's, worked by hand."""
    X, y = np.arange(20 * 784).reshape(20, 784).astype(np.uint8), np.arange(20) % 10
    forest = RandomForestClassifier(2, max_depth=15).fit(X, y)
    for tree in forest.estimators_:
        tree.get_n_leaves = lambda: 3803
    trees = paper_cost(forest, 60_000)
    assert [round(n / 60_000) for n in trees.fetches.values()] == [392, 333, 2 * 28 * 15]
    assert (trees.node_bytes, trees.leaf_bytes) == (30_416, 152_120)

    classifier = extra(4, 15).fit(X, y)
    classifier.n_leaves_[:] = 539
    ferns = paper_cost(classifier, 60_000)
    assert [n / 60_000 for n in ferns.fetches.values()] == [196, 15, 30 * 15]
    assert (ferns.node_bytes, ferns.leaf_bytes) == (45, 24_794)
    assert ferns.energy() == pytest.approx(147.97e-6, rel=1e-4)
    bagged = paper_cost(RFernsClassifier(4, 15).fit(X, y), 1)
    assert (bagged.leaves, bagged.model_bytes, bagged.fetches[3]) == (32_768, 1_310_810, 15)
