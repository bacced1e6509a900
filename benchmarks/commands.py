"""CPU time and memory of the commands on synthetic files, beside pandas reading the same file.

python -m benchmarks.commands [NAME ...]
"""

import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from edgeferns.data.examples import gestures

_PANDAS = """
import pathlib, sys, pandas
path = pathlib.Path(sys.argv[1])
[pandas.read_csv(file) for file in (path.iterdir() if path.is_dir() else [path])]
"""
_MICROPYTHON = """
import gc, time
gc.collect()
before = gc.mem_alloc()
import m
stream = m.Stream() if hasattr(m, "Stream") else None
gc.collect()
held, x, count = gc.mem_alloc() - before, [i % 7 for i in range(len(m.FEATURES))], 0
start = time.ticks_us()
while count < 200:
    count += (stream.push(x) if stream else m.predict(x)) is not None
print("%d us, %.1f KiB" % (time.ticks_diff(time.ticks_us(), start) / count, held / 1024))
"""


def table(rows: int, columns: int, classes: int, path: Path) -> list[str]:
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    X = rng.normal(size=(classes, columns))[y] + rng.normal(size=(rows, columns))
    frame = pd.DataFrame(X.round(3)).add_prefix("f").assign(label=[f"c{each}" for each in y])
    frame.to_csv(path, index=False)
    return []


def long_log(path: Path) -> list[str]:
    log, rng = gestures()["gestures.csv"], np.random.default_rng(0)
    whole = pd.concat(log.assign(person=log.person + 8 * copy) for copy in range(34))
    whole[["ax", "ay", "az"]] += rng.integers(-50, 50, (len(whole), 3))
    whole.to_csv(path, index=False)
    return ["--window", "128"]


def folder(path: Path) -> list[str]:
    path.mkdir()
    log = gestures()["gestures.csv"]
    runs = [run for _, run in log.groupby((log.gesture != log.gesture.shift()).cumsum())]
    for index in range(1000):
        run = runs[index % len(runs)][index // len(runs) :][:200]
        run[["time_ms", "ax", "ay", "az"]].to_csv(
            path / f"{run.gesture.iloc[0]}_{index}.csv", index=False
        )
    return ["--window", "64"]


INPUTS: dict[str, Callable[[Path], list[str]]] = {
    "small": partial(table, 1000, 10, 3),
    "rows": partial(table, 1_000_000, 12, 5),
    "columns": partial(table, 1000, 10_000, 4),
    "classes": partial(table, 15_000, 20, 300),
    "log": long_log,
    "folder": folder,
}


def timed(folder: Path, *arguments: str, **environment: str) -> str:
    command, settings = [sys.executable, *arguments], os.environ | environment
    process = subprocess.Popen(command, cwd=folder, env=settings, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:,.0f} MiB"


def measure(name: str, folder: Path) -> dict[str, str]:
    with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts at this process's
        options = pool.submit(INPUTS[name], folder / "data").result()
    commands = {
        "train": ["data", "-o", "m.ferns", "--jobs", "1", *options],
        "predict": ["m.ferns", "data"],
        "evaluate": ["m.ferns", "data"],
        "verify": ["m.ferns", "data"],
        "export": ["m.ferns", "--to", "micropython", "-o", "."],
    }
    figures = {"pandas": timed(folder, "-c", _PANDAS, "data")}
    for command, arguments in commands.items():
        run = partial(timed, folder, "-m", "edgeferns", command, *arguments)
        if name == "small":
            run()
            if command in ("train", "predict"):
                figures[f"first {command}"] = run(NUMBA_CACHE_DIR=str(folder / command))
        figures[command] = run()
    module = (folder / "m.py").read_text()
    for label, text in (
        ("viper", module),
        ("bytecode", module.replace("\n@micropython.viper", "")),
    ):
        (folder / "m.py").write_text(text)
        output = subprocess.check_output(["micropython", "-c", _MICROPYTHON], cwd=folder, text=True)
        figures[f"MicroPython, {label}"] = output.strip()
    return figures


def main() -> None:
    print("--help:", timed(Path(), "-m", "edgeferns", "--help"))
    for name in sys.argv[1:] or INPUTS:
        with TemporaryDirectory() as temporary:
            print(name, measure(name, Path(temporary)), flush=True)


if __name__ == "__main__":
    main()
