"""The anomaly detector beside scikit-learn's IsolationForest, trained on normal rows alone."""

import pickle
import time
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from benchmarks import datasets
from benchmarks.boards import instructions_for
from benchmarks.report import markdown
from edgeferns import FernAnomalyDetector
from edgeferns.measure import verify

Row = Sequence[object]
Task = tuple[str, NDArray[Any], NDArray[Any], NDArray[np.bool_]]

# The normal classes: so many of the commonest, or these.
_NORMAL: dict[str, int | range] = {
    "shuttle": 1,
    "satellite": 3,
    "pendigits": range(8),
    "letter": range(5),
    "magic": 1,
    "gas_drift": 3,
    "mnist": range(5),
}
_SEEDS = range(5)


def _tasks(folder: Path) -> Iterator[Task]:
    """A name, the normal training rows in random order, the test rows, and which are anomalies."""
    for data in datasets.from_folder(folder, list(_NORMAL)):
        chosen = _NORMAL[data.name]
        commonest = np.argsort(-np.bincount(data.y_train))
        normal = commonest[:chosen] if isinstance(chosen, int) else chosen
        X = np.random.default_rng(0).permutation(data.X_train[np.isin(data.y_train, normal)])
        yield data.name, X, data.X_test, ~np.isin(data.y_test, normal)


def _judged(detectors: Sequence[Any], task: Task) -> tuple[float, str]:
    """The mean AUC, and the mean share of false alarms."""
    *_, X, odd = task
    scores = [-detector.decision_function(X) for detector in detectors]
    auc = float(np.mean([roc_auc_score(odd, each) for each in scores]))
    return round(auc, 3), f"{100 * np.mean([each[~odd] > 0 for each in scores]):.2f}"


def _timed(kind: Any, X: NDArray[Any], **settings: Any) -> tuple[list[Any], float]:
    start = time.process_time()
    fitted = [kind(random_state=seed, n_jobs=1, **settings).fit(X) for seed in _SEEDS]
    return fitted, round((time.process_time() - start) / len(_SEEDS), 2)


def trained(folder: Path) -> Iterator[Row]:
    yield "data", "AUC", "forest", "false alarms, %", "forest", "bytes", "forest", "s", "forest"
    for task in _tasks(folder):
        name, X, later, _ = task
        FernAnomalyDetector().fit(X[:50])  # loads the compiled kernels
        ours, seconds = _timed(FernAnomalyDetector, X)
        theirs, their_seconds = _timed(IsolationForest, X, contamination=0.01)
        footprint = verify(ours[0].model_, later[:5], "cortex-m0").footprint
        assert footprint
        sizes = f"{footprint.flash:,}", f"{len(pickle.dumps(theirs[0])):,}"
        aucs, alarms = zip(_judged(ours, task), _judged(theirs, task), strict=True)
        yield name, *aucs, *alarms, *sizes, seconds, their_seconds


def learned(folder: Path) -> Iterator[Row]:
    """The ferns come from 500 rows. They forget those, and learn the others one by one."""
    yield "data", "AUC", "false alarms, %", "while learning, %", "header", "blob", "learning"
    for task in _tasks(folder):
        name, X, later, _ = task
        detectors, _ = _timed(FernAnomalyDetector, X[:500])
        meanwhile = np.mean([d.forget().partial_fit(X[500:]).predictions_ < 0 for d in detectors])
        model = detectors[0].model_
        footprint = verify(model, later[:20], "cortex-m0").footprint
        assert footprint
        counts = footprint.most_instructions, *instructions_for(model, X[:20], np.zeros(20))
        yield name, *_judged(detectors, task), f"{100 * meanwhile:.2f}", *(f"{n:,}" for n in counts)


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.anomalies", description=__doc__)
    parser.add_argument("folder", type=Path, help="of .npz files")
    folder = parser.parse_args().folder
    for part in (trained, learned):
        print(f"\n{part.__name__}\n\n{markdown(list(part(folder)))}", flush=True)


if __name__ == "__main__":
    main()
