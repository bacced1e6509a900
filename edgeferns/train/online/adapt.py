"""Letting a trained model go on learning, and making room in it for new classes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model import ClassHead, Group, Layer, Model
from edgeferns.model.learner import TRAINED, UNSEEN, ZERO, Learner
from edgeferns.protocol.blob import unfolded
from edgeferns.train.online.start import blank_learner, ferns_within, largest_within

# What a nat of the trained model counts, for each of the learner's ferns. After a drift it is
# often wrong, and must be easy to outvote; beside a new class it is still right.
_TRUST_IN_DRIFT, _TRUST_BESIDE_NEWCOMERS = 0.5, 3


def adaptable(model: Model, labels: Sequence[Any], memory: int, seed: int) -> Model:
    """The model with a learner, and with those of the labels that it lacks."""
    model.require_one_layer("learning")
    require(model.labels, f"only a classifier learns labels, and the model gives {model.head}")
    require(
        not model.layer.exits,
        "a model with an early exit cannot go on learning; train it with --optimize size",
    )
    require(
        all(isinstance(label, str) == isinstance(model.labels[0], str) for label in labels),
        "the labels must be all text or all numbers, like the model's",
    )
    merged = np.unique([*model.labels, *labels]).tolist()
    grows = len(merged) > len(model.labels)
    if model.learner and not grows:
        return model
    model = unfolded(model)
    merged = merged if grows else list(model.labels)
    places = [merged.index(label) for label in model.labels]
    frozen = tuple(_widened(group, places, len(merged)) for group in model.frozen)
    head = ClassHead(tuple(merged), model.class_head.scale)

    def made(frozen: tuple[Group, ...], learner: Learner, scale: float) -> Model:
        parts: dict[str, Any] = {"layer": learner.layer(frozen), "head": replace(head, scale=scale)}
        return replace(model, learner=learner, **parts)

    if old := model.learner:
        wider = made(frozen, _with_classes(old, places, len(merged), old.group.n_ferns), head.scale)
        count = min(ferns_within(memory, wider), old.group.n_ferns)
        return made(frozen, _with_classes(old, places, len(merged), count), head.scale)

    def make(ferns: int, depth: int) -> Model:
        trust = _TRUST_BESIDE_NEWCOMERS if grows else _TRUST_IN_DRIFT
        power = min(max(round(math.log2(ferns * trust * head.scale)), -10), 10)
        up, bias = max(power, 0), np.pad(model.layer.bias, (len(places) == 2, 0)).astype(np.int64)
        if grows and len(places) == 2:  # the first class now has a column, which is not all zeros
            bias[0] -= sum(g.n_ferns * getattr(g, "empty", 0) << g.shift for g in frozen)
        learner = blank_learner(
            _borrowed_nodes(model.layer, ferns, depth, seed),
            _spread(bias << up, places, len(merged), UNSEEN),
            _spread(np.full(len(places), TRAINED), places, len(merged), 0),
            shift=max(-power, 0),
        )
        shifted = tuple(replace(group, shift=group.shift + up) for group in frozen)
        return made(shifted, learner, max(head.scale / 2**up, 1e-7))

    return largest_within(memory, make)


def _borrowed_nodes(layer: Layer, ferns: int, depth: int, seed: int) -> tuple[Any, Any, Any]:
    """The trained nodes in new company. They already ask what matters, and need no data."""
    group, rng = max(layer.groups, key=lambda g: g.n_ferns), np.random.default_rng(seed)
    levels = np.linspace(0, group.depth - 1, depth).round().astype(int)
    lenders = np.array([rng.permutation(max(ferns, group.n_ferns))[:ferns] for _ in levels]).T
    at = lenders % group.n_ferns, levels
    return group.terms[at], group.signs[at], group.thresholds[at]


def _with_classes(old: Learner, places: list[int], count: int, ferns: int) -> Learner:
    """The first ferns of a learner. The bias gets back what it paid for the others' counts."""
    group, counted = old.group, np.where(old.levels == TRAINED, 0, old.levels).astype(np.int64)
    nodes = group.terms[:ferns], group.signs[:ferns], group.thresholds[:ferns]
    bias = old.bias + ((group.n_ferns - ferns) * counted >> 8 << group.shift)
    dither, streak, last = old.stream
    return Learner(
        Group(*nodes, _spread(group.tables[:ferns], places, count, ZERO), 8, group.shift),
        _spread(bias, places, count, UNSEEN),
        _spread(old.levels, places, count, 0),
        _spread(old.credits, places, count, 0),
        np.array([dither, streak, places[min(last, len(places) - 1)]]),
    )


def _widened(group: Group, places: list[int], count: int) -> Group:
    """A new class gets nothing from the trained ferns."""
    if count == len(places):
        return group
    filler = getattr(group, "empty", 0)
    return replace(group, tables=_spread(group.tables, places[-group.columns :], count, filler))


def _spread(values: NDArray[Any], places: list[int], count: int, filler: Any) -> NDArray[Any]:
    spread = np.full((*values.shape[:-1], count), filler, np.int64)
    spread[..., places] = values
    return spread
