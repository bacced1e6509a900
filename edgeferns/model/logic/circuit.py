"""A model as pipelined logic. The Verilog emitter writes it out, and `lut_cost` prices it.

The stages are: codes (if any), nodes, tables, sums, and the tournament between the classes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.encoder import CategoryMap, Channel, Linear
from edgeferns.model.logic.fixed_point import InputFormat, channels_of, edge, group_nodes
from edgeferns.model.model import Model

LUT_INPUTS = 6


@dataclass(frozen=True)
class Slice:
    """A field's top bits, with the sign bit turned so that they count up from 0."""

    column: int
    bits: int


@dataclass(frozen=True)
class Code:
    """A channel's code that is no mere slice, and so takes a stage of its own."""

    channel: Channel
    bits: int = 8


@dataclass(frozen=True)
class Cut:
    """field >= least"""

    column: int
    least: int
    or_missing: bool  # whether the field's reserved value passes too


@dataclass(frozen=True)
class Member:
    """answers[floor(x)], or `otherwise`."""

    column: int
    answers: tuple[bool, ...]
    otherwise: bool


@dataclass(frozen=True)
class Sum:
    """The operands add up to `least` or more. A negative one counts with its bits turned."""

    terms: tuple[tuple[int, Slice | Code], ...]
    least: int

    @property
    def most(self) -> int:
        return sum(2**operand.bits - 1 for _, operand in self.terms)

    @property
    def input_bits(self) -> int:
        return sum(operand.bits for _, operand in self.terms)


Question = Cut | Member | Sum | bool


@dataclass(frozen=True)
class Entry:
    """Some bits of one fern's table entry."""

    fern: int
    low: int
    bits: int


@dataclass(frozen=True, eq=False)
class Partial:
    """A register in a column's sum. It counts as `value << shift`."""

    shift: int
    most: int
    entries: tuple[Entry, ...] = ()  # what it adds up in the first stage
    parts: tuple["Partial", ...] = ()  # and in the later ones: one or two of the stage before

    @property
    def bits(self) -> int:
        return self.most.bit_length()


class Circuit:
    def __init__(self, model: Model) -> None:
        self.model, self.format = model, InputFormat.of(model)
        self._channels = channels_of(model)
        self.questions: dict[Question, int] = {}  # each is asked once, however many ferns share it
        self.ferns: list[list[int]] = []  # their questions
        for group in model.layer.groups:
            asked = [self._question(*node) for node in group_nodes(group)]
            numbers = [self.questions.setdefault(q, len(self.questions)) for q in asked]
            self.ferns += [numbers[i : i + group.depth] for i in range(0, len(asked), group.depth)]
        operands = [o for q in self.questions if isinstance(q, Sum) for _, o in q.terms]
        self.codes = [o for o in dict.fromkeys(operands) if isinstance(o, Code)]

        # Scores are summed and compared without their common negative part, which comes last.
        self.base = min(int(model.layer.bias.min()), 0)
        self.shift = min(group.shift for group in model.layer.groups)
        self.biases = [bias - self.base for bias in model.layer.bias.tolist()]

    @cached_property
    def sums(self) -> list[list[Partial]]:
        """The stages of one column's sum. The very first register starts from the bias."""
        groups = self.model.layer.groups
        # A count is one LUT deep. Ferns deeper than 4 are meant for six-input LUTs.
        fan_in = LUT_INPUTS if max(group.depth for group in groups) > 4 else 4
        planes: dict[int, list[Entry]] = {}
        stage, first = [], 0
        for group in groups:
            ferns = range(first, first := first + group.n_ferns)
            if group.bits <= 2:
                for bit in range(group.bits):
                    planes.setdefault(group.shift + bit, []).extend(Entry(f, bit, 1) for f in ferns)
            else:
                entries = [Entry(fern, 0, group.bits) for fern in ferns]
                stage += _counts(entries, 2, group.shift)
        for shift, entries in planes.items():
            stage += _counts(entries, fan_in, shift)
        stage.sort(key=lambda part: (part.shift, part.most))
        start = max(self.biases) >> self.shift
        stages = [[Partial(self.shift, stage[0].most + start, stage[0].entries), *stage[1:]]]
        while len(stages[-1]) > 1:
            stage = sorted(stages[-1], key=lambda part: (part.shift, part.most))
            stages.append([_added(*stage[i : i + 2]) for i in range(0, len(stage), 2)])
        return stages

    @property
    def total_bits(self) -> int:
        """Of a score less `base`."""
        return max(self.sums[-1][0].bits + self.shift, (-self.base).bit_length())

    @property
    def score_bytes(self) -> int:
        reach = max((self.sums[-1][0].most + 1 << self.shift) - 1 + self.base, ~self.base)
        return next(size for size in (1, 2, 4) if reach < 2 ** (8 * size - 1))

    @property
    def class_bytes(self) -> int:
        """All ones must stay free, to report a sample that was cut short."""
        return max(self.score_bytes, 1 + (len(self.model.labels) > 255))

    @property
    def players(self) -> int:
        """In the tournament. A single column plays against 0."""
        return max(self.model.head.n_columns, 2)

    @property
    def rounds(self) -> int:
        return (self.players - 1).bit_length()

    @property
    def latency(self) -> int:
        return bool(self.codes) + 2 + len(self.sums) + self.rounds

    def winners(self, scores: NDArray[np.int32]) -> NDArray[np.intp]:
        """What an answer starts with: the class, 1 for an anomaly, or for a value always 0."""
        if self.model.head.kind == "anomaly":
            return (scores[:, 0] > 0).astype(np.intp)
        return scores.argmax(axis=1)

    def steps(self, channel: Channel) -> list[tuple[int, int]]:
        """A code as (the least value of the field from which it holds, the code), rising."""
        field = self.format.fields[channel.column]
        if isinstance(channel, CategoryMap):
            starts = [float(x) for x in range(len(channel.codes) + 1)]
            codes = [channel.missing, *channel.codes, channel.missing]
        else:
            starts = [edge(channel, t, self.model.inputs.dtype) for t in range(255)]
            codes = list(range(256))
        steps = dict(zip([field.low, *map(field.first_from, starts)], codes, strict=True))
        return [step for step in steps.items() if step[0] <= field.high]

    def _question(self, terms: list[tuple[int, int]], threshold: int) -> Question:
        if len(terms) == 1 and terms[0][0] > 0:
            return self._single(self._channels[terms[0][1]], threshold)
        operands, least = [], threshold + 1
        for sign, code in terms:
            operand, zero = self._operand(self._channels[code])
            least -= zero if sign > 0 else -zero - (2**operand.bits - 1)
            operands.append((sign, operand))
        question = Sum(tuple(operands), least)
        return question if 0 < least <= question.most else least <= 0

    def _single(self, channel: Channel, threshold: int) -> Question:
        field, missing = self.format.fields[channel.column], channel.missing > threshold
        if isinstance(channel, CategoryMap):
            return Member(channel.column, tuple(c > threshold for c in channel.codes), missing)
        least = field.first_from(edge(channel, threshold, self.model.inputs.dtype))
        if field.reserved and least <= field.low + 1:
            return missing or Cut(channel.column, field.low + 1, False)
        if field.low < least <= field.high or (field.reserved and missing):
            return Cut(channel.column, least, field.reserved and missing)
        return least <= field.low

    def _operand(self, channel: Channel) -> tuple[Slice | Code, int]:
        """The operand, and the code for which it is 0."""
        field = self.format.fields[channel.column]
        if isinstance(channel, Linear) and not field.reserved:
            dropped = channel.shift - field.shift
            low, high = ((end >> dropped) - channel.offset for end in (field.low, field.high))
            if low >= 0 and high <= 255 and dropped < field.bits:
                return Slice(channel.column, field.bits - dropped), low
        return Code(channel), 0


def _counts(entries: list[Entry], size: int, shift: int) -> list[Partial]:
    batches = (entries[i : i + size] for i in range(0, len(entries), size))
    return [Partial(shift, sum(2**e.bits - 1 for e in batch), tuple(batch)) for batch in batches]


def _added(*parts: Partial) -> Partial:
    shift = min(part.shift for part in parts)
    return Partial(shift, sum(part.most << part.shift - shift for part in parts), parts=parts)
