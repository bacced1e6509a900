"""The CatBoost importer, against CatBoost's own predictions."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor, Pool, sum_models

from edgeferns import EdgefernsError, FernRegressor, import_catboost, load
from edgeferns.measure import verify
from edgeferns.model.cost import model_cost
from edgeferns.train.catboost import Import


def boosted(X, y, kind=CatBoostClassifier, **settings):
    usual = {"iterations": 25, "depth": 4, "thread_count": 1, "verbose": False}
    return kind(**usual | settings, allow_writing_files=False).fit(X, y)


def table(rng, count=600):
    X = rng.normal(size=(count, 4)).astype(np.float32) * [1, 1e-4, 1e6, 1]
    signal = X[:, 0] + X[:, 1] * 1e4 + np.sin(X[:, 2] / 5e5)
    gaps = rng.random(count) < 0.2
    X[gaps, 0] = np.nan
    return X.astype(np.float32), signal + 2 * gaps


def fresh(rng):
    X, _ = table(rng, 3000)
    odd = rng.random(X.shape) < 0.05
    X[odd] = rng.choice([np.nan, np.inf, -np.inf, 0], odd.sum())
    return X


@pytest.mark.parametrize(
    ("labels", "settings"),
    [
        (["no", "yes"], {"nan_mode": "Min"}),
        ([False, True], {"nan_mode": "Max"}),
        ([7, 3], {"loss_function": "MultiClass"}),
        ([0, 1], {"loss_function": "CrossEntropy"}),
        ([0.5, 1.5, -2.5], {"loss_function": "MultiClass"}),
        (["c", "a", "b"], {"class_names": ["b", "c", "a"], "nan_mode": "Max"}),
        ([0, 2, 5], {"classes_count": 7}),
        ([0, 1], {"iterations": 250, "border_count": 2000, "random_strength": 100}),
        ([0, 1], {"iterations": 1, "depth": 13, "border_count": 16}),
    ],
)
def test_classes_and_probabilities_are_catboosts(labels, settings, rng, tmp_path):
    X, signal = table(rng)
    y = np.array(labels)[signal.argsort().argsort() * len(labels) // len(X)]
    original = boosted(X, y, **settings)
    original.save_model(tmp_path / "m.cbm")
    model, X = import_catboost(tmp_path / "m.cbm"), fresh(rng)
    assert (model.predict(X) == original.predict(X).ravel()).mean() >= 0.999
    columns = [original.classes_.tolist().index(label) for label in model.labels]
    assert model.predict_proba(X) == pytest.approx(original.predict_proba(X)[:, columns], abs=1e-3)


@pytest.mark.parametrize(("scale", "origin"), [(1, 0), (1e-12, 0), (1e15, -1e16)])
@pytest.mark.parametrize("loss", ["RMSE", "MAE"])
def test_values_are_catboosts(scale, origin, loss, rng):
    X, y = table(rng)
    original = boosted(X, y, CatBoostRegressor, loss_function=loss)
    original.set_scale_and_bias(scale, [origin])
    X = fresh(rng)
    assert np.abs(import_catboost(original).predict(X) - original.predict(X)).max() < 1e-3 * scale


def test_a_threshold_a_sum_of_models_and_one_against_all_are_followed(rng):
    X, signal = table(rng)
    wary = boosted(X, signal > 0)
    wary.set_probability_threshold(0.8)
    against_all = boosted(X, np.digitize(signal, [0, 1]), loss_function="MultiClassOneVsAll")
    parts = [boosted(X, signal, CatBoostRegressor, depth=depth) for depth in (2, 5)]
    X = fresh(rng)
    for original in (wary, against_all):
        assert (import_catboost(original).predict(X) == original.predict(X).ravel()).mean() > 0.999
    both = sum_models(parts, [0.3, 0.7])
    assert import_catboost(both).predict(X) == pytest.approx(both.predict(X), abs=1e-3)


def test_named_features_are_matched_by_name_and_run_in_c(rng):
    X, signal = table(rng)
    frame = pd.DataFrame(X, columns=["gap", "tiny", "huge", "noise"])
    original = boosted(frame, signal > 0)
    model = import_catboost(original, frame)
    assert np.array_equal(model.predict(frame[frame.columns[::-1]]), original.predict(frame))
    assert verify(model, frame).equal


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
def test_whole_numbers_keep_their_type(dtype, rng):
    X = rng.integers(-300, 400, (800, 3))
    original = boosted(X, X[:, 0] + X[:, 1] // 2, CatBoostRegressor)
    X = X.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    model = import_catboost(original, X)
    assert model.inputs.dtype == dtype
    assert model.predict(X) == pytest.approx(original.predict(X), abs=0.05)


def test_a_model_of_fractions_stays_float_on_whole_rows(rng):
    X, signal = table(rng)
    assert import_catboost(boosted(X, signal > 0), np.ones((5, 4), int)).inputs.dtype == "float32"


def test_a_difference_is_reported(rng):
    X, signal = table(rng)
    original = boosted(X, signal > 0)
    assert Import(original).check().differing == 0
    with pytest.warns(UserWarning, match=r"the same class on \d+ of 600 rows"):
        import_catboost(original, np.nan_to_num(X), input_type="int16")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"grow_policy": "Depthwise"}, "grow_policy Depthwise"),
        ({"grow_policy": "Lossguide"}, "grow_policy Lossguide"),
        ({"loss_function": "Poisson"}, "Poisson"),
        ({"loss_function": "RMSEWithUncertainty"}, "RMSEWithUncertainty"),
        ({"loss_function": "MultiQuantile:alpha=0.1,0.9"}, "MultiQuantile"),
    ],
)
def test_what_is_no_fern_is_refused_by_name(settings, cause, rng):
    X, y = table(rng, 100)
    with pytest.raises(EdgefernsError, match=cause):
        import_catboost(boosted(X, np.abs(y), CatBoostRegressor, iterations=2, **settings))


def test_categories_and_several_labels_are_refused_by_name(rng):
    frame = pd.DataFrame({"size": rng.random(60), "colour": rng.choice(["a", "b"], 60)})
    with pytest.raises(EdgefernsError, match=r"'colour'.*categorical"):
        import_catboost(boosted(Pool(frame, frame["size"] > 0.5, ["colour"]), None, iterations=2))
    y = rng.integers(0, 2, (60, 2))
    with pytest.raises(EdgefernsError, match="MultiLogloss"):
        import_catboost(boosted(frame[["size"]], y, loss_function="MultiLogloss", iterations=2))


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
def test_a_cut_file_is_refused(kept, rng, tmp_path):
    X, signal = table(rng, 100)
    boosted(X, signal > 0).save_model(path := tmp_path / "m.cbm")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(EdgefernsError, match="no CatBoost model"):
        import_catboost(path)


@pytest.fixture
def saved(rng, tmp_path):
    """A model in m.cbm, and its rows, with the columns in another order, in rows.csv."""
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "c"])
    y = np.where(frame.a > frame.b, "up", "down")
    boosted(frame, y, iterations=60).save_model(tmp_path / "m.cbm")
    frame[["c", "a", "b"]].assign(way=y).to_csv(tmp_path / "rows.csv", index=False)
    return frame, y


def test_the_command_imports_and_reports(saved, cli):
    status, out, _ = cli("import", "m.cbm", "-o", "m.ferns")
    assert status == 0
    assert "the same class on 4,000 of 4,000 rows" in out
    assert "400 of 400 rows" in cli("import", "m.cbm", "-o", "m.ferns", "--data", "rows.csv")[1]
    assert cli("predict", "m.ferns", "rows.csv")[1].split() == list(
        load("m.ferns").predict(saved[0])
    )


def test_the_command_refits_to_a_budget_only_with_data(saved, cli, tmp_path):
    command = ("import", "m.cbm", "-o", "m.ferns", "--flash", "700")
    status, _, errors = cli(*command)
    assert (status, "give --data" in errors, (tmp_path / "m.ferns").exists()) == (1, True, False)
    assert cli(*command, "--data", "rows.csv")[0] == 0
    model = load("m.ferns")
    assert model_cost(model).flash <= 700
    assert (model.predict(saved[0][["b", "c", "a"]]) == saved[1]).mean() > 0.93


def test_a_teacher_makes_up_for_noisy_labels(rng):
    X = rng.normal(size=(2200, 4))
    y = np.sin(2 * X[:, 0]) + X[:, 1]
    teacher = import_catboost(boosted(X, y, CatBoostRegressor, iterations=100))
    noisy = y[:200] + rng.normal(0, 2, 200)
    pupil = FernRegressor("1k", tune=False, random_state=0)
    alone = pupil.fit(X[:200], noisy).score(X[200:], y[200:])
    assert pupil.fit(X[:200], noisy, teacher=teacher).score(X[200:], y[200:]) > alone + 0.05
    with pytest.raises(EdgefernsError, match="same features"):
        pupil.fit(X[:, :3], y, teacher=teacher)
