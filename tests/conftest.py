import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

os.environ["SCIPY_ARRAY_API"] = "1"  # or scikit-learn skips one of its estimator checks


@pytest.fixture(scope="session")
def tool():
    """Give a program's name back if it is installed. Otherwise skip, or in CI, fail."""

    def find(name):
        if not shutil.which(name):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return name

    return find


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run the command line in a scratch folder, and return (exit status, output, errors)."""
    from edgeferns.cli import main

    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["edgeferns", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        code = stop.value.code
        return (1, out, f"{err}{code}\n") if isinstance(code, str) else (code or 0, out, err)

    return call


@pytest.fixture
def run(tmp_path):
    """Run a program in the scratch folder. It must succeed; its output is returned."""

    def call(*command, **options):
        result = subprocess.run(
            list(map(str, command)), cwd=tmp_path, capture_output=True, timeout=400, **options
        )
        assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
        return (result.stdout + result.stderr).decode(errors="replace")

    return call


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def native_program(tool, tmp_path_factory):
    """The firmware built for this computer: its command, and its folder."""
    from edgeferns.device.boards import find_board
    from edgeferns.device.emulator import prepare

    tool("cc")
    return prepare(find_board("native"), tmp_path_factory.mktemp("native"))


@pytest.fixture(scope="session")
def native(native_program):
    """A device that all tests share, so each loads its own model."""
    from edgeferns.device import Device
    from edgeferns.device.emulator import serial_port_of

    with serial_port_of(*native_program) as port, Device(port, deadline=30) as device:
        yield device
