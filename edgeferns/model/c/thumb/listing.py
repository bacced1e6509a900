"""Lists of instructions, labels and pools of literals, and what they cost."""

Line = list[str]


def constant(register: str, value: int) -> str:
    """This may change the flags."""
    short = 0 <= value <= 255
    return f"movs {register}, #{value}" if short else f"ldr {register}, ={value % 2**32:#x}"


def braced(registers: list[str]) -> str:
    return "{" + ", ".join(registers) + "}"


def enter(argument: str, high: list[str]) -> Line:
    """Save r4 to r7, those of r8 to r11 that are in `high`, and last of all an argument."""
    moves = [f"mov r{low}, {name}" for low, name in enumerate(high, 4)]
    return ["push {r4-r7, lr}", *moves, f"push {_saved(argument, high)}"]


def leave(high: list[str]) -> Line:
    moves = [f"mov {name}, r{low}" for low, name in enumerate(high, 4)]
    return [f"pop {_saved('r1', high)}", *moves, "pop {r4-r7, pc}"]


def saved_bytes(high: list[str]) -> int:
    return 24 + 4 * len(high)


def length(line: Line) -> int:
    return sum(not (each.endswith(":") or each == ".ltorg") for each in line)


def size(line: Line) -> int:
    """In bytes, at most: the assembler shares equal literals, and a pool may need no padding."""
    extra = sum(4 * ("=" in each) + 2 * each.startswith(("bl ", ".ltorg")) for each in line)
    return 2 * length(line) + extra


def _saved(argument: str, high: list[str]) -> str:
    return braced([argument, *(f"r{4 + index}" for index in range(len(high)))])
