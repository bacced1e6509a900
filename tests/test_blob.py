"""Models as blobs: there and back, and on the firmware."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from models import any_model, any_sparse_model, make_model

from edgeferns import EdgefernsError
from edgeferns.model import ClassHead, Inputs, Source
from edgeferns.model.probes import probe_samples
from edgeferns.protocol import blob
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


def test_names_and_labels_come_back_as_they_were():
    names = ("a1", "a2", "a4", "0", "01", "x\n0", "é1", "é2", "b09", "b10", "b11", "")
    model = replace(
        make_model(dtype="int16", channels=(1, 0, 1), classes=3),
        inputs=Inputs("int16", names, {3: ("on", 'o"ff')}),
        head=ClassHead(("", "1", "ü"), 0.1),
        source=Source((*names, "kind"), "kind"),
    )
    assert Notes.of(blob.unpack(blob.pack(model))) == Notes.of(model)
    assert blob.header_of(blob.pack(make_model(features=784))).notes < 100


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
    with pytest.raises(EdgefernsError, match="format 2; upgrade"):
        blob.unpack(b"FRN\x02" + whole[4:])
