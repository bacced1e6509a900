"""Random models of any shape, and a slow, literal evaluation to hold the fast ones against."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from edgeferns.model import (
    AnomalyHead,
    Borders,
    CategoryMap,
    ClassHead,
    Encoder,
    Group,
    Inputs,
    Layer,
    Linear,
    Model,
    SparseGroup,
    ValueHead,
)
from edgeferns.model.c.layout import SIGNS
from edgeferns.model.inputs import INPUT_TYPES


def slow(*values):
    """Parameters of a case that only `scripts/test -m slow` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


def seeds(usual, most, first=0):
    return [first + n if n < usual else slow(first + n) for n in range(most)]


def random_group(
    rng, n_codes, columns, levels=(0, 1, 2), bits=2, ferns=20, terms=0, shift=2, listed=0
):
    depth = len(levels)
    if terms:
        signs = rng.integers(-1, 2, (ferns, depth, terms))
        thresholds = rng.integers(-200, 300, (ferns, depth))
    else:
        signs = np.broadcast_to(SIGNS[list(levels)], (ferns, depth, 2))
        thresholds = rng.integers(0, 256, (ferns, depth))
        thresholds = np.where(np.array(levels) == 2, 2 * thresholds + 1, thresholds)
    codes = rng.integers(0, n_codes, signs.shape)
    codes[0, 0, 0] = n_codes - 1
    if listed:
        # Leaves that random samples reach, or a deep fern would never meet a listed one.
        samples = rng.integers(0, 256, (listed, n_codes))
        answers = (samples[:, codes] * signs).sum(axis=3) > thresholds
        reached = [np.unique(row) for row in (answers << np.arange(depth)).sum(axis=2).T]
        leaves, sizes = np.concatenate(reached), np.array(list(map(len, reached)))
        tables = rng.integers(0, 2**bits, (len(leaves), columns))
        lists = {"leaves": leaves, "sizes": sizes, "empty": int(rng.integers(2**bits))}
        return SparseGroup(codes, signs, thresholds, tables, bits, shift, **lists)
    tables = rng.integers(0, 2**bits, (ferns, 2**depth, columns))
    return Group(codes, signs, thresholds, tables, bits, shift)


def random_encoder(rng, dtype, n_features, linear, borders, maps):
    floats = dtype == "float32"
    low, high = (-1e4, 1e4) if floats else (np.iinfo(dtype).min, np.iinfo(dtype).max)

    def place():
        return {"column": int(rng.integers(n_features)), "missing": int(rng.integers(256))}

    def line():
        shift = int(rng.integers(-12, 9) if floats else rng.integers(np.iinfo(dtype).bits - 6))
        return Linear(shift=shift, offset=int(rng.uniform(low, high) / 2**shift), **place())

    def steps():
        values = rng.uniform(low, high, rng.integers(1, 40)).astype(dtype)
        return Borders(borders=tuple(np.unique(values).astype(float).tolist()), **place())

    def table():
        return CategoryMap(
            codes=tuple(rng.integers(0, 256, rng.integers(1, 30)).tolist()), **place()
        )

    kinds = ((line, linear), (steps, borders), (table, maps))
    return Encoder.of(make() for make, count in kinds for _ in range(count))


def make_model(
    seed=0, dtype="uint8", features=12, classes=5, channels=(0, 0, 0), groups=({},), folded=False
):
    rng = np.random.default_rng(seed)
    inputs = Inputs(dtype, tuple(f"f{i}" for i in range(features)))
    encoder = random_encoder(rng, dtype, features, *channels)
    if folded:
        encoder = Encoder(encoder.linear, encoder.borders, folded=True)
        groups = [g | {"levels": [0] * len(g.get("levels", "abc")), "terms": 0} for g in groups]
    head = ClassHead(tuple(range(classes)), float(10 ** rng.uniform(-3, 0)))
    made = tuple(random_group(rng, encoder.n_codes(inputs), head.n_columns, **g) for g in groups)
    middle = sum(g.n_ferns * (2**g.bits - 1) << g.shift for g in made) // 2
    bias = rng.integers(-20, 20, head.n_columns) - middle * (classes == 2)
    return Model(inputs, encoder, Layer(made, bias), head)


def make_regressor(seed=0, unit=0.037, origin=-11.5, **shape):
    model = make_model(seed, classes=2, **shape)
    return replace(model, head=ValueHead.of(unit, origin, model.layer))


def make_detector(seed=0, **shape):
    return replace(make_model(seed, classes=2, **shape), head=AnomalyHead(0.01))


def any_model(seed):
    """A model whose every dimension is drawn from the seed."""
    rng = np.random.default_rng([seed, 1])
    dtype = str(rng.choice([*INPUT_TYPES, "uint8", "uint8", "float32", "float32"]))
    channels = rng.choice([1, 2, 5, 12, 40], 3) * (rng.random(3) < [0.8, 0.4, 0.3])
    channels[0] += not channels.any()
    groups = [
        {
            "levels": rng.integers(0, 3, rng.integers(1, 9)),
            "bits": int(rng.choice([1, 1, 1, 2, 2, 4, 4, 8, 16])),
            "ferns": int(rng.choice([1, 2, 3, 7, 15, 16, 40, 86, 150, 300])),
            "terms": int(rng.integers(1, 5) * (rng.random() < 0.1)),
            "shift": int(rng.integers(0, 4)),
        }
        for _ in range(1 + (rng.random() < 0.1))
    ]
    return make_model(
        seed,
        dtype,
        features=int(rng.choice([1, 4, 16, 100, 300])),
        classes=int(rng.choice([2, 2, 2, 3, 4, 5, 6, 7, 8, 10, 13, 17, 26, 33, 70])),
        channels=(0, 0, 0) if dtype == "uint8" and rng.random() < 0.8 else channels,
        groups=groups,
        folded=dtype != "uint8" and channels[0] > 0 and rng.random() < 0.25,
    )


def any_sparse_model(seed):
    rng = np.random.default_rng([seed, 2])
    group = {
        "levels": rng.integers(0, 3, rng.choice([1, 3, 8, 15, 16, 17, 25, 30])),
        "bits": int(rng.choice([1, 2, 4, 8, 8, 16])),
        "ferns": int(rng.choice([1, 7, 40])),
        "terms": int(rng.integers(1, 5) * (rng.random() < 0.3)),
        "listed": int(rng.choice([1, 2, 33, 300])),
    }
    floats = rng.random() < 0.3
    return make_model(
        seed,
        "float32" if floats else "uint8",
        features=int(rng.choice([2, 3, 300])),
        classes=int(rng.choice([2, 3, 10, 33])),
        channels=(2, 1, 0) if floats else (0, 0, 0),
        groups=[group, {}] if rng.random() < 0.2 else [group],
    )


def literal_code(channel, x):
    if math.isnan(x):
        return channel.missing
    if isinstance(channel, Borders):
        return sum(border < x for border in channel.borders)
    if isinstance(channel, CategoryMap):
        return channel.codes[math.floor(x)] if 0 <= x < len(channel.codes) else channel.missing
    if math.isinf(x):
        return 255 if x > 0 else 0
    return min(max(math.floor(Fraction(x) / Fraction(2) ** channel.shift) - channel.offset, 0), 255)


def literal_row(group, fern, leaf):
    if not group.sparse:
        return group.tables[fern, leaf].tolist()
    first = int(group.sizes[:fern].sum())
    listed = group.leaves[first : first + group.sizes[fern]].tolist()
    if leaf not in listed:
        return [group.empty] * group.columns
    return group.tables[first + listed.index(leaf)].tolist()


def literal_sums(group, ferns, codes):
    sums = np.zeros(group.columns, np.int64)
    for fern in ferns:
        leaf = 0
        for level in range(group.depth):
            terms = zip(group.signs[fern, level], group.terms[fern, level], strict=True)
            value = sum(int(sign) * codes[code] for sign, code in terms)
            leaf += (value > int(group.thresholds[fern, level])) * 2**level
        sums += [entry * 2**group.shift for entry in literal_row(group, fern, leaf)]
    return sums


def literal_scores(model, sample):
    values = sample.tolist()
    codes = [literal_code(c, values[c.column]) for c in model.encoder.channels] or values
    sums = model.layer.bias.tolist()
    for group in model.layer.groups:
        sums = (sums + literal_sums(group, range(group.n_ferns), codes)).tolist()
    return [0, *sums] if len(model.labels) == 2 else sums
