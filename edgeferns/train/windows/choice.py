"""Which features are worth their flash and their instructions.

Features share costs: a statistic's code, reading a channel, a channel's spectrum. So they are
dropped in such bundles as well as one by one, the least merit for the saving first.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model import Window
from edgeferns.model.c.window_cost import window_cost
from edgeferns.model.window_kernel import Statistic

_MOST_FEATURES = 96
_CODE_BYTES = 5  # that the encoder spends on a feature
_TRADE = 0.3  # a hundredth more flash for the ferns is worth so many hundredths of the merit
_INSTRUCTIONS_A_SAMPLE = 1170  # at 8 KiB; just under 150,000 for a window of 128


def usual_instructions(length: int, flash: int) -> int:
    """What a window may take, ferns included, unless the user says."""
    return int(_INSTRUCTIONS_A_SAMPLE * max(length, 128) * max(1, flash / 8192))


@dataclass(frozen=True)
class _Choice:
    kept: frozenset[int]
    merit: float
    spare: int  # bytes for the ferns, beyond the fewest that they need
    excess: float  # instructions over the limit

    @property
    def worth(self) -> float:
        return math.log(self.merit) + _TRADE * math.log(max(self.spare, 1))


def worthwhile(
    candidates: Window,
    dtype: str,
    merits: NDArray[Any],
    flash: int,
    reserved: int,
    instructions: float | None = None,
) -> Window:
    """The features that serve best in `flash` bytes, of which the ferns need `reserved`.

    They take at most `instructions`, unless even one mean takes more.
    """
    limit = usual_instructions(candidates.length, flash) if instructions is None else instructions
    merits = merits + 1e-6 * (merits.max() or 1)

    def choose(kept: Collection[int]) -> _Choice:
        cost = window_cost(candidates.keeping(kept), dtype)
        spare = flash - reserved - cost.flash - _CODE_BYTES * (len(kept) - 1)
        excess = max(cost.instructions - limit, 0)
        return _Choice(frozenset(kept), merits[sorted(kept)].sum(), spare, excess)

    choice = choose(np.argsort(-merits, kind="stable")[:_MOST_FEATURES].tolist())
    while len(choice.kept) > 1:
        bundles = _bundles(candidates, choice.kept, merits)
        smaller = _next(choice, [choose(choice.kept - bundle) for bundle in bundles])
        if smaller is choice:
            break
        choice = smaller
    if choice.spare < 0 or choice.excess:  # only the cheapest of all can still fit
        means = [i for i, f in enumerate(candidates.features) if f.statistic == Statistic.MEAN]
        choice = choose([max(means, key=merits.__getitem__)])
    require(
        choice.spare >= 0,
        f"a flash budget of {flash} bytes is too small; "
        f"the smallest that works is {flash - choice.spare}",
    )
    return candidates.keeping(choice.kept)


def _next(now: _Choice, options: list[_Choice]) -> _Choice:
    """First fit the flash, then the instructions, then drop what the ferns would use better."""
    if now.spare < 0:
        return max(options, key=lambda then: (then.spare - now.spare) / (now.merit - then.merit))
    if now.excess:
        return max(options, key=lambda then: (now.excess - then.excess) / (now.merit - then.merit))
    return max([now, *options], key=lambda choice: choice.worth)


def _bundles(candidates: Window, kept: frozenset[int], merits: NDArray[Any]) -> list[set[int]]:
    """The weakest feature; each statistic; each channel; each statistic of a channel or pair."""
    bundles = defaultdict[Any, set[int]](set)
    for position in sorted(kept):
        feature = candidates.features[position]
        statistic = Statistic(feature.statistic).name
        for key in (statistic, *feature.scales):
            bundles[key].add(position)
        if feature.statistic >= Statistic.STEP:
            bundles[statistic, feature.scales].add(position)
    weakest = {min(sorted(kept), key=merits.__getitem__)}
    return [bundle for bundle in (weakest, *bundles.values()) if bundle != kept]
