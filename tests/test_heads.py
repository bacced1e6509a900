"""Values and anomaly scores, in Python, in the file and in C."""

from dataclasses import replace

import numpy as np
import pytest
from models import make_detector, make_regressor

from edgeferns import EdgefernsError, Model
from edgeferns.measure import verify
from edgeferns.model.probes import probe_samples

SCALES = [(1, 0), (0.037, -11.5), (3e-33, 1e-31), (7e30, -2e33), (1e-3, 101325), (0, 0), (0, 5)]


@pytest.mark.parametrize(("unit", "origin"), SCALES)
def test_a_value_is_its_line_to_float32s_precision_and_equal_in_c(unit, origin, tool):
    tool("cc")
    model = make_regressor(unit=unit, origin=origin, groups=[{"bits": 4}])
    X = probe_samples(model, 200)
    values, line = model.predict(X), origin + unit * model.scores(X)[:, 0].astype(float)
    assert np.abs(values - line).max() <= (abs(origin) + unit * model.layer.reach) * 2**-19
    assert np.array_equal(values, values.astype(np.float32))
    assert verify(model, X).equal


def test_an_anomaly_is_a_score_above_zero(tool):
    tool("cc")
    model = make_detector()
    X = probe_samples(model, 200)
    signs = np.sign(model.scores(X)[:, 0]).tolist()
    assert set(zip(signs, model.predict(X).tolist(), strict=True)) >= {(1, -1), (-1, 1)}
    assert model.head.predict(np.array([[0], [1]])).tolist() == [1, -1]
    assert verify(model, X).equal


@pytest.mark.parametrize("model", [make_regressor(), make_detector()])
def test_the_head_is_saved_and_has_no_probabilities(model):
    assert Model.from_bytes(model.to_bytes()).head == model.head
    with pytest.raises(EdgefernsError, match="needs a classifier"):
        model.predict_proba(probe_samples(model, 1))


def test_a_value_that_could_overflow_is_refused():
    model = make_regressor()
    for change in ({"factor": 2**30}, {"offset": 2**24}):
        with pytest.raises(EdgefernsError, match="do not match the head"):
            replace(model, head=replace(model.head, **change))
    with pytest.raises(EdgefernsError, match="range of float32"):
        make_regressor(unit=1e38)
