"""`Device`: a board at the other end of a serial port."""

import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgeferns.device.boards import find_board
from edgeferns.device.emulator import emulated
from edgeferns.device.link import DeviceError, Link, Request
from edgeferns.device.ports import BAUD, find_port, open_port
from edgeferns.errors import require
from edgeferns.model import Model
from edgeferns.model.inputs import INPUT_TYPES
from edgeferns.protocol import blob
from edgeferns.protocol.notes import Notes, schema_hash
from edgeferns.protocol.table import CAUSES, Command, Greeting, Job, Space, Status

_SAVING, _TRAINING = 30, 600  # seconds that a slow board may take


class Device:
    """docs/device.md has the methods. X holds raw values, as for `Model.predict`."""

    def __init__(
        self,
        port: Any = None,
        *,
        baud: int = BAUD,
        deadline: float = 5,
        progress: Callable[[str, float], None] | None = None,
    ) -> None:
        """`port` is a name, a pyserial URL or an open port. By default, it is searched for."""
        self._resources, self._saves = ExitStack(), True
        self.progress = progress or (lambda stage, share: None)
        self._notes: tuple[int, Notes] | None = None  # with the schema that they belong to
        if not hasattr(port, "read"):
            port = self._resources.enter_context(open_port(str(port or find_port()), baud))
        self._link = Link(port, deadline)
        with self._resources:
            self.info()
            self._resources = self._resources.pop_all()

    @classmethod
    def emulate(cls, board: str, **options: Any) -> Self:
        """Build the board's firmware and start its emulator, which `close` stops."""
        described = find_board(board)
        with ExitStack() as stack:
            port = stack.enter_context(emulated(described))
            device = cls(stack.enter_context(open_port(port, BAUD)), **options)
            device._saves = described.emulator.get("saves", True)
            device._resources = stack.pop_all()
        return device

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def info(self) -> Greeting:
        """Ask the board what it is and holds. Every other method starts with this."""
        greeting = self._link.greet()
        self._greeting = greeting if self._saves else replace(greeting, storage_bytes=0)
        return self._greeting

    def load(self, model: Model) -> None:
        """Replace the model in the board's RAM. Its feature names go along if they fit."""
        info, packed = self.info(), blob.pack(model)
        working, brief = blob.header_of(packed).working_bytes, blob.pack(model, Notes.brief)
        if len(packed) + working > info.memory_bytes or len(brief) <= info.storage_bytes < len(
            packed
        ):
            packed = brief
        require(
            len(packed) + working <= info.memory_bytes,
            f"the model is too large for {info.name}: it needs {len(packed):,} bytes and "
            f"{working:,} to work in, and the board has {info.memory_bytes:,}",
        )
        self._notes = None
        self._stream("Loading", Job.LOAD, packed, len(packed), zlib.crc32(packed))
        self._notes = schema_hash(model.inputs), Notes.of(model)

    def use_names_of(self, model: Model) -> None:
        """For a board whose model came without its names and labels."""
        header = self._header()
        shape = INPUT_TYPES[header.input], header.features
        require(
            header.schema in (0, schema_hash(model.inputs))
            and shape == (model.inputs.dtype, len(model.feature_names))
            and (header.notes or header.classes == len(model.labels)),
            "the board's model has other features or classes than the one that should name them",
        )
        self._notes = header.schema, Notes.of(model)

    def notes(self) -> Notes:
        """The inputs and labels of the board's model. Numbers stand in for names that it lacks."""
        header = self._header()
        notes = blob.notes_of(self._read(Space.MODEL, blob.HEADER.size + header.notes))
        if not self._notes or self._notes[0] != header.schema:
            return notes
        return replace(self._notes[1], head=notes.head) if header.notes else self._notes[1]

    def predict(self, X: Any) -> NDArray[Any]:
        notes = self.notes()
        return self._classify("Predicting", Job.PREDICT, notes, _records(notes, X))

    def scores(self, X: Any) -> NDArray[np.int32]:
        """Slower than `predict`, since each sample's scores come back."""
        notes = self.notes()
        records, size = _records(notes, X), 4 * len(notes.head.labels)
        self._begin(Job.PREDICT, records.shape[1])
        requests = (
            request
            for record in self._counted("Scoring", records, len(records))
            for request in (*self._data(record.tobytes()), *self._reads(Space.ANSWER, size))
        )
        answers = np.frombuffer(b"".join(self._link.exchange(requests)), np.uint8)
        return answers.reshape(len(records), 1 + size)[:, 1:].copy().view("<i4")

    def learn(self, X: Any, y: Any) -> NDArray[Any]:
        """Learn the samples in their order. Returns the label that each one got beforehand."""
        notes = self.notes()
        return self._classify("Learning", Job.LEARN, notes, _records(notes, X, y))

    def buffer(self, X: Any, y: Any) -> None:
        """Replace the samples that `train` works on."""
        records = _records(self.notes(), X, y)
        self._stream("Sending samples", Job.BUFFER, records.tobytes(), records.shape[1])

    def train(self, starts: NDArray[Any], search_range: int = 8, n_updates: int = 30) -> None:
        """Run ExtraFerns on the buffered samples, from these thresholds (ferns, depth)."""
        self.info()
        for fern, start in enumerate(self._counted("Training", starts, len(starts))):
            settings = struct.pack("<HBH", fern, search_range, n_updates)
            self._link.ask(Command.TRAIN, settings + bytes(start[::-1].tolist()), _TRAINING)

    def samples(self) -> Iterator[NDArray[Any]]:
        """The sensor's samples, each taken when it is asked for."""
        info = self.info()
        dtype = np.dtype(INPUT_TYPES[info.sensor_input]).newbyteorder("<")
        reads = list(self._reads(Space.SAMPLE, info.sensor_features * dtype.itemsize))
        while True:
            yield np.frombuffer(
                b"".join(self._link.exchange([(Command.SENSE, b"\0"), *reads])), dtype
            )

    def sense(self, label: Any = None, *, buffer: bool = False) -> Iterator[Any]:
        """Classify the sensor's samples, which stay on the board, and give each one's label.

        Given their true `label`, the board then learns them, or adds them to its `buffer`.
        """
        notes = self.notes()
        size = len(notes.inputs.names) * np.dtype(notes.inputs.dtype).itemsize
        index = 0 if label is None else notes.head.indices([label])[0]
        job = Job.PREDICT if label is None else Job.BUFFER if buffer else Job.LEARN
        self._begin(job, size + (label is not None), detail=1)
        while True:
            answer = self._link.ask(Command.SENSE, bytes([index]))
            yield notes.head.labels[answer[0]] if answer else None

    def save(self) -> None:
        """Make the model in RAM the one that the board wakes with."""
        info = self.info()
        require(info.storage_bytes, f"{info.name} has no storage")
        require(
            info.size <= info.storage_bytes,
            f"the model takes {info.size:,} bytes, and {info.name} can save {info.storage_bytes:,}",
        )
        self._link.ask(Command.SAVE, work=_SAVING)

    def restore(self) -> None:
        """Go back to the saved model."""
        self.info()
        self._link.ask(Command.RESTORE, work=_SAVING)

    def pull(self) -> Model:
        """The board's model, with all that it has learned."""
        notes = self.notes()
        packed = self._read(Space.MODEL, self._greeting.size, "Reading the model")
        require(
            zlib.crc32(packed) == self._greeting.checksum, "the model changed while it was read"
        )
        return blob.unpack(packed, notes)

    def _header(self) -> blob.Header:
        if not self.info().size:
            raise DeviceError(CAUSES[Status.NO_MODEL], Status.NO_MODEL)
        return blob.header_of(self._read(Space.MODEL, blob.HEADER.size))

    def _classify(self, stage: str, job: Job, notes: Notes, records: NDArray[Any]) -> NDArray[Any]:
        answers = self._stream(stage, job, records.tobytes(), records.shape[1])
        return np.array(notes.head.labels)[np.frombuffer(answers, np.uint8)]

    def _begin(self, job: Job, record_bytes: int, detail: int = 0) -> None:
        self._link.ask(Command.BEGIN, struct.pack("<BII", job, record_bytes, detail))

    def _stream(
        self, stage: str, job: Job, data: bytes, record_bytes: int, detail: int = 0
    ) -> bytes:
        self._begin(job, record_bytes, detail)
        count = -(-len(data) // self._greeting.payload)
        return b"".join(self._counted(stage, self._link.exchange(self._data(data)), count))

    def _read(self, space: Space, size: int, stage: str = "") -> bytes:
        requests = list(self._reads(space, size))
        replies = self._link.exchange(requests)
        return b"".join(self._counted(stage, replies, len(requests)) if stage else replies)

    def _data(self, data: bytes) -> Iterator[Request]:
        """Frames are filled to the brim, wherever the records end."""
        step = self._greeting.payload
        return ((Command.DATA, data[at : at + step]) for at in range(0, len(data), step))

    def _reads(self, space: Space, size: int) -> Iterator[Request]:
        step = self._greeting.payload
        for at in range(0, size, step):
            yield Command.READ, struct.pack("<BIB", space, at, min(step, size - at))

    def _counted(self, stage: str, items: Iterable[Any], count: int) -> Iterator[Any]:
        for done, item in enumerate(items):
            self.progress(stage, done / count)
            yield item
        self.progress(stage, 1)


def _records(notes: Notes, X: Any, y: Any = None) -> NDArray[np.uint8]:
    """Each sample's bytes, and then its class if there is one."""
    samples = notes.inputs.convert(X)
    records = samples.astype(samples.dtype.newbyteorder("<")).view(np.uint8)
    if y is None:
        return records
    require(np.shape(y) == (len(samples),), f"{len(samples):,} samples need as many labels")
    return np.column_stack([records, notes.head.indices(y).astype(np.uint8)])
