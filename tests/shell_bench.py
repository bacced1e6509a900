"""cocotb tests of the UART shell's modules. Each test's name starts with the module that it tests.

The oracles are zlib and the cobs package. The session and the bridge are tested inside the shell.
"""

import random
import struct
import zlib

import cocotb
from cocotb.clock import Clock
from cocotb.queue import Queue
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge, Timer

from edgeferns.protocol.frames import Frame, decode, encode
from edgeferns.protocol.table import Command, Job, Space, Status

PAYLOAD = 112
test = cocotb.test(timeout_time=2, timeout_unit="ms")


def some_bytes(count):
    return bytes(random.choice([0, 0, 1, 255, random.randrange(256)]) for _ in range(count))


async def start(dut, **inputs):
    for name, value in inputs.items():
        getattr(dut, name).value = value
    Clock(dut.clk, 10, "ns", impl="gpi").start(start_high=False)
    if hasattr(dut, "rst"):
        await pulse(dut, dut.rst, 3)
    await ClockCycles(dut.clk, 2)


async def pulse(dut, signal, clocks=1):
    signal.value = 1
    await ClockCycles(dut.clk, clocks)
    signal.value = 0


async def until(dut, signal):
    await RisingEdge(dut.clk)
    while not signal.value:
        await RisingEdge(signal)
        await RisingEdge(dut.clk)


async def send(dut, data, stretch=1, stop=1):
    for byte in data:
        for level in (0, *(byte >> place & 1 for place in range(8)), stop):
            dut.rx.value = level
            await Timer(round(10_000 * int(dut.CLOCKS.value) * stretch), "ps")
    dut.rx.value = 1


async def receive(dut):
    """One byte, whose bits must hold from their first clock to their last."""
    await FallingEdge(dut.tx)
    levels = []
    for _ in range(10):
        await Timer(5, "ns")
        levels.append(int(dut.tx.value))
        await Timer(10 * int(dut.CLOCKS.value) - 10, "ns")
        assert dut.tx.value == levels[-1]
        await Timer(5 if len(levels) < 10 else 1, "ns")
    assert levels[9]
    return sum(level << place for place, level in enumerate(levels[1:9]))


@test
async def uart_rx_takes_a_skewed_line_and_drops_what_is_no_byte(dut):
    await start(dut, rx=1)
    got, data = bytearray(), some_bytes(20)

    async def listen():
        while True:
            await until(dut, dut.valid)
            got.append(int(dut.data.value))

    cocotb.start_soon(listen())
    for stretch in (0.97, 1, 1.03):
        dut.rx.value = 0  # a glitch
        await ClockCycles(dut.clk, 2)
        dut.rx.value = 1
        await ClockCycles(dut.clk, 20)
        await send(dut, data, stretch)
    await send(dut, b"\x55", stop=0)
    await ClockCycles(dut.clk, 2)
    assert got == 3 * data


@test
async def uart_tx_times_every_bit(dut):
    await start(dut, valid=0)
    data = some_bytes(30)

    async def offer():
        for byte in data:
            dut.data.value, dut.valid.value = byte, 1
            await until(dut, dut.ready)
            dut.valid.value = 0
            await ClockCycles(dut.clk, random.choice([0, 0, 200]))

    cocotb.start_soon(offer())
    assert bytes([await receive(dut) for _ in data]) == data


@test
async def crc_equals_zlibs(dut):
    await start(dut, valid=0, drain=0)
    for size in (1, 4, 30):
        data = some_bytes(size)
        await pulse(dut, dut.clear)
        for drain, byte in (*((0, byte) for byte in data), (1, 77)):
            dut.data.value, dut.drain.value = byte, drain
            await pulse(dut, dut.valid)
            await ClockCycles(dut.clk, 9)
        assert int(dut.crc.value) == (zlib.crc32(data) ^ 0xFFFFFFFF) >> 8


@test
async def requests_pass_only_whole_frames(dut):
    await start(dut, valid=0, m_axis_tready=0)

    async def feed(line):
        for byte in line:
            dut.data.value = byte
            await pulse(dut, dut.valid)
            await ClockCycles(dut.clk, 11)

    async def take():
        packet, last = b"", False
        while not last:
            await ClockCycles(dut.clk, random.randrange(2))
            dut.m_axis_tready.value = 1
            await until(dut, dut.m_axis_tvalid)
            dut.m_axis_tready.value = 0
            packet, last = packet + bytes([int(dut.m_axis_tdata.value)]), dut.m_axis_tlast.value
        return None if dut.m_axis_tuser.value else Frame(*packet[:2], packet[2:])

    frames = [Frame(*some_bytes(2), some_bytes(size)) for size in (0, 1, PAYLOAD, 9, 5)]
    await feed(b"".join(map(encode, frames)))
    assert [await take() for _ in range(4)] == frames[:4]  # the fifth found the queue full

    line = encode(Frame(1, 2, b"abcdef"))
    too_short = b"\x06\x07" + zlib.crc32(b"\x07").to_bytes(4, "little") + b"\0"
    too_long = [encode(Frame(1, 2, bytes(size))) for size in (PAYLOAD + 1, 130, 260)]
    cut, wrong_run = line[:-2] + b"\0", b"\0" + bytes([line[1] + 1]) + line[2:]
    for damaged in (line.replace(b"c", b"x"), cut, wrong_run, b"\1\0", too_short, *too_long):
        await feed(damaged + line)
        assert [await take(), await take()] == [None, decode(line[1:-1])]


@test
async def replies_are_framed_and_kept(dut):
    await start(dut, start=0, put=0, finish=0, again=0, line_ready=0)

    async def order(signal):
        await until(dut, dut.ready)
        await pulse(dut, signal)

    async def sent():
        line = b""
        while len(line) < 2 or line[-1]:
            await ClockCycles(dut.clk, random.randrange(3))
            dut.line_ready.value = 1
            await until(dut, dut.line_valid)
            line, dut.line_ready.value = line + bytes([int(dut.line_data.value)]), 0
        await until(dut, dut.ready)
        return line

    payloads = b"", bytes(PAYLOAD), b"\xff" * PAYLOAD, some_bytes(40)
    kept = [Frame(number, Status.OK, payload) for number, payload in enumerate(payloads)]
    for frame in (*kept, *(Frame(number, Status.RESEND) for number in range(4))):
        dut.number.value, dut.status.value, dut.refusal.value = *frame[:2], frame not in kept
        await order(dut.start)
        for byte in frame.payload:
            dut.data.value = byte
            await order(dut.put)
        await order(dut.finish)
        assert await sent() == encode(frame)
    for frame in kept:
        dut.number.value, dut.refusal.value = frame.sequence, 0
        await order(dut.again)
        assert await sent() == encode(frame)


class Host:
    """At the shell's pins. It also plays a core, which stalls, and answers with 0 and the packet.

    A packet that starts with 255 gets a status of 1.
    """

    def __init__(self, dut):
        self.dut, self.number, self.packets, self.replies = dut, 253, [], Queue()

    @classmethod
    async def of(cls, dut):
        await start(dut, rx=1, m_axis_tready=0, s_axis_tvalid=0)
        host = cls(dut)
        cocotb.start_soon(host._listen())
        cocotb.start_soon(host._core())
        return host

    async def raw(self, line):
        await send(self.dut, line)
        return await self.replies.get()

    async def ask(self, command, payload=b""):
        """The reply's payload, or its status if that is not OK."""
        self.number = (self.number + 1) % 256
        reply = await self.raw(encode(Frame(self.number, command, payload)))
        assert reply.sequence == self.number
        return reply.payload if reply.kind == Status.OK else reply.kind

    async def begin(self, job, length, detail=0):
        return await self.ask(Command.BEGIN, struct.pack("<BII", job, length, detail))

    async def read(self, offset, count, space=Space.ANSWER):
        return await self.ask(Command.READ, struct.pack("<BIB", space, offset, count))

    async def model(self):
        return struct.unpack_from("<III", await self.ask(Command.HELLO), 16)

    async def _listen(self):
        chunk = b""
        while True:
            if byte := await receive(self.dut):
                chunk += bytes([byte])
            elif chunk:
                self.replies.put_nowait(decode(chunk))
                chunk = b""

    async def _core(self):
        dut = self.dut
        while True:
            packet, last = b"", False
            while not last:
                await ClockCycles(dut.clk, random.choice([0, 0, 9]))
                dut.m_axis_tready.value = 1
                await until(dut, dut.m_axis_tvalid)
                dut.m_axis_tready.value = 0
                packet, last = packet + bytes([int(dut.m_axis_tdata.value)]), dut.m_axis_tlast.value
            self.packets.append(packet)
            for place, byte in enumerate([packet[0] == 255, *packet]):
                await ClockCycles(dut.clk, random.randrange(2))
                dut.s_axis_tdata.value, dut.s_axis_tlast.value = int(byte), place == len(packet)
                dut.s_axis_tvalid.value = 1
                await until(dut, dut.s_axis_tready)
                dut.s_axis_tvalid.value = 0


@test
async def session_runs_each_request_once(dut):
    host = await Host.of(dut)
    assert await host.begin(Job.CORE, 1) == Status.NO_SESSION
    await host.ask(Command.HELLO)
    await host.begin(Job.CORE, 1)

    def data(number):
        return encode(Frame(number % 256, Command.DATA, bytes([number % 256])))

    assert await host.raw(data(2)) == Frame(2, Status.RESEND)  # 1 has been lost
    assert await host.raw(data(1)[:-2] + b"\0") == Frame(0, Status.RESEND)
    await send(dut, encode(Frame(1, Status.OK)))  # an echo gets no reply
    numbers = (1, 1, 2, 3, 4, 5, 2, 5, 3)
    await send(dut, b"".join(map(data, numbers)))
    assert [await host.replies.get() for _ in numbers] == [Frame(n, Status.OK) for n in numbers]
    assert await host.raw(data(1)) == Frame(1, Status.RESEND)  # its reply is gone
    assert host.packets == [bytes([number]) for number in range(1, 6)]

    await host.ask(Command.HELLO)
    assert await host.raw(data(host.number - 1)) == Frame(host.number - 1, Status.RESEND)
    await pulse(dut, dut.rst)
    assert await host.ask(Command.DATA) == Status.NO_SESSION


@test
async def bridge_loads_predicts_and_reads(dut):
    host = await Host.of(dut)
    assert await host.model() == (0, 0, 0)
    assert await host.begin(Job.PREDICT, 3) == Status.NO_MODEL
    for size in (6, 7, 260):
        image = b"\1" + some_bytes(size - 5) + b"abcd"
        assert await host.begin(Job.LOAD, size, 0x12345678) == bytes(2)
        for at in range(0, size, PAYLOAD):
            assert await host.ask(Command.DATA, image[at : at + PAYLOAD]) == b""
        assert await host.model() == (size, 0x12345678, 0x64636261)
    assert await host.read(254, 4) == image[253:257]
    assert await host.read(258, PAYLOAD) == image[257:]
    assert [await host.read(offset, 9) for offset in (261, 2**10, 2**16, 2**24)] == [b""] * 4

    await host.begin(Job.PREDICT, 3)
    assert await host.ask(Command.DATA, b"a..b..c") == b"ab"
    assert await host.read(0, 2) == b"\0b"
    assert await host.ask(Command.DATA, b"..\0..") == b"c\0"
    assert await host.ask(Command.DATA, b"d..\xff..e..") == Status.WRONG_SAMPLE
    assert await host.ask(Command.DATA, b"f..") == Status.BAD_COMMAND
    assert host.packets[-2:] == [b"d..", b"\xff.."]


@test
async def bridge_refuses_and_recovers(dut):
    host = await Host.of(dut)
    await host.ask(Command.HELLO)
    refusals = [await host.begin(*job) for job in ((Job.LEARN, 1), (Job.CORE, 0))]
    refusals += [await host.read(0, PAYLOAD + 1), await host.read(0, 1, Space.MODEL)]
    refusals += [await host.ask(command) for command in (Command.SAVE, Command.BEGIN, 0, 127)]
    refusals += [await host.ask(Command.BEGIN, b"\5\1" + bytes(size)) for size in (6, 8, 39)]
    refusals += [await host.ask(Command.READ, b"\1" + bytes(size)) for size in (4, 6)]
    assert set(refusals) == {Status.BAD_COMMAND}
    assert await host.begin(Job.CORE, 2**24 + 1) == Status.TOO_LARGE
    assert not host.packets

    # An image that the core refuses, one that is cut off, and one that lacks only its last byte.
    for image, length in ((b"\xffmage", 5), (b"im", 5), (b"imag", 5)):
        await host.begin(Job.LOAD, 5)
        await host.ask(Command.DATA, b"whole")
        await host.begin(Job.LOAD, length)
        assert await host.ask(Command.DATA, image) == (Status.DAMAGED if 255 in image else b"")
        assert await host.model() == (0, 0, 0)
        assert host.packets[-2] == b"whole" and host.packets[-1].startswith(image)
        assert await host.begin(Job.PREDICT, 3) == Status.NO_MODEL
