"""Symmetric trees as ferns. The splits are kept exactly, and the leaves are rounded to 16 bits."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model import (
    Borders,
    ClassHead,
    Encoder,
    Group,
    Inputs,
    Layer,
    Model,
    SparseGroup,
    ValueHead,
)
from edgeferns.model.cost import model_cost
from edgeferns.model.ferns import MAX_DEPTH, MAX_SCORE
from edgeferns.train.catboost.trees import Tree, Trees

Split = tuple[int, float]  # column, border
Nodes = dict[Split, tuple[int, int]]  # the code and the threshold that ask the same

_BITS = 16
_BORDERS_A_CODE = 255
_SMALLEST_LOGIT = 1e-7


def to_model(source: Trees, dtype: str) -> Model:
    made_up = tuple(f"x{column}" for column in range(len(source.nan_is_highest)))
    inputs = Inputs(dtype, source.names or made_up, named=bool(source.names))
    trees = [_for_type(tree, dtype) for tree in source.trees]
    bias = source.bias
    if len(source.labels) == len(bias) == 2:  # the model stores one column
        trees, bias = [replace(t, leaves=np.diff(t.leaves)) for t in trees], np.diff(bias)
    bias = bias + sum(tree.leaves[0] for tree in trees if not tree.columns)
    trees = [tree for tree in trees if tree.columns] or [Tree([0], [0], np.zeros((2, len(bias))))]

    # A power of two is exact in a value's head.
    spread = max(float(np.ptp(tree.leaves, axis=0).max()) for tree in trees)
    bits = _BITS if len(trees) << _BITS < MAX_SCORE // 2 else 8
    unit = 2.0 ** math.frexp(spread / (2**bits - 2))[1]
    if source.labels:
        unit = max(unit, _SMALLEST_LOGIT, 4 * np.abs(bias).max() / MAX_SCORE)
    rounded = [replace(tree, leaves=np.rint(tree.leaves / unit)) for tree in trees]
    lowest = sum(tree.leaves.min(axis=0) for tree in rounded)

    encoder, nodes = _encoder(trees, source.nan_is_highest, dtype)
    depths = sorted({len(tree.columns) for tree in trees})
    groups = tuple(_group([t for t in rounded if len(t.columns) == d], nodes, bits) for d in depths)
    if source.labels:
        layer = Layer(groups, lowest + np.rint(bias / unit))
        model = Model(inputs, encoder, layer, ClassHead(source.labels, unit))
    else:
        layer = Layer(groups, np.asarray(lowest))
        model = Model(inputs, encoder, layer, ValueHead.of(unit, float(bias[0]), layer))
    if not encoder.channels or depths[-1] > MAX_DEPTH:
        return model
    folded = replace(model, encoder=replace(encoder, folded=True))
    return min(model, folded, key=lambda candidate: model_cost(candidate).flash)


def _for_type(tree: Tree, dtype: str) -> Tree:
    """The tree with whole borders for whole inputs, less the nodes that the type decides."""
    if dtype == "float32":
        return tree
    limits, borders = np.iinfo(dtype), np.floor(tree.borders)
    asked = (borders >= limits.min) & (borders < limits.max)
    answers: list[Any] = [
        slice(None) if open_ else int(border < limits.min)
        for open_, border in zip(asked, borders, strict=True)
    ]
    leaves = tree.leaves.reshape(*[2] * len(borders), -1)[tuple(reversed(answers))]
    columns = np.array(tree.columns, int)[asked].tolist()
    return Tree(columns, borders[asked].tolist(), leaves.reshape(2 ** len(columns), -1))


def _encoder(trees: list[Tree], nan_is_highest: list[bool], dtype: str) -> tuple[Encoder, Nodes]:
    splits = sorted({s for tree in trees for s in zip(tree.columns, tree.borders, strict=True)})
    if dtype == "uint8":
        return Encoder(), {(column, border): (column, int(border)) for column, border in splits}
    by_column = defaultdict(list)
    for column, border in splits:
        by_column[column].append(border)
    channels: list[Borders] = []
    nodes: Nodes = {}
    for column, borders in by_column.items():
        for start in range(0, len(borders), _BORDERS_A_CODE):
            part = tuple(borders[start : start + _BORDERS_A_CODE])
            nodes |= {(column, border): (len(channels), at) for at, border in enumerate(part)}
            channels.append(Borders(column, part, len(part) * nan_is_highest[column]))
    return Encoder.of(channels), nodes


def _group(trees: list[Tree], nodes: Nodes, bits: int) -> Group:
    """Trees of one depth, whose leaves are whole numbers."""
    asked = np.array([[nodes[s] for s in zip(t.columns, t.borders, strict=True)] for t in trees])
    terms, signs, thresholds = asked[:, :, :1], np.ones_like(asked[:, :, :1]), asked[:, :, 1]
    tables: NDArray[Any] = np.array([tree.leaves - tree.leaves.min(axis=0) for tree in trees])
    if terms.shape[1] <= MAX_DEPTH:
        return Group(terms, signs, thresholds, tables, bits)
    count, size = tables.shape[:2]
    rows, leaves = tables.reshape(count * size, -1), np.tile(np.arange(size, dtype="u4"), count)
    return SparseGroup(
        terms, signs, thresholds, rows, bits, leaves=leaves, sizes=np.full(count, size)
    )
