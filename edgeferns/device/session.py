"""The requests that every kind of board takes."""

import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.device.link import Link, Request
from edgeferns.model import Head
from edgeferns.protocol.table import Command, Greeting, Job, Space

Progress = Callable[[str, float], None]  # a stage's name, and the share of it that is done


class Session:
    def __init__(self, link: Link, progress: Progress | None) -> None:
        self._link, self._saves = link, True
        self.ask, self.exchange = link.ask, link.exchange
        self.progress = progress or (lambda stage, share: None)
        self.info()

    def info(self) -> Greeting:
        """Ask the board what it is and holds. Every task starts with this."""
        greeting = self._link.greet()
        self.greeting = greeting if self._saves else replace(greeting, storage_bytes=0)
        return self.greeting

    def classify(
        self, stage: str, job: Job, records: NDArray[np.uint8], head: Head
    ) -> NDArray[Any]:
        return labels_in(self.stream(stage, job, records.tobytes(), records.shape[1]), head)

    def answers(self, records: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
        """The first `size` bytes of the board's answer to each sample."""
        self.begin(Job.PREDICT, records.shape[1])
        requests = (
            request
            for record in self.counted("Scoring", records, len(records))
            for request in (*self.data(record.tobytes()), *self.reads(Space.ANSWER, size))
        )
        replies = np.frombuffer(b"".join(self.exchange(requests)), np.uint8)
        return replies.reshape(len(records), 1 + size)[:, 1:]

    def begin(self, job: Job, record_bytes: int, detail: int = 0) -> None:
        self.ask(*beginning(job, record_bytes, detail))

    def stream(
        self, stage: str, job: Job, data: bytes, record_bytes: int, detail: int = 0, step: int = 0
    ) -> bytes:
        self.begin(job, record_bytes, detail)
        count = -(-len(data) // (step or self.greeting.payload))
        return b"".join(self.counted(stage, self.exchange(self.data(data, step)), count))

    def read(self, space: Space, size: int, stage: str = "") -> bytes:
        requests = list(self.reads(space, size))
        replies = self.exchange(requests)
        return b"".join(self.counted(stage, replies, len(requests)) if stage else replies)

    def data(self, data: bytes, step: int = 0) -> Iterator[Request]:
        """Frames are filled to the brim, or with `step` bytes, wherever the records end."""
        step = step or self.greeting.payload
        return ((Command.DATA, data[at : at + step]) for at in range(0, len(data), step))

    def reads(self, space: Space, size: int) -> Iterator[Request]:
        step = self.greeting.payload
        for at in range(0, size, step):
            yield Command.READ, struct.pack("<BIB", space, at, min(step, size - at))

    def counted(self, stage: str, items: Iterable[Any], count: int) -> Iterator[Any]:
        for done, item in enumerate(items):
            self.progress(stage, done / count)
            yield item
        self.progress(stage, 1)


def labels_in(reply: bytes, head: Head) -> NDArray[Any]:
    """A board answers each sample with its class's index, or with 1 for an anomaly."""
    return np.array(head.labels or (1, -1))[np.frombuffer(reply, np.uint8)]


def beginning(job: Job, record_bytes: int, detail: int = 0) -> Request:
    return Command.BEGIN, struct.pack("<BII", job, record_bytes, detail)
