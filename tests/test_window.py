"""Window features against floating-point formulas, and their place in the model."""

from dataclasses import replace

import numpy as np
import pytest
from window_models import any_window, random_window, window_inputs, windowed

from edgeferns import EdgefernsError
from edgeferns.model import Model
from edgeferns.model.probes import probe_samples
from edgeferns.model.window import Feature, Scale, Window
from edgeferns.model.window_kernel import OCTAVE, Statistic


def one_feature(signal, statistic, first=0, last=0, shift=0):
    """Of a signal (time, channels), on its first channel."""
    scales = tuple(Scale(column, shift, 0) for column in range(signal.shape[1]))
    window = Window(len(signal), 1, scales, (Feature(0, statistic, first, last),))
    return int(window.compute(signal.reshape(1, -1))[0, 0])


@pytest.mark.parametrize("length", [16, 50, 128, 257, 4096])
@pytest.mark.parametrize("amplitude", [40, 900, 9000])
def test_features_follow_their_formulas(length, amplitude, rng):
    time, size = np.arange(length), 2 ** (length - 1).bit_length()
    tone = np.sin(2 * np.pi * 0.21 * time)[:, None] * [1, -1]
    signal = ((tone + rng.uniform(-1, 1, (length, 2))) * amplitude + 1234).astype(np.int16)
    x, other = signal.T.astype(float)
    centred = x - x.mean()

    assert one_feature(signal, Statistic.MEAN) == np.floor(x.mean())
    assert one_feature(signal, Statistic.MINIMUM) == x.min()
    assert one_feature(signal, Statistic.MAXIMUM) == x.max()
    assert one_feature(signal, Statistic.CROSSINGS) == np.diff(x < np.floor(x.mean())).sum()
    correlation = one_feature(signal, Statistic.CORRELATION, 1) / 1024
    assert correlation == pytest.approx(np.corrcoef(x, other)[0, 1], abs=0.01)
    lagged = centred[:-3] @ (other - other.mean())[3:] / length / x.std() / other.std()
    assert one_feature(signal, Statistic.CORRELATION, 1, 3) / 1024 == pytest.approx(
        lagged, abs=0.01
    )
    rising = (signal + time[:, None] * 9000 // length).astype(np.int16)
    trend = rising[:, 0] @ (2 * time + 1.0 - length) / size**2
    assert one_feature(rising, Statistic.TREND) == pytest.approx(trend, abs=3)

    def is_logarithm(feature, value):  # a chord lies up to 0.086 under the curve
        return -0.11 < feature / OCTAVE - np.log2(value) < 0.02

    assert is_logarithm(one_feature(signal, Statistic.STEP), np.abs(np.diff(x)).sum())
    assert is_logarithm(one_feature(signal, Statistic.DEVIATION), centred @ centred / size / 16)
    spectrum = np.fft.rfft(centred * 4 * time * (length - time) / size**2, size) / size
    for first, last in ((1, size // 2 - 1), (size // 8, size // 4), (size // 4, size // 2 - 2)):
        power = 2 * (np.abs(spectrum[first : last + 1]) ** 2).sum()
        assert is_logarithm(one_feature(signal, Statistic.BAND, first, last), power / 16)


def test_a_weak_tone_shows_beside_one_a_hundred_times_as_strong():
    time = np.arange(256)[:, None]
    strong = 20_000 * np.sin(2 * np.pi * 10.5 * time / 256)
    signals = [strong + weak * np.sin(2 * np.pi * 80 * time / 256) for weak in (0, 200)]
    quiet, loud = (one_feature(s.astype(np.int16), Statistic.BAND, 78, 82) for s in signals)
    assert loud - quiet > 6 * OCTAVE


def test_a_missing_value_repeats_the_one_before_it():
    signal = np.array([[3], [np.nan], [np.nan], [7]], np.float32)
    assert one_feature(signal, Statistic.MEAN, shift=-4) == 16 * (3 + 3 + 3 + 7) / 4


@pytest.mark.parametrize("seed", range(8))
def test_dropping_features_leaves_the_others_as_they_were(seed, rng):
    inputs, window = any_window(seed)
    X = probe_samples(windowed(window, inputs), 6)
    assert (
        Window.from_words(window.length, window.hop, len(window.scales), window.words()) == window
    )
    kept = np.unique(rng.integers(len(window.features), size=3))
    assert np.array_equal(window.keeping(kept).compute(X), window.compute(X)[:, kept])


@pytest.fixture
def model(rng):
    inputs = window_inputs(20, 3, "float32")
    return windowed(random_window(rng, inputs, hop=5), inputs)


def test_a_saved_model_takes_windows_and_flat_rows_alike(model):
    X, loaded = probe_samples(model, 30), Model.from_bytes(model.to_bytes())
    assert loaded.window == model.window
    assert np.array_equal(loaded.scores(X.reshape(30, 20, 3)), model.scores(X))
    assert loaded.scores(X[:0]).shape == (0, 5)
    with pytest.raises(EdgefernsError, match="20x3"):
        loaded.scores(X.reshape(30, 3, 20))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"length": 21}, "no such window"),
        ({"hop": 0}, "the hop is 0"),
        ({"hop": 2.5}, "no whole number"),
        ({"scales": (Scale(3, 0, 0),)}, "missing channel"),
        ({"scales": (Scale(0, 97, 0),)}, "scale is out of range"),
        ({"scales": (Scale(0, 0, 0),) * 2}, "two scales"),
        ({"features": ()}, "needs features"),
        ({"features": (Feature(1, 0), Feature(0, 0))}, "out of order"),
        ({"features": (Feature(3, 0),)}, "feature is out of range"),
        ({"features": (Feature(0, 9),)}, "feature is out of range"),
        ({"features": (Feature(0, Statistic.CORRELATION, 3),)}, "feature is out of range"),
        ({"features": (Feature(0, Statistic.CORRELATION, 1, 10),)}, "feature is out of range"),
        ({"features": (Feature(0, Statistic.BAND, 1, 16),)}, "feature is out of range"),
        ({"features": (Feature(0, 0),)}, "a code reads a missing column"),
    ],
)
def test_impossible_windows_are_refused(model, change, message):
    with pytest.raises(EdgefernsError, match=message):
        replace(model, window=replace(model.window, **change))
