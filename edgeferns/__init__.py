"""Fern ensembles that fit a budget and give exactly Python's answers in C and Verilog."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgeferns.device import Device
    from edgeferns.emit import export
    from edgeferns.errors import EdgefernsError
    from edgeferns.model import Model, load
    from edgeferns.train.anomaly import FernAnomalyDetector
    from edgeferns.train.catboost import import_catboost
    from edgeferns.train.estimators import FernClassifier, FernRegressor
    from edgeferns.train.extra import ExtraFernsClassifier, RandomFernsClassifier, RFernsClassifier
    from edgeferns.train.gini import GiniTreeClassifier
    from edgeferns.train.online import OnlineFernClassifier

__all__ = [
    "Device",
    "EdgefernsError",
    "ExtraFernsClassifier",
    "FernAnomalyDetector",
    "FernClassifier",
    "FernRegressor",
    "GiniTreeClassifier",
    "Model",
    "OnlineFernClassifier",
    "RFernsClassifier",
    "RandomFernsClassifier",
    "export",
    "import_catboost",
    "load",
]

# Imported on first use: scikit-learn and numba take a second that `--help` should not wait for.
_HOMES = {
    "Device": "device",
    "EdgefernsError": "errors",
    "ExtraFernsClassifier": "train.extra",
    "FernAnomalyDetector": "train.anomaly",
    "FernClassifier": "train.estimators",
    "FernRegressor": "train.estimators",
    "GiniTreeClassifier": "train.gini",
    "Model": "model",
    "OnlineFernClassifier": "train.online",
    "RFernsClassifier": "train.extra",
    "RandomFernsClassifier": "train.extra",
    "export": "emit",
    "import_catboost": "train.catboost",
    "load": "model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgeferns' has no attribute {name!r}")
    return getattr(import_module(f"edgeferns.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
