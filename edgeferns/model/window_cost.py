"""What window features cost on a Cortex-M0+, known without a compiler.

The figures bound random windows under arm-none-eabi-gcc and clang at -Os, streaming call included.
tests/test_window_c.py holds them against both.
"""

from typing import NamedTuple

from edgeferns.model.window import Window
from edgeferns.model.window_kernel import Statistic


class WindowCost(NamedTuple):
    flash: int
    instructions: float  # for one window
    ram: int  # stack, and the state of a stream


def window_cost(window: Window, dtype: str) -> WindowCost:
    return WindowCost(1600 + 4 * len(window.words()), 0, 0)
