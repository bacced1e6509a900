"""Groups of ferns, and the layer that adds up their table rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edgeferns.errors import require
from edgeferns.model import blocks
from edgeferns.model.file import optional
from edgeferns.model.lanes import LANES, kernel, load, padded_zeros, store

TABLE_BITS = (1, 2, 4, 8, 16)
MAX_DEPTH = 12
MAX_TERMS = 64
MAX_SCORE = 2**30 - 1  # so that the difference of two scores fits int32 too
_FEW_ROWS = 2  # are quicker one by one


@dataclass(frozen=True, eq=False)
class Group:
    """Ferns of one shape.

    Node d of a fern answers sum(signs[d] * code[terms[d]]) > thresholds[d]. The answers, node 0
    in the lowest bit, number a row of the fern's table, which counts as `row << shift`.
    """

    terms: NDArray[np.uint16]  # (ferns, depth, terms): indices of codes
    signs: NDArray[np.int8]  # (ferns, depth, terms): 1, -1, or 0 for an unused term
    thresholds: NDArray[np.int16]  # (ferns, depth)
    tables: NDArray[Any]  # (ferns, 2**depth, columns): 0 to 2**bits - 1
    bits: int
    shift: int = 0

    sparse: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require(type(self.bits) is int and self.bits in TABLE_BITS, "unknown table width")
        require(type(self.shift) is int and 0 <= self.shift < 30, "a table shift is out of range")
        freeze(self, "terms", np.uint16)
        freeze(self, "signs", np.int8)
        freeze(self, "thresholds", np.int16)
        freeze(self, "tables", np.uint16 if self.bits > 8 else np.uint8)
        require(self.terms.ndim == 3 and self.terms.shape[2] <= MAX_TERMS, "bad fern shape")
        require(
            self.signs.shape == self.terms.shape and self.thresholds.shape == self.terms.shape[:2],
            "the nodes' arrays disagree in shape",
        )
        self._check_tables()
        require(self.signs.min() >= -1 and self.signs.max() <= 1, "a sign is not -1, 0 or 1")
        require(self.tables.max() < 2**self.bits, f"a table entry exceeds {self.bits} bits")

    def _check_tables(self) -> None:
        require(self.depth <= MAX_DEPTH, "bad fern shape")
        wanted = (self.n_ferns, 2**self.depth)
        require(self.tables.shape[:-1] == wanted, "nodes and tables disagree in shape")

    @property
    def n_ferns(self) -> int:
        return len(self.terms)

    @property
    def depth(self) -> int:
        return self.terms.shape[1]

    @property
    def columns(self) -> int:
        return self.tables.shape[-1]

    def add_to(self, sums: NDArray[np.int32], codes: NDArray[np.uint8]) -> None:
        nodes = self.terms, self.signs, self.thresholds
        if len(sums) <= _FEW_ROWS:
            _add_singly(sums, codes, *nodes, self.tables, self.shift)
        elif self.depth <= blocks.MOST_DEPTH:
            blocks.add_blocks(sums, codes, *self._for_blocks, self.shift)
        else:
            padded = padded_zeros(*sums.shape, dtype=np.int32)
            _add_rows(padded, codes, *nodes, self._rows)
            sums += padded[:, : self.columns]

    @cached_property
    def _for_blocks(self) -> tuple[Any, ...]:
        nodes = blocks.nodes_of(self.terms, self.signs, self.thresholds)
        return *nodes, blocks.planes_of(self.tables)

    @cached_property
    def _rows(self) -> NDArray[np.int32]:
        rows = padded_zeros(*self.tables.shape, dtype=np.int32)
        rows[:, :, : self.columns] = self.tables.astype(np.int32) << self.shift
        return rows


class Exit(NamedTuple):
    """After a group: stop if `lead(sums) >= margin`. If not, add `offset` to every sum."""

    margin: int
    offset: int = 0  # centres the next group's entries, where a single column's sign is the answer


@dataclass(frozen=True, eq=False)
class Layer:
    """A bias and groups of ferns, added up column by column."""

    groups: tuple[Group, ...]
    bias: NDArray[np.int32]  # (columns,)
    exits: tuple[Exit, ...] = optional(())  # none, or one between every two groups
    # These two change no sum.
    unrolled: bool = optional(False)  # whether C spells out each node, as in c/unrolled.py
    mean_instructions: int = optional(0)  # of these ferns and exits on held-out rows, if counted

    def __post_init__(self) -> None:
        freeze(self, "bias", np.int32)
        object.__setattr__(self, "exits", tuple(Exit(*each) for each in self.exits))
        require(self.groups and self.bias.ndim == 1, "a layer needs ferns and a row of biases")
        require(
            all(group.columns == len(self.bias) for group in self.groups),
            "the tables and the bias disagree in width",
        )
        require(len(self.exits) in (0, len(self.groups) - 1), "the exits do not match the groups")
        for margin, offset in self.exits:
            whole = type(margin) is type(offset) is int
            require(whole and 1 <= margin <= MAX_SCORE + 1, "an exit is out of range")
        counted = type(self.mean_instructions) is int and self.mean_instructions >= 0
        require(counted and type(self.unrolled) is bool, "the layer's notes are malformed")
        require(self.reach <= MAX_SCORE, "the scores could overflow")

    def __str__(self) -> str:
        kinds: dict[str, int] = {}
        for g in self.groups:
            kind = f"ferns of depth {g.depth} with {'sparse ' * g.sparse}{g.bits}-bit tables"
            kinds[kind] = kinds.get(kind, 0) + g.n_ferns
        parts = [f"{count} {'unrolled ' * self.unrolled}{kind}" for kind, count in kinds.items()]
        exits = f"{len(self.exits)} early exit{'s' * (len(self.exits) > 1)}"
        return " and ".join(parts + [exits] * bool(self.exits))

    @property
    def reach(self) -> int:
        """No sum is further from 0."""
        most = sum(g.n_ferns * (2**g.bits - 1) << g.shift for g in self.groups)
        offsets = sum(abs(each.offset) for each in self.exits)
        return max(-int(self.bias.min()), int(self.bias.max()) + most) + offsets

    def sums(self, codes: NDArray[np.uint8]) -> NDArray[np.int32]:
        """Turn codes (codes, rows) into sums (rows, columns)."""
        sums = np.empty((codes.shape[1], len(self.bias)), np.int32)
        sums[:] = self.bias
        if not self.exits:
            for group in self.groups:
                group.add_to(sums, codes)
            return sums
        result, going = np.empty_like(sums), np.ones(len(sums), np.bool_)
        for group, (margin, offset) in zip(self.groups, (*self.exits, (0, 0)), strict=True):
            group.add_to(sums, codes)
            if not _take_exit(sums, margin, offset, going, result):
                break
        return result


@kernel
def lead(sums: Any) -> Any:
    """By how much each row's highest sum exceeds the next. A single column stands against 0."""
    leads = np.empty(len(sums), np.int32)
    for row in range(len(sums)):
        top, second = sums[row, 0], -MAX_SCORE
        for column in range(1, sums.shape[1]):
            top, second = max(top, sums[row, column]), max(second, min(top, sums[row, column]))
        leads[row] = top - second if sums.shape[1] > 1 else abs(top)
    return leads


@kernel
def _take_exit(sums: Any, margin: int, offset: int, going: Any, result: Any) -> bool:
    """Move the sums of the rows that stop here to `result`, and say whether any go on."""
    leads, some = lead(sums), False
    for row in range(len(sums)):
        if going[row]:
            for column in range(sums.shape[1]):
                result[row, column] = sums[row, column]
                sums[row, column] += offset
            going[row] = leads[row] < margin
            some |= going[row]
    return some


def freeze(owner: Any, name: str, dtype: DTypeLike) -> None:
    """Replace a field by a read-only copy of that type, which must hold every value."""
    given = np.asarray(getattr(owner, name))
    array = given.astype(dtype, order="C")
    require(array.size and np.array_equal(array, given), f"the {name} are empty or out of range")
    array.flags.writeable = False
    object.__setattr__(owner, name, array)


@kernel
def find_leaves(
    codes: Any, start: int, terms: Any, signs: Any, thresholds: Any, scratch: Any, leaves: Any
) -> None:
    """Write one fern's leaf for the rows from `start` on. `scratch` is int16, as long as leaves."""
    count = len(leaves)
    for row in range(count):
        leaves[row] = 0
    for level in range(len(thresholds)):
        for row in range(count):
            scratch[row] = 0
        for term in range(terms.shape[1]):
            sign, column = signs[level, term], codes[terms[level, term], start:]
            for row in range(count if sign else 0):
                scratch[row] += sign * column[row]
        threshold = thresholds[level]
        for row in range(count):
            leaves[row] |= (scratch[row] > threshold) << level


@kernel
def _add_singly(
    sums: Any, codes: Any, terms: Any, signs: Any, thresholds: Any, tables: Any, shift: int
) -> None:
    for row in range(len(sums)):
        for fern in range(len(terms)):
            leaf = 0
            for level in range(terms.shape[1]):
                value = 0
                for term in range(terms.shape[2]):
                    value += signs[fern, level, term] * codes[terms[fern, level, term], row]
                leaf |= (value > thresholds[fern, level]) << level
            for column in range(sums.shape[1]):
                sums[row, column] += tables[fern, np.uint64(leaf), column] << shift


_BLOCK = 512  # rows whose sums stay in the cache while the ferns pass


@kernel
def _add_rows(sums: Any, codes: Any, terms: Any, signs: Any, thresholds: Any, rows: Any) -> None:
    width = sums.shape[1]
    scratch, block = np.empty(_BLOCK, np.int16), np.empty(_BLOCK, np.uint16)
    for start in range(0, len(sums), _BLOCK):
        leaves = block[: min(_BLOCK, len(sums) - start)]
        for fern in range(len(terms)):
            find_leaves(codes, start, terms[fern], signs[fern], thresholds[fern], scratch, leaves)
            table = rows[fern]
            for lane in range(0, width, LANES):
                for row in range(len(leaves)):
                    at = (start + row) * width + lane
                    store(sums, at, load(sums, at) + load(table, leaves[row] * width + lane))
