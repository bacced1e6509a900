"""`OnlineFernClassifier`, and the firmware whose twin it is."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from models import any_model, any_sparse_model, make_model
from sklearn.datasets import load_digits, make_classification
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks
from window_models import any_window, windowed

from edgeferns import EdgefernsError, FernClassifier, Model, OnlineFernClassifier
from edgeferns.measure import verify
from edgeferns.model.probes import probe_samples
from edgeferns.protocol import blob

_X, _y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(_X.astype(np.uint8), _y, random_state=0)


def online(memory="12k", **options):
    return OnlineFernClassifier(memory, **{"random_state": 0} | options)


def assert_twins(device, twin, X, y):
    device.load(twin.model_)
    before = device.learn(X, y)
    assert before.tolist() == twin.partial_fit(X, y).predictions_.tolist()
    assert blob.pack(device.pull()) == blob.pack(twin.model_)


def runs_and_mixes(rng, classes, count):
    return np.repeat(rng.integers(classes, size=count), rng.choice([1, 1, 1, 1, 12, 70], count))[
        :count
    ]


@parametrize_with_checks([OnlineFernClassifier("2k")])
def test_the_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(12))
def test_the_firmware_learns_the_same_tables_from_nothing(seed, native):
    rng = np.random.default_rng(seed)
    classes, features = rng.choice([2, 3, 10, 41]), rng.choice([1, 7, 300])
    y = runs_and_mixes(rng, classes, 1500)
    X = rng.normal(size=(classes, features))[y] * 20 + rng.normal(100, 20, (1500, features))
    X = X.astype(("uint8", "int16", "float32")[seed % 3])
    assert_twins(native, online(rng.choice([1500, 12_288])).start(X, range(classes)), X, y)


@pytest.mark.parametrize("seed", range(16))
def test_so_it_does_on_top_of_any_model_and_with_new_classes(seed, native):
    base, rng = (
        (any_sparse_model if seed % 4 == 3 else any_model)(seed),
        np.random.default_rng(seed),
    )
    labels = np.array([*base.labels, *[-5, 99][: seed % 3]])
    X, y = probe_samples(base, 600), labels[runs_and_mixes(rng, len(labels), 600)]
    twin = online(len(blob.pack(base)) * 3 + 9000, base=base).start(X, labels)
    assert np.array_equal(twin.predict(X), base.predict(X))
    assert_twins(native, twin, X, y)


@pytest.mark.parametrize("pattern", ["one class", "contradictions", "hopeless rival"])
def test_no_counter_wraps(pattern, native):
    count = 70_000
    X = np.full((count, 2), 9, np.uint8)
    y = {"one class": np.arange(count) > 40, "contradictions": np.arange(count) % 2}.get(pattern)
    y = (np.arange(count) % 2 if y is None else y).astype(int)
    if pattern == "hopeless rival":  # the trained ferns outvote whatever the learner does
        base = make_model(features=2, classes=2)
        base = replace(base, layer=replace(base.layer, bias=base.layer.bias + 10**5))
    twin = online(400, base=base if pattern == "hopeless rival" else None).start(X[:1], [0, 1])
    assert_twins(native, twin, X, y)
    learner = twin.model_.learner
    assert twin.predict(X[:1]) == [1] or pattern == "contradictions"
    if pattern == "hopeless rival":
        assert (learner.group.tables.min(), learner.group.tables.max()) == (0, 255)
        assert learner.credits.tolist() == [-32768, -32768]


def test_it_is_good_after_20_samples_and_better_after_many_in_any_order():
    few = np.concatenate([np.flatnonzero(y_train == label)[:20] for label in range(10)])
    sorted_ = np.argsort(y_train, kind="stable")
    early, by_class = (online().partial_fit(X_train[o], y_train[o]) for o in (few, sorted_))
    counted = online().partial_fit(X_train[sorted_.repeat(20)], y_train[sorted_.repeat(20)])
    assert counted.score(X_test, y_test) > 0.89
    assert counted.model_.learner.credits.min() > 1000
    late = online().fit(X_train, y_train)
    scores = [each.score(X_test, y_test) for each in (early, by_class, late)]
    assert (scores[0] > 0.87, scores[1] > 0.89, scores[2] > 0.96) == (True, True, True)
    threes = np.tile(np.flatnonzero(y_train == 3), 10)
    assert late.partial_fit(X_train[threes], y_train[threes]).score(X_test, y_test) > 0.95
    assert len(blob.pack(late.model_, notes=None)) <= 12_288


def test_batches_and_a_trip_through_the_file_change_nothing():
    whole = online(examples=X_test).partial_fit(X_train, y_train)
    parts = online(examples=X_test)
    for rows in np.split(np.arange(700), [1, 2, 150, 400]):
        parts.partial_fit(X_train[rows], y_train[rows], classes=range(10))
    resumed = online(base=Model.from_bytes(parts.model_.to_bytes()))
    assert resumed.partial_fit(X_train[700:], y_train[700:]).model_.hash == whole.model_.hash
    assert verify(whole.model_, X_test).equal


def test_single_rows_find_their_own_ranges():
    frame, single = pd.DataFrame(X_train[:260].astype(float)).add_prefix("p"), online()
    for row in range(260):
        single.partial_fit(frame[row : row + 1], y_train[row : row + 1], classes=range(10))
    batch = (
        online().partial_fit(frame[:200], y_train[:200]).partial_fit(frame[200:], y_train[200:260])
    )
    assert single.model_.hash == batch.model_.hash


def test_a_late_label_gets_a_class_within_the_memory():
    classifier, known = online(), y_train != 4
    classifier.partial_fit(X_train[known], y_train[known])
    classifier.partial_fit(X_train[~known][:30], y_train[~known][:30])
    right = classifier.predict(X_test) == y_test
    assert (right[y_test == 4].mean() > 0.7, right[y_test != 4].mean() > 0.9) == (True, True)
    assert len(blob.pack(classifier.model_, notes=None)) <= 12_288


def test_a_trained_model_learns_a_new_class_from_20_samples():
    known = y_train != 6
    base = FernClassifier("2k", random_state=0).fit(X_train[known], y_train[known]).model_
    taught = online(base=base).partial_fit(X_train[~known][:20], y_train[~known][:20])
    right, old = taught.predict(X_test) == y_test, y_test != 6
    assert right[~old].mean() > 0.75
    assert right[old].mean() > np.mean(base.predict(X_test[old]) == y_test[old]) - 0.02


def test_a_trained_model_follows_a_drift():
    X, y = make_classification(3000, 8, n_informative=6, n_classes=3, class_sep=2, random_state=0)
    base = FernClassifier("1500", random_state=0).fit(X[:500], y[:500]).model_
    drifted = X[500:] + 4 * np.array([1, -1, 1, -1, 0, 1, -1, 0])
    frozen = np.mean(base.predict(drifted) != y[500:])
    adapted = np.mean(online(base=base).partial_fit(drifted, y[500:]).predictions_ != y[500:])
    assert (frozen > 0.25, adapted < frozen / 2) == (True, True)


@pytest.mark.parametrize(
    ("options", "labels", "cause"),
    [
        ({"memory": 100}, y_train, r"100 bytes .* one fern for 10 classes needs 2\d\d"),
        ({"memory": "lots"}, y_train, "the memory 'lots' is no size"),
        ({"examples": [[0], [1]]}, y_train, "rows of 64 features"),
        ({}, 0 * y_train, "only one class"),
        ({}, np.arange(len(y_train)) % 300, "300 classes; a board takes 255"),
        ({"base": make_model(features=64)}, y_train.astype(str), "all text or all numbers"),
    ],
)
def test_bad_input_is_named(options, labels, cause):
    with pytest.raises(EdgefernsError, match=cause):
        online(**options).partial_fit(X_train, labels)


def test_a_learner_must_match_its_layer():
    model = online("1k").fit(X_train, y_train).model_
    with pytest.raises(EdgefernsError, match="does not match"):
        replace(model, layer=replace(model.layer, bias=model.layer.bias + 1))


def test_a_classifier_of_windows_goes_on_learning(native, rng):
    inputs, window = any_window(3)
    base = windowed(window, inputs)
    X = probe_samples(base, 60).reshape(-1, *inputs.shape)
    y = rng.integers(0, 6, len(X))
    assert_twins(native, OnlineFernClassifier(base=base, random_state=0).start(X, y), X, y)
