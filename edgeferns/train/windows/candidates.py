"""Every window feature that could be useful, and the scales that turn channels into levels."""

import math
from itertools import combinations, pairwise
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model import Inputs
from edgeferns.model.encoder import FLOAT_SHIFTS, MAX_FLOAT_OFFSET
from edgeferns.model.inputs_fit import describe_inputs
from edgeferns.model.values import as_numbers
from edgeferns.model.window import (
    INTEGER_SHIFTS,
    MAX_INTEGER_OFFSET,
    Feature,
    Scale,
    Window,
    check_window,
)
from edgeferns.model.window_kernel import TOP_LEVEL, Statistic

_SAMPLED_VALUES = 200_000  # of a channel; enough for quantiles
_SAMPLED_WINDOWS = 400  # in which to look for tones
_TAIL = 0.01  # of a channel's values may be outliers, at each end
# In units of the bulk's reach: any value keeps its size up to the first, and peaks that many
# windows have, such as knocks, up to the second.
_BEYOND_BULK = 16, 256
_USUAL_PEAK = 0.9  # a quantile
_ROOM = 2  # for later values, beyond those seen
_ALL_PAIRS = 9  # with more channels, only neighbours are correlated
_EVEN_BANDS = 8
_TONES = 6


def describe_windows(X: Any, dtype: str | None) -> Inputs:
    """The inputs of X (windows, time, channels), with a C type unless one is given."""
    _, length, channels = np.shape(X)
    check_window(length, channels, 1)
    samples = as_numbers(np.reshape(X, (-1, channels)), "a window")
    inputs = describe_inputs(samples, None, (), dtype)
    if not dtype and inputs.dtype == "float32" and samples.dtype.kind in "iu":
        # One huge outlier must not cost all other readings their last digits.
        dtype = "int32" if np.array_equal(samples, samples.astype(np.int32)) else None
    return Inputs(dtype or inputs.dtype, inputs.names, named=False, shape=(length, channels))


def candidate_window(inputs: Inputs, X: NDArray[Any], hop: int | None) -> Window:
    """For converted training windows X. Without a hop, a stream's windows follow one another."""
    length, channels = inputs.shape
    require(hop is None or isinstance(hop, Integral), f"the hop is {hop!r}, not a whole number")
    hop = length if hop is None else int(hop)
    check_window(length, channels, hop)
    windows = X.reshape(len(X), length, channels)
    rng = np.random.default_rng(0)
    scales, features = [], []
    for column in range(channels):
        rows = rng.permutation(len(X))[: max(_SAMPLED_WINDOWS, _SAMPLED_VALUES // length)]
        sample = windows[rows, :, column]
        scales.append(_scale(column, sample))
        features += [Feature(column, statistic) for statistic in range(Statistic.CORRELATION)]
        bands = _bands(sample[:_SAMPLED_WINDOWS], Scale(0, scales[-1].shift, scales[-1].offset))
        features += [Feature(column, int(Statistic.BAND), *band) for band in bands]
    lags = {0, min(-(-length // 8), (length - 1) // 2)}  # a lag shows which way a motion turns
    for first, second in combinations(range(channels), 2):
        if channels <= _ALL_PAIRS or second - first <= 2:
            features += [Feature(first, int(Statistic.CORRELATION), second, lag) for lag in lags]
    return Window(length, hop, tuple(scales), tuple(sorted(features)))


def _scale(column: int, windows: NDArray[Any]) -> Scale:
    """Levels that are centred on the median, and reach beyond all values but the outliers."""
    finite = np.isfinite(windows)
    ordered = np.sort(windows[finite]).astype(float) if finite.any() else np.zeros(1)
    centre = ordered[len(ordered) // 2]
    distinct = np.unique(ordered)  # a logger's mark for "no reading" is frequent, but one value
    bulk = min(filter(None, (_reach(ordered, centre), _reach(distinct, centre))), default=0)
    peaks = np.unique(np.abs(windows - centre).max(axis=1, where=finite, initial=0))
    usual_peak = np.quantile(peaks, _USUAL_PEAK, method="lower")
    reach = _ROOM * min(peaks[-1], np.clip(usual_peak, *np.multiply(_BEYOND_BULK, bulk)))
    shift = math.ceil(math.log2((reach or abs(centre) or 1) / TOP_LEVEL))
    if windows.dtype.kind == "f":
        shift = max(shift, math.frexp(centre / MAX_FLOAT_OFFSET)[1] if centre else shift)
        shift = min(max(shift, FLOAT_SHIFTS[0]), FLOAT_SHIFTS[-1])
        offset, most = math.floor(math.ldexp(centre, -shift)), MAX_FLOAT_OFFSET
    else:
        shift = max(shift, INTEGER_SHIFTS[0])
        offset, most = int(centre) >> max(shift, 0), MAX_INTEGER_OFFSET
    return Scale(column, shift, min(max(offset, -most), most))


def _reach(ordered: NDArray[np.float64], centre: float) -> float:
    cut = max(int(_TAIL * len(ordered)), 2 * (len(ordered) >= 10))
    return float(max(centre - ordered[cut], ordered[-1 - cut] - centre, 0))


def _bands(sample: NDArray[Any], scale: Scale) -> set[tuple[int, int]]:
    """(first, last) bins: half octaves, even stretches, and where tones come and go."""
    length = sample.shape[1]
    top = 2 ** (length - 1).bit_length() // 2  # the bin of half the sample rate
    if top < 2:
        return set()
    bands = set()
    half_octaves = 2 ** np.arange(0, math.log2(top) + 0.1, 0.5)
    for edges in (half_octaves, np.linspace(0, top, _EVEN_BANDS + 1)):
        whole = np.unique(np.rint(edges).clip(1).astype(int)).tolist()
        bands |= {(first, following - 1) for first, following in pairwise(whole)}

    narrow = [
        Feature(0, int(Statistic.BAND), max(k - 1, 1), min(k + 1, top - 1)) for k in range(1, top)
    ]
    change = Window(length, length, (scale,), tuple(narrow)).compute(sample).std(axis=0)
    for _ in range(min(_TONES, top // 16)):
        peak = int(change.argmax())
        bands.add((narrow[peak].first, narrow[peak].last))
        change[max(peak - 2, 0) : peak + 3] = -1
    return bands
