"""Each package builds with its own tool, or against stand-ins for an SDK, and tests itself."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from models import make_detector, make_model, make_regressor
from nets import any_net
from window_models import random_window, window_inputs, windowed

from edgeferns import EdgefernsError, export
from edgeferns.model import ClassHead, Source
from edgeferns.nn import to_model

ROOT = Path(__file__).parent.parent
ARDUINO = (
    *("arduino-builder", "-compile", "-fqbn", "arduino:avr:uno", "-warnings", "all"),
    *("-hardware", "/usr/share/arduino/hardware", "-hardware", "/usr/share/arduino-builder"),
    *("-tools", "/usr/bin", "-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"),
)


def streaming(make, dtype):
    inputs = window_inputs(32, 2, dtype)
    model = windowed(random_window(np.random.default_rng(0), inputs, hop=8), inputs, make)
    return replace(model, source=Source(period=0.005))


MODELS = {
    "class": lambda: replace(make_model(classes=2), head=ClassHead(('é "a" %s', "*/b"), 0.1)),
    "value": lambda: make_regressor(dtype="float32", features=20, channels=(5, 2, 1)),
    "anomaly": lambda: streaming(make_detector, "int16"),
    "network": lambda: to_model(*any_net(0)),
    "gestures": lambda: streaming(make_model, "float32"),
}


def answer_to(model, reading):
    """The line that an example prints while its sensor stands still."""
    X = np.full((1, model.inputs.size), reading)
    answer, score = model.predict(X)[0], model.scores(X)[0, 0]
    if model.head.kind == "class":
        return f"{answer} {model.confidence(X)[0]}%"
    return (
        answer if model.head.kind == "value" else f"{'normal' if answer > 0 else 'anomaly'} {score}"
    )


def assert_answer(line, expected):
    if isinstance(expected, str):
        assert line.strip() == expected
    else:
        assert float(line) == pytest.approx(expected, abs=0.005)


@pytest.fixture(scope="session")
def uno(tool, tmp_path_factory):
    """Build a sketch, run it in simavr, and give the first line that it prints."""
    folder = tmp_path_factory.mktemp("uno")
    source, simulate = ROOT / "boards/uno/simulate.c", folder / "simulate"
    subprocess.run([tool("cc"), "-O2", source, "-lsimavr", "-lelf", "-o", simulate], check=True)

    def first_line(libraries, sketch):
        paths = ("-libraries", libraries, "-build-path", folder / "build", sketch)
        paths = ("-build-cache", folder, *paths)
        (folder / "build").mkdir(exist_ok=True)
        built = subprocess.run(
            [tool(ARDUINO[0]), *ARDUINO[1:], *paths], capture_output=True, text=True
        )
        assert built.returncode == 0, built.stderr
        assert not [
            line
            for line in built.stderr.splitlines()
            if f"{libraries}" in line and "warning" in line.lower()
        ]
        program = ["timeout", "100", simulate, folder / f"build/{sketch.name}.elf"]
        with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as chip:
            return chip.stdout.readline().decode()  # it ends when its input closes

    return first_line


@pytest.mark.parametrize("kind", MODELS)
def test_arduino(kind, uno, tmp_path):
    model, library = MODELS[kind](), tmp_path / "libraries/m"
    export(model, "arduino", library, "m")
    assert uno(library.parent, library / "examples/SelfTest/SelfTest.ino") == "self-test passed\r\n"
    line = uno(library.parent, library / "examples/Predict/Predict.ino")
    assert_answer(line, answer_to(model, 102))  # half a volt of five

    properties = dict(
        line.split("=", 1) for line in (library / "library.properties").read_text().splitlines()
    )
    manifest = json.loads((library / "library.json").read_text())
    assert all(map(properties.get, ["author", "maintainer", "sentence", "paragraph", "url"]))
    assert [properties[key] for key in ("name", "version")] == [
        manifest["name"],
        manifest["version"],
    ]


@pytest.mark.parametrize(("kind", "name"), [("gestures", "m"), ("value", "test")])
def test_cmake(kind, name, tool, run, tmp_path):
    export(MODELS[kind](), "cmake", tmp_path / "model", name)
    run(tool("cmake"), "-S", "model", "-B", "build", "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror")
    run("cmake", "--build", "build")
    assert "100% tests passed" in run("ctest", "--test-dir", "build")
    run("cmake", "--install", "build", "--prefix", "prefix")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(user C)\n"
        + (f"find_package({name} REQUIRED)\n" if name == "test" else "add_subdirectory(model)\n")
        + f"add_executable(user model/examples/{name}_example.c)\n"
        + f"target_link_libraries(user PRIVATE {name}::{name})\n"
    )
    run("cmake", "-B", "user", f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix")
    run("cmake", "--build", "user")
    assert "self-test passed" in run("user/user")


@pytest.mark.parametrize("to", ["zephyr", "esp-idf"])
@pytest.mark.parametrize("kind", ["class", "value", "anomaly"])
def test_an_sdks_example_against_stand_ins(to, kind, tool, run, tmp_path):
    model, sdk = MODELS[kind](), ROOT / "tests/sdks" / to
    files = export(model, to, tmp_path / "m", "m")
    example = tmp_path / "m" / ("samples" if to == "zephyr" else "examples") / "predict"
    environment = os.environ | {"ZEPHYR_BASE": str(sdk), "IDF_PATH": str(sdk)}
    flags = "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror"
    run(tool("cmake"), "-S", example, "-B", "build", flags, env=environment)
    run("cmake", "--build", "build")
    tested, *answers = run("build/app").splitlines()
    assert (tested, len(answers)) == ("self-test passed", 2 if model.window else 40)
    assert_answer(answers[0], answer_to(model, 0))

    (manifest,) = (yaml.safe_load(file.read_text()) for file in files if file.suffix == ".yml")
    if to == "zephyr":
        named = [f"{manifest['build']['cmake']}/CMakeLists.txt", manifest["build"]["kconfig"]]
        assert all((tmp_path / "m" / path).exists() for path in (*named, *manifest["samples"]))
    else:
        assert manifest["version"] == "1.0.0"


def test_the_users_files_are_never_overwritten(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("mine")
    with pytest.raises(EdgefernsError, match=r"CMakeLists\.txt exists"):
        export(make_model(), "cmake", tmp_path, "m")
    assert [path.name for path in tmp_path.iterdir()] == ["CMakeLists.txt"]

    header, *_ = export(make_model(), "arduino", tmp_path / "m", "m")
    (sketch := tmp_path / "m/examples/Predict/Predict.ino").write_text("my sensor")
    assert sketch not in export(newer := make_model(1), "arduino", tmp_path / "m", "m")
    assert (sketch.read_text(), f"{newer.hash:#010x}" in header.read_text()) == ("my sensor", True)
