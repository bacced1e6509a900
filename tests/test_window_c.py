"""Window features in C: equal to Python's, within their promised cost, and as a stream."""

from dataclasses import replace

import numpy as np
import pytest
from models import make_detector, make_model, make_regressor
from window_models import any_window, random_window, window_inputs, windowed

from edgeferns import EdgefernsError
from edgeferns.emit.c import render_header
from edgeferns.measure import compare, verify
from edgeferns.measure.tools import ARM_GCC, ARM_ZIG, WARNINGS
from edgeferns.model.cost import model_cost
from edgeferns.model.probes import probe_samples

PRINT_FEATURES = """
#include <stdio.h>
#include "m.h"
int main(void)
{
    static m_input_t x[M_N_FEATURES];
    int16_t features[sizeof m_fern_window_words / 4];
    FILE *out = fopen("features.bin", "wb");
    while (fread(x, sizeof x, 1, stdin) == 1) {
        m_fern_features(m_fern_read_samples, x, features);
        fwrite(features, sizeof features, 1, out);
    }
    return fclose(out);
}
"""


def small_model(dtype="float32", hop=5, make=make_model):
    inputs = window_inputs(24, 3, dtype)
    return windowed(random_window(np.random.default_rng(1), inputs, hop=hop), inputs, make)


@pytest.mark.parametrize("seed", range(8))
def test_every_feature_equals_pythons_with_no_overflow(seed, tool, run, tmp_path):
    inputs, window = any_window(seed)
    window = random_window(np.random.default_rng(seed), inputs, count=40)
    model = windowed(window, inputs)
    X = probe_samples(model, 200_000 // inputs.size, seed)
    (tmp_path / "m.h").write_text(render_header(model, "m"))
    (tmp_path / "main.c").write_text(PRINT_FEATURES)
    checks = ("-fsanitize=undefined", "-fno-sanitize-recover=all")
    run(tool("cc"), "-std=c99", *WARNINGS, *checks, "main.c", "-o", "main")
    run("./main", input=X.tobytes())
    assert np.array_equal(np.fromfile(tmp_path / "features.bin", "i2"), window.compute(X).ravel())


@pytest.mark.parametrize(
    ("make", "hop"), [(make_model, 1), (make_model, 31), (make_regressor, 7), (make_detector, 24)]
)
def test_a_stream_answers_each_window_as_it_ends(make, hop, tool, run, tmp_path):
    model = small_model(hop=hop, make=make)
    assert verify(model, probe_samples(model, 40, 1)).equal
    (tmp_path / "m.h").write_text(render_header(model, "m"))
    (tmp_path / "main.cpp").write_text('#include "m.h"\n')
    run(tool("c++"), "-std=c++11", "-pedantic", *WARNINGS, "-fsyntax-only", "main.cpp")


@pytest.mark.parametrize("on", ["c", "cortex-m0"])
def test_verify_notices_a_faulty_stream(on, monkeypatch):
    def faulty(model, name):
        return render_header(model, name).replace("*level = level[hop];", "")

    monkeypatch.setattr(compare, "render_header", faulty)
    verdict = verify(model := small_model(), probe_samples(model, 4), on, probes=12)
    assert len(verdict.differing) == 0
    with pytest.raises(EdgefernsError, match="streaming call differs"):
        verdict.require_equal()


@pytest.mark.parametrize(
    ("on", "dtype"),
    [("avr", "float32"), ("avr", "uint16"), ("avr", "int8"), ("avr", "int32"), ("rv32", "float32")],
)
def test_other_chips_agree(on, dtype, tool):
    tool("avr-gcc")
    model = small_model(dtype)
    assert verify(model, probe_samples(model, 1), on, probes=12).equal


def test_sixteen_bit_integers_suffice_for_a_long_window(tool):
    tool("avr-gcc")
    inputs = window_inputs(600, 1, "int16")
    model = windowed(random_window(np.random.default_rng(2), inputs, count=16), inputs)
    assert verify(model, probe_samples(model, 1), "avr", probes=2).equal


@pytest.mark.parametrize("seed", range(1000, 1006))
def test_the_cost_is_never_above_the_promise(seed, tool):
    tool("arm-none-eabi-gcc")
    inputs, window = any_window(seed, longest=300)
    model = windowed(window, inputs)
    promise = model_cost(model)
    for compiler in (ARM_GCC, ARM_ZIG):
        verdict = verify(model, probe_samples(model, 1), "cortex-m0", compiler, probes=6)
        assert verdict.equal
        assert promise.flash - 450 <= verdict.footprint.flash <= promise.flash
        assert verdict.footprint.ram <= promise.ram
        assert verdict.footprint.most_instructions <= promise.instructions


def test_channel_names_stay_text(tool):
    model = small_model()
    names = ("a */ b", "a and b", "\\")
    model = replace(model, inputs=replace(model.inputs, names=names))
    assert verify(model, probe_samples(model, 2)).equal
