"""Requests over a line that loses bytes: each takes effect once, and replies come in order."""

import random
import struct
import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

import serial

from edgeferns.errors import EdgefernsError
from edgeferns.protocol import frames
from edgeferns.protocol.frames import Frame
from edgeferns.protocol.table import CAUSES, VERSION, Command, Greeting, Status

Request = tuple[Command, bytes]

_SHORTEST_WAIT, _LONGEST_WAIT = 0.03, 0.5  # seconds of silence before sending again
_LONGEST_FRAME = 256


class DeviceError(EdgefernsError):
    """The board refused, or could not be reached."""

    def __init__(self, message: str, status: int | None = None, foreign: bool = False) -> None:
        super().__init__(message)
        self.status = status  # its answer, if it gave one
        self.foreign = foreign  # whether it sends something other than the protocol

    @classmethod
    def lost(cls, port: serial.SerialBase, error: OSError) -> "DeviceError":
        return cls(f"lost {port.name}; was it unplugged? ({error})")


class _Window:
    """The requests that are on their way.

    The board answers each frame, be it with a refusal, and runs requests only in their order. So
    after a loss, wait for the answers that are still due, and then send the missing ones again.
    """

    def __init__(self) -> None:
        self.sent: dict[int, tuple[bytes, float]] = {}  # by sequence number, oldest first
        self.broken, self.silences = False, 0
        self._replies: dict[int, Frame] = {}
        self._due = 0

    def add(self, request: Frame) -> bytes:
        self.sent[request.sequence] = frames.encode(request), time.monotonic()
        self._due += 1
        return self.sent[request.sequence][0]

    def take(self, reply: Frame | None, silent: bool) -> list[tuple[Frame, float]]:
        """Note what came. Returns the replies whose turn it now is, with their round trips."""
        if reply and reply.kind >= Status.OK and reply.kind != Status.RESEND:
            if reply.sequence not in self.sent:
                return []  # a second answer to a request that was sent twice
            self._replies[reply.sequence] = reply
        self._due = 0 if silent else self._due - 1
        ready = list(takewhile(self._replies.__contains__, self.sent))
        now = time.monotonic()
        replies = [(self._replies.pop(number), now - self.sent.pop(number)[1]) for number in ready]
        self.broken |= not ready
        self.silences = 0 if ready else self.silences + silent
        return replies

    def repair(self) -> bytes:
        """What to send again, if the time for that has come."""
        if not self.broken or self._due > 0:
            return b""
        missing = {n: line for n, (line, _) in self.sent.items() if n not in self._replies}
        self.sent |= {number: (line, time.monotonic()) for number, line in missing.items()}
        self.broken, self._due = False, len(missing)
        return b"".join(missing.values())


class Link:
    """Keeps a window of requests on their way, so that the line is busy while the board works."""

    def __init__(self, port: serial.SerialBase, deadline: float) -> None:
        self.port, self._deadline = port, deadline
        self._sequence = random.randrange(256)  # unlike that of a program that ran before
        self._width, self._round_trip = 1, 0.05
        self._chunks, self._partial = deque[bytes](), b""
        self._heard = self._understood = False

    def greet(self) -> Greeting:
        """Start a session, which ends whatever the last one left half done."""
        self._width = 1
        reply = self.ask(Command.HELLO)
        if reply[:1] != bytes([VERSION]):
            raise DeviceError(
                f"the board does not speak version {VERSION} of the protocol; reflash it"
            )
        try:
            greeting = Greeting.unpack(reply)
        except struct.error:
            raise DeviceError("the board's greeting is too short") from None
        self._width = greeting.window
        return greeting

    def ask(self, command: Command, payload: bytes = b"", work: float = 0) -> bytes:
        (reply,) = self.exchange([(command, payload)], work)
        return reply

    def exchange(self, requests: Iterable[Request], work: float = 0) -> Iterator[bytes]:
        """Each request's reply. `work` is how many seconds one may take beyond the deadline."""
        try:
            yield from self._exchange(iter(requests), self._deadline + work)
        except OSError as error:
            raise DeviceError.lost(self.port, error) from None

    def _exchange(self, requests: Iterator[Request], patience: float) -> Iterator[bytes]:
        window, progressed = _Window(), time.monotonic()
        self._heard = self._understood = False
        while True:
            for command, payload in islice(
                requests, 0 if window.broken else self._width - len(window.sent)
            ):
                self._sequence = (self._sequence + 1) % 256
                self.port.write(window.add(Frame(self._sequence, command, payload)))
            if not window.sent:
                return
            if time.monotonic() - progressed > patience:
                raise self._given_up(patience)

            wait = min(_SHORTEST_WAIT * 1.5 ** min(window.silences, 9), _LONGEST_WAIT)
            chunk = self._next_chunk(max(wait, 3 * self._round_trip))
            reply = frames.decode(chunk) if chunk else None
            self._understood |= reply is not None and reply.kind >= Status.OK
            for answer, seconds in window.take(reply, silent=not chunk):
                if patience == self._deadline:  # else the board's work is in it
                    self._round_trip += (min(seconds, _LONGEST_WAIT) - self._round_trip) / 4
                if answer.kind != Status.OK:
                    cause = CAUSES.get(answer.kind, f"the board answered {answer.kind:#x}")
                    raise DeviceError(cause, answer.kind)
                yield answer.payload
                progressed = time.monotonic()
            if again := window.repair():
                self.port.write(again)

    def _next_chunk(self, wait: float) -> bytes | None:
        """What stands between the next two zeros, or None if it has not come in time."""
        end = time.monotonic() + wait
        while not self._chunks:
            if time.monotonic() > end:
                return None
            received = self.port.read(self.port.in_waiting or 1)
            self._heard |= bool(received)
            *whole, self._partial = (self._partial[-_LONGEST_FRAME:] + received).split(b"\0")
            self._chunks.extend(filter(None, whole))
        return self._chunks.popleft()

    def _given_up(self, patience: float) -> DeviceError:
        name, advice = self.port.name, "check the port, the baud rate and the firmware"
        if self._understood:
            return DeviceError(f"no progress in {patience:g} s: the line to {name} is too noisy")
        if self._heard:
            message = f"{name} sends something, but not the edgeferns protocol; {advice}"
            return DeviceError(message, foreign=True)
        return DeviceError(f"no answer from {name} in {patience:g} s; {advice}")
