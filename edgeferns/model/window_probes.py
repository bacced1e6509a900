"""Windows that test a back end where it is most likely to differ from Python."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.inputs import Inputs
from edgeferns.model.window import Window


def probe_windows(window: Window, inputs: Inputs, count: int, seed: int) -> NDArray[Any]:
    """Converted inputs: tones, square waves and noise, from flat to far beyond the levels' range.

    Every other window also has some of the type's extremes: NaN, infinities, zeros, limits.
    """
    rng, dtype = np.random.default_rng(seed), np.dtype(inputs.dtype)
    each = (count, 1, len(inputs.names))
    turns = np.arange(window.length)[:, None] * np.minimum(rng.uniform(0, 0.6, each), 0.5)
    tones = np.cos(2 * np.pi * turns)
    waves = np.choose(
        rng.integers(0, 3, each), [tones, np.sign(tones), rng.normal(size=tones.shape)]
    )
    values = waves * 2 ** rng.uniform(-3, 18, each) + rng.normal(0, 4000, each)
    for scale in window.scales:
        channel = values[:, :, scale.column]
        offset_shift = scale.shift if dtype.kind == "f" else max(scale.shift, 0)
        channel[:] = channel * 2.0**scale.shift + scale.offset * 2.0**offset_shift
    samples = inputs.convert(values)

    if dtype.kind == "f":
        extremes = [np.nan, np.inf, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal, 0.0]
        extremes += [-value for value in extremes]
    else:
        extremes = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0]
    odd = rng.random(samples.shape) < rng.choice([1 / window.length, 0.1, 1], (count, 1))
    odd[::2] = False
    samples[odd] = rng.choice(extremes, odd.sum())
    return samples
