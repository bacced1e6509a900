"""Ferns on 64 rows at once, for processors that can shuffle bytes.

A vector holds one value of each row. A table is cut into planes, each one byte of one column, and
a shuffle looks up all rows' leaves in a plane.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic
from numpy.typing import NDArray

from edgeferns.model.lanes import Vector, kernel, padded_zeros

ROWS = 64
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
MOST_DEPTH = 8 if "+avx2" in _FEATURES else 0  # a leaf is a byte

_BATCH = 256  # ferns whose bytes add up within 16 bits


def planes_of(tables: NDArray[Any]) -> NDArray[np.uint8]:
    """From (ferns, leaves, columns) to (columns, bytes of an entry, ferns, at least 64 leaves)."""
    ferns, leaves, columns = tables.shape
    planes = padded_zeros(columns, tables.itemsize, ferns, max(leaves, ROWS), dtype=np.uint8)
    for byte in range(tables.itemsize):
        planes[:, byte, :, :leaves] = tables.transpose(2, 0, 1) >> 8 * byte
    return planes


def nodes_of(terms: Any, signs: Any, thresholds: Any) -> tuple[Any, Any, Any]:
    """Nodes that each read one code are asked in bytes, twice as many at once, with no signs."""
    single = (signs[:, :, 0] == 1).all() and not signs[:, :, 1:].any()
    if single and thresholds.min() >= 0 and thresholds.max() <= 255:
        return terms[:, :, :1].copy(), None, thresholds.astype(np.uint8).ravel()
    return terms.copy(), signs.ravel(), thresholds.ravel()


@kernel
def add_blocks(
    sums: Any, codes: Any, terms: Any, signs: Any, limits: Any, planes: Any, shift: int
) -> None:
    (n_ferns, depth, n_terms), (columns, n_bytes, _, n_leaves) = terms.shape, planes.shape
    block, leaves = np.zeros((len(codes), ROWS), limits.dtype), np.empty((_BATCH, ROWS), np.uint8)
    counts, totals = np.empty(ROWS, np.uint16), np.empty((columns, ROWS), np.int32)
    reads = terms.ravel()
    for start in range(0, len(sums), ROWS):
        rows = min(ROWS, len(sums) - start)
        for code in range(len(codes)):
            source, target = codes[code, start : start + rows], block[code]
            for row in range(rows):
                target[row] = source[row]
        totals[:] = 0
        for first in range(0, n_ferns, _BATCH):
            batch = min(_BATCH, n_ferns - first)
            node = np.uint64(first * depth)
            for index in range(batch):
                leaf, bit = _splat(0, block), _splat(1, block)
                for _ in range(depth):
                    if signs is None:
                        value = _load(block, reads[node] * ROWS)
                    else:
                        value, head = _splat(0, block), node * np.uint64(n_terms)
                        for term in range(head, head + np.uint64(n_terms)):
                            value += _load(block, reads[term] * ROWS) * _splat(signs[term], block)
                    leaf = _add_if_above(leaf, bit, value, _splat(limits[node], block))
                    bit, node = bit + bit, node + np.uint64(1)
                _store(leaves, index * ROWS, leaf)
            for plane in range(columns * n_bytes):
                count, table = _splat(0, counts), (plane * n_ferns + first) * n_leaves
                if n_leaves == ROWS:
                    for at in range(0, batch * ROWS, ROWS):
                        count += _look_up(planes, table + at, leaves, at, None)
                else:
                    for index in range(batch):
                        for part in range(0, n_leaves, ROWS):
                            at = table + index * n_leaves + part
                            count += _look_up(planes, at, leaves, index * ROWS, part)
                _store(counts, 0, count)
                total, scale = totals[plane // n_bytes], 8 * (plane % n_bytes) + shift
                for row in range(ROWS):
                    total[row] += np.int32(counts[row]) << scale
        for row in range(rows):
            for column in range(columns):
                sums[np.uint64(start + row), column] += totals[column, row]


def _vector(bits: int, count: int = ROWS) -> Any:
    return ir.VectorType(ir.IntType(bits), count)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _vector(kind.dtype.bitwidth).as_pointer())


def _lanes(builder: Any, order: Any, first: Any, second: Any = None) -> Any:
    return builder.shuffle_vector(first, second or first, _vector(32, len(order))(list(order)))


def _everywhere(builder: Any, value: Any, bits: int) -> Any:
    narrow = builder.trunc(value, ir.IntType(bits))
    return _lanes(
        builder, [0] * ROWS, builder.insert_element(_vector(bits)(None), narrow, value.type(0))
    )


@intrinsic
def _splat(_: Any, value: Any, like: Any) -> Any:
    """The value in every lane, as the type of an array's elements."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _everywhere(builder, args[0], like.dtype.bitwidth)

    return Vector(like.dtype, ROWS)(types.int64, like), build


@intrinsic
def _load(_: Any, array: Any, offset: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *args), align=1)

    return Vector(array.dtype, ROWS)(array, types.intp), build


@intrinsic
def _store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Into an array that is no wider."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        narrow = builder.trunc(args[2], _vector(array.dtype.bitwidth))
        builder.store(narrow, _pointer(context, builder, array, *args[:2]), align=1)

    return types.void(array, types.intp, vector), build


@intrinsic
def _add_if_above(_: Any, leaf: Any, bit: Any, value: Any, threshold: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        compare = builder.icmp_signed if value.element.signed else builder.icmp_unsigned
        return builder.select(compare(">", *args[2:]), builder.add(*args[:2]), args[0])

    return leaf(leaf, leaf, leaf, leaf), build


@intrinsic
def _look_up(_: Any, planes: Any, table: Any, leaves: Any, at: Any, first: Any) -> Any:
    """The leaves' entries in 64 bytes of a plane. Given its `first` leaf, any others get 0."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        entries = builder.load(_pointer(context, builder, planes, *args[:2]), align=1)
        numbers = builder.load(_pointer(context, builder, leaves, *args[2:4]), align=1)
        if first == types.none:
            return builder.zext(_shuffle(builder, entries, numbers), _vector(16))
        numbers = builder.sub(numbers, _everywhere(builder, args[4], 8))
        within = builder.icmp_unsigned("<", numbers, _vector(8)(ROWS))
        found = builder.select(within, _shuffle(builder, entries, numbers), _vector(8)(0))
        return builder.zext(found, _vector(16))

    return Vector(types.uint16, ROWS)(planes, types.intp, leaves, types.intp, first), build


def _shuffle(builder: Any, entries: Any, numbers: Any) -> Any:
    """entries[numbers], for numbers below 64."""

    def call(name: str, *args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [each.type for each in args])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    if "+avx512vbmi," in f"{_FEATURES},":
        return call("llvm.x86.avx512.permvar.qi.512", entries, numbers)
    halves = []
    for start in (0, 32):  # AVX2 looks up 32 numbers in 16 entries
        half = _lanes(builder, range(start, start + 32), numbers)
        quarters = (
            _lanes(builder, [*range(at, at + 16)] * 2, entries) for at in range(0, ROWS, 16)
        )
        found = [call("llvm.x86.avx2.pshuf.b", quarter, half) for quarter in quarters]
        for bit in (16, 32):
            is_set = builder.icmp_unsigned("!=", builder.and_(half, half.type(bit)), half.type(0))
            found = [
                builder.select(is_set, *found[at : at + 2][::-1]) for at in range(0, len(found), 2)
            ]
        halves += found
    return _lanes(builder, range(ROWS), *halves)
