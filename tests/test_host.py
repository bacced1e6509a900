"""The host's kernels. Each number of rows and each kind of processor takes a way of its own."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from models import any_model, literal_code, literal_scores, make_model

from edgeferns.model import blocks
from edgeferns.model.probes import probe_samples

SHAPES = [
    {"levels": [0] * 6, "bits": 16, "ferns": 300, "shift": 0},  # beyond one batch of ferns
    {"levels": [0, 1, 2, 1, 0, 1, 2, 0], "bits": 8, "ferns": 9},  # tables of several vectors
    {"levels": [0, 0], "bits": 1, "terms": 4},
    {"levels": [1] * 9, "bits": 4, "ferns": 3},
]


def assert_every_way_is_literal(model):
    X = probe_samples(model, 131)
    scores = model.scores(X)
    assert scores[-3:].tolist() == [literal_scores(model, sample) for sample in X[-3:]]
    assert scores.tolist() == [model.scores(sample[None])[0].tolist() for sample in X]


@pytest.mark.parametrize("shuffles", [True, False])
def test_batches_and_single_rows_agree(shuffles, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_DEPTH", blocks.MOST_DEPTH * shuffles)
    for model in [make_model(groups=SHAPES), *map(any_model, range(12))]:
        assert_every_way_is_literal(model)


def test_sums_of_the_largest_entries_do_not_wrap():
    model = make_model(classes=2, groups=[SHAPES[0] | {"ferns": 600}])
    (group,) = model.layer.groups
    layer = replace(model.layer, groups=(replace(group, tables=group.tables | 0xFFFF),), bias=[0])
    assert set(replace(model, layer=layer).scores(np.zeros((70, 12)))[:, 1]) == {600 * 0xFFFF}


@pytest.mark.skipif(not blocks.MOST_DEPTH, reason="this processor has no AVX2")
def test_a_processor_with_no_more_than_avx2(run):
    code = "from test_host import *; assert_every_way_is_literal(make_model(groups=SHAPES[:3]))"
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    settings = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "+avx2", "PYTHONPATH": paths}
    run(sys.executable, "-c", code, env=os.environ | settings)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "float32"])
def test_codes_of_many_rows_are_literal(dtype):
    model = make_model(3, dtype, channels=(4, 6, 2))
    X, channels = probe_samples(model, 300), model.encoder.channels
    expected = [[literal_code(c, value) for value in X[:, c.column].tolist()] for c in channels]
    assert model.encoder.encode(X).tolist() == expected


def test_one_row_is_converted_as_in_a_table():
    inputs = replace(
        make_model(0, "float32", 3, channels=(1, 0, 0)).inputs, categories={1: ("1", "A", "b")}
    )
    odd = ["A", "a", "B", "new", 1, 1.0, 1.5, None, np.nan, np.int64(1), "1"]
    rows = [[0.5, value, last] for value in odd for last in (2, None, "3.5")]
    singly = np.vstack([inputs.convert([row]) for row in rows])
    np.testing.assert_array_equal(singly[::3, 1], [1, 1, 2, 3, 0, 0, 3, 3, 3, 0, 0])
    np.testing.assert_array_equal(singly, inputs.convert(rows))
