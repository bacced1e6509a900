"""FernRegressor, as its users call it."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks import regression
from edgeferns import EdgefernsError, FernRegressor
from edgeferns.measure import verify
from edgeferns.measure.accuracy import regression_figures
from edgeferns.model.logic.lut_cost import model_luts


def fit(X, y, flash="800", sample_weight=None, tune=False, **options):
    return FernRegressor(flash, tune=tune, random_state=0, n_jobs=1, **options).fit(
        X, y, sample_weight
    )


@parametrize_with_checks([FernRegressor("700", tune=False, n_jobs=1)])
def test_the_estimator_contract(estimator, check):
    check(estimator)


def test_a_forest_is_matched_within_the_budget():
    X, y = make_friedman1(1400, noise=0.5, random_state=0)
    forest = RandomForestRegressor(30, random_state=0).fit(X[:400], y[:400])
    regressor = fit(X[:400], y[:400], "2k", tune=True)
    score = regressor.score(X[400:], y[400:])
    assert score >= forest.score(X[400:], y[400:])
    assert regressor.validation_r2_ == pytest.approx(score, abs=0.05)
    assert np.array_equal(regressor.predict(X), regressor.model_.predict(X))
    verdict = verify(regressor.model_, X, "cortex-m0")
    assert verdict.equal
    assert verdict.footprint.flash <= 2048


@pytest.mark.parametrize(("scale", "origin"), [(1e-30, 0), (1e30, 0), (1, -1e4)])
def test_the_scale_of_the_target_does_not_matter(scale, origin, rng):
    X = rng.random((150, 2))
    y = origin + scale * X[:, 0]
    assert fit(X, y).score(X, y) > 0.98


def test_categories_gaps_and_weights(rng):
    colour = rng.choice(list("abcdefgh"), 400)
    level = np.where(rng.random(400) < 0.3, np.nan, rng.random(400))
    frame = pd.DataFrame({"colour": colour, "level": level})
    y = 3.0 * np.isin(colour, list("adg")) + np.nan_to_num(level, nan=-2)
    junk = np.arange(400) % 2 == 0
    regressor = fit(frame, y + 50 * junk, "1200", sample_weight=np.where(junk, 1e-6, 1))
    assert regressor.score(frame, y) > 0.97


@pytest.mark.parametrize("value", [0, -3.25, 1e9])
@pytest.mark.parametrize("rows", [1, 2, 30])
def test_a_constant_is_learned_exactly(value, rows, rng):
    X = rng.random((rows, 2))
    assert (fit(X, np.full(rows, value)).predict(X) == value).all()


def test_noise_is_not_learned(rng):
    X, y = rng.random((1200, 5)), rng.normal(size=1200)
    assert fit(X[:200], y[:200]).score(X[200:], y[200:]) > -0.05


def test_groups_keep_validation_honest(rng):
    groups = np.repeat(np.arange(30), 10)
    X, y = rng.random((30, 3))[groups] + rng.normal(0, 1e-3, (300, 3)), rng.random(30)[groups]
    regressor = FernRegressor("1k", tune=False, random_state=0)
    assert regressor.fit(X, y).validation_r2_ > 0.7
    assert regressor.fit(X, y, groups=groups.astype(str)).validation_r2_ < 0.3


def test_a_budget_of_luts(rng):
    X = rng.integers(0, 256, (200, 3), np.uint8)
    y = X[:, 0] + 0.5 * X[:, 1]
    regressor = fit(X, y, None, luts=250)
    assert model_luts(regressor.model_, "xc7") <= 250
    assert regressor.score(X, y) > 0.9


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("budget", ["flash", "instructions"])
def test_a_budget_too_small_names_the_smallest_that_works(dtype, budget, rng):
    X = rng.integers(0, 120, (100, 4)).astype(dtype)
    with pytest.raises(EdgefernsError, match=r"too small|too few") as refusal:
        fit(X, X[:, 0] + 1e3, **{budget: 50})
    smallest = int(re.search(r"works is (\d+)", str(refusal.value))[1])
    cost = verify(fit(X, X[:, 0] + 1e3, **{budget: smallest}).model_, X, "cortex-m0").footprint
    assert getattr(cost, budget) <= smallest


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([1, 2, np.nan, 4], "NaN"),
        (["a", "b", "c", "d"], "could not convert"),
        ([1, 2, 3, 1e36], "limit is 1e34"),
        (1e9 + np.arange(4), "subtract an offset"),
        (1e-40 * np.arange(4), "smaller unit"),
    ],
)
def test_bad_targets_name_their_cause(y, cause):
    with pytest.raises(EdgefernsError, match=cause):
        fit(np.eye(4), y)


def test_the_figures_are_scikit_learns(rng):
    truth, predicted = rng.random((2, 50))
    figures = regression_figures(truth, predicted)
    assert figures["r2"] == pytest.approx(r2_score(truth, predicted))
    assert figures["mae"] == pytest.approx(mean_absolute_error(truth, predicted))


def test_the_strength_of_a_vibration_is_read_from_windows(rng):
    strength = rng.uniform(100, 1000, 200)
    X = (rng.normal(size=(200, 64, 2)) * strength[:, None, None]).astype(np.int16)
    regressor = fit(X[:120], strength[:120], "3k", hop=16)
    assert regressor.model_.window.hop == 16
    assert regressor.score(X[120:], strength[120:]) > 0.85


def test_the_benchmark_prints_both_scores(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["regression", ".", "--data", "tiny", "--flash", "700"])
    regression.main()
    assert re.search(r"\| tiny \| 40 \| 0\.\d+ \| 0\.\d+ ", capsys.readouterr().out)
