"""Training for instructions: both budgets hold under a real compiler, on rows that are new."""

import numpy as np
import pytest
from sklearn.datasets import make_classification

from edgeferns import EdgefernsError, FernClassifier
from edgeferns.measure import verify
from edgeferns.model.cost import mean_instructions, model_cost
from edgeferns.train.compact.recipe import Recipe
from edgeferns.train.compact.trainer import Effort
from edgeferns.train.compact.validation import Calibration
from edgeferns.train.speed.trainer import SpeedTrainer


def blobs(classes, dtype, rows=6000):
    X, y = make_classification(
        rows, 40, n_informative=8, n_classes=classes, class_sep=2, random_state=0
    )
    X = np.clip(128 + 20 * X, 0, 255).astype(dtype)
    return X[: rows // 2], y[: rows // 2], X[rows // 2 :], y[rows // 2 :]


def assert_promises_hold(model, X, flash, instructions):
    verdict = verify(model, X, "cortex-m0")
    assert verdict.equal
    assert verdict.footprint.flash <= model_cost(model).flash <= flash
    assert verdict.footprint.instructions <= mean_instructions(model) <= instructions
    assert verdict.footprint.most_instructions <= model_cost(model).instructions
    return verdict.footprint


@pytest.mark.parametrize(
    ("classes", "dtype", "bits", "share", "instructions", "accuracy"),
    [
        (2, "float32", 8, 0, 200, 0.9),
        (2, "uint8", 2, 0, 700, 0.9),
        (6, "uint8", 8, 0, 300, 0.75),
        (6, "int16", 8, 0.25, 700, 0.75),
        (40, "uint8", 1, 0, 5000, 0.3),
    ],
)
def test_each_kind_of_model_keeps_its_promises(
    classes, dtype, bits, share, instructions, accuracy, tool
):
    tool("arm-none-eabi-gcc")
    X, y, X_new, y_new = blobs(classes, dtype)
    trainer = SpeedTrainer(True, FernClassifier().describe(X, y), seed=0, teacher_size=50)
    recipe = Recipe(8192, bits=bits, dropout=0.03, encoder_share=share, instructions=instructions)
    model = trainer.train(trainer.plan(recipe), Effort(2000, 20, 50_000), Calibration())
    assert (model.layer.unrolled, bool(model.layer.exits)) == (bits == 8, True)
    assert np.mean(model.predict(X_new) == y_new) > accuracy
    footprint = assert_promises_hold(model, X_new, 8192, instructions)
    assert footprint.instructions > 0.65 * mean_instructions(model)
    assert footprint.instructions < 0.8 * footprint.most_instructions


def test_raw_values_may_be_categories_or_missing(tool, rng):
    tool("arm-none-eabi-gcc")
    X = np.column_stack([rng.integers(0, 6, 3000), rng.normal(5, 1, (3000, 2))])
    X[rng.random(3000) < 0.3, 1] = np.nan
    y = np.isin(X[:, 0], [1, 4]) + 2 * np.isnan(X[:, 1])
    task = FernClassifier(categorical_features=[0]).describe(X[:1500], y[:1500])
    trainer = SpeedTrainer(True, task, seed=0, teacher_size=25)
    recipe = Recipe(4096, bits=8, dropout=0, encoder_share=0, instructions=300)
    model = trainer.train(trainer.plan(recipe), Effort(2000, 20, 50_000), Calibration())
    assert model.encoder.folded
    assert np.mean(model.predict(X[1500:]) == y[1500:]) > 0.99
    assert_promises_hold(model, X[1500:], 4096, 300)


@pytest.mark.parametrize(("rows", "instructions"), [(2000, None), (400, 250)])
def test_the_estimator_trains_for_speed(rows, instructions, tool):
    tool("arm-none-eabi-gcc")
    X, y, X_new, y_new = blobs(3, "float32", rows)
    classifier = FernClassifier(
        "4k", optimize="speed", instructions=instructions, tune=False, random_state=0
    )
    assert classifier.fit(X, y).score(X_new, y_new) > 0.7
    assert bool(classifier.model_.layer.mean_instructions) == (rows == 2000)
    assert_promises_hold(classifier.model_, X_new, 4096, instructions or 900)


def test_a_budget_that_is_too_small_names_one_that_works():
    X, y, _, _ = blobs(3, "uint8", 200)
    with pytest.raises(EdgefernsError, match="5 instructions is too small") as refusal:
        FernClassifier(instructions=5).fit(X, y)
    fewest = int(str(refusal.value).split()[-1])
    with pytest.raises(EdgefernsError, match="100 bytes is too small") as refusal:
        FernClassifier(100, instructions=fewest).fit(X, y)
    flash = int(str(refusal.value).split()[-1])
    cost = model_cost(FernClassifier(flash, instructions=fewest, tune=False).fit(X, y).model_)
    assert cost.flash <= flash
    assert cost.instructions <= fewest
