"""FernClassifier, as its users call it."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks

from edgeferns import EdgefernsError, FernClassifier
from edgeferns.measure import verify
from edgeferns.model.cost import model_cost


def fit(X, y, flash="1500", sample_weight=None, **options):
    return FernClassifier(flash, random_state=0, **options).fit(X, y, sample_weight)


@parametrize_with_checks([FernClassifier("1k", tune=False, n_jobs=1)])
def test_the_estimator_contract(estimator, check):
    check(estimator)


def test_digits_match_a_forest_within_the_budgets():
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    forest = RandomForestClassifier(30, random_state=0).fit(X_train, y_train)
    classifier = fit(X_train, y_train, "8k")
    assert classifier.score(X_test, y_test) >= forest.score(X_test, y_test) - 0.005
    assert np.array_equal(classifier.predict(X_test), classifier.model_.predict(X_test))
    verdict = verify(classifier.model_, X_test, "cortex-m0")
    assert verdict.equal
    assert verdict.footprint.flash <= 8192
    assert verdict.footprint.most_instructions < 7000
    assert verdict.footprint.ram <= 256


def test_the_seed_decides_the_model_and_the_threads_do_not():
    X, y = make_classification(400, 8, random_state=0)
    hashes = [
        FernClassifier("1k", n_jobs=jobs, random_state=seed).fit(X, y).model_.hash
        for seed, jobs in ((0, 1), (0, 3), (1, 1))
    ]
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_frame_with_text_categories_and_gaps(rng):
    count = 900
    frame = pd.DataFrame(
        {
            "colour": rng.choice(["red", "green", "blue", "grey", None], count),
            "zip": pd.Categorical(rng.choice([10115, 20095, 80331], count)),
            "level": np.where(rng.random(count) < 0.25, np.nan, rng.normal(size=count)),
            "count": pd.array(rng.choice([1, 2, None], count), dtype="Int64"),
            "on": rng.random(count) < 0.5,
        }
    )
    marked = frame.colour.isin(["red", "grey"]) & (frame.zip != 20095)
    y = np.select([frame.level.isna(), marked], ["gap", "marked"], "plain")
    classifier = fit(frame[:600], y[:600], "2k")
    assert classifier.score(frame[600:][frame.columns[::-1]], y[600:]) > 0.99
    unseen, missing = frame.assign(colour="mauve"), frame.assign(colour=None)
    assert np.array_equal(classifier.model_.scores(unseen), classifier.model_.scores(missing))
    assert verify(classifier.model_, frame).equal


def test_numbered_categories_are_passed_to_c_as_they_are(rng):
    X = rng.integers(0, 60, (1500, 1)).astype(np.uint8)
    y = rng.integers(0, 2, 60)[X[:, 0]]
    classifier = fit(X, y, 760, categorical_features=[0])
    assert classifier.score(X, y) == 1
    assert np.array_equal(classifier.model_.inputs.convert(X), X)


def test_probabilities_are_calibrated(rng):
    X = rng.normal(size=(9000, 4))
    truth = 1 / (1 + np.exp(-2 * X[:, 0] - X[:, 1]))
    classifier = fit(X[:3000], rng.random(3000) < truth[:3000])
    claimed = classifier.predict_proba(X[3000:])[:, 1]
    for low in np.arange(0, 1, 0.2):
        band = (claimed >= low) & (claimed < low + 0.2)
        assert abs(claimed[band].mean() - truth[3000:][band].mean()) < 0.05


def test_weights_move_the_border(rng):
    y = (np.arange(1500) < 150).astype(int)
    X = rng.normal(size=(1500, 2)) + y[:, None]
    fresh = rng.normal(size=(1000, 2)) + 1
    plain = fit(X, y, "1k").predict(fresh).mean()
    assert fit(X, y, "1k", class_weight="balanced").predict(fresh).mean() > plain + 0.3
    assert fit(X, y, "1k", sample_weight=1 + 8 * y).predict(fresh).mean() > plain + 0.3


def test_a_rare_class_is_learned(rng):
    X, y = rng.normal(size=(4000, 5)), np.zeros(4000, int)
    y[X[:, 0] > 0], y[:10], X[:10, 3] = 1, 2, 9
    fresh = rng.normal(size=(50, 5))
    fresh[:, 3] = 9
    assert (fit(X, y).predict(fresh) == 2).mean() > 0.9


@pytest.mark.parametrize("per_class", [1, 2, 5])
@pytest.mark.parametrize("classes", [2, 4])
def test_tiny_data_is_learned(per_class, classes, rng):
    y = np.repeat(np.arange(classes), per_class)
    X = 10 * y[:, None] + rng.random((len(y), 3))
    assert fit(X, y, "8k").predict(X).tolist() == y.tolist()


def test_a_few_patterns_that_repeat_are_learned(rng):
    X = rng.integers(0, 2, (400, 3))
    assert fit(X, X.sum(axis=1) % 2).score(X, X.sum(axis=1) % 2) == 1


@pytest.mark.parametrize("value", [0, 3.5, np.nan])
def test_features_that_say_nothing_give_the_commonest_class(value):
    X, y = np.full((40, 2), value), np.arange(40) % 4 > 0
    assert fit(X, y).predict(X).all()


def test_a_huge_budget_gives_a_small_model_that_is_no_worse():
    X, y = load_iris(return_X_y=True)
    modest, lavish = fit(X, y, "2k"), fit(X, y, "4M")
    assert model_cost(lavish.model_).flash <= 8192
    assert lavish.validation_accuracy_ >= modest.validation_accuracy_ - 0.02


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.parametrize("classes", [2, 30])
def test_a_budget_too_small_names_the_smallest_that_works(dtype, classes, rng):
    X = rng.integers(0, 120, (300, 4)).astype(dtype)
    y = X[:, 0].astype(int) * classes // 120
    with pytest.raises(EdgefernsError, match="too small") as refusal:
        fit(X, y, 100)
    smallest = int(re.search(r"works is (\d+)", str(refusal.value))[1])
    assert verify(fit(X, y, smallest).model_, X, "cortex-m0").footprint.flash <= smallest
    with pytest.raises(EdgefernsError, match="too small"):
        fit(X, y, smallest - 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"flash": "big"}, "no size"),
        ({"input_type": "double"}, "choose from"),
        ({"categorical_features": [7]}, "does not exist"),
        ({"sample_weight": [1, 1, 1, -1]}, "negative"),
        ({"sample_weight": [1, 0, 1, 0]}, "only one class"),
    ],
)
def test_bad_settings_name_their_cause(options, cause):
    with pytest.raises(EdgefernsError, match=cause):
        fit(np.eye(4), [0, 1, 0, 1], **options)


def test_a_stray_word_among_numbers_is_refused():
    with pytest.raises(EdgefernsError, match=r"'level' should hold numbers.*oops"):
        fit(pd.DataFrame({"level": ["1.5", "2", "oops", "4"]}), [0, 1, 0, 1])


def test_data_past_the_limits_is_refused():
    with pytest.raises(EdgefernsError, match="limit is 1,024"):
        fit(np.zeros((3000, 1)), np.arange(3000) // 2)
    with pytest.raises(EdgefernsError, match="limit is 65,535"):
        fit(np.zeros((2, 65_536)), [0, 1])
