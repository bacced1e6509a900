"""From a trained net to the integer model."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import nn

from edgeferns.errors import require
from edgeferns.model import ClassHead, Inputs, Layer, Model
from edgeferns.model.inputs_fit import describe_inputs
from edgeferns.model.stack import Hidden, Stack, cell_sums, encode_image, image_size, pixels_of
from edgeferns.nn.blocks import Blocks, numbers, read_blocks
from edgeferns.nn.nodes import Nodes, channels_read, lower_nodes

_CALIBRATION_VALUES = 2**19  # of X, from which ranges and thresholds are settled
_FRACTION_BITS = 5  # below a hidden sum, so that padding can have a code between two sums
_PROBABILITY_MOVED = 0.005  # on average, by rounding the last layer's tables


def to_model(net: nn.Module, X: Any, labels: ArrayLike | None = None) -> Model:
    """Lower a classifier to a model that needs neither torch nor a multiplication.

    `net` is an `nn.Sequential` of fern layers, batch norms, adaptive average pooling, dropout,
    `Flatten` and a final `nn.Linear`. X holds typical inputs as the net takes them, and its type
    becomes the model's. `labels` name the net's outputs, which are otherwise numbered from 0.
    """
    require(isinstance(net, nn.Module), "to_model takes an nn.Sequential")
    inputs, rows = _calibration(X)
    with torch.no_grad():
        sample = torch.tensor(rows[:1].astype(np.float64)).view(1, *inputs.shape or [-1])
        parts = read_blocks(deepcopy(net).cpu().double().eval(), sample, image_size(inputs))
    labels = _labels(labels, len(parts.bias))

    blocks, pixels = parts.blocks, pixels_of(rows, inputs)
    nodes = lower_nodes(blocks[0], pixels, channels_read(blocks[0]))
    encoder, hidden = nodes.encoder, []
    for block, following in pairwise(blocks):
        kept = channels_read(following)
        entries = numbers(block.layer.quantized()[0])[None, ..., kept]
        group = nodes.group(entries, block.layer.bits, _FRACTION_BITS)
        following.before.gain /= 2**_FRACTION_BITS
        sweep, image = nodes.sweep, encode_image(nodes.encoder, pixels)
        pixels = cell_sums(sweep, group, image)
        nodes = lower_nodes(following, pixels, np.arange(len(kept)))
        hidden.append(Hidden(sweep, group, nodes.encoder))

    stack = Stack(tuple(hidden), nodes.sweep)
    models = [
        Model(inputs, encoder, layer, ClassHead(labels, scale), stack=stack)
        for layer, scale in _last_layers(parts, nodes)
    ]
    model = _narrowest_faithful(models, rows)
    return model if inputs.shape or hidden else _without_stack(model, nodes)


def _calibration(X: Any) -> tuple[Inputs, NDArray[Any]]:
    """The model's inputs, and converted rows from all over X."""
    X = X if isinstance(X, torch.Tensor) else np.asarray(X)
    require(
        2 <= X.ndim <= 4 and min(X.shape) > 0,
        f"X has shape {tuple(X.shape)}; pass a batch of features, signals or images",
    )
    count = max(_CALIBRATION_VALUES // math.prod(X.shape[1:]), 64)
    X = X[np.sort(np.random.default_rng(0).permutation(len(X))[:count])]
    if isinstance(X, torch.Tensor):
        X = (X.float() if X.is_floating_point() else X).detach().cpu().numpy()
    require(X.dtype.kind in "biuf" and np.isfinite(X).all(), "X must hold finite numbers")
    inputs = describe_inputs(np.moveaxis(X, 1, -1).reshape(-1, X.shape[1]), None, (), None)
    inputs = replace(inputs, shape=X.shape[1:] if X.ndim > 2 else ())
    return inputs, inputs.convert(X)


def _labels(labels: ArrayLike | None, outputs: int) -> tuple[Any, ...]:
    require(
        outputs > 1 or labels is not None,
        "the net has one output; if that is the second of two classes' logit, pass their labels",
    )
    named = tuple(range(outputs) if labels is None else np.asarray(labels).tolist())
    require(len(named) == max(outputs, 2), f"{len(named)} labels for the net's {outputs} outputs")
    return named


def _last_layers(parts: Blocks, nodes: Nodes) -> Iterator[tuple[Layer, float]]:
    """The last fern layer with all that follows it in its tables, at each width from the narrowest.

    With each comes the logit that one unit of its scores stands for.
    """
    block, weights, bias = parts.blocks[-1], parts.weights, parts.bias
    if len(bias) == 2:
        weights, bias = np.diff(weights, axis=0), np.diff(bias)
    bias = bias + weights @ block.after.offset.ravel()
    mixing = (weights * block.after.gain.ravel()).reshape(len(bias), block.layer.columns, -1)
    tables = np.einsum("flc,kcs->sflk", numbers(block.layer.quantized()[0]), mixing, optimize=True)

    lowest = tables.min(axis=2, keepdims=True)
    tables, bias = tables - lowest, bias + nodes.sweep.areas @ lowest.sum(axis=(1, 2))
    # Tables that were only scaled still lie on the levels that they were trained on.
    units = {block.layer.bits: np.abs(mixing).max()}
    for bits in (bits for bits in (1, 2, 4, 8) if bits >= block.layer.bits):
        top = 2**bits - 1
        unit = max(tables.max() / top, units.get(bits, 0) if bits < 8 else 0, 1e-7)
        entries = np.rint(tables / unit)
        missed = nodes.sweep.areas @ (tables / unit - entries).mean(axis=2).sum(axis=1)
        yield Layer((nodes.group(entries, bits),), np.rint(bias / unit + missed)), min(unit, 100)


def _narrowest_faithful(models: list[Model], rows: NDArray[Any]) -> Model:
    *narrower, widest = models
    odds = widest.predict_proba(rows) if narrower else 0
    for model in narrower:
        if np.abs(model.predict_proba(rows) - odds).sum(axis=1).mean() / 2 <= _PROBABILITY_MOVED:
            return model
    return widest


def _without_stack(model: Model, nodes: Nodes) -> Model:
    """One layer on a row of features is a plain model, which every back end runs."""
    group = model.layer.groups[0]
    group = replace(group, terms=nodes.sweep.taps[group.terms, 0])
    return replace(model, layer=Layer((group,), model.layer.bias), stack=None)
