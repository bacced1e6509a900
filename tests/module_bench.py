"""cocotb tests of the inference cores' modules, each alone. Each is named after its module."""

import random

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge


def put(dut, **values):
    for name, value in values.items():
        getattr(dut, name).value = value


async def pulse(dut, **values):
    put(dut, **values)
    await RisingEdge(dut.clk)
    put(dut, **dict.fromkeys(values, 0))


async def start(dut, *quiet):
    Clock(dut.clk, 10, "ns").start()
    put(dut, **dict.fromkeys(quiet, 0))
    for _ in range(2):
        await pulse(dut, rst=1)


async def send(dut, valid, ready, items):
    for item in items:
        while random.random() < 0.3:
            await RisingEdge(dut.clk)
        put(dut, **item, **{valid: 1})
        await RisingEdge(dut.clk)
        while not getattr(dut, ready).value:
            await RisingEdge(dut.clk)
        put(dut, **{valid: 0})


async def receive(dut, valid, ready, names, count):
    received = []
    while len(received) < count:
        put(dut, **{ready: random.random() < 0.6})
        await RisingEdge(dut.clk)
        if getattr(dut, valid).value and getattr(dut, ready).value:
            received.append(tuple(int(getattr(dut, name).value) for name in names))
    put(dut, **{ready: 0})
    return received


async def stream(dut, inputs, beats, outputs, count):
    """Push beats through, after a reset that has cut an earlier stream off."""
    await start(dut, "s_axis_tvalid", "m_axis_tready")
    items = [
        {f"s_axis_{name}": value for name, value in zip(inputs, beat, strict=True)}
        for beat in beats
    ]
    await send(dut, "s_axis_tvalid", "s_axis_tready", items[-1:])
    await pulse(dut, rst=1)
    cocotb.start_soon(send(dut, "s_axis_tvalid", "s_axis_tready", items))
    return await receive(
        dut, "m_axis_tvalid", "m_axis_tready", [f"m_axis_{n}" for n in outputs], count
    )


def packed(values, width):
    return sum(value % 2**width << width * at for at, value in enumerate(values))


bench = cocotb.test(timeout_time=200, timeout_unit="us")


@bench
async def skid_or_pipeline(dut):
    words = [(random.getrandbits(8),) for _ in range(200)]
    assert await stream(dut, ["tdata"], words, ["tdata"], 200) == words


@bench
async def gather(dut):
    words = [[random.getrandbits(8) for _ in range(random.choice([1, 2, 3, 3]))] for _ in range(80)]
    ends = [len(word) < 3 or random.random() < 0.5 for word in words]
    beats = [
        (byte, byte & 1, end and at == len(word))
        for word, end in zip(words, ends, strict=True)
        for at, byte in enumerate(word, 1)
    ]
    found = await stream(
        dut, ["tdata", "tuser", "tlast"], beats, ["tdata", "tuser", "tlast", "short"], 80
    )
    for word, end, (data, *flags) in zip(words, ends, found, strict=True):
        assert flags == [word[-1] & 1, end, len(word) < 3]
        assert len(word) < 3 or data == packed(word, 8)


@bench
async def scatter(dut):
    words = [tuple(map(random.getrandbits, (24, 1, 1))) for _ in range(60)]
    beats = [
        (data >> 8 * at & 255, user, last and at == 2)
        for data, user, last in words
        for at in range(3)
    ]
    names = ["tdata", "tuser", "tlast"]
    assert await stream(dut, names, words, names, len(beats)) == beats


@bench
async def table(dut):
    Clock(dut.clk, 10, "ns").start()
    for leaf in range(8):
        for enable in (1, 0):
            put(dut, enable=enable, leaf=leaf if enable else 7 - leaf)
            await RisingEdge(dut.clk)
            await FallingEdge(dut.clk)
            assert dut.row.value == (0x1E >> leaf & 1) + 2 * (0xA7 >> leaf & 1)


@bench
async def argmax(dut):
    await start(dut, "enable")
    taken = []
    for _ in range(300):
        totals, enable = [random.choice([0, 0, 3, 4, 7]) for _ in range(5)], random.random() < 0.7
        put(dut, totals=packed(totals, 3), enable=enable)
        await RisingEdge(dut.clk)
        if len(taken) >= 3:
            assert dut.winner.value == taken[-3].index(max(taken[-3]))
            assert dut.scores.value == packed([total - 4 for total in taken[-3]], 8)
        taken += [totals] * enable


@bench
async def leaves(dut):
    await start(dut, "write_code", "write_word", "start", "leaf_ready")
    codes = [random.choice([0, 255, random.getrandbits(8)]) for _ in range(16)]
    for address, code in enumerate(codes):
        await pulse(dut, write_code=1, code_address=address, code_data=code)
    words, expected = [], []
    for fern in range(20):
        leaf, depth = 0, random.randint(1, 4)
        for level in range(depth):
            total, count = 0, random.choice([1, 1, 3])
            for term in range(count):
                first, second, negate, constant = map(random.getrandbits, (4, 4, 1, 9))
                worth = codes[first] + (codes[second] ^ 255 * negate)
                constant = min(worth + constant % 2, 511) if count == 1 else constant  # near ties
                total, ends = total + worth - constant, term == count - 1
                flags = packed([negate, ends, ends and level == depth - 1], 1)
                words.append(packed([first, second], 10) | constant << 20 | flags << 29)
            leaf = 2 * leaf + (total >= 0)
        expected.append((leaf, fern == 19))
    for address, word in enumerate(words, 5):
        await pulse(dut, write_word=1, word_address=address, word_data=word)
    put(dut, first_word=5, last_word=4 + len(words))
    for _ in range(2):
        await pulse(dut, start=1)
        assert await receive(dut, "leaf_valid", "leaf_ready", ["leaf", "leaf_last"], 20) == expected


@bench
async def counts(dut):
    await start(dut, "write", "rewind", "leaf_valid", "read_slice")
    for slices in (1, 3):
        tables = [[random.randbytes(4) for _ in range(slices)] for _ in range(30)]
        put(dut, stride=4, last_slice=slices - 1)
        await pulse(dut, rewind=1)
        for byte in b"".join(part for table in tables for part in table):
            await pulse(dut, write=1, data=byte)
        await pulse(dut, rewind=1)
        rows = [random.randrange(4) for _ in tables]
        items = [{"leaf": row, "leaf_last": fern == 29} for fern, row in enumerate(rows)]
        await send(dut, "leaf_valid", "leaf_ready", items)
        await RisingEdge(dut.done)
        for part in range(slices):
            put(dut, read_slice=part)
            await ClockCycles(dut.clk, 3)
            chosen = [table[part][row] for table, row in zip(tables, rows, strict=True)]
            assert dut.counts.value == packed(
                [sum(b >> lane & 1 for b in chosen) for lane in range(8)], 10
            )


@bench
async def scores(dut):
    await start(dut, "start", "score_ready")
    counters, biases = [], []

    async def memories():
        while True:
            await RisingEdge(dut.clk)
            if dut.slice.value.is_resolvable:
                put(dut, counts=packed(counters[8 * int(dut.slice.value) :][:8], 10))
            if dut.bias_class.value.is_resolvable:
                put(dut, bias=packed(biases[int(dut.bias_class.value) :][:1], 32))

    cocotb.start_soon(memories())
    for bits, shift, choices in ((1, 0, [7]), (2, 3, [0, 1023]), (8, 1, range(1024))):
        counters[:] = [random.choice(choices) for _ in range(5 * bits)]
        biases[:] = [random.choice([-(2**29), 9]) if at % 2 else 9 for at in range(5)]
        weighed = [count << bits - 1 - at % bits + shift for at, count in enumerate(counters)]
        expected = [bias + sum(weighed[at * bits :][:bits]) for at, bias in enumerate(biases)]
        put(dut, last_class=4, bits=bits, steps=bits + shift)
        await pulse(dut, start=1)
        found = await receive(
            dut, "score_valid", "score_ready", ["winner", "score", "score_last"], 5
        )
        best = expected.index(max(expected))
        assert found == [(best, score % 2**32, at == 4) for at, score in enumerate(expected)]


@bench
async def answer(dut):
    await start(dut, "wanted", "score_valid", "m_axis_tready")
    info, values = random.randbytes(20), [random.getrandbits(32) for _ in range(3)]
    scored = packed(values, 32).to_bytes(12, "little")
    put(dut, info=packed(info, 8), winner=0x0201, score_last=0)
    for kind, body in enumerate([b"", info, b"\1\2" + scored] * 2):
        put(dut, wanted=1, status=kind, with_info=body == info, with_scores=len(body) == 14)
        items = [{"score": value, "score_last": at == 2} for at, value in enumerate(values)]
        cocotb.start_soon(send(dut, "score_valid", "score_ready", items * (len(body) == 14)))
        names, size = ["m_axis_tdata", "m_axis_tlast"], 1 + len(body)
        packet = cocotb.start_soon(receive(dut, "m_axis_tvalid", "m_axis_tready", names, size))
        await RisingEdge(dut.done)
        put(dut, wanted=0)
        assert await packet == [(byte, at == size) for at, byte in enumerate([kind, *body], 1)]
