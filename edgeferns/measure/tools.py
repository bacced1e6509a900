"""Finding and running compilers and simulators."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from edgeferns.errors import EdgefernsError, MissingToolError

WARNINGS = ("-Wall", "-Wextra", "-Werror")
_ZIG = (sys.executable, "-m", "ziglang", "cc")
_TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Compiler:
    name: str
    command: tuple[str, ...]
    chip: str = "cortex-m0"  # which emulator runs its programs, unless they are for the host


def _arm_gcc(cpu: str, chip: str) -> Compiler:
    command = ("arm-none-eabi-gcc", f"-mcpu={cpu}", "-mthumb", "-nostartfiles")
    return Compiler(command[0], command, chip)


def _zig(target: str, cpu: str, chip: str) -> Compiler:
    return Compiler("zig cc", (*_ZIG, "-target", target, f"-mcpu={cpu}"), chip)


HOST_CC = Compiler("cc", ("cc",))
HOST_ZIG = Compiler("zig cc", _ZIG)
ARM_GCC = _arm_gcc("cortex-m0plus", "cortex-m0")
ARM_ZIG = _zig("thumb-freestanding-eabi", "cortex_m0plus", "cortex-m0")
_RV32 = ("riscv64-unknown-elf-gcc", "-march=rv32imac", "-mabi=ilp32")

# The system's compiler, and the one that stands in for it.
_COMPILERS = {
    "c": (HOST_CC, HOST_ZIG),
    "cortex-m0": (ARM_GCC, ARM_ZIG),
    "cortex-m4": (
        _arm_gcc("cortex-m4", "cortex-m4"),
        _zig("thumb-freestanding-eabi", "cortex_m4", "cortex-m4"),
    ),
    "rv32": (
        Compiler(_RV32[0], (*_RV32, "-ffreestanding", "-nostartfiles", "-nolibc"), "rv32"),
        _zig("riscv32-freestanding-none", "sifive_e31", "rv32"),
    ),
    "avr": (Compiler("avr-gcc", ("avr-gcc", "-mmcu=atmega1284p", "-nostartfiles"), "avr"), None),
}
CHIPS = tuple(_COMPILERS)[1:]


def compiler_for(target: str) -> Compiler:
    """For "c" or one of CHIPS: the user's own if there is one, since they will ship with it."""
    system, zig = _COMPILERS[target]
    if shutil.which(system.command[0]):
        return system
    if not zig:
        raise MissingToolError("avr-gcc is missing; install it: apt install gcc-avr avr-libc")
    require_modules("a C compiler", "ziglang")
    return zig


def host_compiler() -> Compiler:
    return compiler_for("c")


def arm_compiler() -> Compiler:
    return compiler_for("cortex-m0")


def require_modules(purpose: str, *modules: str) -> None:
    if not all(find_spec(module) for module in modules):
        raise MissingToolError(
            f"{purpose} is missing; install the mcu extra: pip install '.[mcu]' in the checkout, "
            "or pip install ziglang unicorn pyelftools"
        )


def require_programs(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program):
            raise MissingToolError(f"{program} is missing; install it: apt install {program}")


def run(command: Sequence[str | Path], folder: Path) -> None:
    result = subprocess.run(
        command, cwd=folder, capture_output=True, errors="replace", timeout=_TIMEOUT_SECONDS
    )
    if result.returncode:
        lines = result.stderr.splitlines() or [f"exit status {result.returncode}"]
        cause = next((line for line in lines if "error" in line.lower()), lines[0])
        raise EdgefernsError(f"{Path(command[0]).name} failed: {cause}")
