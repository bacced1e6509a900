"""The exported module gives Python's scores under MicroPython, with and without viper."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from models import any_model, any_sparse_model, make_detector, make_model, make_regressor
from window_models import any_window, windowed

from edgeferns import EdgefernsError, export
from edgeferns.model import ClassHead, Inputs
from edgeferns.model.ferns import Exit
from edgeferns.model.probes import probe_samples

ASK = """
import json, m
rows = [[float(v) if isinstance(v, str) else v for v in row] for row in json.load(open("x.json"))]
if hasattr(m, "Stream"):
    stream = m.Stream()
    pushed = [(stream.push(row), stream.scores) for row in rows]
    scores = [scores for answer, scores in pushed if answer is not None]
    assert m.scores(rows[: m.WINDOW_LENGTH]) == scores[0]
else:
    scores = [m.scores(row) for row in rows]
    assert m.predict(rows[0]) == m.answer(scores[0])
sure = [m.confidence(s) for s in scores] if hasattr(m, "confidence") else None
print(json.dumps([scores, [m.answer(s) for s in scores], sure]))
"""


def with_exits(classes):
    model = make_model(classes=classes, groups=[{"ferns": 4}, {"bits": 4, "ferns": 1}, {}])
    layer = replace(model.layer, exits=(Exit(12, -7), Exit(30, 5)), bias=model.layer.bias // 8)
    return replace(model, layer=layer)


def window_model(seed):
    inputs, window = any_window(seed)
    return windowed(window, inputs, [make_model, make_regressor, make_detector][seed % 3])


MODELS = {
    **{f"dense {seed}": lambda seed=seed: any_model(seed) for seed in range(16)},
    **{f"sparse {seed}": lambda seed=seed: any_sparse_model(seed) for seed in range(6)},
    **{f"window {seed}": lambda seed=seed: window_model(seed) for seed in range(16)},
    "value": lambda: make_regressor(dtype="float32", channels=(5, 3, 2)),
    "anomaly": make_detector,
    "exits": lambda: with_exits(5),
    "exits of one column": lambda: with_exits(2),
    "many features": lambda: make_model(features=17_000),
}


@pytest.fixture
def check(run, tmp_path):
    def call(model, *python, rows=None, viper=True):
        module, _ = export(model, "micropython", tmp_path, "m")
        if not viper:
            module.write_text(module.read_text().replace("\n@micropython.viper", ""))
        if rows is None:
            rows = probe_samples(model, 3 if model.inputs.size > 1000 else 24)
        X = rows
        if window := model.window:
            rows = rows.reshape(-1, model.inputs.shape[1])[: window.length + 24 * window.hop]
            X = [rows[at : at + window.length] for at in range(0, len(rows), window.hop)]
            X = np.array([each for each in X if len(each) == window.length])
        spelled = [[v if np.isfinite(v) else str(v) for v in row] for row in rows.tolist()]
        (tmp_path / "x.json").write_text(json.dumps(spelled))
        scores, answers, sure = json.loads(run(*python, "-c", ASK))
        assert scores == model.scores(X).tolist()
        assert answers == model.predict(X).tolist()
        assert sure == (model.confidence(X).tolist() if model.labels else None)

    return call


@pytest.mark.parametrize("name", MODELS)
def test_equal_scores(name, check, tool, run):
    check(MODELS[name](), tool("micropython"), "-X", "heapsize=64m")
    assert "self-test passed" in run("micropython", "m_example.py")


@pytest.mark.parametrize("name", ["value", "sparse 1", "window 6", "window 3"])
def test_without_viper_and_on_a_desktop(name, check, tool):
    check(MODELS[name](), tool("micropython"), viper=False)
    check(MODELS[name](), sys.executable)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_values_are_rounded_and_saturated_as_in_python(dtype, check, tool):
    model = make_model(3, dtype, channels=(0, 0, 0) if dtype == "uint8" else (9, 5, 0))
    rng, edges = np.random.default_rng(0), probe_samples(model, 40).astype(float)
    rows = np.nan_to_num(edges, posinf=1e60, neginf=-1e60) * rng.choice(
        [1, 1 + 1e-9, 1 - 1e-9, 0.5, 900], edges.shape
    )
    check(model, tool("micropython"), rows=rows)


def test_text_stays_text(check, tool):
    odd = ('"; import os #', "naïve\n\\", "😀'", "{{ x }}")
    model = make_model(features=4, classes=4)
    check(
        replace(model, head=ClassHead(odd, 0.1), inputs=Inputs("uint8", odd)), tool("micropython")
    )


def test_it_fits_a_small_heap_and_compiles_for_boards(tool, run, tmp_path):
    inputs, window = any_window(7)
    model = windowed(window, inputs, lambda **k: make_model(groups=[{"ferns": 400}], **k))
    export(model, "micropython", tmp_path, "m")
    for chip in ("armv6m", "armv7emsp", "xtensawin", "rv32imc"):
        run(tool("mpy-cross"), f"-march={chip}", "-o", "board.mpy", "m.py")
    assert "passed" in run(tool("micropython"), "-X", "heapsize=160k", "m_example.py")


def test_a_wrong_table_fails_the_self_test(tool, run, tmp_path):
    module, _ = export(make_model(), "micropython", tmp_path, "m")
    module.write_text(module.read_text() + "_BIAS[0] += 1\n")
    with pytest.raises(AssertionError, match="FAILED"):
        run(tool("micropython"), "m_example.py")


@pytest.mark.parametrize("name", ["main", "machine", "class", "a-b"])
def test_names_that_could_not_be_imported(name, tmp_path):
    with pytest.raises(EdgefernsError, match=name):
        export(make_model(), "micropython", tmp_path, name)
