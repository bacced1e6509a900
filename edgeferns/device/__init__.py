"""Boards: building their firmware, emulating them, and talking to them over a serial port."""

from edgeferns.device.device import Device
from edgeferns.device.link import DeviceError

__all__ = ["Device", "DeviceError"]
