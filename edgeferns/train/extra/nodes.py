"""Drawing a fern's nodes, and quantizing their sums to 8 bits for the threshold search."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.ferns import MAX_TERMS
from edgeferns.model.lanes import kernel
from edgeferns.train.extra.method import Method

_POINT = 16  # bits of fraction in a quantizer's factor


class Sums(NamedTuple):
    """Signed sums of codes, one a row. A sign of 0 marks an unused term."""

    terms: NDArray[Any]
    signs: NDArray[Any]


def attributes(method: Method, n_codes: int, rng: np.random.Generator) -> Sums:
    """What nodes choose from: the codes, or as many random projections of them."""
    width = min(method.projection, n_codes)
    if not width:
        return _padded(Sums(np.arange(n_codes)[:, None], np.ones((n_codes, 1))), method)
    sizes = np.full(n_codes, width)
    if method.sparse_projection:
        sizes = rng.binomial(n_codes, width / n_codes, n_codes).clip(max=MAX_TERMS)
    most = max(sizes.max(), 1)
    terms = np.array([rng.choice(n_codes, most, replace=False) for _ in range(n_codes)])
    signs = rng.choice([-1, 1], terms.shape) * (np.arange(most) < sizes[:, None])
    return _padded(Sums(terms, signs), method)


def _padded(sums: Sums, method: Method) -> Sums:
    spare = ((0, 0), (0, int(bool(method.pair_share) and sums.terms.shape[1] == 1)))
    terms, signs = np.pad(sums.terms, spare, "edge"), np.pad(sums.signs, spare)
    return Sums(terms.astype(np.uint16), signs.astype(np.int8))


def draw_nodes(method: Method, choices: Sums, rng: np.random.Generator) -> Sums:
    """The first `n_pairs` nodes subtract one code from another."""
    count, pairs = len(choices.terms), method.n_pairs
    picks = rng.integers(count, size=method.depth)
    terms, signs = choices.terms[picks], choices.signs[picks]
    if pairs:
        signs[:pairs] = 0
        signs[:pairs, :2] = 1, -1
        terms[:pairs, 0] = picks[:pairs]
        terms[:pairs, 1] = (picks[:pairs] + rng.integers(1, max(count, 2), pairs)) % count
    return Sums(terms, signs)


@kernel
def quantize(codes: Any, terms: Any, signs: Any, n_pairs: int) -> tuple[Any, Any, Any]:
    """Each node's values (nodes, rows), which are `(sum - low) * factor >> 16`; low and factor.

    Only the codes that the nodes name are read. A pair's value is its answer.
    """
    values = np.empty((len(terms), codes.shape[1]), np.uint8)
    lows, factors = np.zeros(len(terms), np.int64), np.full(len(terms), 1 << _POINT)
    sums = np.empty(codes.shape[1], np.int16)
    for level in range(len(terms)):
        sums[:] = 0
        for term in range(terms.shape[1]):
            sign, column = signs[level, term], codes[terms[level, term]]
            for row in range(len(sums) if sign else 0):
                sums[row] += sign * column[row]
        out, low, high = values[level], sums[0], sums[0]
        if level < n_pairs:
            for row in range(len(sums)):
                out[row] = sums[row] > 0
            continue
        for row in range(len(sums)):
            low, high = min(low, sums[row]), max(high, sums[row])
        factor = np.int32(-(-(255 << _POINT) // max(high - low, 1)))
        for row in range(len(sums)):
            out[row] = np.int32(sums[row] - low) * factor >> _POINT
        lows[level], factors[level] = low, factor
    return values, lows, factors


def uniform_thresholds(method: Method, rng: np.random.Generator) -> NDArray[np.int64]:
    return rng.integers(256, size=method.depth) * (np.arange(method.depth) >= method.n_pairs)


def midway_thresholds(values: NDArray[Any], rng: np.random.Generator) -> NDArray[np.int64]:
    """For each node, between the values of two random rows."""
    rows = rng.integers(values.shape[1], size=(len(values), 2))
    return np.take_along_axis(values, rows, axis=1).sum(axis=1, dtype=np.int64) // 2


def unquantize(thresholds: NDArray[Any], lows: NDArray[Any], factors: NDArray[Any]) -> NDArray[Any]:
    """The thresholds on the nodes' sums that give the same answers."""
    return lows - (-(thresholds + 1 << _POINT) // factors) - 1
