"""The model: inputs, encoder, fern layer and head. `scores` is what every back end must equal."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray

from edgeferns.errors import EdgefernsError, require
from edgeferns.files import write_atomically
from edgeferns.model import file
from edgeferns.model.baseline import Baseline
from edgeferns.model.c.unrolled import require_unrollable
from edgeferns.model.encoder import Encoder
from edgeferns.model.ferns import Group, Layer
from edgeferns.model.head import HEADS, ClassHead, Head
from edgeferns.model.inputs import Inputs
from edgeferns.model.learner import Learner
from edgeferns.model.sparse import SparseGroup
from edgeferns.model.stack import Stack, Stage
from edgeferns.model.window import Window

_CHUNK = 4096  # rows scored at a time
_LOOKUPS_WORTH_THREADS = 2 * 10**6  # about half a millisecond


@dataclass(frozen=True)
class Source:
    """The training file's layout, by which later files are matched to the model."""

    columns: tuple[str, ...] = ()
    target: str = ""
    groups: tuple[str, ...] = file.optional(())  # the columns that tell recordings apart
    normal: str = file.optional("")  # a detector's normal label
    pattern: str = file.optional("")  # where the names of recordings hold their labels
    period: float = file.optional(0.0)  # the seconds between a log's samples, if known

    def __post_init__(self) -> None:
        texts = (*self.columns, self.target, *self.groups, self.normal, self.pattern)
        require(all(isinstance(text, str) for text in texts), "bad column name")
        require(0 <= self.period < np.inf, "bad sample period")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """An immutable integer model. X is an array or a data frame of raw values, one sample a row."""

    inputs: Inputs
    encoder: Encoder
    layer: Layer
    head: Head
    source: Source = Source()
    learner: Learner | None = None  # the state behind the last group, if that goes on learning
    baseline: Baseline | None = None  # a detector's, with which all its groups do
    window: Window | None = None  # features of the inputs, which the encoder reads in their place
    stack: Stack | None = None  # a network's hidden layers, between the encoder and `layer`

    def __post_init__(self) -> None:
        if self.window:
            self.window.validate(self.inputs)
        columns = self.window.outputs(self.inputs) if self.window else self.inputs
        self.encoder.validate(columns, network=bool(self.stack))
        highest = max(int(group.terms.max()) for group in self.layer.groups)
        if self.stack:
            extras = (
                self.window,
                self.learner,
                self.baseline,
                self.layer.exits,
                self.layer.unrolled,
            )
            require(self.labels and not any(extras), "a network is a plain classifier")
            self.stack.validate(self.inputs, self.encoder, self.layer)
        else:
            require(
                self.window or not self.inputs.shape,
                "a sample with a shape needs a window or a stack",
            )
            require(highest < self.encoder.n_codes(columns), "a node reads a missing code")
        for group in self.layer.groups if self.encoder.folded else ():
            single = (group.signs[:, :, 0] == 1).all() and not group.signs[:, :, 1:].any()
            require(single, "with a folded encoder, each node reads one code")
            require(not group.sparse, "with a folded encoder, tables are dense")
        if self.layer.unrolled:
            require_unrollable(self.layer)
        require(self.head.fits(self.layer), "the tables do not match the head")
        if self.learner:
            require(self.learner.is_part_of(self.layer), "the learner does not match the layer")
            require(not self.encoder.folded, "a learner needs codes, and this encoder is folded")
        if self.baseline:
            self.baseline.validate(self.encoder, self.layer, self.head)

    @cached_property
    def without_window(self) -> "Model":
        """The part of the model that takes the window's features; all of it if it has none."""
        if not self.window:
            return self
        return replace(self, inputs=self.window.outputs(self.inputs), window=None)

    @cached_property
    def stages(self) -> list[Stage]:
        """A network's layers, the last included; none for any other model."""
        return self.stack.stages(self.inputs, self.encoder, self.layer) if self.stack else []

    def require_one_layer(self, user: str) -> None:
        require(not self.stack, f"{user} cannot run a fern network of layers yet; export it to C")

    @property
    def frozen(self) -> tuple[Group, ...]:
        """The groups that learning leaves alone."""
        return () if self.baseline else self.layer.groups[: -1 if self.learner else None]

    def with_learner(self, learner: Learner) -> "Model":
        return replace(self, layer=learner.layer(self.frozen), learner=learner)

    @property
    def class_head(self) -> ClassHead:
        """The head, for work that only makes sense for a classifier."""
        if not isinstance(self.head, ClassHead):
            raise EdgefernsError(f"this needs a classifier, and the model gives {self.head}")
        return self.head

    @property
    def labels(self) -> tuple[Any, ...]:
        """The classes; none for a value or an anomaly score."""
        return self.head.labels

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.inputs.names

    @cached_property
    def used_columns(self) -> frozenset[int]:
        """The features that some node reads; of a window or an image, the channels."""
        if self.window:
            return frozenset(scale.column for scale in self.window.scales)
        if self.stack:
            return frozenset(channel.column for channel in self.encoder.linear)
        codes = {int(code) for g in self.layer.groups for code in np.unique(g.terms[g.signs != 0])}
        channels = self.encoder.channels
        return frozenset(channels[code].column if channels else code for code in codes)

    @cached_property
    def hash(self) -> int:
        """32 bits of the file's checksum; NAME_HASH in the C header."""
        return int.from_bytes(self.to_bytes()[-32:-28], "big")

    def scores(self, X: Any, n_jobs: int | None = -1) -> NDArray[np.int32]:
        """Integer scores, (rows, classes) or (rows, 1)."""
        return self.scores_of_converted(self.inputs.convert(X), n_jobs)

    def scores_of_converted(self, X: NDArray[Any], n_jobs: int | None = -1) -> NDArray[np.int32]:
        """As `scores`, for the result of `inputs.convert`."""
        if self.stack:
            return self.head.scores(
                self.stack.sums(X, self.inputs, self.encoder, self.layer, n_jobs)
            )
        if len(X) <= _CHUNK:
            columns = self.window.compute(X) if self.window else X
            return self.head.scores(self.layer.sums(self.encoder.encode(columns)))
        chunks = (X[start : start + _CHUNK] for start in range(0, len(X), _CHUNK))
        lookups = len(X) * sum(g.n_ferns * (g.depth if g.sparse else 1) for g in self.layer.groups)
        lookups += 10 * X.size * bool(self.window)
        with ThreadPoolExecutor(effective_n_jobs(n_jobs)) as threads:
            each = threads.map if lookups >= _LOOKUPS_WORTH_THREADS else map
            return np.vstack(list(each(self.scores_of_converted, chunks)))

    def predict(self, X: Any) -> NDArray[Any]:
        return self.head.predict(self.scores(X))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return self.class_head.probabilities(self.scores(X))

    def confidence(self, X: Any) -> NDArray[np.int64]:
        """The predicted class's probability in whole percent, exactly as the C code gives it."""
        return self.class_head.confidence(self.scores(X))

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        document = {
            "inputs": self.inputs,
            "encoder": self.encoder,
            "layers": [self.layer],
            "head": {"kind": self.head.kind, **file.fields_of(self.head)},
            "source": self.source,
            "learner": self.learner,
            "baseline": self.baseline,
            "window": self.window,
            "stack": self.stack,
        }
        return file.pack({key: part for key, part in document.items() if part is not None})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Model":
        try:
            return cls._from_document(**file.unpack(content))
        except EdgefernsError:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise EdgefernsError(f"the model file is malformed: {error}") from error

    @classmethod
    def _from_document(
        cls,
        inputs: Any,
        encoder: Any,
        layers: Any,
        head: Any,
        source: Any,
        learner: Any = None,
        baseline: Any = None,
        window: Any = None,
        stack: Any = None,
    ) -> "Model":
        (layer,) = layers
        require(head["kind"] in HEADS, "the model has an unknown kind of head")
        categories = {int(column): names for column, names in inputs.pop("categories").items()}
        groups = tuple((SparseGroup if "leaves" in g else Group)(**g) for g in layer.pop("groups"))
        return cls(
            Inputs(**inputs, categories=categories),
            Encoder.from_document(**encoder),
            Layer(groups, **layer),
            HEADS[head.pop("kind")](**head),
            Source(**source),
            None if learner is None else Learner(Group(**learner.pop("group")), **learner),
            baseline=None if baseline is None else Baseline(**baseline),
            window=None if window is None else Window.from_document(**window),
            stack=None if stack is None else Stack.from_document(**stack),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_bytes, (self.to_bytes(),)

    def __str__(self) -> str:
        if self.stack:
            sizes = ", ".join(str(stage.group.n_ferns) for stage in self.stages)
            return f"a network with layers of {sizes} ferns, {self.inputs}, {self.head}"
        features = f"{len(self.window.features)} window features of " if self.window else ""
        return f"{self.layer}, {features}{self.inputs}, {self.head}"

    def __repr__(self) -> str:
        return f"<Model: {self}>"


def load(path: str | os.PathLike[str]) -> Model:
    """Read a `.ferns` file, and validate it in full."""
    try:
        with Path(path).open("rb") as opened:
            start = opened.read(len(file.MAGIC))  # so that a huge file of another kind is not read
            return Model.from_bytes(start + opened.read() if start == file.MAGIC else start)
    except EdgefernsError as error:
        raise EdgefernsError(f"{path}: {error}") from None
