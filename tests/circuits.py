"""Small random models for the Verilog cores, and the tools that their tests need."""

from dataclasses import replace

import numpy as np
import pytest
from models import make_model

from edgeferns.model import Layer
from edgeferns.model.inputs import INPUT_TYPES


@pytest.fixture
def simulators(tool):
    tool("iverilog")
    tool("verilator")


def small_model(seed):
    """Every kind of input, encoder, node and table, in a size that simulates at once."""
    rng = np.random.default_rng([seed, 2])
    dtype = str(rng.choice([*INPUT_TYPES, "uint8", "float32", "float32"]))
    channels = rng.choice([1, 2, 5], 3) * (rng.random(3) < [0.8, 0.4, 0.3])
    channels[0] += not channels.any()
    groups = [
        {
            "levels": rng.integers(0, 3, rng.integers(1, 8)),
            "bits": int(rng.choice([1, 1, 2, 2, 4, 8, 16])),
            "ferns": int(rng.choice([1, 2, 3, 7, 13, 20])),
            "terms": int(rng.integers(1, 5) * (rng.random() < 0.15)),
            "shift": int(rng.integers(0, 4)),
        }
        for _ in range(1 + (rng.random() < 0.2))
    ]
    features, classes = int(rng.choice([1, 4, 9])), int(rng.choice([2, 2, 3, 4, 5, 9]))
    plain = dtype == "uint8" and rng.random() < 0.7
    return make_model(seed, dtype, features, classes, (0, 0, 0) if plain else channels, groups)


def tiny_model(**options):
    group = {"levels": (0, 1), "bits": 1, "ferns": 5, "shift": 0}
    return make_model(**{"features": 3, "classes": 3, "groups": [group]} | options)


def with_tables(model, entry, bias):
    """The model with this entry everywhere, or with the largest if that is None."""
    groups = tuple(
        replace(g, tables=np.full(g.tables.shape, 2**g.bits - 1 if entry is None else entry))
        for g in model.layer.groups
    )
    return replace(model, layer=Layer(groups, np.array(bias)))


def extreme_models():
    """Ties, and scores at both ends of the range, each with the class that must win."""
    wide = tiny_model(classes=5, groups=[{"bits": 16, "ferns": 4, "shift": 12}])
    room = 2**30 - 1 - (4 * 65535 << 12)
    return [
        (with_tables(tiny_model(classes=7), 1, [0] * 7), 0),
        (with_tables(tiny_model(classes=7), 1, [0, 1, 2, 0, 2, 1, 2]), 2),
        (with_tables(tiny_model(classes=5), 0, [-3, -3, -2, -1, -1]), 3),
        (with_tables(tiny_model(classes=2), 1, [-5]), 0),
        (with_tables(tiny_model(classes=2), 1, [-4]), 1),
        (with_tables(tiny_model(), 1, [121, 123, 122]), 1),
        (with_tables(wide, None, [room - 1, 1 - 2**30, room, room, 0]), 2),
        (with_tables(wide, 0, [1 - 2**30] * 4 + [2 - 2**30]), 4),
    ]
