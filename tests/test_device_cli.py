"""edgeferns device, against one board that stays powered."""

import json

import numpy as np
import pandas as pd
import pytest
from models import make_regressor
from sklearn.datasets import load_wine
from test_device import sketch

from edgeferns import FernAnomalyDetector, OnlineFernClassifier, load
from edgeferns.device.emulator import serial_port_of

WINE = load_wine(as_frame=True).frame
WINE["target"] = np.array(["barolo", "grignolino", "barbera"])[WINE.target]
FEATURES = WINE.drop(columns="target")


@pytest.fixture
def device(cli, native_program, tmp_path, monkeypatch):
    WINE.to_csv(tmp_path / "wine.csv", index=False)
    np.repeat([[100, 900], [900, 100]], 30, axis=0).astype("<i2").tofile(tmp_path / "sensor")
    monkeypatch.setenv("FERNS_SENSOR", str(tmp_path / "sensor"))
    monkeypatch.setenv("FERNS_SENSOR_FEATURES", "2")
    with serial_port_of(*native_program) as port:
        yield lambda *arguments: cli("device", "--port", port, *arguments)


def test_learning_equals_the_twin_and_later_commands_need_only_the_board(device, tmp_path):
    assert "model         none" in device("info")[1]
    assert device("learn", "wine.csv", "--passes", 3, "-o", "m.ferns")[0] == 0
    twin = OnlineFernClassifier(passes=3, random_state=0).fit(FEATURES, WINE.target)
    assert np.array_equal(load("m.ferns").scores(FEATURES), twin.model_.scores(FEATURES))

    assert "barbera, barolo, grignolino" in device("info")[1]
    assert json.loads(device("info", "--json")[1])["saved"]
    WINE[WINE.columns[::-1]].to_csv(tmp_path / "reversed.csv", sep=";", index=False)
    assert device("predict", "reversed.csv")[1].split() == twin.predict(FEATURES).tolist()

    assert device("learn", "reversed.csv", "--in-order", "--no-save")[0] == 0
    assert device("pull", "-o", "again.ferns")[0] == 0
    twin.partial_fit(FEATURES, WINE.target)
    assert np.array_equal(load("again.ferns").scores(FEATURES), twin.model_.scores(FEATURES))
    assert "not saved" in device("info")[1]


def test_a_detector_of_windows_learns_on_the_board_and_then_needs_only_it(device, cli):
    cli("example", "vibration")
    options = "--task", "anomaly", "--window", 128
    assert cli("train", "vibration-normal.csv", *options, "-o", "fan.ferns")[0] == 0
    assert device("load", "fan.ferns")[0] == 0
    assert "an anomaly score" in device("info")[1]
    assert "needs 500 samples" in device("learn", "vibration-test.csv", "--forget")[2]
    learned = device("learn", "vibration-moved.csv", "--forget", "--in-order", "-o", "moved.ferns")
    assert "of 936 windows were flagged" in learned[1]
    log = pd.read_csv("vibration-moved.csv")[["x", "y", "z"]].to_numpy()
    windows = np.array([log[start : start + 128] for start in range(0, len(log) - 127, 64)])
    twin = FernAnomalyDetector.from_model(load("fan.ferns")).forget().partial_fit(windows)
    assert np.array_equal(load("moved.ferns").scores(windows), twin.model_.scores(windows))
    answers = device("predict", "vibration-test.csv")[1]
    assert answers == cli("predict", "moved.ferns", "vibration-test.csv")[1]
    assert 0.45 < np.mean(np.array(answers.split()) == "-1") < 0.55


def test_a_regressor_predicts_and_cannot_learn(device, cli, rng):
    make_regressor(groups=[{"bits": 8}]).save("value.ferns")
    np.savez("rows.npz", X=rng.integers(0, 256, (50, 12), np.uint8), y=rng.random(50))
    answers = device("predict", "value.ferns", "rows.npz")[1]
    assert answers == cli("predict", "value.ferns", "rows.npz")[1]
    assert len(set(answers.split())) > 25
    assert "gives one value cannot learn" in device("learn", "rows.npz")[2]


def test_a_detector_learns_the_boards_own_sensor(device):
    samples = np.fromfile("sensor", "<i2").reshape(-1, 2)
    twin = FernAnomalyDetector(random_state=0).fit(samples + np.arange(60, dtype="i2")[:, None])
    twin.model_.save("m.ferns")
    device("load", "m.ferns")
    assert "only --label normal" in device("record", "--learn", "--label", "idle")[2]
    assert device("record", "--learn", "--label", "normal", "--count", 60, "--rate", 1e6)[0] == 0
    device("pull", "-o", "m.ferns")
    assert np.array_equal(
        load("m.ferns").scores(samples), twin.partial_fit(samples).model_.scores(samples)
    )


def test_a_trained_model_is_loaded_and_taught_a_new_class(device, cli, tmp_path):
    WINE[WINE.target != "barbera"].to_csv(tmp_path / "two.csv", index=False)
    WINE[WINE.target == "barbera"][:20].to_csv(tmp_path / "new.csv", index=False)
    assert cli("train", "two.csv", "--flash", "1k", "-o", "two.ferns")[0] == 0
    assert (
        device("predict", "two.ferns", "wine.csv")[1] == cli("predict", "two.ferns", "wine.csv")[1]
    )
    assert "saved" in device("load", "two.ferns")[1]
    assert device("learn", "new.csv")[0] == 0
    assert np.mean(device("predict", "wine.csv")[1].split() == WINE.target) > 0.88


def test_extra_ferns_on_the_board(device):
    assert device("train", "wine.csv", "--ferns", 30, "--depth", 5, "-o", "m.ferns")[0] == 0
    assert np.mean(load("m.ferns").predict(FEATURES) == WINE.target) > 0.97


def test_recordings_add_up_to_a_file_that_train_reads(device, cli):
    for label in ('left, "a"', "right"):
        assert device("record", "--label", label, "--count", 30, "--rate", 10**4)[0] == 0
    assert cli("train", "recording.csv", "--flash", "1k", "-o", "m.ferns")[0] == 0
    assert load("m.ferns").predict([[100, 900], [900, 100]]).tolist() == ['left, "a"', "right"]
    status, _, err = device("record", "--label", "a", "-o", "wine.csv")
    assert (status, "not a recording" in err, len(pd.read_csv("wine.csv"))) == (1, True, 178)


def test_the_board_learns_a_recording_itself(device):
    options = ("--learn", "--count", 30, "--rate", 10**4)
    assert "--range" in device("record", "--label", "left", *options)[2]
    assert (
        device("record", "--label", "left", "--class", "right", "--range", 0, 1023, *options)[0]
        == 0
    )
    assert device("record", "--label", "Right", *options)[0] == 0
    assert device("pull", "-o", "m.ferns")[0] == 0
    assert load("m.ferns").predict([[120, 880], [880, 120]]).tolist() == ["left", "right"]


@pytest.mark.parametrize(
    ("text", "names", "options"),
    [
        (b"12,-3.5\r\n", ["x0", "x1"], ()),
        (b"ax: 12\tay: -3.5\n", ["ax", "ay"], ("--lines",)),
        (b"12 -3.5\nbattery low\n\n12 -3.5\n12 -3.5\n7\n", None, ("--lines",)),
    ],
)
def test_lines_that_any_sketch_prints(text, names, options, cli):
    with sketch(text) as port:
        arguments = ("--port", port, "--deadline", 2, "record", "--label", "x", "--count", 12)
        assert cli("device", *arguments, *options)[0] == 0
    frame = pd.read_csv("recording.csv")
    assert (len(frame) >= 9, set(map(tuple, frame.to_numpy()))) == (True, {(12, -3.5, "x")})
    assert names is None or list(frame.columns) == [*names, "label"]


def test_bad_input_gets_one_line(device, cli, tmp_path):
    FEATURES.iloc[:, :5].to_csv(tmp_path / "few.csv", index=False)
    assert device("predict", "wine.csv")[::2] == (
        1,
        "error: the board holds no model; load one first\n",
    )
    device("learn", "wine.csv")
    status, _, err = device("predict", "few.csv")
    assert (status, err.count("\n"), "total_phenols" in err) == (1, 1, True)
    assert "choose from" in cli("device", "--emulate", "pdp11", "info")[2]
    assert cli("device", "--emulate", "native", "--port", "x", "info")[0] == 2
