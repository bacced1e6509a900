"""firmware/, called directly from C: under the sanitizers, and through ctypes."""

import ctypes
import re
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from models import make_model, make_regressor
from test_exits import with_exits
from window_models import random_window, window_inputs, windowed

from edgeferns import FernAnomalyDetector, OnlineFernClassifier, export
from edgeferns.emit.protocol import rendered
from edgeferns.measure.tools import WARNINGS
from edgeferns.protocol import blob
from edgeferns.train.base import seed_from

ROOT = Path(__file__).parent.parent
SOURCES = ("-I", ROOT / "firmware", *sorted(ROOT.glob("firmware/*.c")))
SANITIZED = ("-std=c99", "-O1", *WARNINGS, "-fsanitize=address,undefined", "-fno-sanitize-recover")


def test_the_checked_in_constants_are_those_of_the_table():
    for place, text in rendered().items():
        assert (ROOT / place).read_text() == text


@pytest.mark.parametrize("compiler", ["gcc", "clang", "avr-gcc -mmcu=atmega328p"])
def test_it_is_clean_c99_with_no_static_state_and_no_library(compiler, tool, run):
    name, *flags = compiler.split()
    strict = ("-std=c99", "-pedantic", "-Os", *WARNINGS, "-Wshadow", "-fno-stack-protector")
    run(tool(name), *flags, *strict, "-ffreestanding", "-c", *SOURCES)
    objects = [path.with_suffix(".o").name for path in SOURCES[2:]]
    symbols = re.findall(r" ([BbCDdU]) (\S+)", run("avr-nm" if flags else "nm", *objects))
    allowed = re.compile(r"ferns_|mem(cpy|set)$|__(?!.*[sd]f)")  # but no floating point
    assert [symbol for symbol in symbols if symbol[0] != "U" or not allowed.match(symbol[1])] == []


def test_a_power_cut_at_any_byte_leaves_the_old_blob_or_the_new(tool, run):
    run(tool("gcc"), *SANITIZED, *SOURCES, ROOT / "tests/firmware/power_cuts.c", "-o", "cuts")
    assert int(run("./cuts").split()[0]) > 5000


def test_fuzzed_blobs_and_frames(tool, run, tmp_path, rng):
    few = {"ferns": 3, "levels": (0, 1, 2)}
    models = [
        make_model(1, "float32", channels=(2, 1, 1), groups=[few]),
        make_model(2, classes=14, groups=[few | {"bits": 1}, few | {"terms": 2, "bits": 16}]),
        make_model(3, features=300, classes=2, groups=[few | {"listed": 4}]),
        make_model(4, groups=[{"ferns": 2, "levels": [0] * 18, "listed": 3}]),
    ]
    X, y = rng.integers(0, 256, (40, 12), np.uint8), np.arange(40) % 5
    models.append(OnlineFernClassifier(300, random_state=0).fit(X, y).model_)
    models.append(OnlineFernClassifier(500, base=models[0], random_state=0).fit(X, y).model_)
    models += [make_regressor(groups=[few]), with_exits(2), with_exits(3)]
    for dtype in ("int16", "float32"):
        inputs = window_inputs(6, 2, dtype)
        window = random_window(rng, inputs, count=8)
        models.append(windowed(window, inputs, partial(make_model, groups=[few])))
        models.append(FernAnomalyDetector(1000, random_state=0).fit(X[:, :2].astype(dtype)).model_)
    for index, model in enumerate(models):
        (tmp_path / f"{index}.blob").write_bytes(blob.pack(model, notes=None))
    run(tool("clang"), *SANITIZED, *SOURCES, ROOT / "tests/firmware/fuzz.c", "-o", "fuzz")
    opened, answered = map(int, run("./fuzz", *sorted(tmp_path.glob("*.blob"))).split())
    assert (20_000 < opened < 130_000, answered > 10_000) == (True, True)


def test_the_example_learns_with_no_host(tool, run):
    run(tool("gcc"), *SANITIZED, *SOURCES, ROOT / "examples/learn_on_board.c", "-o", "learn")
    assert int(run("./learn").split()[0]) >= 90


def test_the_exported_blob_learns_as_the_page_says(tool, run, tmp_path, rng):
    X, y = rng.integers(0, 256, (40, 12), np.uint8), np.arange(40) % 5
    twin = OnlineFernClassifier(2000, base=make_model(channels=(3, 1, 1))).fit(X, y)
    files = export(twin.model_, "firmware", tmp_path, "gesture")
    page = re.search(r"```c\n(.*?)\n\n(.*?)```", (ROOT / "docs/firmware.md").read_text(), re.S)
    (tmp_path / "main.c").write_text(
        f"""{page[1]}
        #include <stdio.h>
        #include <string.h>
        static char cells[8192];
        static void get(void *c, uint32_t at, void *to, size_t n) {{
            memcpy(to, (char *)c + at, n);
        }}
        static void put(void *c, uint32_t at, const void *b, size_t n) {{
            memcpy((char *)c + at, b, n);
        }}
        static const ferns_storage_t storage = {{get, put, NULL, cells, 4096, 2}};
        static void wake(void) {{
            const gesture_input_t x[] = {{{", ".join(map(str, X[0]))}}};
            const unsigned true_label = GESTURE_CLASS_3;
            {page[2]}
            printf("%d %d ", label, (int)model.scores[3]);
            memset(&kept, 0, sizeof kept);
        }}
        int main(void) {{ wake(); wake(); wake(); }}"""
    )
    run(tool("gcc"), *SANITIZED, "main.c", *(f for f in files if f.suffix == ".c"), "-o", "main")
    expected = []
    for _ in range(3):
        expected += [twin.predict(X[:1])[0], twin.model_.scores(X[:1])[0, 3]]
        twin.partial_fit(X[:1], [3])
    assert list(map(int, run("./main").split())) == expected
    assert expected[1] < expected[5]


def test_an_exported_detector_learns_with_no_host_as_its_page_says(tool, run, tmp_path, rng):
    X = rng.normal(size=(1500, 4)).astype(np.float32)
    twin = FernAnomalyDetector(false_alarms=0.1, random_state=0).fit(X[:500] + 40)
    files = export(twin.model_, "firmware", tmp_path, "fan")
    page = re.search(r"```c\n(.*?)\n\n(.*?)```", (ROOT / "docs/anomalies.md").read_text(), re.S)
    X.tofile(tmp_path / "samples")
    (tmp_path / "main.c").write_text(
        f"""{page[1]}
        #include <stdio.h>
        static fan_input_t x[1500][FAN_N_FEATURES];
        static int taken;
        #define commissioning() (taken < 1000)
        #define running() (taken < 1500)
        #define next_sample() x[taken++]
        #define raise_alarm() printf("%d ", taken - 1001)
        int main(void) {{
            if (!fread(x, sizeof x, 1, fopen("samples", "rb"))) return 1;
            {page[2]}
        }}"""
    )
    run(tool("gcc"), *SANITIZED, "main.c", *(f for f in files if f.suffix == ".c"), "-o", "main")
    alarms = np.flatnonzero(twin.forget().partial_fit(X[:1000]).predict(X[1000:]) == -1)
    assert list(map(int, run("./main").split())) == alarms.tolist()
    assert 20 < len(alarms) < 100


def test_a_blobs_value_is_pythons(firmware, rng):
    regressor, X = make_regressor(groups=[{"bits": 8}]), rng.integers(0, 256, (50, 12), np.uint8)
    packed = np.frombuffer(blob.pack(regressor), np.uint8).copy()
    model, scratch, size = np.zeros(16, np.uint64), np.zeros(16, np.uint8), ctypes.c_size_t
    opening = address(model), address(packed), size(len(packed)), address(scratch), size(16)
    assert firmware.ferns_open(*opening) == 0x80
    firmware.ferns_value.restype = ctypes.c_float
    values = [firmware.ferns_value(address(model), address(x)) for x in X]
    assert values == regressor.predict(X).tolist()


@pytest.fixture(scope="module")
def firmware(tool, tmp_path_factory):
    path = tmp_path_factory.mktemp("firmware") / "ferns.so"
    subprocess.run([tool("gcc"), "-O1", "-shared", "-fPIC", *SOURCES, "-o", path], check=True)
    return ctypes.CDLL(path)


def address(array):
    return ctypes.c_void_p(array.ctypes.data)


@pytest.mark.parametrize(
    ("features", "classes", "memory"),
    [(1, 2, 200), (2, 3, 999), (16, 26, 12_288), (300, 5, 12_288), (9, 2, 200_000)],
)
def test_a_learner_created_on_the_board_is_the_twins(features, classes, memory, firmware, rng):
    ranges = np.sort(rng.integers(0, 256, (2, features), np.uint8), axis=0)
    ranges[1, 2::5] = ranges[0, 2::5]
    room, size = np.zeros(memory, np.uint8), ctypes.c_size_t(memory)
    low, high = map(address, ranges)
    size = firmware.ferns_create(address(room), size, features, classes, low, high, seed_from(7))
    twin = OnlineFernClassifier(memory, random_state=7).start(ranges, range(classes)).model_
    created = blob.unpack(room[:size].tobytes())
    assert blob.pack(created, notes=None) == blob.pack(twin, notes=None)


def test_a_blob_in_flash_learns_in_a_small_room_of_ram(firmware, rng):
    X, y = rng.integers(0, 256, (300, 12), np.uint8), rng.integers(0, 5, 300)
    twin = OnlineFernClassifier(3000, base=make_model(groups=[{"ferns": 60}])).start(X, y)
    packed = blob.pack(twin.model_)
    flash, ram = np.frombuffer(packed, np.uint8).copy(), np.zeros(2000, np.uint8)
    model, scratch, size = np.zeros(16, np.uint64), np.zeros(48, np.uint8), ctypes.c_size_t
    opening = (address(model), address(flash), size(len(flash)), address(scratch))
    assert firmware.ferns_open(*opening, size(47)) == 0x84
    assert firmware.ferns_open(*opening, size(48)) == 0x80
    assert firmware.ferns_learn(address(model), address(X), 0) == -1
    assert firmware.ferns_allow_learning(address(model), address(ram), size(100)) == 0x84
    assert firmware.ferns_allow_learning(address(model), address(ram), size(len(ram))) == 0x80
    before = [firmware.ferns_learn(address(model), address(X[i]), int(y[i])) for i in range(300)]
    assert before == twin.partial_fit(X, y).predictions_.tolist()
    assert flash.tobytes() == packed
