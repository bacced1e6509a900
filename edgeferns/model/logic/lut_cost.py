"""What a model's parallel core costs in LUTs, known without a synthesis tool.

The core is at most one LUT or one carry chain deep between registers nearly everywhere, so most of
the count is exact. The rest are bounds that tests/test_lut_cost.py holds against Yosys.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from edgeferns.errors import require
from edgeferns.model.encoder import Linear
from edgeferns.model.logic.circuit import LUT_INPUTS, Circuit, Code, Cut, Member, Partial, Question
from edgeferns.model.model import Model

MAX_LUTS = 1_000_000
_MARGIN = 1.01
_HANDSHAKE, _BUS_CONTROL = 9, 24


@dataclass(frozen=True)
class Family:
    """LUTs for each kind of logic, by its size."""

    lut_inputs: int
    function: Callable[[int], float]  # any one bit computed from so many
    count: float  # the ones among six bits
    adder: Callable[[int, int], float]  # by the bits that both operands have, and those of the sum
    cut: Callable[[int], float]  # comparing so many bits with a constant
    compare: Callable[[int], float]  # two numbers of so many bits


def _function(lut_inputs: int, inputs: int) -> float:
    """Yosys does not always join LUTs by the free multiplexers between them."""
    return 1 if inputs <= lut_inputs else 1.6 * 2 ** (inputs - lut_inputs)


# Narrow adders and comparisons leave the carry chains, and then take more LUTs than wide ones.
FAMILIES = {
    "xc7": Family(
        6,
        partial(_function, 6),
        3,
        lambda both, bits: both if bits > 2 else bits,
        lambda bits: 1 if bits <= 6 else 2.5 if bits <= 10 else 3.3 if bits <= 12 else 0.4 * bits,
        lambda bits: 2 * math.ceil(bits / 3) + 3 * (bits <= 6),
    ),
    "ecp5": Family(
        4,
        partial(_function, 4),
        12,
        lambda both, bits: bits + bits % 2 + 2 * (bits <= 4),
        lambda bits: 1 if bits <= 4 else bits + bits % 2,
        lambda bits: 2 * bits + bits % 2 + 10,
    ),
    "ice40": Family(
        4,
        lambda inputs: 1 if inputs <= 4 else 2.5 * 2 ** (inputs - 4),
        8,
        lambda both, bits: bits,
        lambda bits: 2 if bits <= 4 else bits,
        lambda bits: bits + 1,
    ),
    "gowin": Family(
        4,
        partial(_function, 4),
        12,
        lambda both, bits: bits + 1,
        lambda bits: bits,
        lambda bits: bits + 18,
    ),
}


def family_named(name: str) -> Family:
    require(name in FAMILIES, f"the FPGA family is {name!r}; choose from {', '.join(FAMILIES)}")
    return FAMILIES[name]


def table_luts(model: Model) -> int:
    """The six-input LUTs that the tables alone take."""
    return sum(
        g.n_ferns * model.head.n_columns * g.bits << max(g.depth - LUT_INPUTS, 0)
        for g in model.layer.groups
    )


def model_luts(model: Model, family: str = "xc7") -> int:
    """At most this many, with the handshake and the argmax, at any bus width."""
    return circuit_luts(Circuit(model), family)


def circuit_luts(circuit: Circuit, family: str) -> int:
    return math.ceil(_MARGIN * sum(luts_by_part(circuit, family_named(family)).values()))


def luts_by_part(circuit: Circuit, family: Family) -> dict[str, float]:
    model, fields = circuit.model, circuit.format.fields
    classes, columns, bits = circuit.players, model.head.n_columns, circuit.total_bits
    tables = sum(g.n_ferns * g.bits * family.function(g.depth) for g in model.layer.groups)
    sums = sum(_partial(part, family) for stage in circuit.sums for part in stage)
    start = (max(circuit.biases) >> circuit.shift).bit_length()
    score_bits = 8 * circuit.score_bytes if circuit.base else bits
    return {
        "codes": sum(_code(code, circuit, family) for code in circuit.codes)
        + sum(family.cut(field.bits) + field.bits / 3 for field in fields if field.reserved),
        "nodes": sum(_question(question, circuit, family) for question in circuit.questions),
        "tables": columns * tables,
        "sums": columns * (sums + max(start - 2, 0) * family.function(_counted(circuit))),
        "argmax": (classes - 1) * (family.compare(bits) + bits + 1)
        + columns * family.adder(score_bits, score_bits) * bool(circuit.base),
        "handshake": _HANDSHAKE,
        "bus": _BUS_CONTROL + classes * score_bits + 8 * circuit.class_bytes,
    }


def _counted(circuit: Circuit) -> int:
    return len(circuit.sums[0][0].entries)


def _partial(part: Partial, family: Family) -> float:
    if part.entries and part.entries[0].bits == 1:
        ones = len(part.entries)
        return family.count + max(part.bits - 3, 0) if ones > 4 else part.bits
    if part.entries:
        return family.adder(part.entries[0].bits, part.bits) * (len(part.entries) - 0.5) / 1.5
    if len(part.parts) == 1:
        return part.bits / 2  # a bit that only waits for two stages becomes a shift register
    low, high = sorted(part.parts, key=lambda each: each.shift)
    waiting = min(high.shift - low.shift, low.bits)
    return waiting / 2 + family.adder(min(low.bits - waiting, high.bits), part.bits - waiting)


def _question(question: Question, circuit: Circuit, family: Family) -> float:
    if isinstance(question, bool):
        return 0
    if isinstance(question, Cut):
        field = circuit.format.fields[question.column]
        bits = field.deciding_bits(question.least)
        return (family.cut(bits) if bits > 1 or field.signed else 0) + 3 * question.or_missing
    if isinstance(question, Member):
        field = circuit.format.fields[question.column]
        inputs, index = field.bits + field.shift, len(question.answers).bit_length()
        if inputs <= index + 1:
            return family.function(inputs)
        return family.function(index + 1) + (inputs - index) / 3
    if question.input_bits <= LUT_INPUTS:
        return family.function(question.input_bits)
    bits, count = question.most.bit_length(), len(question.terms)
    widest = max(operand.bits for _, operand in question.terms)
    return max(2 * count - 3, 1) * family.adder(widest, bits) + family.cut(bits) + 1


def _code(code: Code, circuit: Circuit, family: Family) -> float:
    field, steps = circuit.format.fields[code.channel.column], circuit.steps(code.channel)
    if isinstance(code.channel, Linear):
        return 2 * family.cut(field.bits) + family.adder(4, 8) + 8 + 8 * field.reserved
    cuts = sum(family.cut(field.deciding_bits(least)) for least, _ in steps[1:])
    return cuts + 4 * (len(steps) + field.reserved)
