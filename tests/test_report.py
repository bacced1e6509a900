"""The HTML report: its figures, whose rows they are, and users' text."""

import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import torch
from models import make_detector, make_model, make_regressor
from sklearn.metrics import confusion_matrix, r2_score, roc_auc_score
from torch import nn
from window_models import random_window, window_inputs, windowed

from edgeferns.measure import tools, verify
from edgeferns.model import ClassHead
from edgeferns.model.probes import probe_samples
from edgeferns.nn import FernConv2d, to_model
from edgeferns.report import Rows, default_budgets, page, render_report, sweep
from edgeferns.report.importance import importance

NASTY = ('<script>alert("x")</script>', "$a_$ & {{ b }}", "温度 </table>")


class Page(HTMLParser):
    """The text, the tables' rows, and everything that a browser would fetch or run."""

    def __init__(self, source):
        super().__init__()
        self.text, self.rows, self.tags, self.links, self._in_cell = "", [], set(), [], False
        self.feed(source)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += f" {data}"
        if self._in_cell:
            self.rows[-1][-1] += data


@pytest.fixture(autouse=True)
def one_chip(monkeypatch):
    monkeypatch.setattr(page, "CHIPS", ("cortex-m0",))


def report_of(model, X, y, **options):
    return Page(render_report(model, "model", Rows.of(model, X, y, "test.csv"), **options))


def test_a_classifiers_page_holds_its_figures_and_users_text_as_text(rng):
    model = make_model(classes=3, features=3)
    model = replace(model, inputs=replace(model.inputs, names=NASTY), head=ClassHead(NASTY, 0.1))
    X, y = rng.integers(0, 256, (200, 3)), rng.choice(NASTY, 200)
    report = report_of(model, X, y)

    assert f"{np.mean(model.predict(X) == y):.2%} correct" in report.text
    for label, row in zip(NASTY, confusion_matrix(y, model.predict(X), labels=NASTY), strict=True):
        assert [label, *(str(count or "·") for count in row)] in report.rows
    cost = verify(model, X, "cortex-m0", probes=1).footprint
    assert ["Cortex-M0+", f"{cost.flash:,}", f"{cost.ram:,}"] in [row[:3] for row in report.rows]
    assert "If it was trained on them" in report.text
    assert "script" not in report.tags and all(link.startswith("data:") for link in report.links)


def test_values_and_anomalies_get_their_own_figures(rng):
    X = rng.integers(0, 256, (200, 12))
    regressor, detector = make_regressor(), make_detector()
    values, verdicts = regressor.predict(X) + rng.normal(0, 0.2, 200), rng.choice([1, -1], 200)
    assert (
        f"R² is {r2_score(values, regressor.predict(X)):.3f}"
        in report_of(regressor, X, values).text
    )
    auc = roc_auc_score(verdicts < 0, detector.scores(X)[:, 0])
    assert f"AUC {auc:.3f}" in report_of(detector, X, verdicts).text
    assert f"flags {np.mean(detector.predict(X) < 0):.2%}" in report_of(detector, X, None).text


def test_hundreds_of_classes_and_thousands_of_features_make_a_small_page(rng):
    model = make_model(classes=300, features=3000, groups=[{"ferns": 10}])
    X, y = rng.integers(0, 256, (400, 3000)), rng.integers(0, 301, 400)
    source = render_report(model, "model", Rows.of(model, X, y, "test.csv"))
    assert len(source) < 400_000
    assert f"never reads: {3000 - len(model.used_columns):,}" in source


def test_a_missing_tool_leaves_a_line_that_says_how_to_get_it(monkeypatch, rng):
    monkeypatch.setattr(page, "CHIPS", ("cortex-m0", "avr"))
    which = tools.shutil.which
    monkeypatch.setattr(tools.shutil, "which", lambda name: name != "avr-gcc" and which(name))
    report = report_of(make_model(), rng.integers(0, 256, (20, 12)), rng.integers(0, 5, 20))
    assert "apt install gcc-avr" in report.rows[-1][1]


def test_importance_is_the_change_that_shuffling_makes(rng):
    model = make_regressor(features=40, groups=[{"ferns": 3}])
    X = rng.integers(0, 256, (2000, 40)).astype(np.uint8)
    found = importance(model, Rows.of(model, X, np.zeros(2000), ""))
    moves = dict(found.ranked())
    assert found.unused == 40 - len(moves) > 0
    for column in range(40):
        other = X.copy()
        other[:, column] = rng.permutation(other[:, column])
        moved = np.abs(model.predict(other) - model.predict(X)).mean()
        assert moves.get(f"f{column}", 0) == pytest.approx(moved, rel=0.25, abs=0.003)


def test_a_network_is_weighed_by_patches(rng):
    torch.manual_seed(0)
    X = rng.integers(0, 256, (60, 1, 14, 14)).astype(np.uint8)
    ferns = FernConv2d(1, 4, 3, n_ferns=6, depth=3)
    net = nn.Sequential(ferns, nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(16, 3))
    net(torch.tensor(X).float())
    model = to_model(net.eval(), X)
    X[:, :, :4] = X[:, :, 6:] = X[:, :, :, :10] = X[:, :, :, 12:] = 100
    found = importance(model, Rows.of(model, X, np.zeros(60), ""))
    assert np.argwhere(found.moves).tolist() == [[2, 5]]
    assert "[4:6, 10:12]" in [row[0] for row in report_of(model, X, np.zeros(60, int)).rows]


def test_a_window_model_names_its_features(rng):
    inputs = window_inputs(16, 2, "int16")
    model = windowed(random_window(rng, inputs), inputs)
    report = report_of(model, probe_samples(model, 30), rng.integers(0, 5, 30))
    assert "axis1: deviation" in [row[0] for row in report.rows]


def test_the_sweep_holds_groups_out_and_never_judges_on_training_rows(monkeypatch, rng):
    seen = []
    monkeypatch.setattr(sweep, "_point", lambda _, *rows: seen.extend(rows[:2]) or sweep.Point(1))
    model, groups = make_model(), np.arange(300) // 30
    rows = Rows.of(model, rng.integers(0, 256, (300, 12)), np.arange(300) % 5, "log.csv", groups)
    render_report(model, "model", rows, rows, budgets=[1024], n_jobs=1)
    train, test = seen
    assert len(test) and not set(train.groups) & set(test.groups)


def test_test_rows_that_training_has_too_are_pointed_out(rng):
    model, X, y = make_model(), rng.integers(0, 256, (100, 12)), np.arange(100) % 5
    train = Rows.of(model, X[:75], y[:75], "train.csv")
    assert "50.0% are among" in report_of(model, X[50:], y[50:], train=train, separate=True).text
    assert "set apart" in report_of(model, X[75:], y[75:], train=train, separate=True).text


def test_the_default_budgets_surround_the_model():
    assert default_budgets(make_model(groups=[{"ferns": 300}])) == [2**n for n in range(11, 16)]


@pytest.mark.parametrize("task", ["classify", "regress", "anomaly"])
def test_the_command_sweeps_budgets(task, cli, tmp_path, rng):
    x, colour = rng.normal(size=150), rng.choice(["red", "green"], 150)
    y = x + (colour == "red") if task == "regress" else np.where(x > 1.5, "fault", "normal")
    pd.DataFrame({"x": x, "colour": colour, "y": y}).to_csv(tmp_path / "a.csv", index=False)
    options = ("--task", task, "--flash", "2k", "--jobs", 1)
    assert cli("train", "a.csv", "-o", "a.ferns", *options)[0] == 0
    assert cli("report", "a.ferns", "a.csv", "-o", "a.html", "--budgets", "100,2k")[0] == 0
    report = Page((tmp_path / "a.html").read_text(encoding="utf-8"))
    small, large = (row for row in report.rows if row[0] in ("100 bytes", "2 KiB"))
    assert re.search("too (small|few)", small[1])
    assert int(large[1].replace(",", "")) <= 2048
    assert re.fullmatch(r"0\.[89]\d\d|1\.000|(9\d|100)\.\d\d%", large[2])
    assert "only its size is marked" in report.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("a.npz", "-o", "a.ferns"), "is the model"),
        (("a.npz", "-o", "a.npz"), "is the data file"),
        (("a.npz", "-o", "a.html", "--budgets", "2k,big"), "'big' is no size"),
        (("a.npz", "-o", "a.html"), "the labels are not the model's"),
    ],
)
def test_bad_input_gives_one_line_and_no_page(arguments, message, cli, tmp_path):
    make_model().save(tmp_path / "a.ferns")
    np.savez(tmp_path / "a.npz", X=np.zeros((4, 12), np.uint8), y=[7, 8, 7, 8])
    status, _, errors = cli("report", "a.ferns", *arguments)
    assert status and message in errors and not (tmp_path / "a.html").exists()
