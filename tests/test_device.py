"""The host and the firmware, over a serial port that works, is noisy, or fails."""

import os
import threading
import tty
from contextlib import contextmanager, suppress
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
import serial
from models import make_model
from sklearn.datasets import load_digits

from edgeferns import Device, EdgefernsError, ExtraFernsClassifier, OnlineFernClassifier
from edgeferns.device import DeviceError, ports
from edgeferns.device.emulator import serial_port_of
from edgeferns.model import Source
from edgeferns.protocol import blob, frames
from edgeferns.protocol.table import Command, Status
from edgeferns.train.online.seedlings import sow

X, y = load_digits(return_X_y=True)
X, y = X[:400].astype(np.uint8), y[:400]
OLD, NEW = (make_model(seed, features=64, groups=[{"ferns": 300}]) for seed in (1, 2))


class Line:
    """A port that drops, flips and repeats bytes each way, and may fail on the way."""

    def __init__(self, url, rate=0, seed=0):
        self.port = serial.serial_for_url(url, timeout=0.01)
        self.name, self.rate, self.rng = url, rate, np.random.default_rng(seed)
        self.sent, self.fuse, self.blow = b"", np.inf, None

    in_waiting = property(lambda self: self.port.in_waiting)

    def read(self, count):
        return self._spoil(self.port.read(count))

    def write(self, data):
        if len(self.sent) > self.fuse:
            self.fuse = np.inf
            self.blow()
        self.sent += data
        self.port.write(self._spoil(data))

    def _spoil(self, data):
        spoiled = [[byte] for byte in data]
        for at in np.flatnonzero(self.rng.random(len(data)) < self.rate):
            faults = ([], [data[at] ^ 1 << self.rng.integers(8)], [data[at]] * 2)
            spoiled[at] = faults[self.rng.integers(3)]
        return bytes(byte for part in spoiled for byte in part)


@pytest.fixture
def power(native_program, tmp_path, monkeypatch):
    """Each use is one run of the board, whose storage lasts."""
    monkeypatch.setenv("FERNS_STORAGE", str(tmp_path / "storage"))
    return lambda: serial_port_of(*native_program)


def every_command(device):
    twin = OnlineFernClassifier("3k", random_state=0).start(X, y)
    device.load(twin.model_)
    results = [device.learn(X, y).tolist(), device.predict(X[:99]).tolist()]
    device.save()
    task = ExtraFernsClassifier().describe(X[:90], y[:90])
    seedlings = sow(task, Source(), 10**5, 2000, 0, n_ferns=3, depth=4)
    device.load(seedlings.model)
    device.buffer(X[:90], y[:90])
    device.train(seedlings.starts)
    results += [device.pull().hash, device.scores(X[:20]).tolist()]
    device.restore()
    return [*results, device.pull().hash]


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_line_gives_the_results_of_a_clean_one(seed, native, power):
    with power() as port:
        line = Line(port, 0.001, seed)
        assert every_command(Device(line)) == every_command(native)
    requests = [frames.decode(chunk) for chunk in filter(None, line.sent.split(b"\0"))]
    assert len(requests) > len(set(requests))  # so the noise has struck


@pytest.mark.parametrize("seed", range(3))
def test_a_very_noisy_line_never_leaves_a_wrong_model(seed, power):
    with power() as port:
        line = Line(port, seed=seed)
        device = Device(line)
        device.load(OLD)
        device.save()
        line.rate = 0.01
        with suppress(DeviceError):
            Device(line, deadline=0.15 * (1 + 2 * seed)).load(NEW)
        line.rate = 0
        assert blob.pack(Device(line).pull()) in (blob.pack(OLD), blob.pack(NEW))


def test_a_repeated_request_takes_effect_once(power):
    twin = OnlineFernClassifier("3k", random_state=0).start(X, y)
    with power() as port:
        line = Line(port)
        line._spoil = lambda data: data * (1 + (len(data) > 6 and data[0] == data[-1] == 0))
        device = Device(line)
        device.load(twin.model_)
        device.learn(X, y)
        assert blob.pack(device.pull()) == blob.pack(twin.partial_fit(X, y).model_)


def test_stray_bytes_between_replies_cut_no_batch_short(power):
    with power() as port:
        line = Line(port)
        device = Device(line)
        device.load(OLD)
        line.read = lambda count: line.port.read(count).replace(b"\0\0", b"\0?\0", 1)
        assert np.array_equal(device.predict(X), OLD.predict(X))


def test_framing_adds_little_to_a_batch(power):
    with power() as port:
        line = Line(port)
        device = Device(line)
        device.load(OLD)
        line.sent = b""
        device.predict(X)
    assert X.size < len(line.sent) < 1.1 * X.size


@pytest.mark.parametrize("fault", ["reset", "unplugged"])
def test_a_fault_in_mid_transfer_loses_nothing_that_was_saved(fault, power):
    with power() as first, power() as second:
        line = Line(first)
        device = Device(line)
        device.load(OLD)
        device.save()

        def blow():
            line.port.close()
            if fault == "reset":
                line.port = serial.serial_for_url(second, timeout=0.01)

        line.fuse, line.blow = len(line.sent) + 2000, blow
        with pytest.raises(DeviceError, match=f"was {fault}|was it {fault}"):
            device.load(NEW)
        with Device(first) as again:  # the board that saw half a model
            assert blob.pack(again.pull()) == blob.pack(OLD)
    with power() as port, Device(port) as woken:
        assert (blob.pack(woken.pull()), woken.info().saved) == (blob.pack(OLD), True)


def test_a_reset_between_two_tasks_is_reported_once(power):
    with power() as first, power() as second:
        line = Line(first)
        device = Device(line)
        device.load(OLD)
        device.save()
        device.load(NEW)
        line.port = serial.serial_for_url(second, timeout=0.01)
        with pytest.raises(DeviceError, match="was reset"):
            device.predict(X)
        assert np.array_equal(device.predict(X), OLD.predict(X))


@pytest.mark.parametrize("seed", range(6))
def test_the_board_finds_the_thresholds_of_extra_ferns(seed, native, rng):
    depth, classes = (1, 3, 4, 5, 8, 8)[seed], (2, 3, 10)[seed % 3]
    fine = (
        (X * (seed * 3 + 1) + rng.integers(0, seed * 3 + 1, X.shape)).clip(0, 255).astype(np.uint8)
    )
    host = ExtraFernsClassifier(5, depth, random_state=seed).fit(fine, y % classes)
    seedlings = sow(host.describe(fine, y % classes), Source(), 2**20, 2**17, seed, 5, depth)
    native.load(seedlings.model)
    native.buffer(fine, y % classes)
    native.train(seedlings.starts)
    board, (expected,) = native.pull(), host.model_.layer.groups
    assert np.array_equal(board.learner.group.thresholds, expected.thresholds.clip(max=255))
    if classes > 2:
        tables = (expected.to_dense() if expected.sparse else expected).tables
        assert np.abs(board.learner.group.tables.astype(int) - tables).max() <= 1
    assert np.mean(board.predict(fine) == host.predict(fine)) > 0.93


def test_the_board_learns_its_own_samples_and_sends_none(power, tmp_path, monkeypatch):
    order = np.argsort(y[:60] % 2, kind="stable")
    samples, labels = X[order].astype("<i2"), y[order] % 2
    samples.tofile(tmp_path / "sensor")
    monkeypatch.setenv("FERNS_SENSOR", str(tmp_path / "sensor"))
    monkeypatch.setenv("FERNS_SENSOR_FEATURES", "64")
    twin = OnlineFernClassifier("3k", random_state=0).start(samples, labels)
    with power() as port, Device(port) as device:
        device.load(twin.model_)
        for label, count in enumerate(np.bincount(labels)):
            list(islice(device.sense(label), count))
        assert blob.pack(device.pull()) == blob.pack(twin.partial_fit(samples, labels).model_)
        assert list(islice(device.sense(), 60)) == twin.predict(samples).tolist()
        assert np.array_equal(list(islice(device.samples(), 60)), samples)

        seedlings = sow(ExtraFernsClassifier().describe(samples, labels), Source(), 2**20, 999, 0)
        device.load(seedlings.model)
        for label, count in enumerate(np.bincount(labels)):
            list(islice(device.sense(label, buffer=True), count))
        device.train(seedlings.starts)
        assert np.mean(device.predict(samples) == labels) > 0.9


def test_refusals_name_their_cause(power):
    with power() as port, Device(port) as device:
        for act, cause in (
            (lambda: device.predict(X), "holds no model"),
            (device.restore, "no saved model"),
            (lambda: next(device.samples()), "no sensor"),
            (lambda: device.load(OLD) or device.predict(X[:, :9]), "rows of 64 features, not"),
            (lambda: device.learn(X, y % 5), "cannot learn"),
            (lambda: device.learn(X, y), "no class 5"),
            (
                lambda: device.load(make_model(classes=200, groups=[{"ferns": 700, "bits": 8}])),
                r"too large for native: it needs 1,1\d\d,\d+ bytes .* has 1,048,576",
            ),
        ):
            with pytest.raises(EdgefernsError, match=cause):
                act()
        assert np.array_equal(device.predict(X), OLD.predict(X))
        with pytest.raises(DeviceError) as refusal:
            device._link.ask(Command.BEGIN, bytes([2, 63, 0, 0, 0, 0, 0, 0, 0]))
        assert refusal.value.status == Status.WRONG_SAMPLE
        with pytest.raises(EdgefernsError, match="another program is using it"):
            Device(port)


@contextmanager
def sketch(text):
    """A port on which a board prints the text over and over."""
    far, near = os.openpty()
    tty.setraw(near)
    os.set_blocking(far, False)
    stop = threading.Event()

    def chatter():
        while not stop.wait(0.01):
            with suppress(BlockingIOError):
                os.write(far, text)
                os.read(far, 999)

    thread = threading.Thread(target=chatter)
    thread.start()
    try:
        yield os.ttyname(near)
    finally:
        stop.set()
        thread.join()
        os.close(far), os.close(near)


@pytest.mark.parametrize(("text", "cause"), [(b"", "no answer"), (b"hi\0\n", "not the edgeferns")])
def test_a_board_with_other_firmware(text, cause):
    with sketch(text) as port, pytest.raises(DeviceError, match=cause):
        Device(port, deadline=1)


def test_a_wrong_port(tmp_path):
    with pytest.raises(EdgefernsError, match="no such port"):
        Device(tmp_path / "ttyACM9")
    with pytest.raises(DeviceError, match="not the edgeferns protocol"):
        Device("loop://", deadline=0.3)


def test_port_discovery(monkeypatch):
    def plug(*devices):
        listed = [SimpleNamespace(device=name, vid=vid, pid=pid) for name, vid, pid in devices]
        monkeypatch.setattr(ports, "comports", lambda: listed)

    built_in, modem, uno = ("S0", None, None), ("USB0", 0x1199, 0x9071), ("ACM0", 0x2341, 0x43)
    for devices, found in (((built_in, modem, uno), "ACM0"), ((built_in, modem), "USB0")):
        plug(*devices)
        assert ports.find_port() == found
    for devices, cause in (((built_in,), "no USB"), ((uno, ("ACM1", 0xD28, 0x204)), "ACM0, ACM1")):
        plug(*devices)
        with pytest.raises(EdgefernsError, match=cause):
            ports.find_port()
