"""edgeferns demo and edgeferns example"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from edgeferns.cli.output import note, progress_bar, show, show_verdict
from edgeferns.errors import MissingToolError, require
from edgeferns.files import write_atomically


class Example(StrEnum):
    GESTURES = "gestures"
    VIBRATION = "vibration"
    DIGITS = "digits"


def example(
    name: Example,
    output: Annotated[Path, typer.Option("-o", "--output", help="The folder.")] = Path(),
) -> None:
    """Write the tutorials' data: synthetic logs of gestures or vibration, or real digits."""
    from edgeferns.data.examples import EXAMPLES

    files = {
        output / file: frame.to_csv(index=False, lineterminator="\n").encode()
        for file, frame in EXAMPLES[name]().items()
    }
    for path, content in files.items():
        same = not path.exists() or path.read_bytes() == content
        require(same, f"{path} exists already; choose another folder with -o")
    for path, content in files.items():
        write_atomically(path, content)
        show("wrote", path)


def demo(
    output: Annotated[
        Path, typer.Option("-o", "--output", help="The folder for the model and its header.")
    ] = Path("edgeferns-demo"),
) -> None:
    """Train on handwritten digits, export to C, and check the C against Python."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    from edgeferns import FernClassifier, export, measure
    from edgeferns.model.cost import model_cost

    X, y = load_digits(return_X_y=True, as_frame=True)
    X_train, X_test, y_train, y_test = train_test_split(
        X.astype("uint8"), y, stratify=y, random_state=0
    )
    show("data", f"scikit-learn's 8x8 digits, {len(X_train):,} rows for training")
    note("the first run compiles the training kernels, which takes a few seconds more")
    with progress_bar() as progress:
        classifier = FernClassifier("4k", random_state=0).fit(X_train, y_train, progress=progress)
    model = classifier.model_
    show("model", model)
    show("accuracy", f"{classifier.score(X_test, y_test):.1%} on {len(X_test)} test rows")
    show("budget", f"4,096 bytes, of which the model takes at most {model_cost(model).flash:,}")
    model.save(output / "digits.ferns")
    for path in (output / "digits.ferns", *export(model, "c", output, name="digits")):
        show("wrote", path)

    for on in ("c", "cortex-m0"):
        try:
            verdict = measure.verify(model, X_test, on)
        except MissingToolError as error:
            show("skipped", f"verify --on {on}: {error}")
        else:
            show_verdict(verdict, on)
            verdict.require_equal()
