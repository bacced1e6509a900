"""The C header as a library for Arduino and PlatformIO, CMake, Zephyr or ESP-IDF."""

import math
from pathlib import Path

import numpy as np

from edgeferns.emit.c import declarations, render_c
from edgeferns.emit.templates import render
from edgeferns.errors import EdgefernsError, require
from edgeferns.model import Model, ValueHead
from edgeferns.model.cost import model_cost

_HEADER, _SELF_TEST = "the header", "its self-test"
# Each file of a package, and its template in templates/packages/PACKAGE/.
PACKAGES = {
    "arduino": {
        "src/{name}.h": _HEADER,
        "library.properties": "library.properties",
        "library.json": "library.json",
        "examples/Predict/Predict.ino": "Predict.ino",
        "examples/SelfTest/SelfTest.ino": "SelfTest.ino",
        "examples/SelfTest/{name}_self_test.h": _SELF_TEST,
    },
    "cmake": {
        "include/{name}.h": _HEADER,
        "CMakeLists.txt": "CMakeLists.txt",
        "examples/{name}_example.c": _SELF_TEST,
    },
    "zephyr": {
        "include/{name}.h": _HEADER,
        "zephyr/module.yml": "module.yml",
        "zephyr/CMakeLists.txt": "CMakeLists.txt",
        "zephyr/Kconfig": "Kconfig",
        "samples/predict/CMakeLists.txt": "sample.CMakeLists.txt",
        "samples/predict/prj.conf": "prj.conf",
        "samples/predict/src/main.c": "main.c",
        "samples/predict/src/{name}_self_test.h": _SELF_TEST,
    },
    "esp-idf": {
        "include/{name}.h": _HEADER,
        "CMakeLists.txt": "CMakeLists.txt",
        "idf_component.yml": "idf_component.yml",
        "examples/predict/CMakeLists.txt": "project.CMakeLists.txt",
        "examples/predict/sdkconfig.defaults": "sdkconfig.defaults",
        "examples/predict/main/CMakeLists.txt": "main.CMakeLists.txt",
        "examples/predict/main/main.c": "main.c",
        "examples/predict/main/{name}_self_test.h": _SELF_TEST,
    },
}
_SUMMARIES = {"class": "A classifier", "value": "A regressor", "anomaly": "An anomaly detector"}
_USUAL_PERIOD = 0.02  # seconds, if the training log had no clock


def is_taken(name: str) -> bool:
    """Whether NAME.h would hide, or be hidden by, a header that comes with every Arduino core."""
    core = "arduino binary client eeprom new print printable server spi stream udp wire"
    return name.lower() in core.split()


def render_package(to: str, model: Model, name: str) -> dict[str, str]:
    require(to != "arduino" or not is_taken(name), f"Arduino has its own {name}.h; pick a name")
    texts = dict(zip((_HEADER, _SELF_TEST), render_c(model, name).values(), strict=True))
    paths = {path.format(name=name): source for path, source in PACKAGES[to].items()}
    stack = _rounded_up(1.5 * model_cost(model).ram)  # other chips have larger frames
    sample_bytes = model.inputs.size * np.dtype(model.inputs.dtype).itemsize
    values = declarations(model, name) | {
        "to": to,
        "header": next(iter(paths)),
        "version": "1.0.0",
        "summary": f"{_SUMMARIES[model.head.kind]} that edgeferns trained",
        "values": f"{name.upper()}_N_{'CHANNELS' if model.window else 'FEATURES'}",
        "period_us": max(round(1e6 * (model.source.period or _USUAL_PERIOD)), 1),
        "decimals": _decimals(model.head) if isinstance(model.head, ValueHead) else 0,
        "self_test_stack": stack + _rounded_up(sample_bytes),
    }
    return {
        path: texts.get(source) or render(f"packages/{to}/{source}", **values)
        for path, source in paths.items()
    } | {"README.md": render("packages/README.md", **values)}


def sparing_edits(files: dict[str, str], to: str, name: str, folder: Path) -> dict[str, str]:
    """The files to write: in an earlier export, only the model's own and those that are missing."""
    own = [
        path.format(name=name) for path, of in PACKAGES[to].items() if of in (_HEADER, _SELF_TEST)
    ]
    present = [path for path in files if (folder / path).exists()]
    for path in () if own[0] in present else present:
        raise EdgefernsError(
            f"{folder / path} exists already; give the package a folder of its own"
        )
    return {path: text for path, text in files.items() if path in own or path not in present}


def _decimals(head: ValueHead) -> int:
    """Enough to tell two scores' values apart."""
    step = math.ldexp(max(head.factor, 1), head.exponent - head.shift)
    return max(math.ceil(-math.log10(step)), 0)


def _rounded_up(size: float) -> int:
    return 256 * math.ceil(size / 256)
