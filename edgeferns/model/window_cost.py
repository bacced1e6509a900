"""What window features cost on a Cortex-M0+, known without a compiler.

The figures bound random windows under arm-none-eabi-gcc and clang at -Os, streaming call included.
tests/test_window_c.py holds them against both.
"""

from typing import NamedTuple

from edgeferns.model.window import Window
from edgeferns.model.window_kernel import Statistic

# Beside what they share.
_CODE = dict(zip(Statistic, (20, 20, 20, 40, 50, 70, 230, 520), strict=True))
_LOGARITHMS = {Statistic.STEP, Statistic.DEVIATION, Statistic.BAND}
_PRODUCTS = {Statistic.DEVIATION, Statistic.CORRELATION}
_EACH_SAMPLE: dict[int, int] = {
    Statistic.DEVIATION: 8,
    Statistic.CROSSINGS: 9,
    Statistic.CORRELATION: 24,
}


class WindowCost(NamedTuple):
    flash: int
    instructions: float  # for one window
    ram: int  # stack, and the state of a stream


def window_cost(window: Window, dtype: str) -> WindowCost:
    floats, used = dtype == "float32", window.statistics
    centres = max(used) >= Statistic.DEVIATION
    code = 620 + 60 * floats + 90 * centres + sum(_CODE[statistic] for statistic in used)
    code += 40 * bool(used & _LOGARITHMS) + 40 * bool(used & _PRODUCTS)

    reading = 150 + window.length * (42 + 24 * floats + 10 * centres)
    spectra = {f.scale for f in window.features if f.statistic == Statistic.BAND}
    instructions = len(window.scales) * reading
    instructions += len(spectra) * 2**window.log_size * (36 + 12 * window.log_size)
    for feature in window.features:
        instructions += 110 + window.length * _EACH_SAMPLE.get(feature.statistic, 0)
        if feature.statistic == Statistic.CORRELATION:
            instructions += reading + 400
        elif feature.statistic == Statistic.BAND:
            instructions += 15 * (feature.last - feature.first + 1)

    values = window.work_size + len(window.features) + len(window.scales) * window.length
    tables = 8 * len(window.scales) + 4 * len(window.features)
    return WindowCost(code + tables, instructions, 200 + 2 * values)
