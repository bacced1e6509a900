"""The parallel core: a model as pipelined logic that takes one sample a clock."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.emit.cores import core_files
from edgeferns.emit.verilog_nodes import Speller
from edgeferns.emit.verilog_text import check_name, quote, truth_table, widen
from edgeferns.errors import require
from edgeferns.model import Model
from edgeferns.model.logic.circuit import LUT_INPUTS, Circuit, Entry, Partial
from edgeferns.model.logic.fixed_point import require_buildable
from edgeferns.model.logic.lut_cost import MAX_LUTS, table_luts
from edgeferns.model.probes import probe_samples

MAX_BUS_WIDTH = 4096
_VECTORS = 48


@dataclass(frozen=True)
class Ports:
    """How samples and answers lie on the core's streams."""

    circuit: Circuit
    bus_width: int | None = None

    def __post_init__(self) -> None:
        require(
            self.bus_width in (None, *range(8, MAX_BUS_WIDTH + 1, 8)),
            f"the bus width is {self.bus_width}; it takes multiples of 8 up to {MAX_BUS_WIDTH:,}",
        )

    @property
    def answer_bytes(self) -> int:
        return (
            self.circuit.class_bytes + self.circuit.score_bytes * self.circuit.model.head.n_scores
        )

    @property
    def input_bits(self) -> int:
        return self.bus_width or 8 * self.circuit.format.n_bytes

    @property
    def output_bits(self) -> int:
        return self.bus_width or 8 * self.answer_bytes

    @property
    def input_beats(self) -> int:
        return -(-8 * self.circuit.format.n_bytes // self.input_bits)

    @property
    def output_beats(self) -> int:
        return -(-8 * self.answer_bytes // self.output_bits)

    @property
    def latency(self) -> int:
        """Clocks from a sample's last beat to its answer's first."""
        return self.circuit.latency + (self.input_beats > 1) + (self.output_beats > 1)

    def vectors(self, samples: NDArray[Any]) -> list[tuple[bytes, bytes]]:
        """For each converted sample, the bytes that go in and the bytes that must come out."""
        circuit, form = self.circuit, self.circuit.format
        integers = form.integers_of_converted(samples)
        scores = circuit.model.scores_of_converted(form.values(integers))
        best = circuit.winners(scores).astype(f"<u{circuit.class_bytes}")
        answers = zip(best, scores.astype(f"<i{circuit.score_bytes}"), strict=True)
        sizes = self.input_beats * self.input_bits // 8, self.output_beats * self.output_bits // 8
        return [
            (
                sample.tobytes().ljust(sizes[0], b"\0"),
                (winner.tobytes() + row.tobytes()).ljust(sizes[1], b"\0"),
            )
            for sample, (winner, row) in zip(form.pack_integers(integers), answers, strict=True)
        ]


def render_verilog(model: Model, name: str, bus_width: int | None = None) -> dict[str, str]:
    check_name(name)
    require_buildable(model)
    needed = table_luts(model)
    require(
        needed <= MAX_LUTS,
        f"the model's tables alone need {needed:,} LUTs, and the limit is {MAX_LUTS:,}",
    )
    circuit = Circuit(model)
    ports, speller = Ports(circuit, bus_width), Speller(circuit)
    modules = ["pipeline", "table", "argmax", "skid"]
    modules += ["gather"] * (ports.input_beats > 1) + ["scatter"] * (ports.output_beats > 1)
    return core_files(
        "parallel",
        name,
        modules,
        model=model,
        circuit=circuit,
        ports=ports,
        floats=model.inputs.dtype == "float32",
        features=speller.features,
        codes=[speller.code(code) for code in circuit.codes],
        questions=[speller.question(*each) for each in circuit.questions.items()],
        ferns=_ferns(circuit),
        **_sums(circuit),
        vectors=ports.vectors(probe_samples(model, _VECTORS)),
        quote=quote,
        widen=widen,
    )


def _ferns(circuit: Circuit) -> list[dict[str, Any]]:
    truths = []
    for group in circuit.model.layer.groups:
        for table in group.tables:
            bits = table[:, :, None] >> np.arange(group.bits) & 1
            truths.append([truth_table(column) for column in bits.reshape(len(table), -1).T])
    return [
        {"nodes": nodes, "truth": truth, "per_line": max(1, 92 // (len(truth[0]) + 2))}
        for nodes, truth in zip(circuit.ferns, truths, strict=True)
    ]


def _sums(circuit: Circuit) -> dict[str, Any]:
    """The registers of one column's sum, for a loop over the columns c."""
    widths = [group.bits for group in circuit.model.layer.groups for _ in range(group.n_ferns)]
    names = {
        part: f"sum_{level}_{index}"
        for level, stage in enumerate(circuit.sums)
        for index, part in enumerate(stage)
    }

    def entry(entry: Entry) -> str:
        place = "c" if widths[entry.fern] == 1 else f"{widths[entry.fern]}*c"
        place += f"+{entry.low}" * (entry.low > 0) + f"+:{entry.bits}" * (entry.bits > 1)
        return f"row_{entry.fern}[{place}]"

    def register(part: Partial) -> dict[str, Any]:
        first, counts = part is circuit.sums[0][0], part.entries and part.entries[0].bits == 1
        terms = [widen(names[p], p.bits, part.bits, p.shift - part.shift) for p in part.parts]
        if counts:
            bits = [*map(entry, part.entries), *["1'b0"] * (LUT_INPUTS - len(part.entries))]
            function = "ones" if first or part.bits == 3 else f"ones_{part.bits}"
            ones = f"{function}({{{', '.join(bits[::-1])}}})"
            terms = [f"raised(START, {ones})" if first else ones]
        elif part.entries:
            terms = [widen(entry(each), each.bits, part.bits) for each in part.entries]
            terms += ["START"] * first
        expression = " + ".join(terms)
        return {"name": names[part], "bits": part.bits, "counts": counts, "expression": expression}

    (last,), shift = circuit.sums[-1], circuit.shift
    total = f"{{{names[last]}, BIAS[{shift - 1}:0]}}" if shift else names[last]
    return {
        "sums": [register(part) for part in names],
        "total": widen(total, last.bits + shift, circuit.total_bits),
    }
