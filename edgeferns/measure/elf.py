"""A program with no start-up code, and what the emulators share."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeferns.emit.templates import render
from edgeferns.measure.tools import Compiler, run

FLASH, RAM = 0x1000, 0x2000_0000
INPUT, OUTPUT = RAM + 0x10_0000, RAM + 0x20_0000
AVR_RAM = 0x100
_AVR_DATA_SPACE = 0x80_0000  # where the linker puts address 0 of RAM


@dataclass
class Meter:
    steps: int = 0  # instructions or cycles so far
    stack: int = 0  # the most bytes in use


@dataclass(frozen=True)
class Image:
    code: bytes  # at FLASH
    data: bytes  # at the start of RAM
    static_bytes: int
    entries: list[int]

    @property
    def flash_bytes(self) -> int:
        return len(self.code) + len(self.data)

    @classmethod
    def build(cls, source: Path, compiler: Compiler, *flags: str) -> "Image":
        from elftools.elf.elffile import ELFFile

        folder, avr = source.parent, compiler.chip == "avr"
        ram = _AVR_DATA_SPACE + AVR_RAM if avr else RAM
        (folder / "link.ld").write_text(render("measure/chip.ld", flash=FLASH, ram=ram, avr=avr))
        link = ("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", "-T", "link.ld")
        run([*compiler.command, "-Os", *link, source.name, *flags, "-o", "image.elf"], folder)
        with (folder / "image.elf").open("rb") as file:
            sections = {section.name: section.data() for section in ELFFile(file).iter_sections()}
        data = sections.get(".data", b"")
        entries = np.frombuffer(sections[".entries"], "<u2" if avr else "<u4").tolist()
        return cls(sections[".text"], data, len(data) + len(sections.get(".bss", b"")), entries)
