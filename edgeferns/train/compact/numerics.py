"""Random numbers, and the way from scores to answers, for use inside kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from edgeferns.model.lanes import LANES, inlined, largest, load, maximum, splat, store, total

# For a kernel that only kernels call: without a way in from Python, it compiles sooner. So does one
# that is given np.int64(0) and not 0, for numba compiles a copy for each literal.
inner: Callable[..., Any] = njit(
    error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)

ABSENT = -1e4  # the score of the lanes that pad a row of classes
_FIRST_LANE = np.eye(1, LANES, dtype=np.float32)


@inlined
def draw(state: Any, limit: int) -> Any:
    """A random integer in [0, limit), from the 64-bit congruential generator `state[0]`."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64((state[0] >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32))


@inlined
def respond(scores: Any, out: Any, start: int, width: int, values: bool) -> None:
    """The answer that a row of scores gives. Less the targets, it is the gradient of the loss."""
    if values:
        store(out, start, load(scores, start))
    else:
        softmax(scores, out, start, width)


@inlined
def curvature_at(answer: Any, values: bool) -> Any:
    return load(_FIRST_LANE, 0) if values else answer - answer * answer


@inlined
def softmax(scores: Any, out: Any, start: int, width: int) -> None:
    """Turn the row at flat offset `start` into probabilities at the same offset of `out`."""
    top = load(scores, start)
    for at in range(start + LANES, start + width, LANES):
        top = maximum(top, load(scores, at))
    top, odds = splat(largest(top)), splat(0)
    for at in range(start, start + width, LANES):
        # exp(x) as (1 + x/128)**128. The floor keeps the squares of gradients from going denormal.
        power = maximum(splat(1) + (load(scores, at) - top) * splat(1 / 128), splat(0.8))
        for _ in range(7):
            power = power * power
        store(out, at, power)
        odds += power
    share = splat(np.float32(1) / total(odds))
    for at in range(start, start + width, LANES):
        store(out, at, load(out, at) * share)
