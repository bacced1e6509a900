"""Unrolled layers: the assembly and the portable C against Python, and their promised cost."""

from dataclasses import replace

import numpy as np
import pytest
from models import make_model, seeds
from test_c import COMPILERS, LANGUAGES, STRICT

from edgeferns import EdgefernsError, export
from edgeferns.measure import verify
from edgeferns.measure.tools import ARM_GCC, ARM_ZIG, Compiler
from edgeferns.model import Exit, Layer
from edgeferns.model.cost import model_cost
from edgeferns.model.inputs import INPUT_TYPES
from edgeferns.model.probes import probe_samples

GUARDED = (
    "-fstack-protector-all -Wl,--defsym=__stack_chk_guard=0x20000000,--defsym=__stack_chk_fail=0"
)


def unrolled_model(seed, **given):
    """Over 14 seeds: every input type, folded and not, and every number of words in a row."""
    rng = np.random.default_rng([seed, 3])
    dtype = (*INPUT_TYPES, "uint8")[seed % 7]
    shape = {
        "classes": (2, 3, 5, 10, 13, 17, 21, 26, 32)[seed % 9],
        "features": int(rng.choice([3, 40, 784, 5000])),
        "channels": (0, 0, 0) if seed % 7 == 6 else (30, 12, 3),
        "folded": seed % 2 == 1 and seed % 7 != 6,
    } | given
    single, levels = shape["classes"] == 2, rng.integers(0, 3, rng.integers(1, 7))
    counts = rng.integers(1, 18, rng.integers(1, 5))
    groups = [
        {"levels": levels, "ferns": n, "bits": 8 if single else 2, "shift": 0} for n in counts
    ]
    model = make_model(seed, dtype, groups=groups, **shape)
    exits = [
        Exit(300, -127 * int(n)) if single else Exit(int(rng.integers(1, 4))) for n in counts[1:]
    ]
    bias = [-127 * counts[0]] if single else model.layer.bias // 8
    return replace(model, layer=Layer(model.layer.groups, bias, tuple(exits), unrolled=True))


@pytest.mark.parametrize("seed", seeds(8, 14))
def test_equal_and_within_the_promise(seed, tool):
    tool("arm-none-eabi-gcc")
    model = unrolled_model(seed)
    X, promise = probe_samples(model, 30, seed=1), model_cost(model)
    sanitized = Compiler("gcc", ("gcc", "-O0", "-fsanitize=undefined", "-fno-sanitize-recover"))
    assert verify(model, X, "c", sanitized).equal
    for compiler in (ARM_GCC, ARM_ZIG):
        verdict = verify(model, X, "cortex-m0", compiler)
        assert verdict.equal
        assert verdict.footprint.flash <= promise.flash
        assert verdict.footprint.ram <= promise.ram
        assert verdict.footprint.most_instructions <= promise.instructions


@pytest.mark.parametrize("chip", ["cortex-m4", "rv32", "avr"])
def test_equal_on_other_chips(chip, tool):
    tool("avr-gcc")
    for seed, classes in ((5, 2), (6, 26)):
        model = unrolled_model(seed, classes=classes, features=40)
        assert verify(model, probe_samples(model, 10), chip).equal


@pytest.mark.parametrize("flags", ["-flto -u entries", "-DMODEL_FERN_PORTABLE", GUARDED])
def test_equal_under_options_that_change_functions(flags, tool):
    compiler = replace(
        ARM_GCC, command=(tool("arm-none-eabi-gcc"), *ARM_GCC.command[1:], *flags.split())
    )
    for model in (make_model(features=300), unrolled_model(6, features=40)):
        assert verify(model, probe_samples(model, 3), "cortex-m0", compiler).equal


@pytest.mark.parametrize("compiler", COMPILERS)
def test_no_warnings(compiler, tool, run, tmp_path):
    for seed, language in zip((9, 5, 6), ("c99", "c++11", "c99"), strict=True):
        export(unrolled_model(seed, features=40), "c", tmp_path, "m")
        flags = (*COMPILERS[compiler], *LANGUAGES[language], *STRICT, "-O0")
        assert run(tool(compiler), *flags, "-c", "m_example.c") == ""


@pytest.mark.parametrize(
    "groups", [[{"ferns": 86}], [{"shift": 1}], [{"terms": 3}], [{}, {"levels": [0]}]]
)
def test_what_cannot_be_unrolled_is_refused(groups):
    model = make_model(groups=[{"shift": 0} | group for group in groups])
    with pytest.raises(EdgefernsError, match="cannot unroll"):
        replace(model, layer=replace(model.layer, unrolled=True))
