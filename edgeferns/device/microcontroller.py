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
from edgeferns.device.session import Session, labels_in
from edgeferns.errors import require
from edgeferns.model import AnomalyHead, ClassHead, Model, ValueHead
from edgeferns.model.inputs import INPUT_TYPES
from edgeferns.protocol import blob
from edgeferns.protocol.header import HEADER_BYTES, KINDS, Header, header_of
from edgeferns.protocol.notes import Notes, schema_hash
from edgeferns.protocol.table import CAUSES, Ability, Command, Greeting, Job, Space, Status

_SAVING, _TRAINING = 30, 600  # seconds that a slow board may take


class Firmware:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._notes: tuple[int, Notes] | None = None  # with the schema that they belong to
        self._unsaved: int | None = None  # the checksum of what we left in RAM alone

    def load(self, model: Model) -> None:
        info, packed = self._session.info(), blob.pack(model)
        header = header_of(packed)
        require(
            header.format == 1 or info.abilities & Ability.FORMAT_2,
            f"{info.name} has older firmware than this model needs; flash it anew",
        )
        require(
            not header.window or info.abilities & Ability.WINDOWS,
            f"{info.name}'s firmware was built without window features; "
            "`edgeferns board flash BOARD --windows`, or FERNS_WINDOWS=1 in a sketch, adds them",
        )
        working = header.working_bytes
        fits = len(packed) + working <= info.memory_bytes
        if not fits or len(packed) > info.storage_bytes:
            brief = blob.pack(model, Notes.brief)
            packed = brief if not fits or len(brief) <= info.storage_bytes else packed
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
        shape = header.dtype, header.features, KINDS[header.head]
        require(
            header.schema in (0, schema_hash(model.inputs))
            and shape == (model.inputs.dtype, model.inputs.size, model.head.kind)
            and (header.notes or header.classes == model.head.n_scores),
            "the board's model has other features or classes than the one that should name them",
        )
        self._notes = header.schema, Notes.of(model)

    def notes(self) -> Notes:
        header = self._header()
        notes = blob.notes_of(
            self._session.read(Space.MODEL, max(header.notes_at + header.notes, HEADER_BYTES))
        )
        if not self._notes or self._notes[0] != header.schema:
            return notes
        return replace(self._notes[1], head=notes.head) if header.notes else self._notes[1]

    def predict(self, X: Any) -> NDArray[Any]:
        notes = self.notes()
        if isinstance(notes.head, ValueHead):
            return notes.head.predict(self._scores(notes, X))
        return self._session.classify("Predicting", Job.PREDICT, _records(notes, X), notes.head)

    def scores(self, X: Any) -> NDArray[np.int32]:
        return self._scores(self.notes(), X)

    def learn(self, X: Any, y: Any) -> NDArray[Any]:
        notes = self.notes()
        records = _labelled(notes, X, y)
        with self._changing():
            return self._session.classify("Learning", Job.LEARN, records, notes.head)

    def buffer(self, X: Any, y: Any) -> None:
        records = _labelled(self.notes(), X, y)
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
        size = notes.inputs.size * np.dtype(notes.inputs.dtype).itemsize
        index = 0 if label is None else _indices(notes, [label])[0]
        job = Job.PREDICT if label is None else Job.BUFFER if buffer else Job.LEARN
        job = Job.SCORE if isinstance(notes.head, ValueHead) else job
        self._session.begin(job, size + (label is not None), detail=1)
        while True:
            answer = self._session.ask(Command.SENSE, bytes([index]))
            if isinstance(notes.head, ValueHead):
                yield notes.head.predict(np.frombuffer(answer, "<i4")[None]).item()
            else:
                yield labels_in(answer, notes.head).item() if answer else None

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

    def _header(self) -> Header:
        if not self._info().size:
            raise DeviceError(CAUSES[Status.NO_MODEL], Status.NO_MODEL)
        return header_of(self._session.read(Space.MODEL, HEADER_BYTES))

    def _scores(self, notes: Notes, X: Any) -> NDArray[np.int32]:
        records, size, info = _records(notes, X), 4 * notes.head.n_scores, self._session.greeting
        if size > info.payload or not info.abilities & Ability.FORMAT_2:
            return self._session.answers(records, size).copy().view("<i4")
        width = records.shape[1]
        step = min(info.payload // size * width, info.payload)  # so that each reply fits a frame
        scores = self._session.stream("Scoring", Job.SCORE, records.tobytes(), width, step=step)
        return np.frombuffer(scores, "<i4").reshape(len(records), size // 4).copy()


def _records(notes: Notes, X: Any) -> NDArray[np.uint8]:
    """Each sample's bytes."""
    samples = notes.inputs.convert(X)
    return samples.astype(samples.dtype.newbyteorder("<")).view(np.uint8)


def _labelled(notes: Notes, X: Any, y: Any) -> NDArray[np.uint8]:
    """Each sample's bytes, and then its class."""
    records = _records(notes, X)
    y = np.ones(len(records), int) if y is None and not notes.head.labels else y
    require(np.shape(y) == (len(records),), f"{len(records):,} samples need as many labels")
    return np.column_stack([records, _indices(notes, y).astype(np.uint8)])


def _indices(notes: Notes, labels: Any) -> NDArray[np.intp]:
    if isinstance(notes.head, ClassHead):
        return notes.head.indices(labels)
    require(isinstance(notes.head, AnomalyHead), "a regressor cannot learn on a board")
    require(np.all(np.asarray(labels) == 1), "a detector learns only normal samples, labelled 1")
    return np.zeros(len(labels), np.intp)
