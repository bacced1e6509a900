"""Models as blobs: there and back, and on the firmware."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from models import any_model, any_sparse_model, make_detector, make_model, make_regressor, seeds
from test_exits import with_exits
from window_models import any_window, windowed

from edgeferns import EdgefernsError
from edgeferns.model import ClassHead, Inputs, Source
from edgeferns.model.probes import probe_samples
from edgeferns.protocol import blob
from edgeferns.protocol.header import header_of
from edgeferns.protocol.notes import Notes

DATA = Path(__file__).parent / "data"


@pytest.mark.parametrize("seed", range(60))
def test_the_firmware_and_the_model_read_back_give_pythons_scores(seed, native):
    model = any_sparse_model(seed) if seed % 4 == 0 else any_model(seed)
    X = probe_samples(model, 60)
    if len(blob.pack(model)) > 200_000:
        assert np.array_equal(blob.unpack(blob.pack(model)).scores(X), model.scores(X))
        return
    native.load(model)
    assert np.array_equal(native.scores(X), model.scores(X))
    assert np.array_equal(native.predict(X), model.predict(X))
    assert np.array_equal(native.pull().scores(X), model.scores(X))


def assert_runs(model, X, device):
    device.load(model)
    assert np.array_equal(device.scores(X), model.scores(X))
    assert np.array_equal(device.predict(X), model.predict(X))
    for back in (device.pull(), blob.unpack(blob.pack(model))):
        assert np.array_equal(back.scores(X), model.scores(X))
        assert Notes.of(back) == Notes.of(model)
    assert np.array_equal(blob.unpack(blob.pack(model, None)).predict(X), model.predict(X))


@pytest.mark.parametrize("make", [make_regressor, make_detector])
@pytest.mark.parametrize(
    "shape",
    [
        {"features": 1},  # a score is longer than its sample
        {"dtype": "float32", "channels": (3, 2, 1), "groups": [{"bits": 8}, {"listed": 9}]},
        {"dtype": "int16", "channels": (3, 2, 0), "folded": True},
    ],
)
def test_values_and_anomalies_run_on_the_firmware(make, shape, native):
    model = make(**shape)
    assert_runs(model, probe_samples(model, 150), native)


@pytest.mark.parametrize("classes", [2, 3, 40])
def test_early_exits_run_on_the_firmware(classes, native, rng):
    assert_runs(with_exits(classes), rng.integers(0, 256, (150, 12), np.uint8), native)


@pytest.mark.parametrize("seed", seeds(6, 16))
def test_window_features_run_on_the_firmware(seed, native):
    inputs, window = any_window(seed)
    model = windowed(window, inputs, (make_model, make_regressor, make_detector)[seed % 3])
    assert_runs(model, probe_samples(model, 8), native)


def test_names_and_labels_come_back_as_they_were():
    names = ("a1", "a2", "a4", "0", "01", "x\n0", "é1", "é2", "b09", "b10", "b11", "")
    model = replace(
        make_model(dtype="int16", channels=(1, 0, 1), classes=3),
        inputs=Inputs("int16", names, {3: ("on", 'o"ff')}),
        head=ClassHead(("", "1", "ü"), 0.1),
        source=Source((*names, "kind"), "kind", ("a1",), "ok", "{label}_*", 0.02),
    )
    assert Notes.of(blob.unpack(blob.pack(model))) == Notes.of(model)
    assert header_of(blob.pack(make_model(features=784))).notes < 100


def test_a_blob_of_format_1_still_gives_its_answers(native):
    stored, packed = (
        json.loads((DATA / "blob-1.json").read_text()),
        (DATA / "blob-1.bin").read_bytes(),
    )
    model = blob.unpack(packed)
    assert (blob.pack(model), model.scores(stored["X"]).tolist()) == (packed, stored["scores"])
    native.load(model)
    assert native.scores(stored["X"]).tolist() == stored["scores"]


def test_a_damaged_blob_is_refused():
    whole = blob.pack(make_model(dtype="float32", channels=(2, 1, 1), groups=[{"ferns": 2}]))
    for size in range(len(whole) - 3):
        with pytest.raises(EdgefernsError):
            blob.unpack(whole[:size])
    with pytest.raises(EdgefernsError, match="format 3; upgrade"):
        blob.unpack(b"FRN\x03" + whole[4:])
