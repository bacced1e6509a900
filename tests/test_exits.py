"""Early exits: Python against a literal reading of their definition, and C against Python."""

from dataclasses import replace

import numpy as np
import pytest
from models import literal_scores, make_model

from edgeferns import EdgefernsError
from edgeferns.measure import verify
from edgeferns.measure.tools import ARM_GCC, ARM_ZIG
from edgeferns.model import Exit, Layer, Model
from edgeferns.model.cost import model_cost
from edgeferns.model.probes import probe_samples


def with_exits(classes):
    groups = [{"ferns": count, "bits": 4, "shift": 0} for count in (3, 5, 4)]
    model = make_model(classes, classes=classes, groups=groups)
    bias = [-22] if classes == 2 else model.layer.bias // 8
    return replace(model, layer=Layer(model.layer.groups, bias, (Exit(5, -37), Exit(6, -30))))


def literal_exit(model, sample):
    """The scores, and the number of groups behind them."""
    layer = model.layer
    for count in range(1, len(layer.groups) + 1):
        bias = layer.bias + sum(each.offset for each in layer.exits[: count - 1])
        scores = literal_scores(replace(model, layer=Layer(layer.groups[:count], bias)), sample)
        second, top = sorted(scores)[-2:]
        if count == len(layer.groups) or top - second >= layer.exits[count - 1].margin:
            return scores, count
    raise AssertionError


@pytest.mark.parametrize("classes", [2, 3, 40])
def test_python_the_file_and_c_follow_the_definition(classes, tool, rng):
    tool("arm-none-eabi-gcc")
    model, X = with_exits(classes), rng.integers(0, 256, (150, 12), np.uint8)
    scores, counts = zip(*(literal_exit(model, sample) for sample in X), strict=True)
    assert set(counts) == {1, 2, 3}
    assert Model.from_bytes(model.to_bytes()).scores(X).tolist() == list(scores)
    assert [model.scores(row[None])[0].tolist() for row in X] == list(scores)
    promise = model_cost(model)
    for compiler in (ARM_GCC, ARM_ZIG):
        verdict = verify(model, probe_samples(model, 40), "cortex-m0", compiler)
        assert verdict.equal
        assert verdict.footprint.flash <= promise.flash
        assert verdict.footprint.ram <= promise.ram
        assert verdict.footprint.most_instructions <= promise.instructions


@pytest.mark.parametrize("exits", [[(1,)], [(0,), (1,)], [(1.5,), (1,)], [(1, 2**30), (1,)]])
def test_bad_exits_are_refused(exits):
    with pytest.raises(EdgefernsError, match=r"exit|overflow"):
        replace(with_exits(3).layer, exits=exits)
