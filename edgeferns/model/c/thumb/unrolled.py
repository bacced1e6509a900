"""An unrolled layer, as a function that fills in the counts and returns the class.

`int run(const void *input, uint32_t *counts, const uint32_t *table)`

    r0      walks the input, since a load reaches only 32 values beyond it
    r1      a fern's leaf, counted through all tables
    r2, r3  operands
    r4-r11  the counts of four classes each
    r12     the tables; with a single column, r5
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.c.layout import Node
from edgeferns.model.c.thumb.listing import (
    Line,
    braced,
    constant,
    enter,
    leave,
    length,
    saved_bytes,
    size,
)
from edgeferns.model.c.unrolled import CodeTest, RawTest, Test, Unrolled

_REACH = 32  # values
_POOL_EVERY = 900  # bytes; a literal must lie within 1,020 of its load
_LOADS = {1: "ldrb", 2: "ldrh", 4: "ldr"}
_CHECK, _DONE = "9", "8"  # labels


class ThumbUnrolled:
    def __init__(self, layer: Unrolled) -> None:
        self._layer = layer
        self._counts = [f"r{4 + word}" for word in range(layer.words)]
        self._high = self._counts[4:]
        tests = [test for ferns in layer.stages for fern in ferns for test in fern]
        self._reads = _walk(tests, layer.value_size)
        self.stages = list(_with_pools(self._stages()))
        self.check, self.going_on, self.ending = self._check(), self._going_on(), self._ending()

    @property
    def lines(self) -> list[Line]:
        stages = [line for stage in self.stages for line in stage]
        return [*stages, *self.check, self.going_on, self.ending]

    @property
    def flash(self) -> int:
        return size([each for line in self.lines for each in line]) + self._layer.table.nbytes

    @property
    def stack(self) -> int:
        return saved_bytes(self._high)

    def stage_instructions(self) -> list[int]:
        """For each stage, all that runs on the way from the last check's end to its own check."""
        counts = [sum(map(length, stage)) for stage in self.stages]
        return [counts[0], *(length(self.going_on) + each for each in counts[1:])]

    def check_instructions(self, sums: NDArray[Any] | None = None) -> Any:
        """Of one check for each row of sums, or the most of any check."""
        most = sum(map(length, self.check))
        if sums is None or sums.shape[1] == 1:
            return most
        counts = sums - self._layer.floor
        top = np.maximum.accumulate(counts, axis=1)[:, :-1]
        second = np.maximum.accumulate(np.minimum(counts[:, 1:], top), axis=1)[:, :-1]
        second = np.pad(second, ((0, 0), (1, 0)))
        return most - 3 * ((counts[:, 1:] <= top).sum(1) + (counts[:, 1:] <= second).sum(1))

    def ending_instructions(self) -> int:
        return length(self.ending)

    def _stages(self) -> Iterator[list[Line]]:
        """From one check to the next. The last has a margin of 0, and never comes back."""
        layer, numbers, lines = self._layer, count(), [self._beginning()]
        for index, ferns in enumerate(layer.stages):
            for tests in ferns:
                lines += [[f"movs r1, #{next(numbers)}"], *map(self._ask, tests), self._add()]
            if index < len(layer.exits):
                margin, offset = layer.exits[index]
                yield [*lines, [constant("r3", margin), f"bl {_CHECK}f"]]
                lines = [[constant("r3", offset), "adds r4, r3"]] if offset else []
        yield [*lines, ["movs r3, #0", f"bl {_CHECK}f", ".ltorg"]]

    def _beginning(self) -> Line:
        line = enter("r1", self._high)
        if self._layer.columns == 1:
            return [*line, "ldm r2!, {r4}", "movs r5, r2"]
        for word, high in enumerate(self._high, 4):
            line += [f"ldr r3, [r2, #{4 * word}]", f"mov {high}, r3"]
        line += [f"ldm r2!, {braced(self._counts[:4])}"]
        return [*line, *[f"adds r2, #{4 * len(self._high)}"] * bool(self._high), "mov r12, r2"]

    def _ask(self, test: Test) -> Line:
        line = []
        for register in ("r2", "r3")[: len(_reads(test))]:
            step, offset, index = next(self._reads)
            line += [*_move(step), f"{_LOADS[self._layer.value_size]} {register}, [r0, #{offset}]"]
        if isinstance(test, RawTest):
            line += [constant("r3", test.low), "subs r2, r3", constant("r3", test.span)]
            line += ["cmp r2, r3", "adcs r1, r1"]
            if test.nan_is_within:  # take the yes back
                line += [f"ldr r2, [r0, #{offset}]", "lsls r2, #1", constant("r3", 0xFF000000)]
                line += ["cmp r3, r2", "sbcs r2, r2", "adds r1, r2"]
            return line
        if test.kind == Node.DIFFERENCE:
            first, second = ("r2", "r3") if index == test.second else ("r3", "r2")
            raised = [f"adds {second}, #{test.limit}"] * bool(test.limit)
            return [*line, *raised, f"cmp {second}, {first}", "adcs r1, r1"]
        halved = ["adds r2, r3", "lsrs r2, #1"] * (test.kind == Node.SUM)
        return [*line, *halved, f"cmp r2, #{test.limit}", "adcs r1, r1"]

    def _add(self) -> Line:
        row, left = 4 * self._layer.words, self._counts
        if self._layer.columns == 1:
            return ["ldrb r2, [r5, r1]", "adds r4, r2"]
        odd = row & (row - 1)
        line = [f"movs r2, #{row}", "muls r1, r2"] if odd else [f"lsls r1, #{row.bit_length() - 1}"]
        line += ["add r1, r12"]
        while left:
            last = len(left) <= 3  # the pointer is needed no more, and takes a word too
            words = ["r1", "r2", "r3"][: len(left)] if last else ["r2", "r3"]
            line += [f"ldm r1{'' if last else '!'}, {braced(words)}"]
            line += [f"add {name}, {word}" for name, word in zip(left, words, strict=False)]
            left = left[len(words) :]
        return line

    def _check(self) -> list[Line]:
        """Store the counts, and leave if the lead is at least r3."""
        start, stop = [f"{_CHECK}:", "ldr r1, [sp]"], ["cmp r2, r3", f"bhs {_DONE}f"]
        if self._layer.columns == 1:
            magnitude = ["asrs r6, r4, #31", "adds r2, r4, r6", "eors r2, r6"]
            return [[*start, "str r4, [r1]", *magnitude, *stop]]
        for word, name in enumerate(self._counts):
            source = "r2" if name in self._high else name
            start += [f"mov r2, {name}"] * (source != name) + [f"str {source}, [r1, #{4 * word}]"]
        ranking = [  # r4 is the highest so far, r6 its class, and r5 the next highest
            [
                *(f"ldrb r2, [r1, #{column}]", "cmp r2, r5", "bls 1f"),
                *("movs r5, r2", "cmp r2, r4", "bls 1f"),
                *("movs r5, r4", "movs r4, r2", f"movs r6, #{column}", "1:"),
            ]
            for column in range(1, self._layer.columns)
        ]
        first = ["uxtb r4, r4", "movs r5, #0", "movs r6, #0"]
        return [start, first, *ranking, ["subs r2, r4, r5", *stop]]

    def _going_on(self) -> Line:
        return [f"ldm r1!, {braced(self._counts[:3])}"] * (self._layer.columns > 1) + ["bx lr"]

    def _ending(self) -> Line:
        single = self._layer.columns == 1
        line = [f"{_DONE}:", *(["negs r0, r4", "lsrs r0, #31"] if single else ["movs r0, r6"])]
        return [*line, *leave(self._high)]


def _reads(test: Test) -> tuple[int, ...]:
    if isinstance(test, CodeTest) and test.kind != Node.SINGLE:
        return test.first, test.second
    return (test.first,)


def _with_pools(stages: Iterator[list[Line]]) -> Iterator[list[Line]]:
    """Set the literals down, and jump over them, before they are out of their loads' reach."""
    distance = 0
    for stage in stages:
        lines = []
        for line in stage:
            if distance > _POOL_EVERY:
                lines.append(["b 1f", ".ltorg", "1:"])
                distance = 0
            lines.append(line)
            distance += size(line) if distance or any("=" in each for each in line) else 0
        yield lines


def _walk(tests: list[Test], width: int) -> Iterator[tuple[int, int, int]]:
    """For each read of a value: the pointer's step before it, its offset, and the value's index."""
    reads, pointer = [0], 0
    for test in tests:
        reads += sorted(_reads(test), key=lambda index: abs(index - reads[-1]))
    del reads[0]
    for position, index in enumerate(reads):
        target = pointer
        if not 0 <= index - pointer < _REACH:  # go where the most of the next reads are in reach
            target = highest = index
            for later in reads[position + 1 : position + 24]:
                if max(highest, later) - min(target, later) >= _REACH:
                    break
                target, highest = min(target, later), max(highest, later)
            if index > pointer:
                target = max(highest - _REACH + 1, 0)
        yield (target - pointer) * width, (index - target) * width, index
        pointer = target


def _move(step: int) -> Line:
    name, distance = "adds" if step > 0 else "subs", abs(step)
    if distance > 2 * 255:
        return [constant("r3", distance), f"{name} r0, r3"]
    return [f"{name} r0, #{part}" for part in (min(distance, 255), distance - 255) if part > 0]
