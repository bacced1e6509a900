"""The host's side of the cores behind the UART shell. `Device` says what each method does."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.device.link import DeviceError
from edgeferns.device.session import Session, beginning
from edgeferns.emit.shell import LONGEST_RECORD, require_few_classes
from edgeferns.errors import require
from edgeferns.model import Model, ValueHead
from edgeferns.model.logic import image
from edgeferns.model.logic.circuit import Circuit
from edgeferns.protocol.notes import Notes, schema_hash
from edgeferns.protocol.table import CAUSES, Job, Space, Status


def core_exchange(session: Session, packet: bytes, work: float = 0) -> bytes:
    """Send the core a packet, and return its answer, which must fit one frame."""
    require(
        len(packet) <= LONGEST_RECORD,
        f"the job takes {len(packet):,} bytes, and a board takes {LONGEST_RECORD:,}",
    )
    read = session.reads(Space.ANSWER, session.greeting.payload)
    requests = (beginning(Job.CORE, len(packet)), *session.data(packet), *read)
    *_, answer = session.exchange(requests, work)
    return answer


class _Predictor(ABC):
    """A core knows no names or labels and takes no raw values, so the host needs its model."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._model: Model | None = None

    @abstractmethod
    def _hash(self) -> int: ...

    @abstractmethod
    def _records(self, model: Model, X: Any) -> NDArray[np.uint8]: ...

    @abstractmethod
    def _answer_layout(self, model: Model) -> tuple[int, int]:
        """The bytes before the scores, and in each of them."""

    def use_names_of(self, model: Model) -> None:
        require(self._held_hash() == model.hash, "the board holds another model than this one")
        self._model = model

    def notes(self) -> Notes:
        return Notes.of(self._held())

    def predict(self, X: Any) -> NDArray[Any]:
        model = self._held()
        if isinstance(model.head, ValueHead):
            return model.head.predict(self.scores(X))
        return self._session.classify(
            "Predicting", Job.PREDICT, self._records(model, X), model.head
        )

    def scores(self, X: Any) -> NDArray[np.int32]:
        model = self._held()
        start, size = self._answer_layout(model)
        end = start + size * model.head.n_scores
        answers = self._session.answers(self._records(model, X), end)
        return answers[:, start:].copy().view(f"<i{size}").astype(np.int32)

    def _held_hash(self) -> int:
        if not self._session.info().size:
            raise DeviceError(CAUSES[Status.NO_MODEL], Status.NO_MODEL)
        return self._hash()

    def _held(self) -> Model:
        held = self._held_hash()
        require(
            self._model and self._model.hash == held,
            "an FPGA keeps no names, labels or encoder, so give its model too: "
            "`predict MODEL DATA`, or `--names MODEL` not to load it again",
        )
        assert self._model
        return self._model


class LoadableCore(_Predictor):
    def load(self, model: Model) -> None:
        self._session.info()
        require_few_classes(model)
        packet = self._info().core.load_packet(model)
        self._session.stream("Loading", Job.LOAD, packet, len(packet), schema_hash(model.inputs))
        self._model = model

    def describe(self) -> str:
        core = self._info().core
        return (
            f"inference, for {core.features:,} codes, {core.nodes:,} node words, "
            f"{core.ferns:,} ferns and {core.table_kib:,} KiB of tables"
        )

    def _info(self) -> image.CoreInfo:
        return image.read_info(core_exchange(self._session, bytes([image.Command.INFO])))

    def _hash(self) -> int:
        return self._info().hash

    def _records(self, model: Model, X: Any) -> NDArray[np.uint8]:
        packets = np.frombuffer(b"".join(image.predict_packets(model, X)), np.uint8)
        return packets.reshape(-1, 1 + model.encoder.n_codes(model.inputs))

    def _answer_layout(self, model: Model) -> tuple[int, int]:
        return 3 if model.labels else 7, 4


class BuiltInModel(_Predictor):
    """The parallel core."""

    def load(self, model: Model) -> None:
        require(
            self._held_hash() == model.hash,
            "the board has another model built in; flash it anew, or with --core inference",
        )
        self._model = model

    def describe(self) -> str:
        return "parallel, with its model built in"

    def _hash(self) -> int:
        return self._session.greeting.checksum

    def _records(self, model: Model, X: Any) -> NDArray[np.uint8]:
        return Circuit(model).format.pack(X)

    def _answer_layout(self, model: Model) -> tuple[int, int]:
        circuit = Circuit(model)
        return circuit.class_bytes, circuit.score_bytes
