"""What window features cost on a Cortex-M0+, known without a compiler.

The figures bound random windows under arm-none-eabi-gcc and clang at -Os, streaming call included.
tests/test_window_c.py holds them against both.
"""

from typing import NamedTuple

from edgeferns.model.window import Window
from edgeferns.model.window_kernel import Statistic

_LOGARITHMS = {Statistic.STEP, Statistic.DEVIATION, Statistic.BAND}
_PRODUCTS = {Statistic.DEVIATION, Statistic.CORRELATION}

# For each statistic: its code, and a feature's instructions once and for each sample.
_PRICES: dict[int, tuple[int, int, int]] = {
    Statistic.MEAN: (4, 60, 0),
    Statistic.MINIMUM: (12, 60, 0),
    Statistic.MAXIMUM: (20, 60, 0),
    Statistic.STEP: (36, 170, 0),
    Statistic.DEVIATION: (68, 130, 9),
    Statistic.CROSSINGS: (68, 70, 10),
    Statistic.TREND: (80, 80, 10),
    Statistic.CORRELATION: (292, 800, 28),
    Statistic.BAND: (548, 160, 0),
}


class WindowCost(NamedTuple):
    flash: int
    instructions: int  # for one window, given whole or pushed: whichever takes more
    ram: int  # stack, and the state of a stream


def window_cost(window: Window, dtype: str) -> WindowCost:
    floats, used = dtype == "float32", window.statistics
    length, channels = window.length, len(window.scales)
    centres = max(used) >= Statistic.DEVIATION
    code = 644 + 104 * floats + 64 * (length > 64) + 48 * (window.hop < length) + 52 * centres
    code += 20 * bool(used & _LOGARITHMS) + 48 * bool(used & _PRODUCTS)
    code += sum(_PRICES[statistic][0] for statistic in used)
    tables = 8 * channels + 4 * len(window.features)

    bands = [feature for feature in window.features if feature.statistic == Statistic.BAND]
    reads = channels + sum(f.statistic == Statistic.CORRELATION for f in window.features)
    pushed = min(window.hop, length)
    whole = reads * length * (24 + 19 * floats)
    streamed = 30 * pushed + channels * (pushed * (42 + 18 * floats) + 7 * (length - pushed))
    instructions = 80 + max(whole, streamed) + reads * (350 + length * (24 + 10 * centres))
    instructions += sum(
        _PRICES[f.statistic][1] + _PRICES[f.statistic][2] * length for f in window.features
    )
    transform = 120 + 2**window.log_size * (11 + 16 * window.log_size)
    instructions += transform * len({band.scale for band in bands})
    instructions += 15 * sum(band.last - band.first + 1 for band in bands)

    values = window.work_size + len(window.features) + channels * length
    return WindowCost(code + tables, instructions, 268 + 2 * values)
