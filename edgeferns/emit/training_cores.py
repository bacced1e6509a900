"""The files of the two cores that train: gini_core and purity_core."""

from edgeferns.emit.cores import core_files
from edgeferns.errors import require

_GINI = ("gini_search", "gini_binary", "gini_multiclass", "gini_pick", "gini_best")
_PURITY = ("purity_search", "purity_samples", "purity_score")


def gini_files(
    units: int = 16,
    classes: int = 2,
    records: int = 2**20,
    serial: bool = False,
    byte_wide: bool = False,
) -> dict[str, str]:
    """`serial` trades speed for multipliers, and `byte_wide` narrows the input to 8 bits."""
    sizes = _within(units=(units, 1, 128), classes=(classes, 2, 256), records=(records, 4, 2**24))
    modules = (*_GINI, "multiplier", "delay", "reply", "widen")
    return core_files(
        "gini_core", "gini_core", modules, serial=serial, byte_wide=byte_wide, **sizes
    )


def purity_files(depth: int = 8, classes: int = 10, samples: int = 4096) -> dict[str, str]:
    sizes = _within(depth=(depth, 2, 16), classes=(classes, 2, 256), samples=(samples, 2, 2**16))
    return core_files("purity_core", "purity_core", (*_PURITY, "divider", "reply"), **sizes)


def _within(**sizes: tuple[int, int, int]) -> dict[str, int]:
    for name, (size, least, most) in sizes.items():
        require(least <= size <= most, f"{name} is {size:,}; the core takes {least} to {most:,}")
    return {name: size for name, (size, _, _) in sizes.items()}
