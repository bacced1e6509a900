"""Requests over a line that loses bytes: each takes effect once, and replies come in order."""

import random
import struct
import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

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


class Link:
    """Keeps a window of requests on their way, so that the line is busy while the board works."""

    def __init__(self, port: serial.SerialBase, deadline: float) -> None:
        self.port, self._deadline = port, deadline
        self._sequence = random.randrange(256)  # unlike that of a program that ran before
        self._window, self._round_trip = 1, 0.05
        self._chunks, self._partial = deque[bytes](), b""
        self._heard = self._understood = False

    def greet(self) -> Greeting:
        """Start a session, which ends whatever the last one left half done."""
        self._window = 1
        reply = self.ask(Command.HELLO)
        if reply[:1] != bytes([VERSION]):
            raise DeviceError(
                f"the board does not speak version {VERSION} of the protocol; reflash it"
            )
        try:
            greeting = Greeting.unpack(reply)
        except struct.error:
            raise DeviceError("the board's greeting is too short") from None
        self._window = greeting.window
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
        sent: dict[int, tuple[bytes, float]] = {}  # by sequence number, oldest first
        replies: dict[int, Frame] = {}
        awaited, troubled, retries = 0, False, 0  # each frame gets one reply, be it a refusal
        progressed = time.monotonic()
        self._heard = self._understood = False
        while True:
            if not troubled:
                for command, payload in islice(requests, self._window - len(sent)):
                    self._sequence = (self._sequence + 1) % 256
                    line = frames.encode(Frame(self._sequence, command, payload))
                    self.port.write(line)
                    sent[self._sequence], awaited = (line, time.monotonic()), awaited + 1
            if not sent:
                return
            if time.monotonic() - progressed > patience:
                raise self._given_up(patience)

            chunk = self._next_chunk(
                max(3 * self._round_trip, min(_SHORTEST_WAIT * 1.5**retries, _LONGEST_WAIT))
            )
            reply = frames.decode(chunk) if chunk else None
            self._understood |= reply is not None and reply.kind >= Status.OK
            if reply and reply.kind >= Status.OK and reply.kind != Status.RESEND:
                if reply.sequence not in sent:
                    continue  # a second answer to a request that was sent twice
                replies[reply.sequence] = reply
            awaited = awaited - 1 if chunk else 0
            troubled |= next(iter(sent)) not in replies
            while (oldest := next(iter(sent), None)) in replies:
                progressed, reply = time.monotonic(), replies.pop(oldest)
                taken = progressed - sent.pop(reply.sequence)[1]
                if patience == self._deadline and not troubled:
                    self._round_trip += (min(taken, _LONGEST_WAIT) - self._round_trip) / 4
                retries = 0
                if reply.kind != Status.OK:
                    cause = CAUSES.get(reply.kind, f"the board answered {reply.kind:#x}")  # type: ignore[call-overload]
                    raise DeviceError(cause, reply.kind)
                yield reply.payload
                progressed = time.monotonic()
            if troubled and awaited <= 0:
                missing = [number for number in sent if number not in replies]
                self.port.write(b"".join(sent[number][0] for number in missing))
                sent |= {number: (sent[number][0], time.monotonic()) for number in missing}
                awaited, troubled, retries = len(missing), False, retries + (not chunk)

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
