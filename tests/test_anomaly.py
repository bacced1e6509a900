"""FernAnomalyDetector: what it flags, how often, and how it learns beside the firmware."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from edgeferns import EdgefernsError, FernAnomalyDetector, Model
from edgeferns.measure import verify
from edgeferns.measure.tools import ARM_GCC
from edgeferns.model.cost import model_cost
from edgeferns.protocol import blob

MIXING = np.random.default_rng(1).normal(size=(3, 8))


def machine(rng, count, noise=0.2):
    """Eight sensors that follow three causes."""
    return rng.normal(size=(count, 3)) @ MIXING + noise * rng.normal(size=(count, 8)) + 20


def fitted(X, **settings):
    return FernAnomalyDetector(**{"random_state": 0} | settings).fit(X)


def flagged(answers):
    return np.mean(answers == -1)


@parametrize_with_checks([FernAnomalyDetector()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


def test_it_finds_broken_structure_better_than_an_isolation_forest(rng):
    X, later = machine(rng, 2000), np.vstack([machine(rng, 500), machine(rng, 500, noise=1)])
    ours, theirs = (
        roc_auc_score(np.arange(1000) < 500, detector.score_samples(later))
        for detector in (fitted(X), IsolationForest(random_state=0).fit(X))
    )
    assert ours > max(theirs, 0.9)


@pytest.mark.parametrize(("rows", "rate"), [(150, 0.05), (60, 0.01), (3000, 0.01), (3000, 0.2)])
@pytest.mark.parametrize("shape", [np.positive, np.exp])
def test_the_false_alarm_rate_holds_on_new_rows(rows, rate, shape, rng):
    later = shape(machine(rng, 5000))
    rates = [
        flagged(
            fitted(
                shape(machine(rng, rows)), false_alarms=rate, flash="2k", random_state=seed
            ).predict(later)
        )
        for seed in range(20 if rows < 1000 else 4)
    ]
    assert rate / 2 < np.mean(rates) < rate * (2 if rows * rate < 1 else 1.4)


@pytest.mark.parametrize("how", ["groups", "time_ordered"])
def test_near_copies_do_not_flatter_the_threshold(how, rng):
    X = machine(rng, 200).repeat(10, axis=0) + 0.01 * rng.normal(size=(2000, 8))
    detector = FernAnomalyDetector(false_alarms=0.05, random_state=0)
    later = machine(rng, 3000)
    assert flagged(detector.fit(X).predict(later)) > 0.08
    detector.set_params(time_ordered=how == "time_ordered")
    detector.fit(X, groups=np.arange(2000) // 10 if how == "groups" else None)
    assert 0.015 < flagged(detector.predict(later)) < 0.07


@pytest.mark.parametrize("dtype", ["float32", "int16", "uint8"])
def test_one_value_far_outside_its_range_is_flagged(dtype, rng):
    X = (rng.normal(size=(1500, 40)) * 4 + 100).astype(dtype)
    X[:, 0], X[:, 1] = 100, 100 + rng.lognormal(size=1500) / 2
    detector, typical = fitted(X), np.tile(np.median(X, axis=0), (40, 1))
    assert flagged(detector.predict(typical)) == 0
    for value in (0, 250, *[np.nan, np.inf, -1e30] * (dtype == "float32")):
        np.fill_diagonal(typical, value)
        assert flagged(detector.predict(typical)) == 1


def test_a_glitch_in_one_feature_leaves_the_others_guarded(rng):
    X = rng.normal(size=(300, 30))
    X[7, 0] = 1e6
    assert flagged(fitted(X).predict(30 * np.eye(30)[1:])) == 1


@pytest.mark.parametrize("scale", [1e-38, 1e-20, 1e30, 3e37])
def test_floats_of_any_size_train(scale, rng):
    X = np.column_stack([rng.normal(size=400) * scale, np.full(400, scale), np.full(400, np.nan)])
    assert flagged(fitted(X[:300]).partial_fit(X).predict(X)) < 0.05


def test_gaps_and_categories_that_training_had_are_normal_and_new_ones_are_not(rng):
    frame = pd.DataFrame(machine(rng, 900)).rename(columns=str)
    frame["mode"] = rng.choice(["idle", "run"], 900)
    frame.loc[::3, "0"] = np.nan
    detector = fitted(frame)
    assert flagged(detector.predict(frame[::3])) < 0.03
    assert flagged(detector.predict(frame.assign(mode="jammed"))) == 1
    assert flagged(detector.predict(frame.assign(**{"1": np.nan}))) == 1


@pytest.mark.parametrize(("flash", "features"), [(1024, 3), (2048, 600), (4096, 8)])
def test_the_header_keeps_the_budget(flash, features, tool, rng):
    tool("arm-none-eabi-gcc")
    X = rng.lognormal(size=(400, features))
    model = fitted(X, flash=flash).model_
    verdict = verify(Model.from_bytes(model.to_bytes()), X[:10], "cortex-m0", ARM_GCC)
    assert verdict.equal
    assert 0.75 * flash < verdict.footprint.flash <= model_cost(model).flash <= flash


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({"flash": 300}, 50, "300 bytes of flash are too few: this detector needs"),
        ({"false_alarms": 5}, 50, "false_alarms is 5; it must be a number from"),
        ({"horizon": 10}, 50, "horizon is 10"),
        ({}, 3, "3 sample.* too few"),
    ],
)
def test_refusals(settings, rows, message, rng):
    with pytest.raises(EdgefernsError, match=message):
        fitted(machine(rng, rows), **settings)


def test_windows_keep_the_budget_and_show_a_faint_tone(tool, native, rng):
    def hum(count, tone=0):
        time = np.arange(64)[:, None] + rng.uniform(0, 99, (count, 1, 1))
        signal = 300 * np.sin(0.3 * time) + tone * np.sin(2.1 * time)
        return (signal + rng.normal(0, 30, (count, 64, 2))).astype(np.int16)

    tool("arm-none-eabi-gcc")
    detector = fitted(hum(600), hop=32)
    assert flagged(detector.predict(hum(1000))) < 0.03
    assert flagged(detector.predict(hum(100, tone=60))) > 0.9
    verdict = verify(detector.model_, hum(3), "cortex-m0", ARM_GCC)
    assert (verdict.equal, verdict.footprint.flash <= 4096) == (True, True)
    assert_twins(native, detector.forget(), hum(400))


def test_the_pages_code(tool):
    tool("cc")
    page = Path(__file__).parent.parent / "docs/anomalies.md"
    exec(re.search(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)[1], names := {})
    assert flagged(names["detector"].predict(names["odd"])) > 0.5


def assert_twins(device, twin, X):
    device.load(twin.model_)
    answers = device.learn(X)
    for part in np.array_split(np.arange(len(X)), [1, 30, 200]):
        assert np.array_equal(twin.partial_fit(X[part]).predictions_, answers[part])
    assert device.pull().to_bytes() == blob.unpack(blob.pack(twin.model_)).to_bytes()
    assert np.array_equal(device.scores(X[:50]), twin.model_.scores(X[:50]))


@pytest.mark.parametrize("seed", range(12))
def test_the_firmware_learns_as_the_twin_does(seed, native):
    rng = np.random.default_rng(seed)
    dtype, width = ["float32", "int16", "uint8", "int32"][seed % 4], [1, 8, 300][seed % 3]
    X = (rng.normal(size=(1500, width)) * rng.choice([3, 40]) + 128).clip(0, 255)
    settings = {"horizon": int(rng.choice([200, 4096])), "false_alarms": rng.choice([0.01, 0.3])}
    twin = fitted(X[:300].astype(dtype), flash=rng.choice(["2k", "8k"]), **settings)
    X[700:, :3] += np.outer(np.linspace(0, 200, 800), [1, -1, 0.1][:width])  # guards give way
    X[1200:] = 128  # and no alarm comes
    if dtype == "float32":
        X[rng.random(X.shape) < 0.002] = rng.choice([np.nan, np.inf, -1e30])
    assert_twins(native, twin, X)
    assert_twins(native, twin.forget(), X[650:])


@pytest.mark.parametrize("bias", [-(2**28), 2**28])
def test_counters_at_their_limits_do_not_wrap(bias, native, rng):
    model = fitted(X := machine(rng, 400), false_alarms=0.5).model_
    counts, guards = model.layer.groups
    layer = replace(model.layer, groups=(replace(counts, tables=counts.tables * 0), guards))
    full = replace(model.baseline, pace=0, level=255 * 65536 - 1, step=65535, quiet=255, strays=255)
    model = replace(model, baseline=full, layer=replace(layer, bias=[bias]))
    assert_twins(native, twin := FernAnomalyDetector.from_model(model), X)
    assert not twin.model_.layer.groups[0].tables.any()


@pytest.mark.parametrize("rate", [0.002, 0.05])
def test_learning_keeps_the_rate_and_the_skill(rate, rng):
    detector = fitted(machine(rng, 500), false_alarms=rate)
    detector.partial_fit(machine(rng, 60_000))
    assert flagged(detector.predictions_) == pytest.approx(rate, rel=0.15)
    assert rate / 3 < flagged(detector.predict(machine(rng, 20_000))) < rate * 3
    assert flagged(detector.predict(machine(rng, 500, noise=1.5))) > 0.5


def test_learning_follows_a_change_and_forgets_the_old_normal(rng):
    def swapped(count):
        return machine(rng, count)[:, ::-1]

    detector = fitted(machine(rng, 3000), horizon=2000)
    assert flagged(detector.predict(swapped(1000))) > 0.5
    detector.partial_fit(swapped(12_000))
    assert 0.003 < flagged(detector.predictions_[2000:]) < 0.02
    assert flagged(detector.predict(machine(rng, 1000))) > 0.3


def test_a_guard_gives_way_to_a_lasting_change_but_not_to_glitches(rng):
    detector, X = fitted(machine(rng, 1000)), machine(rng, 20_000)
    X[::500, 0] = 1000
    assert flagged(detector.partial_fit(X).predictions_[::500]) == 1
    X[:, 0] = X[:, 0].clip(max=20)
    X[:, 1] += np.ptp(X[:, 1]) / 2
    assert flagged(detector.partial_fit(X).predictions_[5000:]) < 0.02
    assert flagged(detector.predict(X[:100] + np.eye(8)[1] * 1000)) == 1
    X[:, 0] = -1000
    assert flagged(detector.partial_fit(X).predictions_[1000:]) < 0.02


def test_after_forgetting_it_learns_a_machine_at_other_levels(rng):
    levels = rng.normal(size=8) * 500
    detector = fitted(machine(rng, 2000)).forget().partial_fit(machine(rng, 2000) + levels)
    assert flagged(detector.predictions_) < 0.02
    assert 0.002 < flagged(detector.predict(machine(rng, 5000) + levels)) < 0.03
    assert flagged(detector.predict(machine(rng, 500, noise=1.5) + levels)) > 0.6
    assert flagged(detector.predict(machine(rng, 500))) == 1
