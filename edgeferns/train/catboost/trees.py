"""Reading a CatBoost model, through CatBoost, as plain arrays."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import EdgefernsError, MissingToolError, require

Source = Any  # the path of a .cbm file, or a fitted CatBoost model

_OTHER_FEATURES = {"categorical": "cat", "text": "text", "embedding": "embedding"}
_EXPONENTIAL_LOSSES = ("Poisson", "Tweedie")
_MULTILABEL_LOSSES = ("MultiLogloss", "MultiCrossEntropy")


@dataclass(frozen=True)
class Tree:
    """Node d asks `x[columns[d]] > borders[d]`, and its answer is bit d of the leaf."""

    columns: list[int]
    borders: list[float]
    leaves: NDArray[np.float64]  # (2**depth, outputs)


@dataclass(frozen=True)
class Trees:
    trees: list[Tree]
    bias: NDArray[np.float64]  # (outputs,)
    names: tuple[str, ...]  # empty if the features have none
    nan_is_highest: list[bool]  # for each feature; otherwise a NaN is the lowest
    labels: tuple[Any, ...]  # empty for regression
    original: Any  # CatBoost's own model

    @classmethod
    def read(cls, source: Source) -> "Trees":
        original = _load(source)
        _require_numeric_features(original)
        with TemporaryDirectory() as folder:
            original.save_model(str(path := Path(folder, "model.json")), format="json")
            document = json.loads(path.read_bytes())
        scale, bias = document["scale_and_bias"]
        labels = _labels(original, document)
        _require_ferns(document, labels)
        trees = [_tree(tree, scale) for tree in document["oblivious_trees"]]
        require(any(tree.columns for tree in trees), "the model has no split at all")
        outputs = trees[0].leaves.shape[1]
        bias = np.zeros(outputs) + (bias or 0)
        if len(labels) == 2 and outputs == 1:
            threshold = float(original.get_metadata().get("binclass_probability_threshold", 0.5))
            require(0 < threshold < 1, f"a probability threshold of {threshold} is not supported")
            bias -= np.log(threshold / (1 - threshold))

        features = document["features_info"]["float_features"]
        names = tuple(feature["feature_id"] for feature in features)
        named = all(names) and names != tuple(map(str, range(len(names))))
        nan_is_highest = [feature["nan_value_treatment"] == "AsTrue" for feature in features]
        return cls(trees, bias, names if named else (), nan_is_highest, labels, original)

    def predict(self, X: NDArray[Any]) -> NDArray[Any]:
        """CatBoost's own answers."""
        kind = "Class" if self.labels else "RawFormulaVal"
        answers = self.original.predict(X.astype(np.float32), prediction_type=kind)
        return np.array(answers.ravel().tolist())


def _load(source: Source) -> Any:
    try:
        from catboost import CatBoost, CatBoostError
    except ImportError:
        raise MissingToolError("CatBoost is missing; install it: pip install catboost") from None
    if not isinstance(source, str | os.PathLike):
        fitted = isinstance(source, CatBoost) and source.is_fitted()
        require(fitted, "give the path of a .cbm file, or a fitted CatBoost model")
        return source
    Path(source).open("rb").close()  # for the system's own word on a file that cannot be read
    try:
        return CatBoost().load_model(os.fspath(source))
    except CatBoostError:
        raise EdgefernsError(f"{source} is no CatBoost model in the .cbm format") from None


def _require_numeric_features(original: Any) -> None:
    for kind, word in _OTHER_FEATURES.items():
        for column in getattr(original, f"get_{word}_feature_indices")():
            raise EdgefernsError(
                f"{original.feature_names_[column]!r} is one of the model's {kind} features "
                f"({word}_features), and only numeric features can be imported"
            )


def _labels(original: Any, document: dict[str, Any]) -> tuple[Any, ...]:
    """With `classes_count`, only the classes that training saw have an output."""
    classes = np.array(original.classes_.tolist())
    seen = document.get("model_info", {}).get("class_params", {}).get("class_to_label")
    return tuple(classes[np.array(seen, int) if seen else slice(None)].tolist())


def _require_ferns(document: dict[str, Any], labels: tuple[Any, ...]) -> None:
    settings = document.get("model_info", {}).get("params", {})
    policy = settings.get("tree_learner_options", {}).get("grow_policy", "of the model")
    require(
        "oblivious_trees" in document,
        f"grow_policy {policy} makes non-symmetric trees; only SymmetricTree can be imported",
    )
    loss = settings.get("loss_function", {}).get("type", "of the model")
    require(
        loss not in _EXPONENTIAL_LOSSES,
        f"the loss function {loss} predicts the exponential of a sum, which cannot be imported",
    )
    outputs = max(len(document["scale_and_bias"][1]), 1)
    require(
        loss not in _MULTILABEL_LOSSES and (labels or outputs == 1),
        f"the loss function {loss} has several outputs; only one class or value can be imported",
    )


def _tree(tree: dict[str, Any], scale: float) -> Tree:
    splits = tree["splits"] or []
    leaves = scale * np.array(tree["leaf_values"], float).reshape(2 ** len(splits), -1)
    require(np.isfinite(leaves).all(), "a leaf of the model is not a finite number")
    borders = np.array([split["border"] for split in splits], np.float32).tolist()
    return Tree([split["float_feature_index"] for split in splits], borders, leaves)
