"""Files to try the commands on. The sensor logs are synthetic: sums of sines and noise."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Files = dict[str, pd.DataFrame]

# Turns a second, and the swing along each axis in thousandths of g. Imaginary is a quarter late.
_GESTURES = {
    "rest": (1.0, (15, 15, 15)),
    "wave": (1.8, (600, 120, 80)),
    "circle": (1.5, (450, 400j, 80)),
    "chop": (1.9, (150, 100, 650)),
    "shake": (4.5, (700, 300, 250)),
}
_FAN_TURNS = 47  # a second


def gestures() -> Files:
    """An accelerometer at 50 Hz in the hands of eleven people, each with their own grip."""
    rng, logs = np.random.default_rng(0), []
    for person in range(1, 12):
        grip = np.linalg.qr(np.eye(3) + rng.normal(0, 0.2, (3, 3)))[0]
        grip *= np.sign(grip.diagonal())
        names = rng.permutation(2 * list(_GESTURES))
        moves = [_gesture(rng, name) for name in names]
        log = _log((np.vstack(moves) + np.array([0, 0, 1000])) @ grip, 20, ("ax", "ay", "az"))
        log.insert(1, "person", person)
        logs.append(log.assign(gesture=np.repeat(names, list(map(len, moves)))))
    return {"gestures.csv": pd.concat(logs[:8]), "gestures-test.csv": pd.concat(logs[8:])}


def vibration() -> Files:
    """An accelerometer at 1 kHz on a fan: healthy, on another mounting, and then with faults."""
    rng, states = np.random.default_rng(0), ("normal", "imbalance", "normal", "bearing")
    first, moved = np.array([300, 200j, 60]), np.array([160, 330j, 140])
    test = np.vstack([_fan(rng, 5000, moved, state) for state in states])
    return {
        "vibration-normal.csv": _log(_fan(rng, 60_000, first, "normal"), 1, "xyz"),
        "vibration-moved.csv": _log(_fan(rng, 60_000, moved, "normal"), 1, "xyz"),
        "vibration-test.csv": _log(test, 1, "xyz").assign(state=np.repeat(states, 5000)),
    }


def digits() -> Files:
    """The handwritten 8x8 digits that come with scikit-learn."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    frame = load_digits(as_frame=True).frame.astype("uint8").rename(columns={"target": "digit"})
    parts = train_test_split(frame, stratify=frame.digit, random_state=0)
    return dict(zip(("digits.csv", "digits-test.csv"), parts, strict=True))


EXAMPLES: dict[str, Callable[[], Files]] = {f.__name__: f for f in (gestures, vibration, digits)}


def _gesture(rng: np.random.Generator, name: str) -> NDArray[np.float64]:
    (turns, swing), count = _GESTURES[name], int(rng.integers(300, 450))
    phase = _phase(rng, count, turns * rng.uniform(0.75, 1.3) / 50, 0.3)
    size = rng.uniform(0.5, 1.4) * np.array(swing)
    return np.real(np.outer(phase + 0.2 * phase**2, size)) + rng.normal(0, 60, (count, 3))


def _fan(
    rng: np.random.Generator, count: int, swing: NDArray[np.complex128], state: str
) -> NDArray[np.float64]:
    phase = _phase(rng, count, _FAN_TURNS / 1000, 0.05)
    load = 1 + 0.08 * np.sin(np.arange(count) / 700 + rng.uniform(0, 7))
    shaft = load * (1.7 if state == "imbalance" else 1) * phase + 0.25 * phase**5
    # A pitted bearing rings each time that a ball passes the pit.
    since = np.arange(count) % 11
    ringing = (state == "bearing") * 150 * np.exp(-since / 3) * np.sin(2.3 * since)
    return np.real(np.outer(shaft, swing)) + ringing[:, None] + rng.normal(0, 25, (count, 3))


def _phase(
    rng: np.random.Generator, count: int, turns: float, unrest: float
) -> NDArray[np.complex128]:
    return np.exp(2j * np.pi * (rng.random() + np.cumsum(turns * rng.normal(1, unrest, count))))


def _log(readings: NDArray[np.float64], step: int, names: tuple[str, ...] | str) -> pd.DataFrame:
    log = pd.DataFrame(readings.round().astype(int), columns=list(names))
    log.insert(0, "time_ms", step * np.arange(len(log)))
    return log
