"""The protocol's one table, from which the C and Verilog constants are rendered.

docs/protocol.md gives each command's payload.
"""

import struct
from dataclasses import astuple, dataclass
from enum import IntEnum, IntFlag
from typing import Any, Self

VERSION = 1


class Command(IntEnum):
    HELLO = 1
    BEGIN = 2
    DATA = 3
    READ = 4
    SAVE = 5
    RESTORE = 6
    SENSE = 7
    TRAIN = 8


class Job(IntEnum):
    """What the records in DATA are for."""

    LOAD = 1
    PREDICT = 2
    LEARN = 3
    BUFFER = 4
    CORE = 5
    SCORE = 6


class Space(IntEnum):
    """What READ reads."""

    MODEL = 0
    ANSWER = 1
    SAMPLE = 2


class Ability(IntFlag):
    FIRMWARE = 1  # runs blobs, learns, and trains ExtraFerns
    INFERENCE_CORE = 2
    GINI_CORE = 4
    PURITY_CORE = 8
    FORMAT_2 = 16  # the firmware opens blobs of that format, and knows the job SCORE
    WINDOWS = 32  # and computes window features


class Status(IntEnum):
    """The top bit tells a reply from an echoed request."""

    OK = 0x80
    RESEND = 0x81
    NO_SESSION = 0x82
    BAD_COMMAND = 0x83
    TOO_LARGE = 0x84
    BAD_MODEL = 0x85
    NO_MODEL = 0x86
    WRONG_SAMPLE = 0x87
    BAD_LABEL = 0x88
    NO_LEARNER = 0x89
    FULL = 0x8A
    STORAGE_FAILED = 0x8B
    NOTHING_SAVED = 0x8C
    NO_SENSOR = 0x8D
    DAMAGED = 0x8E


ENUMERATIONS = (Command, Job, Space, Ability, Status)

CAUSES: dict[int, str] = {
    Status.NO_SESSION: "the board was reset; it has the model that it last saved",
    Status.BAD_COMMAND: "the board does not take this command",
    Status.TOO_LARGE: "the model is too large for the board",
    Status.BAD_MODEL: "the board finds the model malformed",
    Status.NO_MODEL: "the board holds no model; load one first",
    Status.WRONG_SAMPLE: "the samples' features or type are not those of the board's model",
    Status.BAD_LABEL: "the board's model has no such class",
    Status.NO_LEARNER: "the board's model cannot learn; OnlineFernClassifier(base=model) can",
    Status.FULL: "the board has no room for more samples",
    Status.STORAGE_FAILED: "the board could not write its storage; the earlier model is intact",
    Status.NOTHING_SAVED: "the board has no saved model",
    Status.NO_SENSOR: "the board's firmware has no sensor",
    Status.DAMAGED: "the model arrived damaged",
}

_GREETING = struct.Struct("<BBBBIIIIIIBBH")


@dataclass(frozen=True)
class Greeting:
    """The reply to HELLO."""

    version: int
    abilities: int
    payload: int  # the most bytes in one frame's payload, each way
    window: int  # requests that may be unanswered at a time
    memory_bytes: int  # for the model, its working space and buffered samples
    model_bytes: int  # of those, what a learner should take
    storage_bytes: int  # the largest model that can be saved
    size: int  # of the model that the board holds; 0 if none
    schema: int
    checksum: int
    saved: int  # whether that model is the one in storage
    sensor_input: int  # an index of INPUT_TYPES
    sensor_features: int  # 0 if there is no sensor
    name: str

    def pack(self) -> bytes:
        return _GREETING.pack(*astuple(self)[:-1]) + self.name.encode("ascii", "replace")[:16]

    @classmethod
    def unpack(cls, reply: bytes) -> Self:
        fields: tuple[Any, ...] = (
            *_GREETING.unpack_from(reply),
            reply[_GREETING.size :].decode("ascii", "replace"),
        )
        return cls(*fields)
