"""Run a model's C header or its Verilog, and compare every answer with Python's."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.emit.c import render_header
from edgeferns.emit.templates import render
from edgeferns.emit.verilog import Ports, render_verilog
from edgeferns.errors import EdgefernsError, require
from edgeferns.measure.chip import INPUT, OUTPUT, Chip, Footprint
from edgeferns.measure.design import Design
from edgeferns.measure.simulation import simulate
from edgeferns.measure.streaming import Stream
from edgeferns.measure.tools import CHIPS, WARNINGS, Compiler, compiler_for, run
from edgeferns.model import ClassHead, Head, Model, ValueHead
from edgeferns.model.logic.circuit import Circuit
from edgeferns.model.probes import probe_samples

TARGETS = ("c", *CHIPS, "rtl")
_NAME = "model"
_PROBES = 256
# The function of the scores that is compared beside them and the prediction, by kind of head.
_DETAILS = {"class": "confidence", "value": "fixed", "anomaly": "is_anomaly"}
_PREDICT, _SCORES, _DETAIL = range(3)  # the entries of measure/chip.c.j2


@dataclass(frozen=True)
class Verdict:
    compiler: str
    rows: int  # from the data
    probes: int  # made-up samples at the encoder's steps, which follow the rows
    differing: NDArray[np.intp]  # the samples with a different score or answer
    footprint: Footprint | None
    language: str = "C"
    altered: int = 0  # rows whose scores change when they are converted for the Verilog's input
    streams_equally: bool = True  # with a window, whether pushing samples gives the same answers

    @property
    def equal(self) -> bool:
        return len(self.differing) == 0 and self.streams_equally

    def require_equal(self) -> None:
        if len(self.differing):
            first = int(self.differing[0])
            place = f"data row {first + 1}" if first < self.rows else "an edge case"
            raise EdgefernsError(
                f"{self.language} differs from Python on {len(self.differing):,} samples, "
                f"first on {place}"
            )
        require(self.streams_equally, "C's streaming call differs from Python")


def verify(
    model: Model, X: Any, on: str = "c", compiler: Compiler | None = None, probes: int = _PROBES
) -> Verdict:
    """Run X through the model on the host ("c"), one of the emulated CHIPS, or simulated "rtl"."""
    require(on in TARGETS, f"cannot verify on {on!r}; choose from {', '.join(TARGETS)}")
    rows = model.inputs.convert(X)
    require(len(rows), "there are no rows to verify")
    samples = np.vstack([rows, probe_samples(model, probes)])
    if on == "rtl":
        return _verify_verilog(model, samples, len(rows))
    compiler = compiler or compiler_for(on)
    scores = model.scores_of_converted(samples)
    expected = np.column_stack([scores, *_answers(model.head, scores)])
    names = {"name": _NAME, "detail": _DETAILS[model.head.kind], "streams": bool(model.window)}
    most_streamed = 2 + (4 * probes if on == "c" else probes // 8)  # windows
    stream = Stream(model, samples, most_streamed) if model.window else None

    footprint = None
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / f"{_NAME}.h").write_text(render_header(model, _NAME), encoding="utf-8")
        if on == "c":
            (folder / "main.c").write_text(render("measure/host.c", **names))
            if stream:
                stream.save(folder)
            answers = _run_on_host(folder, compiler, samples).reshape(expected.shape)
            streams = not stream or stream.equals_host(
                folder, _answers(model.head, stream.scores)[0]
            )
        else:
            (folder / "main.c").write_text(render("measure/chip.c", **names))
            chip = Chip(folder / "main.c", compiler, "-std=c99", *WARNINGS)
            answers = np.array([_ask(chip, sample, model.head) for sample in samples])
            answers = answers.astype(np.int32)  # registers are read as unsigned
            footprint = chip.footprint(rows)
            streams = not stream or stream.equals_chip(chip)
    differing = np.flatnonzero((answers != expected).any(axis=1))
    return Verdict(compiler.name, len(rows), probes, differing, footprint, streams_equally=streams)


def _answers(head: Head, scores: NDArray[np.int32]) -> tuple[NDArray[Any], NDArray[Any]]:
    """What NAME_predict and the head's other function return, as 32 bits."""
    if isinstance(head, ClassHead):
        return scores.argmax(axis=1), head.confidence(scores)
    if isinstance(head, ValueHead):
        return head.predict(scores).astype(np.float32).view(np.int32), head.fixed(scores)
    return (head.predict(scores) < 0,) * 2


def _verify_verilog(model: Model, samples: NDArray[Any], n_rows: int) -> Verdict:
    files, ports = render_verilog(model, _NAME), Ports(Circuit(model))
    sent, expected = zip(*ports.vectors(samples), strict=True)
    with TemporaryDirectory() as temporary:
        design = Design.write(files, Path(temporary))
        with simulate(design, ports.input_bits // 8, ports.output_bits // 8) as core:
            answers = core.exchange(sent, stalls=0.05, patience=1000)
    differing = np.flatnonzero([a.data != e for a, e in zip(answers, expected, strict=True)])
    form, rows = ports.circuit.format, samples[:n_rows]
    taken = form.values(form.integers_of_converted(rows))
    altered = (model.scores_of_converted(taken) != model.scores_of_converted(rows)).any(axis=1)
    return Verdict(
        "Icarus Verilog",
        n_rows,
        len(samples) - n_rows,
        differing,
        None,
        "Verilog",
        int(altered.sum()),
    )


def _run_on_host(folder: Path, compiler: Compiler, samples: NDArray[Any]) -> NDArray[np.int32]:
    samples.tofile(folder / "samples.bin")
    run([*compiler.command, "-O2", *WARNINGS, "main.c", "-o", "main.exe"], folder)
    run([folder / "main.exe"], folder)
    return np.fromfile(folder / "answers.bin", np.int32)


def _ask(chip: Chip, sample: NDArray[Any], head: Head) -> list[int]:
    chip.write(INPUT, sample)
    chip.call(_SCORES, INPUT, OUTPUT)
    scores, wide = chip.read_words(OUTPUT, head.n_scores), isinstance(head, ValueHead)
    answers = chip.call(_PREDICT, INPUT, wide=wide), chip.call(_DETAIL, OUTPUT, wide=wide)
    return [*scores.tolist(), *answers]
