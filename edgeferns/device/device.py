"""`Device`: a board at the other end of a serial port."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgeferns.device.boards import find_board
from edgeferns.device.emulator import emulated
from edgeferns.device.fpga import BuiltInModel, LoadableCore, core_exchange
from edgeferns.device.link import Link
from edgeferns.device.microcontroller import Firmware
from edgeferns.device.ports import BAUD, find_port, open_port
from edgeferns.device.session import Progress, Session
from edgeferns.errors import require
from edgeferns.measure.training_cores import GiniCore, PurityCore
from edgeferns.model import Model
from edgeferns.protocol.notes import Notes
from edgeferns.protocol.table import Ability

_SEARCHING = 30  # seconds that purity_core may take for a fern
_RUNS = {
    Ability.FIRMWARE: "a microcontroller's firmware",
    Ability.INFERENCE_CORE: "an inference core",
    Ability.GINI_CORE: "the gini core",
    Ability.PURITY_CORE: "the purity core",
}


class Device(Session):
    """docs/device.md has the methods. X holds raw values, as for `Model.predict`."""

    def __init__(
        self,
        port: Any = None,
        *,
        baud: int = BAUD,
        deadline: float = 5,
        progress: Progress | None = None,
    ) -> None:
        """`port` is a name, a pyserial URL or an open port. By default, it is searched for."""
        with ExitStack() as stack:
            if not hasattr(port, "read"):
                port = stack.enter_context(open_port(str(port or find_port()), baud))
            super().__init__(Link(port, deadline), progress)
            self._resources = stack.pop_all()
        self._firmware = Firmware(self)
        self._core = LoadableCore(self) if self.greeting.memory_bytes else BuiltInModel(self)

    @classmethod
    def emulate(
        cls, board: str, core: str | Model | None = None, *, windows: bool = False, **options: Any
    ) -> Self:
        """Build the board and start its emulator, which `close` stops.

        An FPGA gets the `core` of that name, or a model built in. `windows` adds window features
        to firmware that lacks them by default.
        """
        described = find_board(board).with_windows() if windows else find_board(board)
        with ExitStack() as stack:
            port = stack.enter_context(emulated(described, core))
            device = cls(stack.enter_context(open_port(port, BAUD)), **options)
            device._saves = described.emulator.get("saves", True)
            device._resources = stack.pop_all()
        return device

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def can(self, abilities: Ability) -> bool:
        """Whether the board has one of these."""
        return bool(self.greeting.abilities & abilities)

    def require(self, abilities: Ability) -> None:
        runs = " and ".join(text for ability, text in _RUNS.items() if self.can(ability))
        needs = " or ".join(text for ability, text in _RUNS.items() if ability & abilities)
        require(self.can(abilities), f"{self.greeting.name} runs {runs}, and this needs {needs}")

    # With firmware, or an inference core.

    def load(self, model: Model) -> None:
        """Replace the model in the board's RAM. Its feature names go along if they fit."""
        self._predictor().load(model)

    def use_names_of(self, model: Model) -> None:
        """For a board whose model came without its names and labels, as an FPGA's always does."""
        self._predictor().use_names_of(model)

    def notes(self) -> Notes:
        """The inputs and labels of the board's model. Numbers stand in for names that it lacks."""
        return self._predictor().notes()

    def predict(self, X: Any) -> NDArray[Any]:
        return self._predictor().predict(X)

    def scores(self, X: Any) -> NDArray[np.int32]:
        """Slower than `predict`, since each sample's scores come back."""
        return self._predictor().scores(X)

    # With firmware.

    def learn(self, X: Any, y: Any = None) -> NDArray[Any]:
        """Learn the samples in their order. Returns the label that each one got beforehand.

        A detector takes them all as normal, and needs no y.
        """
        return self._microcontroller().learn(X, y)

    def buffer(self, X: Any, y: Any) -> None:
        """Replace the samples that `train` works on."""
        self._microcontroller().buffer(X, y)

    def train(self, starts: NDArray[Any], search_range: int = 8, n_updates: int = 30) -> None:
        """Run ExtraFerns on the buffered samples, from these thresholds (ferns, depth)."""
        self._microcontroller().train(starts, search_range, n_updates)

    def samples(self) -> Iterator[NDArray[Any]]:
        """The sensor's samples, each taken when it is asked for."""
        return self._microcontroller().samples()

    def sense(self, label: Any = None, *, buffer: bool = False) -> Iterator[Any]:
        """Classify the sensor's samples, which stay on the board, and give each one's label.

        Given their true `label`, the board then learns them, or adds them to its `buffer`.
        A detector learns them given 1, for normal.
        """
        return self._microcontroller().sense(label, buffer=buffer)

    def save(self) -> None:
        """Make the model in RAM the one that the board wakes with."""
        self._microcontroller().save()

    def restore(self) -> None:
        """Go back to the saved model."""
        self._microcontroller().restore()

    def pull(self) -> Model:
        """The board's model, with all that it has learned."""
        return self._microcontroller().pull()

    # With an FPGA's core.

    def gini_core(self) -> GiniCore:
        """A `split_search` for GiniTreeClassifier."""
        self.require(Ability.GINI_CORE)
        return GiniCore(partial(core_exchange, self))

    def purity_core(self) -> PurityCore:
        """ExtraFerns' `optimize_thresholds`."""
        self.require(Ability.PURITY_CORE)
        return PurityCore(partial(core_exchange, self, work=_SEARCHING))

    def describe_core(self) -> str:
        self.require(Ability.INFERENCE_CORE | Ability.GINI_CORE | Ability.PURITY_CORE)
        if self.can(Ability.INFERENCE_CORE):
            return self._core.describe()
        return str(self.gini_core() if self.can(Ability.GINI_CORE) else self.purity_core())

    def _microcontroller(self) -> Firmware:
        self.require(Ability.FIRMWARE)
        return self._firmware

    def _predictor(self) -> Firmware | LoadableCore | BuiltInModel:
        self.require(Ability.FIRMWARE | Ability.INFERENCE_CORE)
        return self._firmware if self.can(Ability.FIRMWARE) else self._core
