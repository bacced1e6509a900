"""The emulated chips: their answers, and their counts against programs of known cost."""

import numpy as np
import pytest
from models import make_model, make_regressor

from edgeferns import EdgefernsError
from edgeferns.measure import verify
from edgeferns.measure.chip import INPUT, Chip
from edgeferns.measure.tools import CHIPS, compiler_for
from edgeferns.model.probes import probe_samples

PROGRAMS = {
    "cortex-m0": "arm-none-eabi-gcc",
    "cortex-m4": "arm-none-eabi-gcc",
    "rv32": "riscv64-unknown-elf-gcc",
    "avr": "avr-gcc",
}
# Each loops x[0] times with 40 bytes of stack. Beside it: the steps of n turns, from the manuals.
THUMB = (
    ".syntax unified; ldrb r0, [r0]; sub sp, #40; 1: {}; subs r0, #1; bne 1b; add sp, #40; bx lr"
)
LOOPS = {
    "cortex-m0": (THUMB.format("dmb"), lambda n: 4 + 3 * n),
    "cortex-m4": (THUMB.format("cmp r0, #256; it eq; moveq r1, #4096"), lambda n: 4 + 5 * n),
    "rv32": (
        "lbu a0, 0(a0); addi sp, sp, -40; 1: addi a0, a0, -1; xori a1, a0, 999; bnez a0, 1b;"
        "addi sp, sp, 40; ret",
        lambda n: 4 + 3 * n,
    ),
    "avr": (
        r"movw r30, r24\n ld r24, Z\n .rept 38\n push r0\n .endr\n 1: dec r24\n brne 1b\n"
        r".rept 38\n pop r0\n .endr\n ret",
        lambda n: 3 + 4 * 38 + 3 * n - 1 + 4,
    ),
}


def chip_with(text, chip, tool, folder):
    tool(PROGRAMS[chip])
    entries = '__attribute__((section(".entries"), used)) void (*const entries[])() = {(void *)f};'
    (folder / "main.c").write_text(f"{text}\n{entries}\n")
    return Chip(folder / "main.c", compiler_for(chip))


@pytest.mark.parametrize("chip", CHIPS)
def test_steps_and_stack_of_a_known_loop(chip, tool, tmp_path):
    code, steps = LOOPS[chip]
    text = f'__attribute__((naked)) void f(void) {{ __asm__("{code}"); }}'
    footprint = chip_with(text, chip, tool, tmp_path).footprint(np.array([[10], [200]], np.uint8))
    assert (footprint.instructions, footprint.most_instructions) == (steps(105), steps(200))
    assert (footprint.ram, footprint.unit) == (40, "cycles" if chip == "avr" else "instructions")


@pytest.mark.parametrize("chip", CHIPS)
def test_ram_counts_statics_and_deep_calls(chip, tool, tmp_path):
    text = """
        volatile char zeros[1000], ones[100] = {1};
        int f(const char *x) {
            volatile char frame[300];
            frame[0] = zeros[0] + ones[0];
            return (*x ? f(x + 1) : 0) + frame[0];
        }"""
    emulated, samples = chip_with(text, chip, tool, tmp_path), np.array([[1, 1, 0]], np.uint8)
    assert 2000 <= emulated.footprint(samples).ram < 2120
    assert emulated.call(0, INPUT) == 3


@pytest.mark.parametrize("chip", CHIPS[1:])
def test_models_are_equal_on_every_chip(chip, tool):
    tool(PROGRAMS[chip])
    model = make_model(2, "float32", classes=7, channels=(4, 3, 2), groups=[{"bits": 4}, {}])
    verdict = verify(model, probe_samples(model, 5), chip)
    assert verdict.equal
    assert verdict.footprint.flash > 1000 < verdict.footprint.instructions
    assert verify(make_regressor(), np.full((1, 12), 9), chip).equal


def test_an_input_beyond_the_ram_of_avr_is_refused(tool):
    tool("avr-gcc")
    model = make_model(features=13_000)
    with pytest.raises(EdgefernsError, match="16 KiB of RAM"):
        verify(model, probe_samples(model, 1), "avr")
