"""Which features are worth their flash and their instructions.

Features share costs: a statistic's code, reading a channel, a channel's spectrum. So they are
weighed in such bundles as well as one by one.
"""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model import Window
from edgeferns.model.window_cost import window_cost
from edgeferns.model.window_kernel import Statistic

_MOST_FEATURES = 96
_CODE_BYTES = 5  # that the encoder spends on a feature
_TRADE = 0.3  # a hundredth more flash for the ferns is worth so many hundredths of all merit
_INSTRUCTIONS_A_SAMPLE = 1080


def worthwhile(
    candidates: Window, dtype: str, merits: NDArray[Any], flash: int, reserved: int
) -> Window:
    """The features that serve best in `flash` bytes, of which the ferns need `reserved`."""
    most_instructions = _INSTRUCTIONS_A_SAMPLE * max(candidates.length, 128) * max(1, flash / 8192)
    merits = merits + 1e-9 * (merits.max() or 1)

    def judge(kept: frozenset[int]) -> tuple[float, float, float]:
        """Their merit's logarithm, the bytes left for ferns, and the excess of instructions."""
        cost = window_cost(candidates.keeping(kept), dtype)
        left = flash - reserved - cost.flash - _CODE_BYTES * (len(kept) - 1)
        return (
            math.log(merits[list(kept)].sum()),
            left,
            max(cost.instructions - most_instructions, 0),
        )

    kept = frozenset(np.argsort(-merits, kind="stable")[:_MOST_FEATURES].tolist())
    while options := {rest: judge(rest) for rest in _without_a_bundle(candidates, kept, merits)}:
        merit, left, excess = judge(kept)
        if left < 0:
            kept = max(
                options, key=lambda k: (options[k][1] - left) / (merit - options[k][0] + 1e-12)
            )
        elif excess:
            kept = max(
                options, key=lambda k: (excess - options[k][2]) / (merit - options[k][0] + 1e-12)
            )
        else:
            best = max(options, key=lambda k: _worth(*options[k]))
            if _worth(*options[best]) <= _worth(merit, left, excess):
                break
            kept = best
    if judge(kept)[1] < 0:  # only the cheapest statistics can still fit
        plain = [i for i, f in enumerate(candidates.features) if f.statistic <= Statistic.MAXIMUM]
        kept = frozenset([max(plain, key=merits.__getitem__)])
    smallest = flash - judge(kept)[1]
    require(
        flash >= smallest,
        f"a flash budget of {flash} bytes is too small; the smallest that works is {smallest}",
    )
    return candidates.keeping(kept)


def _worth(merit: float, left: float, _: float) -> float:
    return merit + _TRADE * math.log(max(left, 1))


def _without_a_bundle(
    candidates: Window, kept: frozenset[int], merits: NDArray[Any]
) -> list[frozenset[int]]:
    bundles = defaultdict[Any, set[int]](set)
    for position in sorted(kept):
        feature = candidates.features[position]
        keys: list[Any] = [("statistic", feature.statistic), *feature.scales]
        keys.append((feature.scale, feature.statistic, feature.scales))
        for key in keys:
            bundles[key].add(position)
    weakest = {min(sorted(kept), key=merits.__getitem__)}
    return [kept - bundle for bundle in (weakest, *bundles.values()) if bundle != kept]
