"""A circuit's features, codes and questions as Verilog expressions."""

from dataclasses import dataclass
from itertools import accumulate, product

from edgeferns.emit.c_text import enumerators
from edgeferns.emit.verilog_text import literal, quote, truth_table, widen
from edgeferns.model import Linear
from edgeferns.model.logic.circuit import (
    LUT_INPUTS,
    Circuit,
    Code,
    Cut,
    Member,
    Question,
    Slice,
    Sum,
)
from edgeferns.model.logic.fixed_point import Field


@dataclass(frozen=True)
class Feature:
    label: str
    name: str  # as the nodes read it
    raw: str  # as it arrives: another name only if there is a stage of codes
    start: int
    field: Field
    used: bool

    @property
    def bits(self) -> int:
        return self.field.bits

    @property
    def description(self) -> str:
        field = self.field
        if not field.bits:
            return f"no bits: {quote(self.label)}"
        notes = ["signed" if field.signed else "unsigned"]
        if field.missing is not None:
            notes += [f"step 2^{field.shift}", f"NaN is {field.missing}"]
        notes += ["not read"] * (not self.used)
        return (
            f"[{self.start + field.bits - 1}:{self.start}] {quote(self.label)}: {', '.join(notes)}"
        )


@dataclass(frozen=True)
class Spelling:
    expression: str
    remark: str = ""
    truth: str = ""  # the declaration of a table that the expression reads


def features(circuit: Circuit) -> list[Feature]:
    model, fields = circuit.model, circuit.format.fields
    names = [each.identifier.lower() for each in enumerators("X", model.feature_names, set())]
    starts = list(accumulate((field.bits for field in fields), initial=0))
    prefix = "raw_" if circuit.codes else ""
    return [
        Feature(label, name, prefix + name, starts[i], fields[i], i in model.used_columns)
        for i, (label, name) in enumerate(zip(model.feature_names, names, strict=True))
    ]


class Speller:
    def __init__(self, circuit: Circuit) -> None:
        self._circuit, self.features = circuit, features(circuit)

    def code(self, code: Code) -> list[str]:
        """The arms of a chain of `condition ? value`, and then the value if none holds."""
        channel = code.channel
        field, raw = self.features[channel.column].field, self.features[channel.column].raw
        arms = [f"{_is_missing(raw, field)} ? 8'd{channel.missing}"] * field.reserved
        (_, lowest), *steps = self._circuit.steps(channel)
        if isinstance(channel, Linear) and len(steps) > 2:
            if steps[-1][1] == 255:
                arms.append(f"{_at_least(raw, field, _step(channel, field, 256))} ? 8'd255")
            if lowest == 0 and (floor := _step(channel, field, 0)) > field.low:
                arms.append(f"!({_at_least(raw, field, floor)}) ? 8'd0")
            low = channel.shift - field.shift
            bits = min(field.bits - low, 8)
            byte = f"{raw}[{low + bits - 1}:{low}]"
            if bits < 8:
                above = f"{raw}[{field.bits - 1}]" if field.signed else "1'b0"
                byte = f"{{{{{8 - bits}{{{above}}}}}, {byte}}}"
            return [*arms, f"{byte} + 8'd{-channel.offset % 256}"]
        arms += [f"{_at_least(raw, field, least)} ? 8'd{value}" for least, value in steps[::-1]]
        return [*arms, f"8'd{lowest}"]

    def question(self, question: Question, number: int) -> Spelling:
        if isinstance(question, bool):
            return Spelling(f"1'b{question:d}")
        if isinstance(question, Cut):
            return self._cut(question)
        if isinstance(question, Member):
            return self._member(question, f"NODE_{number}")
        return self._sum(question, f"NODE_{number}")

    def _cut(self, cut: Cut) -> Spelling:
        name, field = self.features[cut.column].name, self.features[cut.column].field
        tests = [_at_least(name, field, cut.least), *[_is_missing(name, field)] * cut.or_missing]
        return Spelling(" || ".join(tests), f"from {cut.least * 2.0**field.shift:.10g} on")

    def _member(self, member: Member, table: str) -> Spelling:
        name, field = self.features[member.column].name, self.features[member.column].field
        low = -field.shift
        bits = min(len(member.answers).bit_length(), field.bits - field.signed - low)
        answers = (member.answers + (member.otherwise,) * 2**bits)[: 2**bits]
        index = f"{name}[{low + bits - 1}:{low}]" if bits else "0"
        beyond = f"|{name}[{field.bits - 1}:{low + bits}] ? 1'b{member.otherwise:d} : "
        return Spelling(
            f"{beyond * (low + bits < field.bits)}{table}[{index}]",
            "one of some categories",
            f"[{2**bits - 1}:0] {table} = {truth_table(answers)}",
        )

    def _sum(self, node: Sum, table: str) -> Spelling:
        operands = [f"{'~' * (sign < 0)}{self._operand(operand)}" for sign, operand in node.terms]
        sizes = [operand.bits for _, operand in node.terms]
        if node.input_bits <= LUT_INPUTS:  # one LUT, which no tool finds from an addition
            answers = [sum(each) >= node.least for each in product(*(range(2**n) for n in sizes))]
            return Spelling(
                f"{table}[{{{', '.join(operands)}}}]",
                f"they add up to {node.least} or more",
                f"[{len(answers) - 1}:0] {table} = {truth_table(answers)}",
            )
        bits = node.most.bit_length()
        terms = [widen(text, size, bits) for text, size in zip(operands, sizes, strict=True)]
        return Spelling(f"{' + '.join(terms)} >= {literal(node.least, bits)}")

    def _operand(self, operand: Slice | Code) -> str:
        if isinstance(operand, Code):
            return f"code_{self._circuit.codes.index(operand)}"
        feature = self.features[operand.column]
        text = f"{feature.name}[{feature.bits - 1}:{feature.bits - operand.bits}]"
        sign = literal(1 << operand.bits - 1, operand.bits)
        return f"({text} ^ {sign})" if feature.field.signed else text


def _step(channel: Linear, field: Field, code: int) -> int:
    return code + channel.offset << channel.shift - field.shift


def _at_least(name: str, field: Field, least: int) -> str:
    """field >= least, on only the bits that decide it."""
    if least > field.high:
        return "1'b0"
    bits = field.deciding_bits(least)
    low = field.bits - bits
    text = f"{name}[{field.bits - 1}:{low}]"
    text = f"$signed({text})" if field.signed else text
    return f"{text} >= {literal(least >> low, bits, field.signed)}"


def _is_missing(name: str, field: Field) -> str:
    return f"{name} == {literal(field.low % 2**field.bits, field.bits)}"
