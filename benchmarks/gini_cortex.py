"""gini_tree.c on the emulated Cortex-M0+: its answers, and the instructions that they take."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.measure.chip import OUTPUT, Chip
from edgeferns.measure.tools import WARNINGS, arm_compiler
from edgeferns.train.gini.lists import presort

MAX_RECORDS = 16_384


class CortexGini:
    def __init__(self, folder: Path) -> None:
        source = Path(shutil.copy(Path(__file__).with_name("gini_tree.c"), folder))
        self._chip = Chip(source, arm_compiler(), "-O2", *WARNINGS)

    def search(self, labels: NDArray[Any], marks: NDArray[Any]) -> tuple[int, Any]:
        """The instructions, and the answer that a `split_search` gives."""
        bits = np.pad([labels > 0, marks], [(0, 0), (0, 0), (0, -labels.shape[1] % 32)])
        words = np.packbits(bits, axis=2, bitorder="little").view("<u4").transpose(1, 2, 0)
        instructions = self._run(False, labels.shape, labels[0].sum(), words)
        attribute, position = self._chip.read_words(OUTPUT, 2).tolist()
        return instructions, (attribute, position) if position < labels.shape[1] else None

    def grow(self, X: NDArray[Any], y: NDArray[Any], splits: int) -> tuple[int, list[Any]]:
        """The instructions from sorted lists to a tree, and its first splits in preorder."""
        lists = presort(np.ascontiguousarray(X.T), y)
        entries = (lists >> 32 << 2 | lists & 3).astype("<u2")
        instructions = self._run(True, lists.shape, y.sum(), entries)
        found = self._chip.read_words(OUTPUT, 2 * splits).reshape(-1, 2)
        return instructions, list(map(tuple, found.tolist()))

    def _run(self, whole_tree: bool, shape: tuple[int, ...], ones: int, data: NDArray[Any]) -> int:
        job = np.array([whole_tree, *shape, ones, OUTPUT], "<u4").tobytes() + data.tobytes()
        return self._chip.footprint(np.frombuffer(job, np.uint8)[None]).instructions
