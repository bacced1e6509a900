"""`ferns_add_group` of firmware/ferns_kernel.h for one shape, on the same arrays.

`void add(const uint8_t *codes, int32_t *sums, bytes, words, indices)`

    r0          the codes
    r1          walks `bytes`, to r12 in each batch of ferns
    r2          walks `words`
    r3, r4      a leaf's row, and its place in a lane
    r5, r6      operands
    r7          walks `indices`, or else holds the mask
    lr, r8-r11  the first lanes; the others are on the stack
"""

from edgeferns.model.c.layout import Node, Shape
from edgeferns.model.c.thumb.listing import Line, constant, enter, leave, length, saved_bytes, size

_LANE_REGISTERS = ("lr", "r8", "r9", "r10", "r11")
_NIBBLE_BATCHES = 16  # whose counts fit a byte
_MASKS = {4: 0x11111111, 8: 0x01010101, 16: 0x00010001, 32: 1}


class ThumbLoop:
    """The stack holds the lanes; for nibbles, their even and their odd counts; and a counter."""

    @staticmethod
    def suits(shape: Shape) -> bool:
        """Beyond these shapes, offsets and literals would be out of reach."""
        short = not (shape.terms or shape.raw_size or shape.sparse) and shape.depth <= 8
        return short and shape.words + bool(shape.tail) <= (7 if shape.lane_bits == 4 else 16)

    def __init__(self, shape: Shape, ferns: int, shift: int = 1) -> None:
        """A batch of ferns fills the lanes. A round of batches is then added to the sums."""
        self._shape, self._shift = shape, shift
        self._lanes, self._nibbles = shape.words + bool(shape.tail), shape.lane_bits == 4
        self._registers = list(_LANE_REGISTERS[: self._lanes])
        self._mask = _MASKS[shape.lane_bits] * (2**shape.bits - 1)
        batches = -(-ferns // shape.batch)
        rounds = -(-batches // _NIBBLE_BATCHES) if self._nibbles else batches
        frame = 4 * shape.lane_words + 4 * (batches > 1)
        counter, span = f"[sp, #{frame - 4}]", constant("r5", shape.batch * shape.stride)
        again = [span, f"ldr r4, {counter}", "subs r4, #1", f"str r4, {counter}"]

        fern = _repeated(["2:", *self._ask(), *self._count(), "cmp r1, r12"], "2")
        to_spill, spill = self._spill() if self._nibbles else ([], [])
        batch = ["3:", *self._begin_batch(), *fern, *self._end_batch(), *to_spill, *spill]
        if self._nibbles and batches > 1:
            batch = _repeated([*batch, *again, *["lsls r4, #28"] * (rounds > 1)], "3")
            again = [span, f"ldr r4, {counter}", "cmp r4, #0"]
        to_empty, empty = self._empty(frame)
        round_ = ["4:", "movs r3, #0", *_cleared(self._lanes, shape.lane_words)]
        round_ += [*batch, *to_empty, *empty]
        if rounds > 1:
            round_ = _repeated([*round_, *again], "4")

        start = [*self._enter(), f"sub sp, #{frame}"]
        start += [constant("r4", batches), f"str r4, {counter}"] * (batches > 1)
        start += [constant("r5", (ferns - (batches - 1) * shape.batch) * shape.stride)]
        self.listing = [*start, *round_, f"add sp, #{frame}", *leave(self._registers[1:]), ".ltorg"]
        self.flash, self.stack = size(self.listing), saved_bytes(self._registers[1:]) + frame
        self.instructions = (
            length(self.listing)
            + length(round_) * (rounds - 1)
            + length(batch) * (batches - rounds)
            + length(fern) * (ferns - batches)
            + length(spill) * (self._lanes - 1) * batches
            + length(empty) * (-(-shape.columns // (1 + self._nibbles)) - 1) * rounds
        )

    def _enter(self) -> Line:
        shape, high = self._shape, self._registers[1:]
        line = [*enter("r1", high), "movs r1, r2"]
        # The first answer counts as -1 or 0, which saves clearing r3; the pointer makes up for it.
        if shape.words:
            line += ["movs r2, r3", *_advance("r2", 4 * (shape.rows // 2))]
        last = f"ldr r7, [sp, #{saved_bytes(high)}]" if shape.wide else constant("r7", self._mask)
        return [*line, last]

    def _begin_batch(self) -> Line:
        """Of the ferns in the next r5 bytes."""
        line = ["adds r5, r1", "mov r12, r5", *["movs r3, #0"] * self._nibbles]
        line += [f"mov {name}, r3" for name in self._registers]
        return line + _cleared(len(self._registers), self._lanes)

    def _end_batch(self) -> Line:
        line = []
        for lane, name in enumerate(self._registers):
            line += [f"mov r5, {name}", f"str r5, [sp, #{4 * lane}]"]
        return line

    def _ask(self) -> Line:
        """Answer the nodes into r3 and r4, and turn r4 into a shift."""
        shape, bytes_read, indices_read = self._shape, iter(range(32)), iter(range(0, 64, 2))

        def byte(register: str) -> str:
            return f"ldrb {register}, [r1, #{next(bytes_read)}]"

        def code(register: str) -> Line:
            index = (
                f"ldrh {register}, [r7, #{next(indices_read)}]" if shape.wide else byte(register)
            )
            return [index, f"ldrb {register}, [r0, {register}]"]

        line = ["movs r4, #0"]
        for level, node in enumerate(reversed(shape.levels)):
            if node == Node.SUM:
                line += [*code("r6"), *code("r5"), "adds r6, r5", "lsrs r6, #1", byte("r5")]
            elif node == Node.DIFFERENCE:
                line += [*code("r6"), byte("r5"), "adds r5, r6", *code("r6")]
            else:
                line += [byte("r5"), *code("r6")]
            row = "adcs r3, r3" if level else "sbcs r3, r3"
            line += ["cmp r5, r6", row if 2**level < shape.rows else "adcs r4, r4"]
        return line + [f"lsls r4, #{shape.bits.bit_length() - 1}"] * (shape.bits > 1)

    def _count(self) -> Line:
        """Add the leaf's entries to the lanes, and move on to the next fern."""
        shape, rows = self._shape, self._shape.rows
        mask, line = "r6" if shape.wide else "r7", self._gather() if shape.tail else []
        line += [constant("r6", self._mask)] * shape.wide
        line += self._add(shape.words, mask) if shape.tail else []
        if shape.words and rows > 1:
            line += ["lsls r3, #2", "adds r3, r2"]
        pointer, offset = "r3" if rows > 1 else "r2", 0
        for word in range(shape.words):
            if offset > 124:
                line, offset = [*line, *_advance(pointer, offset)], 0
            line += [f"ldr r5, [{pointer}, #{offset}]", *self._add(word, mask)]
            offset += 4 * rows
        line += _advance("r1", shape.stride) + _advance("r2", 4 * rows * shape.words)
        return line + _advance("r7", 2 * shape.indices)

    def _gather(self) -> Line:
        """The row's last bytes, as a word in r5."""
        shape, rows = self._shape, self._shape.rows
        offset = shape.stride - shape.tail * rows + rows // 2
        pointer = "r1" if rows == 1 else "r3" if shape.tail > 2 else "r6"
        line, moved = [f"adds {pointer}, r1, r3"] * (rows > 1), 0
        for index in range(shape.tail):
            if offset > 31:
                steps = [min(255, offset - done) for done in range(0, offset, 255)]
                line += [f"adds {pointer}, #{step}" for step in steps]
                offset, moved = 0, moved + offset
            line += [f"ldrb {'r6' if index else 'r5'}, [{pointer}, #{offset}]"]
            line += [f"lsls r6, #{8 * index}", "orrs r5, r6"] * (index > 0)
            offset += rows
        if pointer == "r3" and shape.words:
            line += ["subs r3, r1", *_advance("r3", moved, "subs", "r6")]
        return line

    def _add(self, lane: int, mask: str) -> Line:
        line = ["lsrs r5, r4", f"ands r5, {mask}"]
        if lane < len(self._registers):
            return [*line, f"add {self._registers[lane]}, r5"]
        place = f"[sp, #{4 * lane}]"
        restore = [constant("r6", self._mask)] * (mask == "r6")
        return [*line, f"ldr r6, {place}", "adds r5, r6", f"str r5, {place}", *restore]

    def _spill(self) -> tuple[Line, Line]:
        """Add the nibbles to bytes: what comes first, and a loop over the lanes."""
        first = ["mov r4, sp", f"add r5, sp, #{4 * self._lanes}", "mov r12, r5"]
        loop = ["1:", "ldm r4!, {r5}"]
        for half in (1, 2):
            place = f"[r4, #{4 * half * self._lanes - 4}]"
            loop += [constant("r6", 0x0F0F0F0F), "ands r6, r5", f"ldr r3, {place}", "adds r3, r6"]
            loop += [f"str r3, {place}", *["lsrs r5, #4"] * (half == 1)]
        return first, [*loop, "cmp r4, r12", "bne 1b"]

    def _empty(self, frame: int) -> tuple[Line, Line]:
        """Add the counts to the sums: what comes first, and a loop over the columns."""
        shape, nibbles = self._shape, self._nibbles
        step = max(shape.lane_bits // 8, 1)
        first = [f"add r4, sp, #{4 * self._lanes * nibbles}", f"ldr r5, [sp, #{frame}]"]
        first += [constant("r6", 4 * shape.columns), "adds r6, r5", "mov r12, r6"]

        def column(offset: int) -> Line:
            line = [f"{('ldrb', 'ldrh', 'ldr')[step // 2]} r6, [r4, #{offset}]"]
            line += [f"lsls r6, #{self._shift}"] * bool(self._shift)
            return [*line, "ldr r3, [r5]", "adds r3, r6", "stm r5!, {r3}"]

        loop = ["1:", *column(0)]
        if nibbles:
            loop += ["cmp r5, r12", "beq 1f"] * (shape.columns % 2) + column(4 * self._lanes)
        return first, [*loop, f"adds r4, #{step}", "cmp r5, r12", "bne 1b", "1:"]


def _cleared(start: int, stop: int) -> Line:
    """Those words of the stack, given 0 in r3."""
    return [f"str r3, [sp, #{4 * word}]" for word in range(start, stop)]


def _advance(pointer: str, distance: int, name: str = "adds", spare: str = "r5") -> Line:
    if distance > 255:
        return [constant(spare, distance), f"{name} {pointer}, {spare}"]
    return [f"{name} {pointer}, #{distance}"] * bool(distance)


def _repeated(line: Line, label: str) -> Line:
    """Go back to the label at its start while the flags say "not equal"."""
    near = 2 * length(line) <= 252
    return [*line, f"bne {label}b"] if near else [*line, "beq 1f", f"b {label}b", "1:"]
