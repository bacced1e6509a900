"""The parallel core's input format, and the conversion to it."""

from dataclasses import replace

import numpy as np
import pytest
from circuits import tiny_model
from models import make_model

from edgeferns.model import Borders, Encoder, Group, Inputs, Layer
from edgeferns.model.logic.fixed_point import Field, InputFormat
from edgeferns.model.probes import probe_samples


def with_ranges(model, ranges):
    return replace(model, inputs=replace(model.inputs, ranges=ranges))


def test_integers_are_as_wide_as_the_type_or_the_data():
    model = tiny_model(dtype="int16", channels=(3, 0, 0))
    assert InputFormat.of(model).fields == (Field(16, True),) * 3
    form = InputFormat.of(with_ranges(model, [(0, 1), (-4, 3), (0, 300)]))
    assert form.fields == (Field(1), Field(3, True), Field(9))
    assert form.integers([[7, -9, 300]]).tolist() == [[1, -4, 300]]
    assert bytes(form.pack([[1, -2, 300]])[0]) == (0b100101100_110_1).to_bytes(2, "little")


def test_a_dim_pixel_is_as_wide_as_the_others():
    form = InputFormat.of(with_ranges(tiny_model(), [(0, 15), (0, 1), (2, 9)]))
    assert form.fields == (Field(4),) * 3


@pytest.mark.parametrize("seed", range(40))
def test_converting_floats_changes_no_score(seed):
    channels = [(4, 0, 0), (0, 3, 0), (3, 2, 2), (0, 0, 2)][seed % 4]
    group = {"levels": (0, 0, seed % 3), "ferns": 6}
    model = make_model(seed, "float32", 4, channels=channels, groups=[group])
    form, samples = InputFormat.of(model), probe_samples(model, 300)
    taken = form.values(form.integers(samples))
    same = (model.scores(taken) == model.scores(samples)).all(axis=1)
    # At the limit of its width, a field can miss a border by less than a step.
    assert same.all() if max(field.bits for field in form.fields) < 31 else same.mean() > 0.9
    assert np.array_equal(form.integers(taken), form.integers(samples))


@pytest.mark.parametrize(
    ("missing", "field"),
    [(1, Field(3, False, -1, missing=3)), (3, Field(3, False, -1, missing=6))],
)
def test_a_float_field_is_no_finer_or_wider_than_its_borders_need(missing, field):
    below = [float(np.nextafter(np.float32(x), 0, dtype=np.float32)) for x in (1.5, 2.5, 3)]
    assert InputFormat.of(with_borders(below, missing)).fields == (field, Field(0))


def test_a_far_border_does_not_flatten_the_near_ones():
    model = with_borders(np.float32([0.001, 0.002, 1e9]).tolist(), 0)
    form, X = InputFormat.of(model), [[x, 0] for x in (0.0009, 0.0011, 0.0021, 2e9)]
    assert model.scores(form.values(form.integers(X)))[:, 1].tolist() == [0, 1, 3, 7]


def with_borders(borders, missing):
    """One fern that asks about each of three borders, and scores its leaf's number."""
    ones = np.ones((1, 3, 1), int)
    group = Group(0 * ones, ones, [[0, 1, 2]], np.arange(8).reshape(1, 8, 1), 4)
    return replace(
        tiny_model(classes=2),
        inputs=Inputs("float32", ("read", "unread")),
        encoder=Encoder(borders=(Borders(0, tuple(borders), missing),)),
        layer=Layer((group,), [0]),
    )
