"""The commands, from a CSV file to a verified header."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from models import make_model
from sklearn import metrics

from edgeferns import load
from edgeferns.model import Inputs


@pytest.fixture
def sensors(tmp_path, rng):
    frame = pd.DataFrame({"id": range(150), "x": rng.normal(size=150), "y": rng.normal(size=150)})
    noisy = frame.x + rng.normal(0, 0.5, 150)
    frame["state"] = np.select([noisy > 0.5, noisy < -0.5], ["[bold]up", "down, fast"], "still")
    frame.to_csv(tmp_path / "sensors.csv", index=False)
    return frame


def test_from_a_csv_to_a_verified_header(cli, sensors):
    status, out, _ = cli("train", "sensors.csv", "--flash", "2k", "-o", "my model.ferns")
    assert status == 0
    assert "state, with 3 classes" in out
    assert "id (row number)" in out

    sensors[["y", "x"]].to_csv("new.csv", index=False, sep=";")
    predicted = cli("predict", "my model.ferns", "new.csv")[1].splitlines()
    assert predicted == load("my model.ferns").predict(sensors).tolist()

    figures = json.loads(cli("evaluate", "my model.ferns", "sensors.csv", "--json")[1])
    assert figures["accuracy"] == metrics.accuracy_score(sensors.state, predicted) > 0.6
    assert (
        figures["confusion_matrix"] == metrics.confusion_matrix(sensors.state, predicted).tolist()
    )
    by_class = [
        [c[key] for c in figures["classes"]] for key in ("precision", "recall", "f1", "rows")
    ]
    assert np.allclose(by_class, metrics.precision_recall_fscore_support(sensors.state, predicted))
    assert cli("evaluate", "my model.ferns", "sensors.csv")[1].count("[bold]up") == 3

    assert cli("export", "my model.ferns", "--to", "c", "-o", "out")[0] == 0
    assert "my_model_predict" in Path("out/my_model.h").read_text()
    status, out, _ = cli("verify", "my model.ferns", "sensors.csv", "--on", "cortex-m0")
    assert status == 0
    assert all(word in out for word in ("equal", "emulated", "flash", "RAM", "instructions"))


def test_a_value_is_trained_predicted_and_evaluated(cli, sensors):
    frame = sensors[["x", "y"]].assign(load=3 * sensors.x - sensors.y)
    frame.to_csv("load.csv", index=False)
    status, out, errors = cli("train", "load.csv", "--flash", "1500", "-o", "m.ferns")
    assert (status, "R²" in out, "--task regress" in errors) == (0, True, True)
    predicted = np.array(cli("predict", "m.ferns", "load.csv")[1].split(), np.float32)
    assert predicted.tolist() == load("m.ferns").predict(frame).tolist()
    figures = json.loads(cli("evaluate", "m.ferns", "load.csv", "--json")[1])
    assert figures["r2"] == pytest.approx(metrics.r2_score(frame.load, predicted), abs=1e-6)
    assert figures["r2"] > 0.9


def test_anomalies_in_a_log(cli):
    assert cli("example", "vibration")[0] == 0
    options = ("--task", "anomaly", "--window", 64, "--hop", 50, "--false-alarms", 0.05)
    status, out, _ = cli("train", "vibration-moved.csv", *options, "-o", "m.ferns")
    assert (status, "5% false alarms" in out, "1000 samples a second" in out) == (0, True, True)

    model, log = load("m.ferns"), pd.read_csv("vibration-test.csv")
    starts = np.arange(0, len(log) - 63, 50)
    windows = log[["x", "y", "z"]].to_numpy()[starts[:, None] + np.arange(64)]
    answers = cli("predict", "m.ferns", "vibration-test.csv")[1].split()
    assert list(map(int, answers)) == model.predict(windows).tolist()
    pure = starts % 5000 + 64 <= 5000
    faulty, scores = log.state[starts[pure]] != "normal", model.scores(windows[pure])[:, 0]
    figures = json.loads(cli("evaluate", "m.ferns", "vibration-test.csv", "--json")[1])
    assert figures["auc"] == pytest.approx(metrics.roc_auc_score(faulty, scores))
    assert figures["detected"] == metrics.recall_score(faulty, scores > 0) > 0.8
    assert figures["false_alarms"] == np.mean(scores[~faulty] > 0) < 0.2
    assert "false alarms" in cli("evaluate", "m.ferns", "vibration-normal.csv")[1]
    assert cli("verify", "m.ferns", "vibration-test.csv")[0] == 0


def test_an_early_exit_is_summed_up_by_its_mean_and_its_worst_case(cli, sensors):
    status, out, _ = cli("train", "sensors.csv", "--optimize", "speed", "--flash", "2k", "-o", "m")
    assert (status, "for any answer" in out) == (0, True)
    assert ("on average" in out) == bool(load("m").layer.exits)


def test_images_reach_a_fern_network(cli):
    from nets import any_net

    from edgeferns.nn import to_model

    net, X = next(each for each in map(any_net, range(9)) if each[1].ndim == 4)
    model = to_model(net, X)
    model.save("m.ferns")
    np.savez("images.npz", X=X[:40], y=model.predict(X[:40]))
    assert cli("predict", "m.ferns", "images.npz")[1].split() == list(
        map(str, model.predict(X[:40]))
    )
    assert json.loads(cli("evaluate", "m.ferns", "images.npz", "--json")[1])["accuracy"] == 1
    assert cli("verify", "m.ferns", "images.npz")[0] == 0
    assert cli("export", "m.ferns", "--to", "cmake", "-o", "library")[0] == 0
    assert "export it to C" in cli("export", "m.ferns", "--to", "micropython", "-o", "py")[2]


def test_values_that_are_not_taken_as_written_get_a_note(cli):
    inputs = Inputs("int16", ("level", "mode"), {1: ("off", "on")})
    replace(make_model(dtype="int16", features=2, channels=(2, 0, 0)), inputs=inputs).save(
        "m.ferns"
    )
    Path("new.csv").write_text("level,mode\n1,on\n2.5,auto\n70000,\n")
    status, out, errors = cli("predict", "m.ferns", "new.csv")
    assert (status, len(out.splitlines())) == (0, 3)
    assert "level: 2.5 becomes the nearest int16 (rows affected: 2)" in errors
    assert "mode: auto is no known category, and counts as missing (rows affected: 1)" in errors


def test_many_classes_and_unknown_labels_are_evaluated(cli, rng):
    make_model(classes=50).save("m.ferns")
    np.savez("data.npz", X=rng.integers(0, 256, (200, 12)), y=rng.integers(0, 51, 200))
    status, out, errors = cli("evaluate", "m.ferns", "data.npz")
    assert (status, "Commonest mistakes" in out) == (0, True)
    assert "count as mistakes: 50" in errors


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train sensors.csv --flash 100 -o new", "the smallest that works is"),
        ("train sensors.csv --flash lots -o new", "no size"),
        ("train sensors.csv --target nope -o new", "'nope' is missing"),
        ("train sensors.csv --input-type int8 -o new", "int8 cannot hold"),
        ("train sensors.csv -o sensors.csv", "is the data file"),
        ("train sensors.csv -o .", "is a folder"),
        ("train absent.csv -o new", "absent.csv: No such file"),
        ("train empty.csv -o new", "is empty"),
        ("train one.npz -o new", "only one class"),
        ("train real.npz --task classify -o new", "pass --task regress"),
        ("train sensors.csv --false-alarms 0.1 -o new", "--task classify takes no --false-alarms"),
        ("train sensors.csv --task regress -o new", "a regression needs numbers"),
        ("train sensors.csv --task regress --method extra -o new", "only classifies"),
        ("train sensors.csv --hop 4 -o new", "--hop goes with --window"),
        ("train sensors.csv --window 9999 -o new", "from 2 to 4,096"),
        ("train sensors.csv --window 200 -o new", "line 2: the recording"),
        ("predict m.ferns sensors.csv", "'f0' is missing"),
        ("predict m.ferns one.npz", "rows of 12 features"),
        ("predict cut.ferns sensors.csv", "truncated"),
        ("export sensors.csv -o new", "not a .ferns model"),
        ("export m.ferns --to rust -o new", "choose from c"),
        ("export m.ferns --name 9lives -o new", "no C identifier"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(command, cause, cli, sensors):
    make_model().save("m.ferns")
    Path("cut.ferns").write_bytes(Path("m.ferns").read_bytes()[:-100])
    Path("empty.csv").touch()
    np.savez("one.npz", X=np.eye(4), y=np.ones(4))
    np.savez("real.npz", X=np.eye(4), y=[0.1, 0.2, 0.3, 0.4])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, errors = cli(*command.split())
    assert (status, errors.count("\n")) == (1, 1)
    assert cause in errors
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "edgeferns", "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--flash" in result.stdout
    assert not any(name in result.stderr for name in ("numpy", "numba", "sklearn", "pandas"))


def test_the_demo(cli):
    status, out, _ = cli("demo")
    assert (status, out.count("equal to Python's"), "instructions" in out) == (0, 2, True)
    assert float(out.split("accuracy")[1].split("%")[0]) > 95
