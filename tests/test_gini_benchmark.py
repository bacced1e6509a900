"""The Gini benchmark's generator and C code, and its command."""

import sys

import numpy as np
import pytest

from benchmarks import gini
from benchmarks.agrawal import agrawal
from benchmarks.gini_cortex import CortexGini
from edgeferns.measure.training_cores import simulated_gini
from edgeferns.train.gini.lists import best_splits, bitmaps, presort


def test_the_generator_follows_its_rule():
    X, y = agrawal(2000, 12, perturbation=0)
    assert X.shape == (2000, 12)
    assert np.array_equal(y, 2 * (X[:, 0] + X[:, 1]) / 3 - X[:, 8] / 5 > 20_000)
    assert np.array_equal(X[:, 1] == 0, X[:, 0] >= 75_000)


@pytest.mark.parametrize("most", [9, 100, 3000])
def test_the_c_search_is_exact(most, tmp_path, rng):
    chip = CortexGini(tmp_path)
    for _ in range(3 + 600 // most):
        y = (rng.random(rng.integers(1, most)) < rng.random()).astype(np.intp)
        columns = rng.integers(0, rng.choice([1, 4, 5000]), (3, len(y))) + y * rng.integers(2)
        lists, totals = presort(columns, y), np.bincount(y)[None]
        (expected,) = best_splits(lists, np.arange(3), np.array([[0, len(y)]]), totals).tolist()
        assert list(chip.search(*bitmaps(lists))[1] or (-1, 0)) == expected


def test_the_command(tool, tmp_path, monkeypatch, capsys):
    tool("iverilog")
    X, y = agrawal(40, 3, seed=1)
    np.savez(tmp_path / "loans.npz", X_train=X, y_train=y, X_test=X, y_test=y)
    options = f"{tmp_path} --data loans --parts host cycles --units 4 --rows 40"
    monkeypatch.setattr(sys, "argv", ["gini", *options.split()])
    monkeypatch.setattr(gini, "simulated_gini", lambda units, compiled: simulated_gini(units))
    gini.main()
    output = capsys.readouterr().out
    assert "| Agrawal | 40 |" in output
    assert "| loans, tree of 40 by 3 |" in output
