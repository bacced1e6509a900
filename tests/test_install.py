"""The built wheel, in a fresh environment outside the checkout, with no extras and no compiler."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_runs_the_demo_and_names_what_it_skips(run, tmp_path):
    run(
        sys.executable, "-m", "build", "--outdir", "dist", ROOT
    )  # the wheel is built from the sdist
    run(sys.executable, "-m", "venv", "env")
    programs = tmp_path / "env" / "bin"
    run(programs / "pip", "install", "--no-compile", *tmp_path.glob("dist/*.whl"))
    out = run(programs / "edgeferns", "demo", env=os.environ | {"PATH": str(programs)})
    assert (out.count("skipped"), "accuracy" in out, "mcu" in out) == (2, True, True)
    assert "native" in run(programs / "edgeferns", "device", "--emulate", "native", "info")
    assert "wrote" in run(programs / "edgeferns", "core", "gini", "-o", "core")
    run("cc", "edgeferns-demo/digits_example.c", "-o", "example")
    assert "self-test passed" in run("./example")
