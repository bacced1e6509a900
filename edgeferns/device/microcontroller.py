"""The host's side of the firmware. `Device` says what each method does."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.device.link import DeviceError
from edgeferns.device.session import Session
from edgeferns.errors import require
from edgeferns.model import Model
from edgeferns.model.inputs import INPUT_TYPES
from edgeferns.protocol import blob
from edgeferns.protocol.notes import Notes, schema_hash
from edgeferns.protocol.table import CAUSES, Command, Greeting, Job, Space, Status

_SAVING, _TRAINING = 30, 600  # seconds that a slow board may take


class Firmware:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._notes: tuple[int, Notes] | None = None  # with the schema that they belong to
        self._unsaved: int | None = None  # the checksum of what we left in RAM alone

    def load(self, model: Model) -> None:
        info, packed = self._session.info(), blob.pack(model)
        working, brief = blob.header_of(packed).working_bytes, blob.pack(model, Notes.brief)
        only_brief_can_be_saved = len(brief) <= info.storage_bytes < len(packed)
        if only_brief_can_be_saved or len(packed) + working > info.memory_bytes:
            packed = brief
        require(
            len(packed) + working <= info.memory_bytes,
            f"the model is too large for {info.name}: it needs {len(packed):,} bytes and "
            f"{working:,} to work in, and the board has {info.memory_bytes:,}",
        )
        self._notes = None
        with self._changing():
            self._session.stream("Loading", Job.LOAD, packed, len(packed), zlib.crc32(packed))
        self._notes = schema_hash(model.inputs), Notes.of(model)

    def use_names_of(self, model: Model) -> None:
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
        header = self._header()
        notes = blob.notes_of(self._session.read(Space.MODEL, blob.HEADER.size + header.notes))
        if not self._notes or self._notes[0] != header.schema:
            return notes
        return replace(self._notes[1], head=notes.head) if header.notes else self._notes[1]

    def predict(self, X: Any) -> NDArray[Any]:
        notes = self.notes()
        return self._classify("Predicting", Job.PREDICT, notes, _records(notes, X))

    def scores(self, X: Any) -> NDArray[np.int32]:
        notes = self.notes()
        answers = self._session.answers(_records(notes, X), 4 * len(notes.head.labels))
        return answers.copy().view("<i4")

    def learn(self, X: Any, y: Any) -> NDArray[Any]:
        notes = self.notes()
        records = _records(notes, X, y)
        with self._changing():
            return self._classify("Learning", Job.LEARN, notes, records)

    def buffer(self, X: Any, y: Any) -> None:
        records = _records(self.notes(), X, y)
        self._session.stream("Sending samples", Job.BUFFER, records.tobytes(), records.shape[1])

    def train(self, starts: NDArray[Any], search_range: int = 8, n_updates: int = 30) -> None:
        self._info()
        with self._changing():
            for fern, start in enumerate(self._session.counted("Training", starts, len(starts))):
                settings = struct.pack("<HBH", fern, search_range, n_updates)
                self._session.ask(Command.TRAIN, settings + bytes(start[::-1].tolist()), _TRAINING)

    def samples(self) -> Iterator[NDArray[Any]]:
        info = self._info()
        dtype = np.dtype(INPUT_TYPES[info.sensor_input]).newbyteorder("<")
        reads = list(self._session.reads(Space.SAMPLE, info.sensor_features * dtype.itemsize))
        while True:
            yield np.frombuffer(
                b"".join(self._session.exchange([(Command.SENSE, b"\0"), *reads])), dtype
            )

    def sense(self, label: Any = None, *, buffer: bool = False) -> Iterator[Any]:
        notes = self.notes()
        size = len(notes.inputs.names) * np.dtype(notes.inputs.dtype).itemsize
        index = 0 if label is None else notes.head.indices([label])[0]
        job = Job.PREDICT if label is None else Job.BUFFER if buffer else Job.LEARN
        self._session.begin(job, size + (label is not None), detail=1)
        while True:
            answer = self._session.ask(Command.SENSE, bytes([index]))
            yield notes.head.labels[answer[0]] if answer else None

    def save(self) -> None:
        info = self._info()
        require(info.storage_bytes, f"{info.name} has no storage")
        require(
            info.size <= info.storage_bytes,
            f"the model takes {info.size:,} bytes, and {info.name} can save {info.storage_bytes:,}",
        )
        self._session.ask(Command.SAVE, work=_SAVING)
        self._unsaved = None

    def restore(self) -> None:
        self._unsaved = None
        self._info()
        self._session.ask(Command.RESTORE, work=_SAVING)

    def pull(self) -> Model:
        notes = self.notes()
        packed = self._session.read(Space.MODEL, self._session.greeting.size, "Reading the model")
        require(
            zlib.crc32(packed) == self._session.greeting.checksum,
            "the model changed while it was read",
        )
        return blob.unpack(packed, notes)

    def _info(self) -> Greeting:
        """A board that was reset between two tasks must not use an older model unnoticed."""
        info = self._session.info()
        if self._unsaved not in (None, info.checksum) and (info.saved or not info.size):
            self._unsaved = None
            raise DeviceError(CAUSES[Status.NO_SESSION], Status.NO_SESSION)
        return info

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self._unsaved = None
        yield
        self._unsaved = self._session.info().checksum

    def _header(self) -> blob.Header:
        if not self._info().size:
            raise DeviceError(CAUSES[Status.NO_MODEL], Status.NO_MODEL)
        return blob.header_of(self._session.read(Space.MODEL, blob.HEADER.size))

    def _classify(self, stage: str, job: Job, notes: Notes, records: NDArray[Any]) -> NDArray[Any]:
        return np.array(notes.head.labels)[self._session.classify(stage, job, records)]


def _records(notes: Notes, X: Any, y: Any = None) -> NDArray[np.uint8]:
    """Each sample's bytes, and then its class if there is one."""
    samples = notes.inputs.convert(X)
    records = samples.astype(samples.dtype.newbyteorder("<")).view(np.uint8)
    if y is None:
        return records
    require(np.shape(y) == (len(samples),), f"{len(samples):,} samples need as many labels")
    return np.column_stack([records, notes.head.indices(y).astype(np.uint8)])
