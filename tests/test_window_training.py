"""Training on windows: scales, the choice of features, and the budgets."""

import numpy as np
import pytest

from benchmarks import windows as benchmark
from edgeferns import EdgefernsError, FernClassifier, FernRegressor
from edgeferns.model.c.window_cost import window_cost
from edgeferns.model.cost import model_cost
from edgeferns.model.window_kernel import Statistic
from edgeferns.train.windows import candidate_window, describe_windows, worthwhile


def tones(rng, count=160, length=64):
    """Channel 1 holds one of two close tones; the other channels are noise."""
    y = np.arange(count) % 2
    X = rng.normal(size=(count, length, 3))
    phases = rng.uniform(0, 7, (count, 1))
    X[:, :, 1] += 2 * np.sin(2 * np.pi * (0.3 + 0.03 * y[:, None]) * np.arange(length) + phases)
    return X, y


def candidates(X):
    inputs = describe_windows(X, None)
    return inputs, candidate_window(inputs, inputs.convert(X), None)


def means(X):
    inputs, window = candidates(X)
    return window.keeping([0]).compute(inputs.convert(X))[:, 0]


@pytest.mark.parametrize(
    ("dtype", "unit", "centre", "outlier"),
    [
        ("float32", 1e-6, 0, 1e30),
        ("float32", 0.01, 1013, -9999),
        ("float64", 1e12, -1e13, np.inf),
        ("int32", 3, 10**9, -(2**31)),
        ("int16", 2, 0, 32767),
        ("uint8", 1, 20, 255),
    ],
)
def test_outliers_do_not_flatten_a_channel(dtype, unit, centre, outlier, rng):
    X = (centre + unit * rng.normal(size=(200, 32, 1))).astype(dtype)
    X[:10, :16] = outlier
    clean = X[10:].mean(axis=(1, 2), dtype=float)
    assert np.corrcoef(means(X)[10:], clean)[0, 1] > 0.999


def test_a_machine_that_is_mostly_off_keeps_its_range(rng):
    X = rng.normal(0, 1e-3, (200, 32, 1))
    X[:20] = rng.uniform(5, 50, (20, 1, 1)) + rng.normal(size=(20, 32, 1))
    assert np.corrcoef(means(X)[:20], X[:20].mean(axis=(1, 2)))[0, 1] > 0.999


def test_knocks_of_one_sample_keep_their_size(rng):
    X, knocks = rng.normal(0, 0.01, (200, 256, 1)), rng.uniform(1, 4, 200)
    X[np.arange(200), rng.integers(256, size=200), 0] = knocks
    inputs, window = candidates(X)
    peaks = window.keeping([Statistic.MAXIMUM]).compute(inputs.convert(X))[:, 0]
    assert np.corrcoef(peaks, knocks)[0, 1] > 0.999


@pytest.mark.parametrize("value", [0, 7.5, np.nan])
@pytest.mark.parametrize("length", [2, 3, 40])
def test_a_dead_channel_gets_a_valid_scale(value, length):
    inputs, window = candidates(np.full((5, length, 2), value))
    window.validate(inputs)


@pytest.mark.parametrize("seed", range(6))
def test_the_choice_keeps_within_flash_and_instructions(seed):
    rng = np.random.default_rng(seed)
    inputs, window = candidates(rng.normal(size=(8, int(rng.integers(8, 200)), 3)))
    flash, instructions = int(rng.integers(1500, 3000)), int(rng.integers(20_000, 80_000))
    merits = rng.random(len(window.features)) ** 4
    chosen = worthwhile(window, "float32", merits, flash, 500, instructions)
    chosen.validate(inputs)
    cost = window_cost(chosen, "float32")
    assert cost.flash <= flash - 500 and cost.instructions <= instructions


def test_only_what_has_merit_is_chosen(rng):
    _, window = candidates(tones(rng)[0])
    merits = [(f.scale, f.statistic) == (2, Statistic.CROSSINGS) for f in window.features]
    chosen = worthwhile(window, "float32", np.array(merits, float), 8192, 500)
    assert [scale.column for scale in chosen.scales] == [2]
    assert chosen.statistics == {Statistic.CROSSINGS}


def test_close_tones_are_told_apart_within_the_budgets(rng):
    (X, y), (X_test, y_test) = tones(rng), tones(rng)
    trained = FernClassifier(
        "3k", instructions=25_000, hop=16, tune=False, n_jobs=1, random_state=0
    ).fit(X, y)
    model = trained.model_
    assert trained.score(X_test, y_test) > 0.95
    assert (model.window.length, model.window.hop, model.used_columns) == (64, 16, {1})
    assert model.without_window.used_columns == set(range(len(model.window.features)))
    assert model_cost(model).flash <= 3072 and model_cost(model).instructions <= 25_000


def test_motions_differ_from_themselves_played_backwards(rng):
    """A push and a circle, each in both directions, anywhere in the window."""
    y = np.arange(240) % 4
    phase = np.clip(np.arange(40) - rng.uniform(0, 16, (240, 1)), 0, 24) * 2 * np.pi / 24
    turning = np.arange(40) / 4 + rng.uniform(0, 7, (240, 1))
    push, circle = (
        np.dstack([np.sin(phase), 0 * phase]),
        np.dstack([np.sin(turning), np.cos(turning)]),
    )
    X = np.where(y[:, None, None] < 2, push, circle) + rng.normal(0, 0.1, push.shape)
    X[y % 2 == 1] = X[y % 2 == 1, ::-1]
    trained = FernClassifier("3k", tune=False, n_jobs=1, random_state=0).fit(X[:120], y[:120])
    assert trained.score(X[120:], y[120:]) > 0.97


def test_a_value_is_learned_from_integer_windows(rng):
    y = rng.uniform(10, 300, 300)
    X = (rng.normal(size=(300, 100, 1)) * y[:, None, None]).astype(np.int16)
    trained = FernRegressor("2k", tune=False, n_jobs=1, random_state=0).fit(X[:200], y[:200])
    assert trained.model_.inputs.dtype == "int16"
    assert trained.score(X[200:], y[200:]) > 0.9


@pytest.mark.parametrize("budget", [{"flash": 900}, {"instructions": 1000}])
def test_a_budget_too_small_names_one_that_works(budget, rng):
    X, y = tones(rng, count=20)
    with pytest.raises(EdgefernsError, match="smallest") as refusal:
        FernClassifier(**budget).fit(X, y)
    FernClassifier(**dict.fromkeys(budget, int(str(refusal.value).split()[-1])), n_jobs=1).fit(X, y)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((4, 1, 3), "length is 1"), ((4, 4097, 1), "length is 4,097"), ((4, 3, 65), "65 channels")],
)
def test_windows_past_the_limits_are_refused(shape, message):
    with pytest.raises(EdgefernsError, match=message):
        FernClassifier().fit(np.zeros(shape), [0, 1, 0, 1])


def test_the_benchmark_cuts_a_stream_and_measures_both_models(tool, tmp_path, rng):
    tool("arm-none-eabi-gcc")
    y = np.arange(4800) // 400 % 2
    X = (rng.normal(size=(4800, 2)) + y[:, None]).astype(np.float32)
    arrays = {"X": X, "y": y, "subject": np.arange(4800) // 800, "recording": 0 * y}
    parts = {
        f"{name}_{part}": array for name, array in arrays.items() for part in ("train", "test")
    }
    np.savez(tmp_path / "log.npz", **parts)
    assert benchmark.load(tmp_path / "log.npz", "train")[0].shape == (12 * 5, 128, 2)
    assert [row[2] for row in benchmark.compare(tmp_path / "log.npz", ["2k"], [0])] == [
        "100.0%"
    ] * 2
