"""The host's side of gini_core and purity_core, over a simulator or a serial link alike.

Each core's top module, in templates/verilog/, describes its packets.
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from edgeferns.emit.training_cores import gini_files, purity_files
from edgeferns.errors import require
from edgeferns.measure.design import Design
from edgeferns.measure.simulation import Streams, simulate

Exchange = Callable[[bytes], bytes]  # sends a packet to a core, and returns its answer

_BUILD = struct.Struct("<BcBHI")  # the status, the core's letter, and three of its parameters
_OK, _NO_SPLIT = 0, 1
_FAULTS = {
    2: "too many records",
    3: "too many classes",
    4: "too many attributes",
    5: "a malformed packet",
}


class _Core:
    name: ClassVar[str]

    def __init__(self, exchange: Exchange) -> None:
        """Ask the core how it was built: even its answer to a stray byte says so."""
        self._exchange = exchange
        _, self._breadth, self.max_classes, self.max_records, _ = self._ask(b"\1")

    def __deepcopy__(self, _: object) -> Self:
        """There is one core, however often scikit-learn clones an estimator that uses it."""
        return self

    def _ask(self, packet: bytes) -> tuple[int, int, int, int, bytes]:
        answer = self._exchange(packet)
        own = len(answer) > _BUILD.size and answer[1] == ord(self.name[0].upper())
        require(own, f"the answer does not come from a {self.name}")
        status, _, breadth, classes, records = _BUILD.unpack_from(answer)
        return status, breadth, classes, records, answer[_BUILD.size :]

    def _run(self, job: bytes) -> bytes | None:
        status, *_, result = self._ask(job)
        require(status in (_OK, _NO_SPLIT), f"{self.name} reports {_FAULTS.get(status, status)}")
        return result if status == _OK else None

    def _require_room(self, what: str, count: int, limit: int) -> None:
        require(count <= limit, f"{count:,} {what}; this {self.name} was built for {limit:,}")


class GiniCore(_Core):
    """A `split_search` for GiniTreeClassifier."""

    name = "gini_core"

    @property
    def units(self) -> int:
        return self._breadth

    def __str__(self) -> str:
        return (
            f"gini, with {self.units} units, for {self.max_classes} classes "
            f"and {self.max_records:,} records"
        )

    def __call__(self, labels: NDArray[Any], marks: NDArray[np.bool_]) -> tuple[int, int] | None:
        """The best (attribute, records on the left), or None if there is no valid split.

        Both arrays are (attributes, records), each row in the order of its attribute's values. A
        mark is set on the last record with each value.
        """
        result = self._run(self.job(labels, marks))
        return None if result is None else struct.unpack("<HI", result)

    def job(self, labels: NDArray[Any], marks: NDArray[np.bool_]) -> bytes:
        attributes, records = labels.shape
        totals = np.bincount(labels[0])
        self._require_room("records", records, self.max_records)
        self._require_room("classes", len(totals), self.max_classes)
        bits = (self.max_classes - 1).bit_length()
        lanes = np.zeros((-(-attributes // self.units) * self.units, records, bits + 1), np.uint8)
        for bit in range(bits):
            lanes[:attributes, :, bit] = labels >> bit & 1
        lanes[:attributes, :, bits] = marks
        runs = lanes.reshape(-1, self.units, records, bits + 1).swapaxes(1, 2)
        beats = np.packbits(runs.reshape(-1, self.units * (bits + 1)), axis=1, bitorder="little")
        size = -(-4 // beats.shape[1]) * beats.shape[1]
        header = (number.to_bytes(size, "little") for number in (len(totals), *totals.tolist()))
        return b"".join(header) + beats.tobytes()


class PurityCore(_Core):
    """ExtraFerns' `optimize_thresholds`, in hardware."""

    name = "purity_core"

    @property
    def max_depth(self) -> int:
        return self._breadth

    def __str__(self) -> str:
        return (
            f"purity, for depth {self.max_depth}, {self.max_classes} classes "
            f"and {self.max_records:,} samples"
        )

    def __call__(
        self,
        codes: NDArray[np.uint8],
        y: NDArray[Any],
        thresholds: NDArray[Any],
        n_classes: int,
        search_range: int,
        n_updates: int,
    ) -> NDArray[Any]:
        """The new thresholds. `codes` is (depth, samples), and `y` holds indices of classes."""
        depth, samples = codes.shape
        self._require_room("nodes in a fern", depth, self.max_depth)
        self._require_room("samples", samples, self.max_records)
        self._require_room("classes", n_classes, self.max_classes)
        self._require_room("updates", n_updates, 0xFFFF)
        require(min(search_range, n_updates) >= 0, "the range or the updates are negative")
        require(((y >= 0) & (y < n_classes)).all(), f"a class lies outside 0 to {n_classes - 1}")
        header = struct.pack("<BBH", depth, min(search_range, 255), n_updates)
        rows = np.vstack([y.astype(np.uint8), codes]).T
        result = self._run(header + bytes(thresholds.tolist()) + rows.tobytes())
        assert result is not None
        return np.array(list(result[:depth]), thresholds.dtype)


class Simulator:
    """An exchange with a simulated core, which notes how many clocks each job took."""

    def __init__(self, streams: Streams) -> None:
        self._streams = streams
        self.clocks: list[int] = []

    def __call__(self, packet: bytes) -> bytes:
        (answer,) = self._streams.exchange([packet], patience=2**31 - 1)
        self.clocks.append(answer.clock)
        return answer.data


@contextmanager
def simulated_gini(
    units: int = 16, classes: int = 2, records: int = 2**20, compiled: bool = False
) -> Iterator[Simulator]:
    """A running gini_core, under Icarus or, if `compiled`, the far faster Verilator."""
    width = -(-units * ((classes - 1).bit_length() + 1) // 8)
    with _simulated(gini_files(units, classes, records), width, compiled) as simulator:
        yield simulator


@contextmanager
def simulated_purity(
    depth: int = 8, classes: int = 10, samples: int = 4096, compiled: bool = False
) -> Iterator[Simulator]:
    with _simulated(purity_files(depth, classes, samples), 1, compiled) as simulator:
        yield simulator


@contextmanager
def _simulated(files: dict[str, str], width: int, compiled: bool) -> Iterator[Simulator]:
    with (
        TemporaryDirectory() as folder,
        simulate(Design.write(files, Path(folder)), width, compiled=compiled) as streams,
    ):
        yield Simulator(streams)
