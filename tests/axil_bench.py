"""The AXI-Lite wrapper under an independent bus master. Packets come from the core's own bench."""

import itertools
import os
import random
import runpy

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp

SEND, END, TAKE, STATE = 0, 4, 8, 12
CORE = runpy.run_path(os.environ["CORE_BENCH"])
IMAGE, VECTORS = CORE["IMAGES"][0], CORE["VECTORS"][0]


async def start(dut, stalls):
    Clock(dut.clk, 10, "ns").start()
    dut.rst.value = 1
    cpu = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), dut.clk, dut.rst)
    writes, reads = cpu.write_if, cpu.read_if
    channels = writes.aw_channel, writes.w_channel, writes.b_channel
    for channel in (*channels, reads.ar_channel, reads.r_channel):
        channel.set_pause_generator(random.random() < stalls for _ in itertools.count())
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0
    return cpu


async def send(cpu, packet):
    while packet:
        size = random.randint(1, 4)
        piece, packet = packet[:size], packet[size:]
        place = (SEND if packet else END) + random.randint(0, 4 - len(piece))
        assert (await cpu.write(place, piece)).resp == AxiResp.OKAY


async def receive(cpu):
    reply, word = b"", 0
    while not word >> 9:
        word = await cpu.read_dword(TAKE)
        reply += bytes([word & 255]) * (word >> 8 & 1)
    return reply


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(stalls=[0, 0.5])
async def a_cpu_loads_a_model_and_predicts(dut, stalls):
    cpu = await start(dut, stalls)
    for packet, reply in [(IMAGE, CORE["OK"]), (VECTORS[0][0][:-1], CORE["SHORT"]), *VECTORS[:3]]:
        await send(cpu, packet)
        assert await receive(cpu) == reply


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_wrong_access_gets_an_error_and_changes_nothing(dut):
    cpu = await start(dut, 0.2)
    assert (await cpu.read_dword(STATE), await cpu.read_dword(TAKE)) == (1, 0)
    await send(cpu, CORE["INFO"])
    await ClockCycles(dut.clk, 5)
    assert (await cpu.read_dword(STATE), dut.irq.value) == (2, 1)
    assert (await cpu.write(END, b"\2")).resp == AxiResp.SLVERR
    assert len(await receive(cpu)) == 21
    assert (await cpu.write(TAKE, b"\2")).resp == AxiResp.SLVERR
    assert (await cpu.read(SEND, 4)).resp == AxiResp.SLVERR
    assert (await cpu.read_dword(STATE), dut.irq.value) == (1, 0)
