"""Build C for a microcontroller, and call its functions in an emulator."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.measure.avr import Avr
from edgeferns.measure.elf import INPUT, OUTPUT, Image
from edgeferns.measure.risc import Risc
from edgeferns.measure.tools import Compiler, require_modules

__all__ = ["INPUT", "OUTPUT", "Chip", "Footprint"]

_COUNTED_SAMPLES = 10_000  # with an early exit, the mean of fewer would be a matter of luck
_COUNTED_STEPS = 4_000_000  # no further sample is begun after these


@dataclass(frozen=True)
class Footprint:
    flash: int
    ram: int  # stack and statics, beside the input
    instructions: int  # mean for one prediction
    most_instructions: int
    unit: str = "instructions"  # on AVR, "cycles"


class Chip:
    """An emulated chip of the kind that the compiler builds for, which holds one program.

    The program lists its functions in an array `entries`, in the section `.entries`.
    """

    def __init__(self, source: Path, compiler: Compiler, *flags: str) -> None:
        require_modules("the emulator", "unicorn", "elftools")
        image = Image.build(source, compiler, *flags)
        self.flash_bytes, self._image = image.flash_bytes, image
        self._cpu = Avr(image) if compiler.chip == "avr" else Risc(image, compiler.chip)

    def write(self, address: int, values: NDArray[Any]) -> None:
        """Write at INPUT or OUTPUT."""
        self._cpu.write(address, values.tobytes())

    def read_words(self, address: int, count: int) -> NDArray[np.int32]:
        return np.frombuffer(self._cpu.read(address, 4 * count), "<i4")

    def call(self, entry: int, first: int, second: int = 0, wide: bool = False) -> int:
        """The result is an `int`, which has 16 bits on AVR; if `wide`, it has 32 everywhere."""
        return self._cpu.call(self._image.entries[entry], first, second, wide)

    def footprint(self, samples: NDArray[Any]) -> Footprint:
        """Measure the first entry, which takes a sample, on rows spread over `samples`."""
        counts, spent = [], 0
        with self._cpu.metered() as meter:
            for row in _spread(len(samples), _COUNTED_SAMPLES):
                self.write(INPUT, samples[row])
                self.call(0, INPUT)
                counts.append(meter.steps - spent)
                spent = meter.steps
                if spent >= _COUNTED_STEPS:
                    break
        ram, mean = meter.stack + self._image.static_bytes, round(spent / len(counts))
        return Footprint(self.flash_bytes, ram, mean, max(counts), self._cpu.unit)


def _spread(rows: int, count: int) -> list[int]:
    """Row numbers in such an order that even the first few are spread over all rows."""
    golden = np.arange(2 * count) * (5**0.5 - 1) / 2 % 1
    return list(dict.fromkeys((golden * rows).astype(int).tolist()))[:count]
