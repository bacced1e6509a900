"""Finding and opening a serial port."""

import errno
import time
from collections.abc import Callable, Iterator

import serial
from serial.tools.list_ports import comports

from edgeferns.device.boards import all_boards
from edgeferns.device.link import DeviceError
from edgeferns.errors import EdgefernsError, require

BAUD = 115_200


def find_port() -> str:
    """The one USB serial port, or the one that a known board has. Nothing is sent to find out."""
    ports = {port.device: f"{port.vid:04x}:{port.pid:04x}" for port in comports() if port.vid}
    known = {identity for board in all_boards() for identity in board.usb}
    likely = sorted([name for name in ports if ports[name] in known] or ports)
    require(likely, "no USB serial port was found; plug the board in, or give --port or --emulate")
    require(len(likely) == 1, f"there are several ports ({', '.join(likely)}); choose with --port")
    return likely[0]


def open_port(url: str, baud: int) -> serial.SerialBase:
    """For this program alone: two that share a port would steal each other's replies."""
    try:
        return serial.serial_for_url(url, baud, timeout=0.01, write_timeout=5, exclusive=True)
    except (serial.SerialException, ValueError) as error:
        causes = {
            errno.ENOENT: "there is no such port",
            errno.EACCES: "permission denied; on Linux, join the group that owns it, often dialout",
            errno.EAGAIN: "another program is using it",
            errno.EBUSY: "another program is using it",
        }
        cause = causes.get(getattr(error, "errno", 0), error)
        raise EdgefernsError(f"cannot open the port {url}: {cause}") from None


def printed_lines(
    port: serial.SerialBase, deadline: float, heard: list[str], wanted: Callable[[str], object]
) -> Iterator[str]:
    """The `wanted` lines that a board prints. All whole lines go to `heard`."""
    partial, started, last = b"", False, time.monotonic()
    while time.monotonic() - last < deadline:
        try:
            *lines, partial = (partial[-(2**16) :] + port.read(port.in_waiting or 1)).split(b"\n")
        except OSError as error:
            raise DeviceError.lost(port, error) from None
        for line in (line.decode(errors="replace").strip() for line in lines):
            if started or not wanted(line):  # the first may have lost its first digits
                heard.extend(filter(None, [line]))
                if wanted(line):
                    yield line
                    last = time.monotonic()
            started = True
    raise DeviceError(f"no line of numbers from {port.name} in {deadline:g} s; check the baud rate")
