"""The benchmark command, on a small data set."""

import json
import sys

import numpy as np
import pytest
from sklearn.datasets import load_wine

from benchmarks import __main__ as command
from benchmarks import boards, datasets, extra_ferns, speed
from edgeferns import OnlineFernClassifier


@pytest.mark.slow
def test_every_tool_is_measured_and_drawn(tool, tmp_path, monkeypatch, capsys):
    tool("arm-none-eabi-gcc")
    X, y = load_wine(return_X_y=True)
    np.savez(tmp_path / "wine.npz", X_train=X[::2], y_train=y[::2], X_test=X[1::2], y_test=y[1::2])
    monkeypatch.setattr(
        sys, "argv", ["benchmarks", str(tmp_path), "--budgets", "2k", "-o", str(tmp_path)]
    )
    command.main()
    results = list(map(json.loads, (tmp_path / "results.jsonl").read_text().splitlines()))
    assert {result["tool"] for result in results} == set(command.TOOLS)
    assert all(r["accuracy"] > 0.8 and (r["flash"] or 0) <= r["budget"] for r in results)
    assert (tmp_path / "accuracy.png").read_bytes().startswith(b"\x89PNG")
    assert "| wine |" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "top", "dtype", "rows"),
    [("letter", 15, "uint8", 16_000), ("magic", 300, "float32", 15_000)],
)
def test_openml_sets_are_split_and_typed(name, top, dtype, rows, monkeypatch, rng):
    X, y = rng.integers(0, top, (20_000, 3)).astype(float), rng.choice(["g", "h"], 20_000)
    monkeypatch.setattr(datasets, "fetch_openml", lambda **_: (X, y))
    (data,) = datasets.from_openml([name])
    assert (data.X_train.dtype, len(data.y_train), set(data.y_test)) == (dtype, rows, {0, 1})


def test_learning_a_sample_takes_at_most_twice_a_prediction(tool):
    tool("arm-none-eabi-gcc")
    X, y = load_wine(return_X_y=True)
    for labels in (y, y % 2):
        model = OnlineFernClassifier("3k", random_state=0).start(X, labels).model_
        predict, learn = boards.instructions_for(model, X[::25], labels[::25])
        assert predict < learn <= 2 * predict


@pytest.mark.slow
def test_the_extra_ferns_study_prints_its_tables(tmp_path, monkeypatch, capsys):
    X, y = load_wine(return_X_y=True)
    np.savez(tmp_path / "wine.npz", X_train=X[::2], y_train=y[::2], X_test=X[1::2], y_test=y[1::2])
    parts = [part for part in extra_ferns.PARTS if part != "speed"]
    options = ["--data", "wine", "--ferns", "10", "--trees", "3", "--jobs", "1", "--parts", *parts]
    monkeypatch.setattr(sys, "argv", ["extra_ferns", str(tmp_path), *options])
    extra_ferns.main()
    assert capsys.readouterr().out.count("| wine |") == 21


@pytest.mark.slow
@pytest.mark.parametrize("part", ["chips", "host"])
def test_the_speed_study_prints_its_tables(part, tool, tmp_path, monkeypatch, capsys):
    tool("avr-gcc")
    X, y = load_wine(return_X_y=True)
    np.savez(tmp_path / "wine.npz", X_train=X[::3], y_train=y[::3], X_test=X[1::9], y_test=y[1::9])
    options = ["--data", "wine", "--flash", "1k", "--peer-flash", "1k", "--trees", "5"]
    monkeypatch.setattr(sys, "argv", ["speed", part, str(tmp_path), *options, "--jobs", "1"])
    speed.main()
    assert capsys.readouterr().out.count("| wine |") == 2
