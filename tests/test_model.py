"""The integer model, against a literal evaluation, and the conversion of its inputs."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from models import any_model, literal_scores, make_model

from edgeferns import EdgefernsError
from edgeferns.model import Borders, ClassHead, Encoder, Inputs, Layer, Linear
from edgeferns.model.cost import model_cost
from edgeferns.model.inputs_fit import describe_inputs
from edgeferns.model.probes import probe_samples
from edgeferns.model.prune import without_unused_channels


@pytest.mark.parametrize("seed", range(60))
def test_scores_equal_a_literal_evaluation(seed):
    model = any_model(seed)
    X = probe_samples(model, 6, seed)
    assert model.scores(X).tolist() == [literal_scores(model, sample) for sample in X]


@pytest.mark.parametrize("rows", [0, 1, 511, 513, 4097, 100_001])
def test_a_batch_gives_what_its_rows_give(rows, rng):
    model = make_model(dtype="float32", channels=(4, 2, 1))
    distinct = probe_samples(model, 50)
    picks = rng.integers(0, 50, rows)
    one_by_one = np.vstack([model.scores(sample[None]) for sample in distinct])
    assert np.array_equal(model.scores(distinct[picks]), one_by_one[picks])


@pytest.mark.parametrize("seed", range(20))
def test_pruning_changes_no_score_and_adds_no_flash(seed):
    model = any_model(seed)
    pruned, X = without_unused_channels(model), probe_samples(model, 50)
    assert np.array_equal(pruned.scores(X), model.scores(X))
    assert model_cost(pruned).flash <= model_cost(model).flash


def test_the_lowest_index_wins_a_tie():
    head = ClassHead(("a", "b", "c"), 1.0)
    assert head.predict(np.array([[1, 5, 5], [2, 2, 2]])).tolist() == ["b", "a"]


@pytest.mark.parametrize("scale", [1e-6, 0.003, 0.1, 0.7, 10])
@pytest.mark.parametrize("classes", [2, 10, 1000])
def test_confidence_is_the_winners_probability(scale, classes, rng):
    head = ClassHead(tuple(range(classes)), scale)
    scores = (rng.normal(size=(500, classes)) * 4 / scale).astype(np.int32)
    odds = np.exp(scale * scores.astype(float))
    assert np.abs(head.confidence(scores) - 100 * odds.max(1) / odds.sum(1)).max() <= 4


def test_a_model_is_immutable_also_after_pickling():
    model = pickle.loads(pickle.dumps(make_model()))
    assert model.hash == make_model().hash != make_model(seed=1).hash
    with pytest.raises(ValueError, match="read-only"):
        model.layer.groups[0].tables[0] = 0
    with pytest.raises(AttributeError):
        model.head = None


def _with_group(model, **changes):
    group = replace(model.layer.groups[0], **changes)
    return replace(model, layer=Layer((group,), model.layer.bias))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: _with_group(m, bits=1), "exceeds 1 bits"),
        (lambda m: _with_group(m, bits=3), "table width"),
        (lambda m: _with_group(m, shift=29), "overflow"),
        (lambda m: _with_group(m, terms=m.layer.groups[0].terms + 1), "missing code"),
        (lambda m: _with_group(m, signs=m.layer.groups[0].signs * 2), "sign"),
        (lambda m: _with_group(m, tables=m.layer.groups[0].tables[:, :4]), "disagree"),
        (lambda m: replace(m, head=ClassHead((1, 2, 3), 1)), "match the head"),
        (lambda m: replace(m, head=ClassHead((1, "2"), 1)), "all text or all numbers"),
        (lambda m: replace(m, inputs=replace(m.inputs, dtype="int16")), "no encoder"),
        (lambda m: replace(m, encoder=Encoder((Linear(12, 0, 0),) * 12)), "missing column"),
        (lambda m: replace(m, encoder=Encoder((Linear(0, -1, 0),) * 12)), "shift"),
        (lambda m: replace(m, encoder=Encoder((), (Borders(0, (2, 1)),) * 12)), "rise"),
        (lambda m: replace(m, encoder=Encoder((), (Borders(0, (0.5,)),) * 12)), "no uint8"),
    ],
)
def test_an_inconsistent_model_cannot_be_built(change, cause):
    with pytest.raises(EdgefernsError, match=cause):
        change(make_model())


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([0, 255], np.uint8), "uint8"),
        (np.array([-5, 9], np.int16), "int16"),
        (np.array([True, False]), "uint8"),
        (np.array([0.5, 1], np.float64), "float32"),
        (np.array([0, 255], np.int64), "int16"),
        (np.array([0, 30_000], np.int64), "int32"),
        (np.array([0, 2**40], np.int64), "float32"),
    ],
)
def test_the_input_type_follows_the_data_with_room_to_spare(values, expected):
    assert describe_inputs(values[:, None], None, (), None).dtype == expected


@pytest.mark.parametrize("value", [0.5, 256, np.nan])
def test_a_chosen_type_must_hold_the_training_data(value):
    with pytest.raises(EdgefernsError, match="uint8 cannot hold"):
        describe_inputs(np.array([[value]]), None, (), "uint8")


def test_integer_inputs_round_and_saturate_but_never_wrap():
    inputs = Inputs("uint8", ("a", "b", "c", "d"))
    assert inputs.convert([[-1, 256, 2**40, 7]]).tolist() == [[0, 255, 255, 7]]
    assert inputs.convert([[0.6, -np.inf, np.inf, 3.4]]).tolist() == [[1, 0, 255, 3]]
    assert Inputs("int16", ("a",)).convert(np.array([[200]], np.uint8)).tolist() == [[200]]
    with pytest.raises(EdgefernsError, match="'c' is missing in data row 2"):
        inputs.convert([[1, 2, 3, 4], [1, 2, np.nan, 4]])


def test_frames_are_matched_by_name_and_categories_by_text():
    inputs = Inputs("int16", ("air_temp", "mode"), {1: ("auto", "off")})
    frame = pd.DataFrame({"extra": 0, "Mode": ["off", "AUTO", "new", None], "Air Temp": range(4)})
    assert inputs.convert(frame).tolist() == [[0, 1], [1, 0], [2, 2], [3, 2]]
    with pytest.raises(EdgefernsError, match="'air_temp' is missing"):
        inputs.convert(frame[["Mode"]])
    with pytest.raises(EdgefernsError, match="'air_temp' should hold numbers"):
        inputs.convert([["warm", "off"]])
    with pytest.raises(EdgefernsError, match="rows of 2 features"):
        inputs.convert([1, 2])
