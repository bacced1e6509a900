"""What the model costs on each chip, measured in emulators."""

from dataclasses import dataclass

import numpy as np

from edgeferns.errors import EdgefernsError, require
from edgeferns.measure import Verdict, verify
from edgeferns.model import Model
from edgeferns.model.cost import model_cost, spell_bytes
from edgeferns.report.rows import Rows

NAMES = {"cortex-m0": "Cortex-M0+", "cortex-m4": "Cortex-M4", "rv32": "RV32IMAC", "avr": "AVR"}

_MOST_FLASH = 2 * 2**20  # more takes minutes to compile, and fits few microcontrollers
_WORK = 4e6  # instructions on each chip
_MOST_ROWS, _MOST_PROBES = 300, 16


@dataclass(frozen=True)
class Target:
    name: str
    verdict: Verdict | None = None
    fault: str = ""  # why there is none, such as how to get a missing tool


def measure_on(chip: str, model: Model, rows: Rows) -> Target:
    cost = model_cost(model)
    count = int(np.clip(_WORK / cost.instructions, 1, _MOST_ROWS))
    try:
        require(
            cost.flash <= _MOST_FLASH,
            f"a model of over {spell_bytes(_MOST_FLASH)} is not built here; run edgeferns verify",
        )
        verdict = verify(model, rows.at_most(count).X, chip, probes=min(count, _MOST_PROBES))
    except EdgefernsError as error:
        return Target(NAMES[chip], fault=str(error))
    return Target(NAMES[chip], verdict)
