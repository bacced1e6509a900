"""The cost model, held against both Cortex-M compilers."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from models import any_model, make_model, seeds

from edgeferns import EdgefernsError
from edgeferns.measure import verify
from edgeferns.measure.tools import ARM_GCC, ARM_ZIG
from edgeferns.model.c.layout import Shape
from edgeferns.model.c.thumb import ThumbLoop
from edgeferns.model.cost import model_cost, parse_bytes
from edgeferns.model.probes import probe_samples


def footprints(model):
    verdicts = [verify(model, probe_samples(model, 2), "cortex-m0", c) for c in (ARM_GCC, ARM_ZIG)]
    assert all(verdict.equal for verdict in verdicts)
    return [verdict.footprint for verdict in verdicts]


@pytest.mark.parametrize("seed", seeds(20, 40, 100))
def test_nothing_is_above_the_promise(seed, tool):
    tool("arm-none-eabi-gcc")
    model = any_model(seed)
    promise = model_cost(model)
    for footprint in footprints(model):
        assert footprint.flash <= promise.flash
        assert footprint.ram <= promise.ram
        assert footprint.most_instructions <= promise.instructions


def many_shapes(classes):
    """Groups of every width and depth that the assembly takes, around the sizes of its batches."""
    rng, groups = np.random.default_rng(classes), []
    for bits, depth in product((1, 2, 4, 8, 16), range(1, 9)):
        ferns = rng.choice([1, 15, 16, 18, 86, 241, 258] if depth < 5 else [1, 2, 18])
        groups.append(
            {"levels": rng.integers(0, 3, depth), "bits": bits, "ferns": ferns, "shift": depth % 3}
        )
    model = make_model(classes, features=rng.choice([9, 300]), classes=classes, groups=groups)
    suited = [g for g in model.layer.groups if ThumbLoop.suits(Shape.of(g, model))]
    return replace(model, layer=replace(model.layer, groups=tuple(suited)))


@pytest.mark.parametrize("classes", [2, 7, 13, 26, 55])
def test_the_assembly_is_equal_and_counted_exactly(classes, tool):
    tool("arm-none-eabi-gcc")
    model = many_shapes(classes)
    promise, verdict = (
        model_cost(model),
        verify(model, probe_samples(model, 2), "cortex-m0", probes=8),
    )
    assert verdict.equal
    assert 0.99 * promise.flash <= verdict.footprint.flash <= promise.flash
    assert 0.98 * promise.instructions <= verdict.footprint.instructions <= promise.instructions


@pytest.mark.parametrize(
    ("shape", "levels", "bits"),
    [
        ({"features": 16, "classes": 26}, (0, 1, 1, 1), 1),
        ({"features": 784, "classes": 10}, (0, 1, 1, 2), 2),
        ({"features": 36, "classes": 6}, (0, 0, 1), 4),
        ({"dtype": "float32", "classes": 2, "channels": (10, 3, 0)}, (0, 0, 0, 1, 1), 4),
        ({"dtype": "int16", "classes": 3, "channels": (30, 2, 5)}, (0, 0, 0), 8),
    ],
)
def test_the_promise_is_close_for_shapes_that_training_picks(shape, levels, bits, tool):
    tool("arm-none-eabi-gcc")
    model = make_model(**shape, groups=[{"levels": levels, "bits": bits, "ferns": 120}])
    promise = model_cost(model)
    for footprint in footprints(model):
        assert promise.flash - 200 <= footprint.flash <= promise.flash
        assert 0.75 * promise.instructions <= footprint.most_instructions <= promise.instructions


@pytest.mark.parametrize("size", [8192, "8192", "8k", "8K", "8 KiB", "8kB", "8192 bytes", "8.0k"])
def test_sizes_as_people_write_them(size):
    assert parse_bytes(size) == 8192


@pytest.mark.parametrize("size", ["", "k", "-8k", "8g", "eight", "8,192", "17M", None, 8.5, True])
def test_other_sizes_are_refused(size):
    with pytest.raises(EdgefernsError, match="flash budget"):
        parse_bytes(size)
