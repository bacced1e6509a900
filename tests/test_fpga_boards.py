"""The real host code, through pyserial, against each FPGA's simulated top level; and bitstreams."""

import json
import os
import re
import struct
import zlib
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from models import make_detector, make_model, make_regressor
from sklearn.datasets import load_digits, load_iris, load_wine
from test_device import Line

from edgeferns import Device, EdgefernsError, ExtraFernsClassifier, GiniTreeClassifier, load
from edgeferns.device import DeviceError
from edgeferns.device.bitstream import Gateware
from edgeferns.device.boards import find_board
from edgeferns.device.emulator import emulated
from edgeferns.measure.simulation import lint
from edgeferns.model import Source
from edgeferns.model.logic.image import InferenceCore
from edgeferns.model.probes import probe_samples
from edgeferns.protocol import frames
from edgeferns.protocol.notes import schema_hash
from edgeferns.protocol.table import Command, Job, Status
from edgeferns.train.extra.search import optimize_thresholds
from edgeferns.train.online.seedlings import grow, sow, sow_for_core

TOOLS = "verilator", "make", "g++"
X, y = load_digits(return_X_y=True)
X, y = X[:300].astype(np.uint8), y[:300]
OLD, NEW = (make_model(seed, features=64, groups=[{"ferns": 150}]) for seed in (1, 2))


@contextmanager
def board(tool, name, core):
    list(map(tool, TOOLS))
    with emulated(find_board(name), core) as port:
        yield port


@pytest.fixture(scope="module")
def inference(tool):
    with board(tool, "icebreaker", "inference") as port:
        yield port


def struck(line):
    requests = [frames.decode(chunk) for chunk in filter(None, line.sent.split(b"\0"))]
    return len(requests) > len(set(requests))


def test_loaded_models_score_as_in_python(inference):
    models = (
        make_model(1, "float32", 5, channels=(3, 1, 1)),
        make_model(2, features=300, classes=2, groups=[{"bits": 16, "terms": 3}]),
        make_model(3, features=1, classes=255, groups=[{"bits": 1, "ferns": 9}]),
        make_regressor(4, groups=[{"bits": 8}]),
        make_detector(5),
    )
    with Device(inference, deadline=30) as device:
        for model in models:
            samples, packet = probe_samples(model, 60), InferenceCore().load_packet(model)
            device.load(model)
            assert np.array_equal(device.predict(samples), model.predict(samples))
            assert np.array_equal(device.scores(samples[:9]), model.scores(samples[:9]))
            info = device.info()
            assert (info.name, info.size) == ("icebreaker", len(packet))
            assert info.schema == schema_hash(model.inputs)
            assert info.checksum == zlib.crc32(packet[1:-4])


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_line_gives_the_results_of_a_clean_one(seed, inference):
    line = Line(inference, 0.001, seed)
    device = Device(line, deadline=30)
    device.load(NEW)
    assert np.array_equal(device.predict(X), NEW.predict(X))
    assert np.array_equal(device.scores(X[:30]), NEW.scores(X[:30]))
    assert struck(line)


def test_a_batch_is_not_one_round_trip_a_sample(inference):
    line, model = Line(inference), make_model(features=8)
    device = Device(line, deadline=30)
    device.load(model)
    line.sent = b""
    device.predict(X[:, :8])
    assert len(set(line.sent.split(b"\0"))) < len(X) / 8


def test_half_a_model_never_answers(inference):
    packet = InferenceCore().load_packet(NEW)
    with Device(inference, deadline=30) as device:
        for spoiled in (packet[:20], packet[:-1], packet[:-9] + bytes(9), packet + b"\0"):
            device.load(OLD)
            if len(spoiled) < len(packet):
                device.stream("", Job.LOAD, spoiled, len(packet))
            else:
                with pytest.raises(DeviceError, match="arrived damaged"):
                    device.stream("", Job.LOAD, spoiled, len(spoiled))
            with pytest.raises(DeviceError, match="holds no model"):
                device.predict(X)
        device.load(OLD)
        for length in (64, 66):
            with pytest.raises(DeviceError) as refusal:
                device.stream("", Job.PREDICT, bytes(length), length)
            assert refusal.value.status == Status.WRONG_SAMPLE
        device.ask(Command.BEGIN, struct.pack("<BII", Job.PREDICT, 65, 0))
        device.ask(Command.DATA, bytes(30))
        assert np.array_equal(device.predict(X[:9]), OLD.predict(X[:9]))


def test_the_command_line_loads_predicts_and_refuses(inference, cli, tmp_path):
    def device(*arguments):
        return cli("device", "--port", inference, "--deadline", 30, *arguments)

    np.savez(tmp_path / "d.npz", X=X[:40], y=y[:40])
    OLD.save("old.ferns")
    NEW.save("new.ferns")
    make_model(groups=[{"ferns": 1100}]).save("large.ferns")
    make_model(classes=256).save("wide.ferns")
    make_model(groups=[{"listed": 4}]).save("sparse.ferns")
    assert device("predict", "new.ferns", "d.npz")[1].split() == list(map(str, NEW.predict(X[:40])))
    assert "until the next reset" in device("load", "old.ferns")[2]
    assert "32 KiB of tables" in device("info")[1]
    assert json.loads(device("info", "--json")[1])["schema"] == schema_hash(OLD.inputs)
    for arguments, cause in (
        (("predict", "d.npz"), "give its model too"),
        (("predict", "d.npz", "--names", "new.ferns"), "holds another model"),
        (("load", "large.ferns"), "1,100 ferns and the core has 1,023"),
        (("load", "wide.ferns"), "256 classes"),
        (("load", "sparse.ferns"), "sparse"),
        (("learn", "d.npz"), "runs an inference core, and this needs a microcontroller's"),
        (("pull", "-o", "m.ferns"), "needs a microcontroller's"),
        (("train", "d.npz"), "or the purity core"),
    ):
        status, _, error = device(*arguments)
        assert (status, cause in error.splitlines()[-1]) == (1, True), error
    printed = device("predict", "d.npz", "--names", "old.ferns")[1]
    assert printed.split() == list(map(str, OLD.predict(X[:40])))


def test_the_fpga_the_firmware_and_python_find_the_same_thresholds(tool, native, cli, tmp_path):
    list(map(tool, TOOLS))
    features, labels = load_wine(return_X_y=True)
    np.savez(tmp_path / "d.npz", X=features, y=labels)
    options = ("--emulate", "ulx3s", "--deadline", 30, "train", "d.npz", "--ferns", 6, "--seed", 3)
    assert cli("device", *options, "-o", "m.ferns")[0] == 0
    fpga = load("m.ferns").learner

    host = ExtraFernsClassifier(6, 8, random_state=3).fit(features, labels)
    seedlings = sow(host.describe(features, labels), Source(), 2**20, 2**17, 3, 6, 8)
    native.load(seedlings.model)
    native.buffer(features, labels)
    native.train(seedlings.starts)
    firmware, (python,) = native.pull().learner, host.model_.layer.groups
    assert not np.array_equal(fpga.group.thresholds, seedlings.model.learner.group.thresholds)
    assert np.array_equal(fpga.group.thresholds, firmware.group.thresholds)
    assert np.array_equal(fpga.group.thresholds, python.thresholds.clip(max=255))
    assert np.array_equal(
        fpga.group.tables, (python.to_dense() if python.sparse else python).tables
    )
    assert np.abs(fpga.bias - firmware.bias).max() <= 1
    assert np.array_equal(load("m.ferns").predict(features), host.predict(features))


@pytest.mark.parametrize(("name", "rows"), [("icebreaker", 512), ("tangnano9k", 1024)])
def test_a_small_core_trains_on_the_rows_that_it_holds(name, rows, tool):
    task = ExtraFernsClassifier().describe(*load_digits(return_X_y=True))
    with board(tool, name, "purity") as port, Device(port, deadline=30) as device:
        core = device.purity_core()
        seedlings = sow_for_core(task, Source(), core.max_records, 0, 2, core.max_depth)
        on_board, in_python = (
            grow(seedlings, task, optimize, device.progress)
            for optimize in (core, optimize_thresholds)
        )
    assert (len(seedlings.rows), on_board.hash) == (rows, in_python.hash)


@pytest.mark.parametrize("name", ["tangnano9k", "ulx3s"])
def test_the_other_inference_cores(name, tool):
    with board(tool, name, None) as port, Device(port, deadline=30) as device:
        device.load(NEW)
        assert np.array_equal(device.scores(X[:20]), NEW.scores(X[:20]))


def test_the_docs_grow_a_tree_of_three_classes(tool):
    list(map(tool, TOOLS))
    page, names = (Path(__file__).parents[1] / "docs/fpga-boards.md").read_text("utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    expected = GiniTreeClassifier().fit(*load_iris(return_X_y=True))
    np.testing.assert_equal(vars(names["tree"].tree_), vars(expected.tree_))


def test_a_gini_tree_grows_across_a_noisy_line(tool):
    features, labels = X[:150, 17:27], y[:150] % 2
    with board(tool, "tangnano9k", "gini") as port:
        line = Line(port, 0.001)
        device = Device(line, deadline=30)
        assert device.describe_core() == "gini, with 4 units, for 2 classes and 65,535 records"
        tree = GiniTreeClassifier(4, device.gini_core()).fit(features, labels).tree_
        np.testing.assert_equal(vars(tree), vars(GiniTreeClassifier(4).fit(features, labels).tree_))
        assert struck(line)
        with pytest.raises(EdgefernsError, match="10 classes; this gini_core was built for 2"):
            GiniTreeClassifier(1, device.gini_core()).fit(X, y)
        with pytest.raises(EdgefernsError, match="tangnano9k runs the gini core, and this needs"):
            device.load(OLD)


def test_a_model_that_is_built_in(tool, tmp_path):
    list(map(tool, TOOLS))
    model = make_model(5, "int16", 4, channels=(3, 1, 0), groups=[{"ferns": 8, "bits": 8}])
    samples = probe_samples(model, 50)
    lint(Gateware.of(find_board("icebreaker"), model).write(104, tmp_path))
    with Device.emulate("icebreaker", model, deadline=30) as device:
        device.load(model)
        device.stream("", Job.PREDICT, bytes(3), 8)  # half a sample, which the next greeting ends
        assert np.array_equal(device.predict(samples), model.predict(samples))
        assert np.array_equal(device.scores(samples), model.scores(samples))
        with pytest.raises(DeviceError, match="not those of the board's model"):
            device.begin(Job.PREDICT, 7)
        with pytest.raises(EdgefernsError, match="another model built in"):
            device.load(OLD)


def test_flash_builds_a_bitstream_for_openfpgaloader(cli, tmp_path, monkeypatch):
    programmer = tmp_path / "openFPGALoader"
    programmer.write_text(f'#!/bin/sh\ncp "$3" {tmp_path}/flashed\n')
    programmer.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    status, out, _ = cli("board", "flash", "icebreaker")
    assert (status, "LUTs" in out, "30 blocks" in out, "Fmax" in out) == (0, True, True, True)
    assert b"\x7e\xaa\x99\x7e" in (tmp_path / "flashed").read_bytes()[:64]  # an iCE40's preamble


def test_missed_timing_fails_the_build(cli, tmp_path):
    make_model(features=2, classes=2, groups=[{"ferns": 2}]).save("m.ferns")
    status, _, error = cli("board", "build", "icebreaker", "--model", "m.ferns", "--mhz", 300)
    assert (status, "timing is missed" in error, (tmp_path / "build").exists()) == (1, True, False)


def test_what_cannot_be_built_is_refused_before_synthesis(cli):
    make_model(features=200, groups=[{"ferns": 900}]).save("large.ferns")
    for arguments, cause in (
        (("icebreaker", "--model", "large.ferns"), "LUTs, and icebreaker has 4,280 to spare"),
        (("icebreaker", "--core", "forest"), "choose from inference, gini, purity"),
        (("icebreaker", "--baud", 2_500_000), "the nearest is 2,400,000"),
        (("ulx3s", "--part", "99k"), "choose from 85k, 45k, 25k, 12k"),
        (("uno", "--core", "gini"), "no FPGA board"),
    ):
        status, _, error = cli("board", "build", *arguments)
        assert (status, cause in error) == (1, True), error
    assert all(name in cli("board", "list")[1] for name in ("icebreaker", "ulx3s", "tangnano9k"))
