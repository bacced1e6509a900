"""edgeferns predict and edgeferns evaluate"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeferns.cli import options
from edgeferns.cli.options import DataFile, Decimal, Header, ModelFile, load_model_and_data
from edgeferns.cli.output import few, note, show, show_answers, show_table
from edgeferns.errors import require

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from edgeferns.model import Model

Figures = dict[str, Any]

_WIDEST_MATRIX = 40  # classes; beyond, only the commonest mistakes are readable


def predict(
    model: ModelFile,
    data: DataFile,
    salvage: options.Salvage = False,
    header: Header = None,
    decimal: Decimal = None,
) -> None:
    """Print each row's or window's answer: a label, a value, or 1 (normal) and -1 (anomaly)."""
    loaded, dataset = load_model_and_data(model, data, header, decimal, salvage=salvage)
    for batch in dataset.batches():
        show_answers(loaded.predict(batch))


def evaluate(
    model: ModelFile,
    data: DataFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    target: options.TrainedTarget = None,
    normal: options.Normal = None,
    pattern: options.Pattern = None,
    salvage: options.Salvage = False,
    header: Header = None,
    decimal: Decimal = None,
) -> None:
    """Print the accuracy and the confusion matrix; R² for values; alarms and AUC for anomalies."""
    import numpy as np

    from edgeferns.measure.accuracy import regression_figures
    from edgeferns.measure.detection import detection_figures

    reading = {"target": target, "normal": normal, "pattern": pattern, "salvage": salvage}
    loaded, dataset = load_model_and_data(model, data, header, decimal, labelled=True, **reading)
    if dataset.y is None:
        note(f"{data} has no labels, so all of it counts as normal")
    y = np.ones(len(dataset.X)) if dataset.y is None else dataset.y
    scores = np.vstack([loaded.scores(batch) for batch in dataset.batches()])
    if loaded.head.kind == "value":
        figures, show_figures = (
            regression_figures(y.tolist(), loaded.head.predict(scores)),
            _show_fit,
        )
    elif loaded.head.kind == "anomaly":
        figures, show_figures = detection_figures(y < 0, scores[:, 0]), _show_alarms
    else:
        figures, show_figures = _class_figures(loaded, data, y, scores), _show_classes
    if as_json:
        typer.echo(json.dumps(figures))
    else:
        show_figures(figures, "windows" if dataset.log.window else "rows")


def _class_figures(
    loaded: "Model", data: Path, y: "NDArray[Any]", scores: "NDArray[Any]"
) -> Figures:
    from edgeferns.measure.accuracy import classification_figures

    truth = y.tolist()
    strangers = sorted(set(truth) - set(loaded.labels))
    require(
        len(strangers) < len(set(truth)) and len(strangers) <= 1000,
        f"{data}: the labels ({few(strangers, 4)}) are not the model's ({few(loaded.labels, 4)})",
    )
    if strangers:
        note(f"labels that the model does not know count as mistakes: {few(strangers)}")
    return classification_figures([*loaded.labels, *strangers], truth, scores.argmax(axis=1))


def _show_fit(figures: Figures, rows: str) -> None:
    show("R²", f"{figures['r2']:.4f} on {figures['rows']:,} {rows}")
    show("error", f"{figures['mae']:.4g} on average, {figures['rmse']:.4g} root mean square")


def _show_alarms(figures: Figures, rows: str) -> None:
    if (share := figures["detected"]) is not None:
        show("detected", f"{share:.2%} of {figures['anomalies']:,} anomalous {rows}")
    if (share := figures["false_alarms"]) is not None:
        show(
            "false alarms",
            f"{share:.2%} of {figures['rows'] - figures['anomalies']:,} normal {rows}",
        )
    if figures["auc"] is not None:
        show("AUC", f"{figures['auc']:.4f}")


def _show_classes(figures: Figures, rows: str) -> None:
    show("accuracy", f"{figures['accuracy']:.2%} of {figures['rows']:,} {rows}")
    show_table(
        "By class",
        ("label", "precision", "recall", "F1", rows),
        (
            (c["label"], *(f"{c[key]:.3f}" for key in ("precision", "recall", "f1")), c["rows"])
            for c in figures["classes"]
        ),
    )
    labels = [str(entry["label"]) for entry in figures["classes"]]
    matrix = list(zip(labels, figures["confusion_matrix"], strict=True))
    if len(labels) <= _WIDEST_MATRIX:
        title = "Confusion matrix (true class down, predicted across)"
        show_table(title, ("", *labels), ((label, *row) for label, row in matrix))
        return
    mistakes = [
        (true, predicted, count)
        for true, row in matrix
        for predicted, count in zip(labels, row, strict=True)
        if count and predicted != true
    ]
    commonest = sorted(mistakes, key=lambda mistake: -mistake[2])[:20]
    show_table(
        "Commonest mistakes (--json has the whole matrix)", ("true", "predicted", "rows"), commonest
    )
