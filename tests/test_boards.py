"""Each microcontroller's real binary, in its emulator, through pyserial."""

import os
import re
import socket
import zlib
from functools import partial
from itertools import islice

import numpy as np
import pytest
from models import make_model, make_regressor
from sklearn.datasets import load_iris
from test_anomaly import assert_twins
from test_exits import with_exits
from window_models import random_window, window_inputs, windowed

from edgeferns import Device, EdgefernsError, FernAnomalyDetector, OnlineFernClassifier, load
from edgeferns.device import DeviceError
from edgeferns.device.boards import all_boards, find_board
from edgeferns.device.emulator import prepare, serial_port_of
from edgeferns.model import Source
from edgeferns.model.probes import probe_samples
from edgeferns.protocol import blob
from edgeferns.protocol.header import header_of
from edgeferns.protocol.table import Job
from edgeferns.train.online.seedlings import sow

X, y = load_iris(return_X_y=True)
TOOLS = {
    "microbit": ("arm-none-eabi-gcc", "qemu-system-arm"),
    "stm32f4": ("arm-none-eabi-gcc", "qemu-system-arm"),
    "hifive1": ("riscv64-unknown-elf-gcc", "qemu-system-riscv32"),
    "uno": ("avr-gcc", "simavr"),
    "arduino": ("arduino-builder", "simavr"),
    "native": ("cc",),
}
SMALL = [
    make_model(1, "float32", 5, channels=(3, 1, 1), groups=[{"ferns": 6}]),
    make_model(2, features=9, classes=13, groups=[{"bits": 1, "ferns": 17}]),
    make_model(3, "int32", 3, 2, (2, 0, 0), [{"bits": 16, "terms": 3, "ferns": 3}]),
    make_model(4, features=2, groups=[{"levels": [0, 1] * 9, "listed": 9, "ferns": 3}]),
    make_regressor(5, groups=[{"bits": 8, "ferns": 4}]),
    with_exits(3),
]
READINGS = window_inputs(20, 2, "int16")
WINDOWED = windowed(
    random_window(np.random.default_rng(0), READINGS, count=9),
    READINGS,
    partial(make_model, groups=[{"ferns": 4}]),
)


def test_every_microcontroller_is_tested():
    assert {board.name for board in all_boards() if board.firmware} == set(TOOLS)


@pytest.mark.parametrize("name", TOOLS)
def test_it_predicts_learns_trains_and_saves_as_the_host_does(name, tool, native):
    list(map(tool, TOOLS[name]))
    settings = find_board(name).firmware
    with Device.emulate(name, windows=True, deadline=30) as device:
        info = device.info()
        if name != "arduino":  # whose sizes follow the chip
            assert (info.model_bytes, info.name) == (settings["model_bytes"], name)
            assert info.storage_bytes in (0, settings["storage_bytes"])
        for model in SMALL + [WINDOWED] * (name != "arduino"):
            samples = probe_samples(model, 12)
            device.load(model)
            assert np.array_equal(device.scores(samples), model.scores(samples))

        detector = FernAnomalyDetector(1100, horizon=200, random_state=0).fit(X[:50])
        assert_twins(device, detector, np.vstack([X, X]))
        assert_twins(device, detector.forget(), np.vstack([X, X]))

        twin = OnlineFernClassifier(400, passes=2, random_state=0).start(X, y)
        device.load(twin.model_)
        for order in twin.orders(len(y)):
            device.learn(X[order], y[order])
        learned = blob.pack(twin.fit(X, y).model_)
        assert blob.pack(device.pull()) == learned
        if info.storage_bytes:
            device.save()

        seedlings = sow(twin.describe(X, y), Source(), info.memory_bytes, 350, 0, 2, 3)
        rows = seedlings.rows[:: 1 + len(seedlings.rows) // 40]
        for board in (device, native):
            board.load(seedlings.model)
            board.buffer(X[rows], y[rows])
            board.train(seedlings.starts, n_updates=5)
        assert device.pull().hash == native.pull().hash
        if info.storage_bytes:
            device.restore()
            assert blob.pack(device.pull()) == learned
        elif settings["storage_bytes"]:  # the emulator's flash takes no writes, which must show
            device._saves = True
            with pytest.raises(DeviceError, match="could not write"):
                device.save()


def test_the_microbit_wakes_from_a_reset_with_its_saved_model(tool, tmp_path, monkeypatch):
    list(map(tool, TOOLS["microbit"]))
    command, folder = prepare(find_board("microbit"), tmp_path)
    command[command.index("-monitor") + 1] = "unix:monitor,server=on,wait=off"
    monkeypatch.chdir(folder)
    with serial_port_of(command, folder) as port, Device(port, deadline=30) as device:
        for model in SMALL * 5:  # more than there are slots
            device.load(model)
            device.save()
        device.load(SMALL[0])
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect("monitor")
            monitor.sendall(b"system_reset\ninfo version\ninfo status\n")
            next(line for line in monitor.makefile("rb") if b"VM status" in line)
        with pytest.raises(DeviceError, match="was reset"):
            device.pull()
        assert blob.pack(device.pull()) == blob.pack(SMALL[-1])


def test_the_uno_reads_its_pins_and_uses_its_memory_to_the_last_byte(tool):
    list(map(tool, TOOLS["uno"]))
    with Device.emulate("uno", deadline=30) as device:
        volts = np.array(list(islice(device.samples(), 2))) * 5 / 1023
        assert np.allclose(volts, np.arange(1, 7) / 2, atol=0.01)
        for features in range(960, 0, -1):
            model = make_model(features=features, groups=[{"ferns": 4}])
            try:
                device.load(model)
                break
            except EdgefernsError as refusal:
                assert "it needs" in str(refusal)
        samples = probe_samples(model, 2)
        assert np.array_equal(device.scores(samples), model.scores(samples))
        assert features < 960
        assert device.info().size + header_of(blob.pack(model)).working_bytes >= 1213


def test_the_firmware_takes_at_most_12_kib_on_cortex_m0(tool, cli, run):
    tool("arm-none-eabi-gcc")
    assert cli("board", "build", "microbit")[1].split() == ["built", "build/microbit/firmware.hex"]
    text, data = run("arm-none-eabi-size", "build/microbit/firmware.elf").split()[6:8]
    assert int(text) + int(data) <= 12_288


def test_firmware_without_window_features_says_how_to_get_them(tool):
    list(map(tool, TOOLS["microbit"]))
    with Device.emulate("microbit", deadline=30) as device:
        with pytest.raises(EdgefernsError, match="board flash BOARD --windows"):
            device.load(WINDOWED)
        packed = blob.pack(WINDOWED)
        with pytest.raises(DeviceError, match="malformed"):
            device.stream("", Job.LOAD, packed, len(packed), zlib.crc32(packed))


def test_the_sketch_is_named_after_its_folder_and_names_no_chip(cli, tmp_path):
    assert cli("board", "build", "arduino", "-o", "fern_device")[0] == 0
    text = (tmp_path / "fern_device/fern_device.ino").read_text()
    assert re.findall(r"#\s*(?:include|if\w*) *(\S+)", text) == ['"ferns_device.h"']


def test_flash_runs_the_boards_programmer(tool, cli, tmp_path, monkeypatch):
    tool("avr-gcc")
    programmer = tmp_path / "avrdude"
    programmer.write_text(f'#!/bin/sh\ntest -s firmware.hex && echo "$@" > {tmp_path}/called\n')
    programmer.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert cli("board", "flash", "uno", "--port", "COM7")[0] == 0
    assert "-P COM7" in (tmp_path / "called").read_text()
    assert "microbit" in cli("board", "list")[1]
    assert "no programmer" in cli("board", "flash", "native")[2]


def test_learning_on_an_emulated_board_from_the_command_line(tool, cli, tmp_path):
    list(map(tool, TOOLS["uno"]))
    np.savez(tmp_path / "iris.npz", X_train=X[::2], y_train=y[::2], X_test=X[1::2], y_test=y[1::2])
    options = ("--emulate", "uno", "--deadline", 30, "learn", "iris.npz", "--passes", 2)
    status, out, _ = cli("device", *options, "-o", "m.ferns")
    assert (status, "saved" in out) == (0, True)
    assert np.mean(load("m.ferns").predict(X[1::2]) == y[1::2]) > 0.85


def test_a_learner_too_large_to_save_still_learns(tool, cli, tmp_path):
    list(map(tool, TOOLS["uno"]))
    np.savez(tmp_path / "many.npz", X=X, y=np.arange(len(X)) % 26)
    status, out, err = cli("device", "--emulate", "uno", "--deadline", 30, "learn", "many.npz")
    assert (status, "pass 1" in out, "lasts until the next reset" in err) == (0, True, True)
