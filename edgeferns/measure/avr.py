"""An ATmega1284P, an Uno's core with more room, in the simavr emulator, which counts cycles."""

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from edgeferns.emit.templates import render
from edgeferns.errors import EdgefernsError, MissingToolError, require
from edgeferns.measure.elf import AVR_RAM, FLASH, INPUT, OUTPUT, Image, Meter
from edgeferns.measure.tools import host_compiler, run

_RAM_END = AVR_RAM + 16 * 1024
_OUTPUT_BYTES = 4096  # the scores of the most classes that a model can have
_TOO_SMALL = "the model and its input need more than the 16 KiB of RAM of the emulated AVR"


class Avr:
    """RAM holds the statics, the output, the input and the stack, in that order."""

    unit = "cycles"

    def __init__(self, image: Image) -> None:
        self._library, self._meter = _library(), Meter()
        self._chip = ctypes.c_void_p(self._library.chip_open(image.code, FLASH, len(image.code)))
        weakref.finalize(self, self._library.chip_close, self._chip)
        self._memory = self._library.chip_memory(self._chip)
        output = AVR_RAM + image.static_bytes
        self._places = {OUTPUT: output, INPUT: output + _OUTPUT_BYTES}
        self._floor = self._places[INPUT]  # of the stack
        self.write(AVR_RAM, image.data)

    def write(self, address: int, content: bytes) -> None:
        start = self._places.get(address, address)
        self._floor = max(self._floor, start + len(content))
        require(self._floor < _RAM_END, _TOO_SMALL)
        ctypes.memmove(self._memory + start, content, len(content))

    def read(self, address: int, count: int) -> bytes:
        return ctypes.string_at(self._memory + self._places[address], min(count, _OUTPUT_BYTES))

    def call(self, address: int, first: int, second: int, wide: bool) -> int:
        arguments = (self._places.get(value, value) for value in (first, second))
        outcome = (ctypes.c_uint64 * 3)()
        returned = self._library.chip_call(self._chip, address, *arguments, self._floor, outcome)
        result, cycles, stack = outcome
        require(_RAM_END - stack >= self._floor, _TOO_SMALL)
        require(returned, "the emulated function did not return")
        self._meter.steps += cycles
        self._meter.stack = max(self._meter.stack, stack)
        return int(result if wide else result >> 16)

    @contextmanager
    def metered(self) -> Iterator[Meter]:
        self._meter = Meter()
        yield self._meter


@cache
def _library() -> ctypes.CDLL:
    compiler = host_compiler()
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary)
        (folder / "avr.c").write_text(render("measure/avr.c"))
        flags = ("-O2", "-shared", "-fPIC", "avr.c", "-lsimavr", "-o", "avr.so")
        try:
            run([*compiler.command, *flags], folder)
        except EdgefernsError:
            raise MissingToolError(
                "simavr's library is missing; install it: apt install libsimavr-dev"
            ) from None
        library = ctypes.CDLL(str(folder / "avr.so"))
    library.chip_open.restype = library.chip_memory.restype = ctypes.c_void_p
    return library
