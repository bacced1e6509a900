"""Cortex-M and RV32 processors in the Unicorn emulator, which counts instructions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from edgeferns.errors import EdgefernsError, require
from edgeferns.measure.elf import FLASH, RAM, Image, Meter

_RETURN = 0x800  # where a called function returns to; the emulator stops there
_RAM_BYTES = 0x40_0000
_STACK_TOP, _STACK_BYTES = RAM + _RAM_BYTES, 0x10_0000
_PAINT = b"\xa5"


class Risc:
    unit = "instructions"

    def __init__(self, image: Image, chip: str) -> None:
        import unicorn

        self._unicorn, self._code, self._thumb = unicorn, image.code, chip != "rv32"
        self._cpu: Any
        if self._thumb:
            self._cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
            arm = vars(unicorn.arm_const)
            self._cpu.ctl_set_cpu_model(arm[f"UC_CPU_ARM_{chip.upper().replace('-', '_')}"])
            registers = [arm[f"UC_ARM_REG_{name}"] for name in ("R0", "R1", "SP", "LR", "PC")]
        else:
            self._cpu = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
            riscv = vars(unicorn.riscv_const)
            registers = [riscv[f"UC_RISCV_REG_{name}"] for name in ("A0", "A1", "SP", "RA", "PC")]
        self._first, self._second, self._sp, self._link, self._pc = registers
        read_only = unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC
        self._cpu.mem_map(0, FLASH + (len(image.code) | 0xFFF) + 1, read_only)
        self._cpu.mem_map(RAM, _RAM_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        self.write(FLASH, image.code)
        self.write(RAM, image.data)

    def write(self, address: int, content: bytes) -> None:
        self._cpu.mem_write(address, content)

    def read(self, address: int, count: int) -> bytes:
        return bytes(self._cpu.mem_read(address, count))

    def call(self, address: int, first: int, second: int, wide: bool) -> int:
        cpu = self._cpu
        cpu.reg_write(self._first, first)
        cpu.reg_write(self._second, second)
        cpu.reg_write(self._sp, _STACK_TOP)
        cpu.reg_write(self._link, _RETURN | self._thumb)
        try:
            cpu.emu_start(address, _RETURN)
        except self._unicorn.UcError as error:
            raise EdgefernsError(f"the emulated chip crashed: {error}") from None
        require(cpu.reg_read(self._pc) == _RETURN, "the emulated function did not return")
        return int(cpu.reg_read(self._first))

    @contextmanager
    def metered(self) -> Iterator[Meter]:
        """Count by blocks, which end at each branch: a call into Python is slow.

        The stack pointer at a block's first run shows frames that are never filled. Paint shows
        the rest: frames within one block, and functions that are called at several depths.
        """
        meter, lengths = Meter(), dict[int, int]()

        def count(cpu: Any, address: int, size: int, _: Any) -> None:
            length = lengths.get(address)
            if length is None:
                length = lengths[address] = self._instructions(address - FLASH, size)
                meter.stack = max(meter.stack, _STACK_TOP - cpu.reg_read(self._sp))
            meter.steps += length

        self.write(_STACK_TOP - _STACK_BYTES, _PAINT * _STACK_BYTES)
        hook = self._cpu.hook_add(self._unicorn.UC_HOOK_BLOCK, count, begin=FLASH, end=RAM)
        self._cpu.ctl_flush_tb()  # code that has run before would not see the hook
        yield meter
        self._cpu.hook_del(hook)
        self._cpu.ctl_flush_tb()
        used = self.read(_STACK_TOP - _STACK_BYTES, _STACK_BYTES).lstrip(_PAINT)
        meter.stack = max(meter.stack, len(used))

    def _instructions(self, start: int, size: int) -> int:
        """Both instruction sets mix two and four bytes, and tell which in the first two."""
        count, at, code = 0, start, self._code
        while at < start + size:
            long = code[at + 1] >= 0xE8 if self._thumb else code[at] & 3 == 3
            count, at = count + 1, at + 2 + 2 * long
        return count
