"""Samples that test a back end where it is most likely to differ from Python."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.encoder import Borders, Linear
from edgeferns.model.model import Model
from edgeferns.model.window_probes import probe_windows


def probe_samples(model: Model, count: int, seed: int = 0) -> NDArray[Any]:
    """Converted inputs whose values lie at, just below and just above the encoder's steps.

    Every other sample also has some of the type's extremes: NaN, infinities, zeros, limits.
    """
    if model.window:
        return probe_windows(model.window, model.inputs, count, seed)
    if model.stack:
        area = model.inputs.size // len(model.feature_names)
        pixels = _probe_rows(model, count * area, seed).reshape(count, area, -1)
        return pixels.transpose(0, 2, 1).reshape(count, -1)
    return _probe_rows(model, count, seed)


def _probe_rows(model: Model, count: int, seed: int) -> NDArray[Any]:
    rng = np.random.default_rng(seed)
    dtype = np.dtype(model.inputs.dtype)
    edges = np.zeros((count, len(model.feature_names)))
    channels = model.encoder.channels
    if not channels:
        for group in model.layer.groups:
            picks = rng.integers(0, group.thresholds.size, edges.shape)
            edges = np.where(picks % 2, group.thresholds.ravel()[picks], picks * 37 % 256)
    for channel in channels:
        if isinstance(channel, Linear):
            steps = (np.arange(-1.0, 257) + channel.offset) * 2.0**channel.shift
        elif isinstance(channel, Borders):
            steps = np.array(channel.borders)
        else:
            steps = np.arange(len(channel.codes) + 1.0)
        column = edges[:, channel.column]
        chosen = (column == 0) | (rng.random(count) < 0.5)  # several channels may share a column
        column[chosen] = rng.choice(steps, chosen.sum())

    nudges = rng.integers(-1, 2, edges.shape)
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            exact = edges.astype(dtype)
            samples = np.nextafter(exact, np.choose(nudges + 1, [-np.inf, exact, np.inf]))
        limit, tiny = np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal
        extremes = [np.nan, np.inf, limit, tiny, 0.0]
        extremes += [-value for value in extremes]
    else:
        extremes = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0]
        samples = np.clip(edges + nudges, extremes[0], extremes[1])
    odd = rng.random(edges.shape) < 0.2
    odd[::2] = False
    samples[odd] = rng.choice(extremes, odd.sum())
    return np.ascontiguousarray(samples, dtype)
