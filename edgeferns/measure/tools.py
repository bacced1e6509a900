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


HOST_CC = Compiler("cc", ("cc",))
HOST_ZIG = Compiler("zig cc", _ZIG)
ARM_GCC = Compiler(
    "arm-none-eabi-gcc", ("arm-none-eabi-gcc", "-mcpu=cortex-m0plus", "-mthumb", "-nostartfiles")
)
ARM_ZIG = Compiler(
    "zig cc",
    (*_ZIG, "-target", "thumb-freestanding-eabi", "-mcpu=cortex_m0plus"),
)


def host_compiler() -> Compiler:
    return _installed(HOST_CC, HOST_ZIG)


def arm_compiler() -> Compiler:
    return _installed(ARM_GCC, ARM_ZIG)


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


def _installed(system: Compiler, zig: Compiler) -> Compiler:
    """The user's own compiler if there is one, since that is what they will ship with."""
    if shutil.which(system.command[0]):
        return system
    require_modules("a C compiler", "ziglang")
    return zig
