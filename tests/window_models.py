"""Random models with window features."""

from dataclasses import replace

import numpy as np
from models import make_model

from edgeferns.model import Inputs, Linear
from edgeferns.model.encoder import Encoder
from edgeferns.model.inputs import INPUT_TYPES
from edgeferns.model.window import Feature, Scale, Window
from edgeferns.model.window_kernel import Statistic
from edgeferns.model.window_probes import probe_windows


def window_inputs(length, channels, dtype):
    return Inputs(dtype, tuple(f"axis{i}" for i in range(channels)), shape=(length, channels))


def random_window(rng, inputs, statistics=tuple(Statistic), count=30, hop=None):
    length, channels = inputs.shape
    floats, bins = inputs.dtype == "float32", 2 ** (length - 1).bit_length() // 2
    scales = []
    for column in range(channels):
        if floats:
            shift, offset = rng.integers(-30, 10), rng.integers(-(10**5), 10**5)
        else:
            limits = np.iinfo(inputs.dtype)
            shift = rng.integers(limits.bits - 22, limits.bits - 14)
            offset = int(rng.uniform(limits.min, limits.max) * 0.9) >> max(int(shift), 0)
        scales.append(Scale(column, int(shift), int(offset)))
    features = set()
    for statistic in np.resize(list(map(int, statistics)), count).tolist():
        scale, partner = rng.integers(channels, size=2).tolist()
        if statistic == Statistic.BAND and bins > 1:
            features.add(Feature(scale, statistic, *sorted(rng.integers(1, bins, 2).tolist())))
        elif statistic == Statistic.CORRELATION:
            features.add(Feature(scale, statistic, partner, int(rng.integers(length)) // 2))
        else:
            features.add(Feature(scale, statistic % Statistic.BAND))
    window = Window(length, hop or length, tuple(scales), tuple(sorted(features)))
    return window.keeping(range(len(features)))


def windowed(window, inputs, make=make_model):
    """A model behind the window, whose codes spread over the features of its probes."""
    values = window.compute(probe_windows(window, inputs, 40, 0)).astype(int)
    lines = [
        Linear(column, shift := int(high - low).bit_length() * 2 // 5, int(low) >> shift)
        for column, (low, high) in enumerate(np.percentile(values, [20, 80], axis=0).T)
    ]
    count = len(lines)
    model = make(dtype="int16", features=count, channels=(count, 0, 0))
    return replace(model, inputs=inputs, encoder=Encoder.of(lines), window=window)


def any_window(seed, longest=4096):
    """Inputs and a window whose every dimension is drawn from the seed."""
    rng = np.random.default_rng([seed, 2])
    length = int(rng.choice([2, 3, 5, 16, 33, 50, 64, 100, 128, 200, 256, 257, 1000, 4096]))
    length = min(length, longest)
    channels = int(rng.choice([1, 2, 3, 6, 11, 40] if length < 60 else [1, 2, 3]))
    inputs = window_inputs(length, channels, [*INPUT_TYPES, "float32", "float32"][seed % 8])
    statistics = rng.permutation(len(Statistic))[: rng.choice([1, 2, 4, 6, 9, 9])]
    hop = int(rng.choice([1, (length + 1) // 2, length, length + 7]))
    return inputs, random_window(rng, inputs, statistics, rng.integers(1, 60), hop)
