"""The emitted C, under real compilers. Its answers must equal Python's."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from models import any_model, make_detector, make_model, make_regressor, seeds

from edgeferns import EdgefernsError, export
from edgeferns.measure import verify
from edgeferns.measure.tools import ARM_GCC, ARM_ZIG, HOST_ZIG, WARNINGS, Compiler
from edgeferns.model import Borders, ClassHead, Encoder, Group, Inputs, Layer, Linear, Model
from edgeferns.model.probes import probe_samples

STRICT = (*WARNINGS, "-pedantic", "-Wshadow", "-Wconversion", "-Wsign-conversion", "-Wcast-qual")
LANGUAGES = {"c99": ("-x", "c", "-std=c99"), "c++11": ("-x", "c++", "-std=c++11")}
COMPILERS = {
    "gcc": (),
    "clang": (),
    "arm-none-eabi-gcc": ("-mcpu=cortex-m0plus", "-mthumb"),
    "avr-gcc": ("-mmcu=atmega328p",),
}
VARIED = {
    "bytes": make_model(1, features=300, classes=26, groups=[{"bits": 1, "ferns": 260}]),
    "floats": make_model(2, "float32", classes=2, channels=(4, 3, 2), groups=[{"bits": 4}]),
    "shorts": make_model(3, "int16", channels=(4, 3, 2), groups=[{"bits": 8}, {"terms": 3}]),
    "longs": make_model(4, "int32", channels=(4, 3, 0), groups=[{"bits": 16, "ferns": 5}]),
    "folded": make_model(
        6, "float32", channels=(5, 5, 0), groups=[{"levels": [0] * 9, "ferns": 6}], folded=True
    ),
    "folded_shorts": make_model(7, "int16", classes=8, channels=(5, 5, 0), folded=True),
    "sparse": make_model(8, features=2, groups=[{"levels": [0, 1, 2] * 6, "listed": 50}]),
    "unsigned": make_model(5, "uint16", classes=40, channels=(3, 2, 1)),
}


ONE_SCORE = {"value": make_regressor(9), "alarm": make_detector(10)}


def host(name, *flags):
    return Compiler(name, (name, *flags))


def assert_equal(model, on="c", compiler=None, X=None):
    verdict = verify(model, probe_samples(model, 20, seed=1) if X is None else X, on, compiler)
    assert verdict.differing.tolist() == []


@pytest.mark.parametrize("seed", seeds(14, 40))
def test_random_models_are_equal_and_clean_under_the_sanitizers(seed, tool):
    flags = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
    assert_equal(any_model(seed), compiler=host(tool(("gcc", "clang")[seed % 2]), *flags))


@pytest.mark.parametrize("compiler", [ARM_GCC, ARM_ZIG], ids=["gcc", "zig"])
@pytest.mark.parametrize("name", VARIED | ONE_SCORE)
def test_equal_on_cortex_m0(name, compiler, tool):
    tool(compiler.command[0])
    assert_equal((VARIED | ONE_SCORE)[name], "cortex-m0", compiler)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_no_warnings(compiler, language, tool, run, tmp_path):
    # Each model meets every level, under one compiler or another.
    turn = list(COMPILERS).index(compiler) + list(LANGUAGES).index(language)
    for index, (name, model) in enumerate((VARIED | ONE_SCORE).items(), turn):
        export(model, "c", tmp_path, name)
        level = ("-O0", "-Os", "-O3")[index % 3]
        flags = (*COMPILERS[compiler], *LANGUAGES[language], *STRICT, level)
        assert run(tool(compiler), *flags, "-c", f"{name}_example.c") == ""
    (tmp_path / "idle.c").write_text('#include "floats.h"\nint main(void) { return 0; }\n')
    assert run(compiler, *flags, "-c", "idle.c") == ""


@pytest.mark.parametrize("name", VARIED)
def test_equal_on_avr_with_16_bit_int_and_tables_in_flash(name, tool, run, tmp_path):
    export(VARIED[name], "c", tmp_path, "m")
    (tmp_path / "main.c").write_text(
        """
        #define M_NO_MAIN
        #include "m_example.c"
        #include <avr/interrupt.h>
        #include <avr/sleep.h>
        static void put(char c) { while (!(UCSR0A & 1 << UDRE0)) {} UDR0 = c; }
        int main(void) {
            m_input_t x[M_N_FEATURES];
            int32_t scores[M_N_SCORES];
            int percent;
            m_fern_read_sample(0, x);
            m_scores(x, scores);
            percent = m_confidence(scores);
            UCSR0B = 1 << TXEN0;
            put('<'); put(m_self_test() ? 'N' : 'Y');
            put('0' + percent / 100); put('0' + percent / 10 % 10); put('0' + percent % 10);
            put(pgm_read_byte(m_label(1))); put('>'); put('\\n');
            cli(); sleep_mode();
        }
        """
    )
    run(tool("avr-gcc"), "-mmcu=atmega328p", "-Os", *WARNINGS, "main.c", "-o", "main.elf")
    _, data, bss = map(int, run("avr-size", "main.elf").splitlines()[1].split()[:3])
    assert (data, bss) == (0, 0)
    first = re.search(
        r"m_fern_expected.*?\{\s*\{(.*?)\}", (tmp_path / "m_example.c").read_text(), re.S
    )
    scores = np.array([[int(text, 0) for text in first[1].replace(",", " ").split()]])
    percent = VARIED[name].head.confidence(scores)[0]
    assert f"<Y{percent:03}1>" in run(
        tool("simavr"), "-m", "atmega328p", "-f", 16000000, "main.elf"
    )


def test_a_model_beyond_the_reach_of_avr_does_not_compile(tool, tmp_path):
    _, example = export(make_model(groups=[{"ferns": 1500}] * 3), "c", tmp_path, "m")
    command = [tool("avr-gcc"), "-mmcu=atmega2560", "-fsyntax-only", example]
    assert "too large for AVR" in subprocess.run(command, capture_output=True, text=True).stderr


@pytest.mark.parametrize("compiler", ["gcc", "clang", "zig"])
def test_nan_and_infinities_survive_fast_math(compiler, tool):
    command = HOST_ZIG.command if compiler == "zig" else (tool(compiler),)
    X = np.resize(np.array([np.nan, -np.nan, np.inf, -np.inf, -0.0], np.float32), (5, 12))
    for name in ("floats", "folded"):
        assert_equal(VARIED[name], compiler=Compiler(compiler, (*command, "-ffast-math")), X=X)


def code_reader(dtype, channel, folded=False):
    """A model whose second score is the code of its only feature."""
    steps = np.arange(255)[:, None]
    tables = np.tile([[0], [1]], (255, 1, 1))
    group = Group(np.zeros((255, 1, 1)), np.ones((255, 1, 1)), steps, tables, bits=1)
    encoder = Encoder.of([channel] if channel else [], folded)
    return Model(Inputs(dtype, ("x",)), encoder, Layer((group,), [0]), ClassHead((0, 1), 0.1))


def test_every_threshold_is_strict():
    X = np.arange(256)[:, None]
    assert code_reader("uint8", None).scores(X)[:, 1].tolist() == list(range(256))
    assert_equal(code_reader("uint8", None), "cortex-m0", X=X)


@pytest.mark.parametrize(
    "channel",
    [
        Linear(0, -8, 0, 7),  # fractions between 0 and 1
        Linear(0, 0, -128, 7),
        Linear(0, -100, -128, 7),
        Linear(0, 96, 2**29 - 256, 7),
        Linear(0, 96, -(2**29), 7),
        Borders(0, (-np.inf, -1.5, -(2.0**-149), 0.0, 2.0**-149, 3.25, np.inf), 7),
    ],
)
@pytest.mark.parametrize("folded", [False, True])
def test_floats_at_below_and_above_every_step(channel, folded, rng):
    model = code_reader("float32", channel, folded)
    any_bits = rng.integers(0, 2**32, (5000, 1), dtype=np.uint32).view(np.float32)
    assert_equal(model, X=np.vstack([probe_samples(model, 8000), any_bits]))


@pytest.mark.parametrize("folded", [False, True])
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int16", "int32"])
def test_the_ends_of_each_integer_type(dtype, folded):
    limits = np.iinfo(dtype)
    for offset in (max(limits.min - 100, -(2**31)), -1, limits.max - 200):
        model = code_reader(dtype, Linear(0, 0, offset), folded)
        assert_equal(model, X=probe_samples(model, 3000))


@pytest.mark.parametrize(
    "shape",
    [
        *({"features": count} for count in (127, 128, 129, 255, 256, 257, 40_000)),
        *({"classes": count} for count in (31, 32, 33, 255, 256, 257)),
        {"groups": [{"ferns": 16_385, "levels": (0, 1, 2, 0), "bits": 1}]},  # over 65,536 nodes
        {"groups": [{"ferns": 3, "levels": (1,) * 12}]},
    ],
    ids=str,
)
def test_widths_hold_at_each_boundary(shape):
    assert_equal(make_model(**shape))


@pytest.mark.parametrize("bits", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("classes", [2, 7, 26])
def test_full_tables_overflow_no_lane(bits, classes):
    model = make_model(classes=classes, groups=[{"bits": bits, "ferns": 520}])
    group = model.layer.groups[0]
    full = replace(group, tables=np.full(group.tables.shape, 2**bits - 1))
    assert_equal(replace(model, layer=Layer((full,), model.layer.bias)))


def test_two_models_share_a_program(tool, run, tmp_path):
    export(VARIED["floats"], "c", tmp_path, "first")
    export(VARIED["shorts"], "c", tmp_path, "ferns")
    includes = '#include "first.h"\n#include "first.h"\n#include "ferns_example.c"\n'
    (tmp_path / "main.c").write_text(
        f"#define FERNS_NO_MAIN\n{includes}int first_self_test(void);\n"
        "int main(void) { return ferns_self_test() + first_self_test(); }\n"
    )
    run(tool("gcc"), *WARNINGS, "-DFIRST_NO_MAIN", "main.c", "first_example.c", "-o", "both")
    assert run("./both") == ""


def test_every_symbol_has_the_prefix_and_nothing_needs_a_library(tool, run, tmp_path):
    for name, model in VARIED.items():
        header, example = export(model, "c", tmp_path, name)
        text = header.read_text()
        assert set(re.findall(r"#include (.*)", text)) == {"<stdint.h>", "<avr/pgmspace.h>"}
        assert all(m.startswith(name.upper()) for m in re.findall(r"#define (\w+)", text))
        flags = (*COMPILERS["arm-none-eabi-gcc"], f"-D{name.upper()}_NO_MAIN", "-Os", "-c")
        run(tool("arm-none-eabi-gcc"), *flags, example, "-o", "m.o")
        symbols = [line.split()[-2:] for line in run("arm-none-eabi-nm", "m.o").splitlines()]
        assert all(kind in "tTr" and symbol.startswith(name) for kind, symbol in symbols)


AWKWARD = (
    "", " ", "a b", "a-b", "A_B", "0", "-1", "1", "int", 'say "hi"', "back\\", "*/ oops /*", "??/",
    "%s%n", "line\nbreak", "é1", "漢字", "\u202e", "{{ 7*7 }}", "ferns_x", "x" * 300,
)  # fmt: skip


@pytest.mark.parametrize("language", LANGUAGES)
def test_users_text_stays_text(language, tool, run, tmp_path):
    model = make_model(
        dtype="int16", features=len(AWKWARD), classes=len(AWKWARD), channels=(3, 0, 0)
    )
    inputs = Inputs("int16", AWKWARD, {0: (*AWKWARD, "missing"), 2: AWKWARD, 3: AWKWARD})
    model = replace(model, inputs=inputs, head=ClassHead(AWKWARD, 0.1))
    export(model, "c", tmp_path, "m")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "m.h"\nint main(void) { int i;'
        ' for (i = 0; i < M_N_CLASSES; i++) printf("%s|", m_label(i));'
        ' printf("%d %d %lu", M_CLASS_MINUS_1, M_FEATURE_INT, (unsigned long)M_HASH); }\n'
    )
    run(tool("gcc"), *LANGUAGES[language], *STRICT, "main.c", "-o", "labels")
    assert run("./labels") == "|".join(AWKWARD) + f"|6 8 {model.hash}"


@pytest.mark.parametrize("name", ["", "2fast", "my-model", "_x", "../up", "stdint", "é", "a\n"])
def test_a_name_that_is_no_identifier_is_refused(name, tmp_path):
    with pytest.raises(EdgefernsError, match="name"):
        export(VARIED["floats"], "c", tmp_path, name)
    assert list(tmp_path.iterdir()) == []


def corrupt(header):
    """Invert the first 300 numbers of the byte table."""
    start = header.index("{", header.index("_bytes0["))
    end = header.index("}", start)
    flipped = re.sub(r"\d+", lambda m: str(int(m[0]) ^ 1), header[start:end], count=300)
    return header[:start] + flipped + header[end:]


def test_the_self_test_passes_and_fails_on_a_corrupted_table(tool, run, tmp_path):
    header, example = export(make_model(classes=2), "c", tmp_path, "m")
    assert "This code is yours" in header.read_text()
    run(tool("gcc"), example, "-o", "good")
    assert "self-test passed" in run("./good")
    header.write_text(corrupt(header.read_text()))
    run("gcc", example, "-o", "bad")
    result = subprocess.run([tmp_path / "bad"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "FAILED" in result.stdout


@pytest.mark.parametrize("on", ["c", "cortex-m0"])
def test_verify_fails_on_a_corrupted_table(on, cli, monkeypatch, rng):
    from edgeferns.measure import compare

    make_model(classes=2).save("m.ferns")
    np.savez("data.npz", X=rng.integers(0, 256, (20, 12)))
    assert cli("verify", "m.ferns", "data.npz", "--on", on)[0] == 0
    render = compare.render_header
    monkeypatch.setattr(compare, "render_header", lambda *args: corrupt(render(*args)))
    status, _, errors = cli("verify", "m.ferns", "data.npz", "--on", on)
    assert status == 1
    assert "differs from Python" in errors
