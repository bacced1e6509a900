"""Learning on a board beside river's online learners, and what the firmware and the line cost."""

import shutil
import subprocess
import time
from argparse import ArgumentParser
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import serial
from numpy.typing import NDArray

from benchmarks import datasets
from benchmarks.datasets import Data
from benchmarks.report import markdown
from edgeferns import Device, FernClassifier, Model, OnlineFernClassifier
from edgeferns.device.boards import find_board
from edgeferns.device.emulator import emulated
from edgeferns.device.firmware import build_firmware
from edgeferns.emit.c_text import numbers
from edgeferns.files import RESOURCES
from edgeferns.measure.chip import Chip
from edgeferns.measure.tools import ARM_GCC
from edgeferns.protocol import blob

Row = Sequence[object]
_SEEDS = 10
_RIVER_ROWS = 20_000  # beyond, river takes many minutes on images


def _load(folder: Path, name: str) -> Data:
    (data,) = datasets.from_folder(folder, [name])
    return data


def _rivers() -> dict[str, Any]:
    from river import naive_bayes, tree

    return {
        "Hoeffding tree": tree.HoeffdingTreeClassifier(),
        "naive Bayes": naive_bayes.GaussianNB(),
    }


def _river(learner: Any, X: NDArray[Any], y: NDArray[Any] | None, ask: bool) -> NDArray[Any]:
    """Its answer to each row if `ask`, given before it learns the row if there is a `y`."""
    answers = []
    for at, values in enumerate(X):
        row = dict(enumerate(values.tolist()))
        answers.append(learner.predict_one(row) if ask else None)
        if y is not None:
            learner.learn_one(row, y[at])
    return np.array(answers)


def _with_memory(share: float, learner: Any) -> str:
    return f"{100 * share:.1f} in {learner._raw_memory_usage / 1024:,.0f} KiB"


def _twenty_each(y: NDArray[Any], seed: int) -> NDArray[np.intp]:
    order = np.random.default_rng(seed).permutation(len(y))
    return np.concatenate([order[y[order] == label][:20] for label in np.unique(y)])


def _spread(shares: Sequence[float]) -> str:
    return f"{100 * np.mean(shares):.1f} ± {100 * np.std(shares):.1f}"


def _on_microbit(twin: OnlineFernClassifier, data: Data, orders: Any) -> float:
    with Device.emulate("microbit", deadline=30) as device:
        device.load(twin.model_)
        for order in orders:
            device.learn(data.X_train[order], data.y_train[order])
        return round(100 * float(np.mean(device.predict(data.X_test) == data.y_test)), 1)


def from_nothing(folder: Path) -> Iterator[Row]:
    yield "data", "samples", "micro:bit", f"twin, {_SEEDS} seeds", *_rivers()
    for name, passes in (("letter", 5), ("satellite", 5), ("fashion_mnist", 1)):
        data = _load(folder, name)
        X, y = data.X_train, data.y_train
        for few in (False, True):
            shares, board = [], None
            for seed in range(_SEEDS):
                rows = _twenty_each(y, seed) if few else np.arange(len(y))
                twin = OnlineFernClassifier(passes=passes, random_state=seed).start(X[rows], y)
                orders = [rows] if few else list(twin.orders(len(y)))
                if seed == 0:
                    board = _on_microbit(twin, data, orders) if X.shape[1] < 100 else "not run"
                    stream = np.concatenate(orders)[: _RIVER_ROWS if X.shape[1] > 100 else None]
                for order in orders:
                    twin.partial_fit(X[order], y[order])
                shares.append(twin.score(data.X_test, data.y_test))
            peers, asked = [], slice(1000 if X.shape[1] > 100 else None)
            for learner in _rivers().values():
                _river(learner, X[stream], y[stream], ask=False)
                right = _river(learner, data.X_test[asked], None, ask=True) == data.y_test[asked]
                peers.append(_with_memory(right.mean(), learner))
            samples = "20 a class, sorted" if few else f"{passes} pass{'es' * (passes > 1)}"
            yield name, samples, board, _spread(shares), *peers


def new_class(folder: Path) -> Iterator[Row]:
    yield "data", "new class's recall", "others before", "others after"
    for name in ("pendigits", "satellite"):
        data, figures = _load(folder, name), []
        for label in np.unique(data.y_train):
            known, old = data.y_train != label, data.y_test != label
            trained = FernClassifier("8k", random_state=0).fit(
                data.X_train[known], data.y_train[known]
            )
            twin = OnlineFernClassifier(base=trained.model_, random_state=0)
            twin.partial_fit(data.X_train[~known][:20], data.y_train[~known][:20])
            right = twin.predict(data.X_test) == data.y_test
            before = trained.score(data.X_test[old], data.y_test[old])
            figures.append([right[~old].mean(), before, right[old].mean()])
        yield name, *np.round(100 * np.mean(figures, axis=0), 1)


def drift(folder: Path) -> Iterator[Row]:
    with np.load(folder / "gas_drift.npz") as file:
        X, y, batch = (
            np.concatenate([file[f"{n}_train"], file[f"{n}_test"]]) for n in ("X", "y", "batch")
        )
    order = np.random.default_rng(0).permutation(len(y))
    order = order[np.argsort(batch[order], kind="stable")]
    first, later = order[batch[order] == 1], order[batch[order] > 1]
    base = FernClassifier("8k", random_state=0).fit(X[first], y[first]).model_
    twin = OnlineFernClassifier(base=base, random_state=0).start(X[first], y)
    with Device.emulate("microbit", deadline=30) as device:
        device.load(twin.model_)
        answers = [base.predict(X[later]), device.learn(X[later], y[later])]
    peers = []
    for learner in _rivers().values():
        _river(learner, X[first], y[first], ask=False)
        wrong = _river(learner, X[later], y[later], ask=True) != y[later]
        peers.append(_with_memory(wrong.mean(), learner))
    yield "data", "frozen", "micro:bit", *_rivers()
    yield "gas_drift", *(round(100 * np.mean(each != y[later]), 1) for each in answers), *peers


def instructions_for(model: Model, X: NDArray[Any], y: NDArray[Any]) -> tuple[int, int]:
    """The most that a prediction and a learned sample take on a Cortex-M0, over these rows."""
    words = np.frombuffer(blob.pack(model, notes=None), "<u4").tolist()
    samples = model.inputs.convert(X).view(np.uint8)
    records = np.column_stack([y, np.zeros((len(y), 3)), samples]).astype(np.uint8)
    counts = []
    with TemporaryDirectory() as folder:
        source = Path(folder, "main.c")
        shutil.copyfile(Path(__file__).with_name("learning.c"), source)
        source.with_name("blob.inc").write_text(numbers(words))
        firmware = ["-I", *map(str, [RESOURCES / "firmware", *RESOURCES.glob("firmware/*.c")])]
        for learns in (0, 1):
            chip = Chip(source, ARM_GCC, f"-DLEARNS={learns}", *firmware)
            chip.call(1, 0)
            counts.append(chip.footprint(records).most_instructions)
    return counts[0], counts[1]


def instructions(folder: Path) -> Iterator[Row]:
    yield "data", "a prediction", "a learned sample", "ratio"
    for name in ("letter", "satellite", "fashion_mnist", "magic"):
        data = _load(folder, name)
        twin = OnlineFernClassifier(random_state=0).start(data.X_train, data.y_train)
        rows = np.random.default_rng(0).permutation(len(data.y_train))[: 30 * len(twin.classes_)]
        counting = twin.model_
        ruled = twin.partial_fit(data.X_train[rows], data.y_train[rows]).model_
        both = [
            instructions_for(m, data.X_test[:300], data.y_test[:300]) for m in (counting, ruled)
        ]
        predict, learn = np.max(both, axis=0)
        yield name, f"{predict:,}", f"{learn:,}", round(learn / predict, 2)


def flash(folder: Path) -> Iterator[Row]:
    yield "board", "flash", "static RAM"
    for name in ("microbit", "stm32f4", "hifive1", "uno"):
        with TemporaryDirectory() as temporary:
            build_firmware(find_board(name), Path(temporary))
            sizes = subprocess.check_output(["arm-none-eabi-size", "firmware.elf"], cwd=temporary)
        text, data, bss = map(int, sizes.split()[6:9])
        yield name, f"{text + data:,}", f"{data + bss:,}"


class SlowLine:
    """A port with the timing of 115,200 baud behind a USB adapter, to a board that never lags."""

    def __init__(self, url: str, latency: float) -> None:
        self._port, self.name, self._latency = serial.serial_for_url(url, timeout=5), url, latency
        self._due: deque[tuple[float, bytes]] = deque()
        self.sent, self._free_at, self.in_waiting = 0, 0.0, 0

    def write(self, frame: bytes) -> None:
        self.sent += len(frame)
        self._free_at = max(self._free_at, time.monotonic() + self._latency) + len(frame) / 11_520
        self._port.write(frame)
        for _ in range(frame.count(0) // 2):
            reply = self._port.read(1) + self._port.read_until(b"\0")
            self._due.append((self._free_at + len(reply) / 11_520 + self._latency, reply))

    def read(self, _: int) -> bytes:
        wait = self._due[0][0] - time.monotonic() if self._due else 1
        time.sleep(min(max(wait, 0), 0.01))
        return self._due.popleft()[1] if wait <= 0.01 else b""


def line(folder: Path) -> Iterator[Row]:
    yield "board", "framing, %", "busy at 1 ms, %", "busy at 8 ms, %"
    data = _load(folder, "satellite")
    X, y = data.X_train[:1500], data.y_train[:1500]
    model = OnlineFernClassifier(700, random_state=0).start(X, y).model_
    for name in ("microbit", "uno"):
        busy = []
        with emulated(find_board(name)) as port:
            Device(port, deadline=30).close()  # it has started
            time.sleep(0.5)  # and has answered the greetings that were sent meanwhile
            for latency in (0.001, 0.008):
                slow = SlowLine(port, latency)
                device = Device(slow)
                device.load(model)
                slow.sent, start = 0, time.monotonic()
                device.learn(X, y)
                busy.append(round(100 * slow.sent / 11_520 / (time.monotonic() - start)))
        yield name, round(100 * (slow.sent / (X.size + len(y)) - 1), 1), *busy


_ALL = (from_nothing, new_class, drift, instructions, flash, line)
PARTS: dict[str, Callable[[Path], Iterator[Row]]] = {part.__name__: part for part in _ALL}


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.boards", description=__doc__)
    parser.add_argument("folder", type=Path, help="of .npz files")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    for part in options.parts:
        print(f"\n{part}\n\n{markdown(list(PARTS[part](options.folder)))}", flush=True)


if __name__ == "__main__":
    main()
