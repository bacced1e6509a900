"""Nets as integer models: against torch, against a literal evaluation, and in C."""

import re
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from models import literal_code, literal_sums, seeds
from nets import any_net
from sklearn.datasets import load_digits
from torch import nn

from edgeferns import EdgefernsError, Model, export
from edgeferns.measure import verify
from edgeferns.measure.tools import ARM_GCC, ARM_ZIG, WARNINGS, Compiler
from edgeferns.model.cost import model_cost
from edgeferns.model.probes import probe_samples
from edgeferns.nn import FernConv1d, FernConv2d, FernLinear, to_model, training_steps


@cache
def lowered(seed):
    net, X = any_net(seed)
    return net, X, to_model(net, X)


def literal_network(model, sample):
    """Pixel by pixel, as docs/model.md tells it."""
    pixels = sample.reshape(len(model.feature_names), model.stages[0].height, -1).transpose(1, 2, 0)
    for stage in model.stages:
        sweep, codes = stage.sweep, {}
        for y, x in np.ndindex(pixels.shape[:2]):
            for channel, code in enumerate(stage.encoder.linear):
                codes[channel, y, x] = literal_code(code, pixels[y, x, code.column].item())
        pixels = np.zeros((len(sweep.rows), len(sweep.columns), stage.group.columns), np.int64)
        shares = np.split(np.arange(stage.group.n_ferns), stage.shares)
        for cell, (i, j) in enumerate(np.ndindex(pixels.shape[:2])):
            for y in range(*sweep.rows[i]):
                for x in range(*sweep.columns[j]):
                    top, left = y * sweep.stride[0], x * sweep.stride[1]
                    taps = sweep.taps.tolist()
                    read = [
                        codes.get((c, top + a, left + b), int(sweep.pads[c])) for c, a, b in taps
                    ]
                    pixels[i, j] += literal_sums(stage.group, shares[cell % stage.shares], read)
    sums = (pixels.sum(axis=(0, 1)) + model.layer.bias).tolist()
    return [0, *sums] if len(model.labels) == 2 else sums


@pytest.mark.parametrize("seed", range(30))
def test_the_model_answers_as_the_net_does(seed):
    net, X, model = lowered(seed)
    wanted = net(torch.tensor(X).float()).softmax(dim=1).detach().numpy()
    # An untrained net's answers are all close to its average one, so compare with that spread.
    spread = np.abs(wanted - wanted.mean(axis=0)).mean()
    assert np.abs(model.predict_proba(X) - wanted).mean() < spread / 3


@pytest.mark.parametrize("seed", range(10))
def test_scores_equal_the_literal_ones_after_saving(seed):
    model = Model.from_bytes(lowered(seed)[2].to_bytes())
    samples = probe_samples(model, 2)
    assert model.scores(samples).tolist() == [literal_network(model, each) for each in samples]


@pytest.mark.parametrize("seed", seeds(5, 14))
def test_c_is_equal_and_clean_under_the_sanitizers(seed, tool):
    _, X, model = lowered(seed)
    name = tool(("gcc", "clang")[seed % 2])
    flags = (
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
        "-Wconversion",
        "-Wshadow",
    )
    assert verify(model, X, "c", Compiler(name, (name, *flags, "-pedantic"))).equal


@pytest.mark.parametrize("seed", range(14, 18))
def test_on_cortex_m0_it_is_equal_and_within_its_stated_size(seed, tool):
    tool("arm-none-eabi-gcc")
    _, X, model = lowered(seed)
    verdict, promise = (
        verify(model, X[:2], "cortex-m0", (ARM_GCC, ARM_ZIG)[seed % 2]),
        model_cost(model),
    )
    assert verdict.equal
    assert verdict.footprint.flash <= promise.flash and verdict.footprint.ram <= promise.ram


@pytest.mark.parametrize("seed", range(4))
def test_the_predictor_has_no_multiplication(seed, tool, run, tmp_path):
    export(lowered(seed)[2], "c", tmp_path, "net")
    main = '#include "net.h"\nint classify(const net_input_t *x) { return net_predict(x); }\n'
    (tmp_path / "main.c").write_text(main)
    tool("arm-none-eabi-gcc")
    assembly = run(*ARM_GCC.command, "-Os", *WARNINGS, "-S", "main.c", "-o", "-")
    assert "net_fern_sweep0" in assembly and not re.findall(r"\bmuls?\b|__aeabi", assembly)
    run(tool("avr-g++"), "-mmcu=atmega2560", "-std=c++11", "-Os", *WARNINGS, "-c", "net_example.c")


@pytest.fixture(scope="module")
def trained():
    torch.manual_seed(0)
    X, y = load_digits(return_X_y=True)
    X = X.astype(np.uint8).reshape(-1, 1, 8, 8)
    net = nn.Sequential(
        nn.BatchNorm2d(1),
        nn.Sequential(FernConv2d(1, 16, 3, padding=1, n_ferns=8), nn.BatchNorm2d(16)),
        FernConv2d(16, 16, 3, stride=2, padding=1, pairs=1),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.1),
        nn.Linear(64, 10),
    )
    assert list(training_steps(net, X[:1200], y[:1200], 15, rate=0.03))[-1].step == 135
    return net, X, y


def test_a_trained_net_keeps_its_answers_and_is_left_as_it_was(trained):
    net, X, y = trained
    before = {name: value.clone() for name, value in net.state_dict().items()}
    model = to_model(net.train(), X[:1200], labels=list("abcdefghij"))
    assert net.training
    torch.testing.assert_close(net.state_dict(), before, rtol=0, atol=0)

    answers = net.eval()(torch.tensor(X[1200:]).float()).argmax(dim=1).numpy()
    assert (answers == y[1200:]).mean() > 0.85
    assert (model.head.indices(model.predict(X[1200:, 0])) == answers).mean() > 0.99


def test_the_commands_take_a_network_without_torch(trained, run, tmp_path, tool):
    tool("cc")
    net, X, y = trained
    to_model(net, X).save(tmp_path / "net.ferns")
    np.savez(tmp_path / "digits.npz", X=X[:100], y=y[:100])
    program = "import sys; sys.modules['torch'] = None; from edgeferns.cli import main; main()"
    assert '"accuracy": ' in run(
        sys.executable, "-c", program, "evaluate", "net.ferns", "digits.npz", "--json"
    )
    run(sys.executable, "-c", program, "verify", "net.ferns", "digits.npz", "--on", "c")


def test_only_the_rows_and_channels_that_are_read_are_kept():
    torch.manual_seed(0)
    layers = [FernConv2d(1, 64, 3), FernConv2d(64, 5, 3, n_ferns=2), nn.AdaptiveAvgPool2d(1)]
    model = to_model(nn.Sequential(*layers, nn.Flatten()), torch.rand(8, 1, 200, 20))
    assert model.stages[0].group.columns == 6
    assert model_cost(model).ram < 1000


def test_one_layer_on_features_is_a_plain_model():
    torch.manual_seed(0)
    net, X = nn.Sequential(FernLinear(6, 1)), torch.randn(200, 6)
    model = to_model(net, X, labels=["off", "on"])
    assert model.stack is None
    assert ((model.predict(X) == "on") == (net(X)[:, 0] > 0).numpy()).mean() > 0.97


def test_verilog_and_boards_refuse_a_network(tmp_path, native):
    model = lowered(0)[2]
    for to in ("verilog", "firmware"):
        with pytest.raises(EdgefernsError, match="network"):
            export(model, to, tmp_path)
    with pytest.raises(EdgefernsError, match="network"):
        native.load(model)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        (lambda: [FernConv2d(2, 4, 3), nn.ReLU()], r"layer 1 \(ReLU\)"),
        (lambda: [nn.Sequential(nn.Identity(), nn.Conv2d(2, 4, 3))], r"layer 0.1 \(Conv2d\)"),
        (lambda: [FernConv2d(2, 4, 3, mode="paper")], r"layer 0 \(FernConv2d\).*multiplies"),
        (lambda: [FernConv2d(3, 4, 3)], "layer 0.*takes 3 channels"),
        (lambda: [FernConv1d(2, 4, 3)], "layer 0.*3 axes"),
        (lambda: [FernLinear(9, 4)], "Flatten before"),
        (lambda: [nn.BatchNorm2d(3)], "does not fit the data"),
        (lambda: [nn.BatchNorm2d(2, track_running_stats=False)], "no running statistics"),
        (lambda: [nn.AdaptiveAvgPool2d(2)], "must follow a fern"),
        (lambda: [FernConv2d(2, 4, 3), nn.AdaptiveAvgPool2d(4), FernConv2d(4, 2, 3)], "division"),
        (lambda: [nn.Flatten(), nn.Linear(162, 4), FernLinear(4, 2)], "follow the final Linear"),
        (lambda: [nn.Flatten(), nn.Linear(162, 4)], "no fern layer"),
        (lambda: [FernConv2d(2, 4, 3)], "one score a class"),
        (lambda: [FernConv2d(2, 1, 9)], "one output"),
    ],
)
def test_what_cannot_be_lowered_is_named(layers, cause):
    with pytest.raises(EdgefernsError, match=cause):
        to_model(nn.Sequential(*layers()), torch.rand(4, 2, 9, 9))


def test_an_inconsistent_network_cannot_be_built():
    model = lowered(0)[2]
    stack, sweep = model.stack, model.stack.sweep
    for change, cause in [
        ({"pads": [*sweep.pads, 0]}, "do not match"),
        ({"taps": sweep.taps[:1]}, "missing code"),
        ({"taps": np.vstack([sweep.taps, [0, 300, 300]])}, "codes at once"),
        ({"rows": [[0, 1], [2, 3]]}, "out of order"),
    ]:
        with pytest.raises(EdgefernsError, match=cause):
            replace(model, stack=replace(stack, sweep=replace(sweep, **change)))
