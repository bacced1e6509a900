"""From a flash budget to a number of ferns."""

from bisect import bisect_right
from functools import lru_cache

from edgeferns.model import Borders, CategoryMap, Encoder, Linear
from edgeferns.model.c.layout import Node, Shape
from edgeferns.model.cost import Cost, encoder_cost, layer_cost
from edgeferns.model.head import columns_for

MAX_FERNS = 4096
_INSTRUCTIONS = 6950  # leaves the caller room to stay under 7,000
_COLUMNS_IN_TIME = 64
_ONE_CODE = Encoder((Linear(0, 0, 0),))


def allowance(flash: int, columns: int = 1) -> Cost:
    """A small model must be quick and light too: these limits hold up to 8 KiB, and grow beyond.

    With hundreds of classes, the usual time would leave too few ferns to be of use.
    """
    growth, width = max(1, flash / 8192), max(1, columns / _COLUMNS_IN_TIME)
    return Cost(flash, (_INSTRUCTIONS + 10_000 * (growth - 1)) * width, int(256 * growth))


def score_shift(bits: int) -> int:
    """Coarse tables count fourfold, which lets the bias be finer than they are."""
    return 2 if bits <= 2 else 0


@lru_cache(maxsize=4096)
def ferns_cost(shape: Shape, ferns: int) -> Cost:
    largest_bias = 2 * ferns * (2**shape.bits - 1) << score_shift(shape.bits)
    return layer_cost([(shape, ferns)], bias_size=2 if largest_bias < 2**15 else 4)


@lru_cache(maxsize=1024)
def ferns_within(limit: Cost, shape: Shape, encoder: Cost) -> int:
    """How many ferns fit beside an encoder of that cost; 0 if not even one does."""
    counts, flash = range(1, MAX_FERNS + 1), limit.flash
    by_flash = bisect_right(counts, flash, key=lambda n: (encoder + ferns_cost(shape, n)).flash)
    by_time = bisect_right(
        counts, limit.instructions, key=lambda n: (encoder + ferns_cost(shape, n)).instructions
    )
    return min(by_flash, by_time)


def encoder_room(limit: Cost, share: float, shape: Shape) -> Cost:
    """What the encoder may add, with RAM in codes. Where the scores fill the RAM, it is moot."""
    spare = limit.ram - ferns_cost(shape, 1).ram
    codes = max(spare - encoder_cost(_ONE_CODE, "float32").ram, 16) if spare > 0 else 128
    return Cost(int(share * limit.flash), 2.5 * share * limit.instructions, codes)


def smallest(dtype: str, n_codes: int, n_classes: int, n_categories: int) -> Cost:
    """One node on one feature, whichever it turns out to be. With no codes there is an encoder."""
    shape = Shape((Node.SINGLE,), 1, columns_for(n_classes or 1), n_codes or 1)
    channels = (Linear(1, 1, 1), Borders(1, (2.0**30,)), CategoryMap(1, (0,) * (n_categories + 1)))
    costs = [encoder_cost(Encoder.of([channel]), dtype) for channel in channels]
    encoder = Cost(max(cost.flash for cost in costs), max(cost.instructions for cost in costs))
    return ferns_cost(shape, 1) + (Cost() if n_codes else encoder)
