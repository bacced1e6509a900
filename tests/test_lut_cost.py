"""Training to a budget of LUTs, and the cost model against Yosys."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from circuits import small_model, tiny_model
from models import slow
from sklearn.datasets import load_digits, load_iris, make_classification

from edgeferns import EdgefernsError, FernClassifier
from edgeferns.emit.verilog import render_verilog
from edgeferns.measure import verify
from edgeferns.measure.design import Design
from edgeferns.measure.synthesis import FLOWS, synthesize
from edgeferns.model import Layer
from edgeferns.model.cost import model_cost
from edgeferns.model.logic.fixed_point import InputFormat
from edgeferns.model.logic.lut_cost import FAMILIES, model_luts


def fit(X, y, **options):
    return FernClassifier(random_state=0, n_jobs=1, **options).fit(X, y)


def usage(model, family, folder, bus_width):
    return synthesize(Design.write(render_verilog(model, "core", bus_width), folder), family)


def test_every_family_can_be_measured():
    assert set(FAMILIES) == set(FLOWS)


@pytest.mark.parametrize("family", ["xc7", "ice40", slow("ecp5"), slow("gowin")])
def test_a_trained_design_fills_its_budget_and_never_exceeds_it(family, tmp_path):
    X, y = load_digits(n_class=5, return_X_y=True)
    X = X.astype(np.uint8)
    classifier = fit(X[::2], y[::2], luts=300, family=family)
    used = usage(classifier.model_, family, tmp_path, 16)
    assert 0.5 * 300 <= used.luts <= model_luts(classifier.model_, family) <= 300
    assert used.multipliers == used.block_rams == 0
    assert classifier.score(X[1::2], y[1::2]) > 0.9
    assert InputFormat.of(classifier.model_).bits == 64 * 5


@pytest.mark.parametrize(("seed", "family"), list(zip((0, 3, 4, 7), FAMILIES, strict=True)))
def test_the_cost_model_bounds_random_designs(seed, family, tmp_path):
    model = small_model(seed)
    assert usage(model, family, tmp_path, 8).luts <= model_luts(model, family)


@pytest.mark.parametrize("family", ["ecp5", slow("gowin")])
def test_the_cost_model_bounds_many_classes_with_narrow_scores(family, tmp_path):
    group = {"levels": [0] * 4, "bits": 1, "ferns": 12, "shift": 0}
    model = tiny_model(features=16, classes=14, groups=[group])
    model = replace(
        model,
        inputs=replace(model.inputs, ranges=[(0, 15)] * 16),
        layer=Layer(
            tuple(replace(g, thresholds=g.thresholds % 15) for g in model.layer.groups),
            np.arange(14) % 3,
        ),
    )
    assert usage(model, family, tmp_path, 8).luts <= model_luts(model, family)


def test_floats_gaps_tails_and_categories(tool, rng):
    tool("iverilog")
    frame = pd.DataFrame(
        {
            "level": rng.normal(0, 0.01, 900),
            "tail": rng.lognormal(0, 4, 900),
            "gappy": np.where(rng.random(900) < 0.3, np.nan, rng.random(900)),
            "colour": rng.choice(["red", "green", "blue"], 900),
        }
    )
    frame.loc[7, "tail"] = 1e30
    votes = [frame.level > 0, frame["tail"] > 1, frame.gappy.isna(), frame.colour == "red"]
    y = sum(vote.astype(int) for vote in votes) >= 2
    classifier = fit(frame[:600], y[:600], luts=400)
    assert classifier.score(frame[600:], y[600:]) > 0.95
    verdict = verify(classifier.model_, frame[600:], "rtl")
    assert (verdict.equal, verdict.altered) == (True, 0)


def test_a_flash_limit_applies_only_if_it_is_given():
    X, y = make_classification(300, 8, n_informative=6, n_classes=4, random_state=0)
    free, limited = (fit(X, y, luts=500, tune=False, flash=flash) for flash in (None, 1100))
    assert free.recipe_.flash == 0
    assert model_cost(limited.model_).flash <= 1100 < model_cost(free.model_).flash
    assert model_luts(limited.model_) <= 500


def test_a_budget_that_is_too_small_names_one_that_works():
    X, y = load_iris(return_X_y=True)
    with pytest.raises(EdgefernsError, match="smallest that works") as refusal:
        fit(X, y, luts=20)
    smallest = int(str(refusal.value).split()[-1])
    assert model_luts(fit(X, y, luts=smallest).model_) <= smallest


@pytest.mark.parametrize(
    "options",
    [{"luts": 0}, {"luts": 2.5}, {"luts": "2k"}, {"luts": 10**7}, {"luts": 500, "family": "xc9"}],
)
def test_bad_budgets(options):
    with pytest.raises(EdgefernsError, match=r"LUT budget|FPGA family"):
        fit(*load_iris(return_X_y=True), **options)
