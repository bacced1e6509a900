"""Sparse groups: in Python, in the file and in C."""

from dataclasses import replace

import numpy as np
import pytest
from models import any_sparse_model, literal_scores, make_model, seeds

from edgeferns import EdgefernsError, Model, export
from edgeferns.measure import verify
from edgeferns.measure.tools import ARM_GCC, ARM_ZIG, Compiler
from edgeferns.model.cost import model_cost
from edgeferns.model.probes import probe_samples
from edgeferns.model.prune import without_unused_borders


@pytest.mark.parametrize("seed", seeds(8, 16))
def test_scores_are_the_literal_ones_in_python_the_file_and_c(seed, tool):
    original = any_sparse_model(seed)
    model, X = Model.from_bytes(original.to_bytes()), probe_samples(original, 12)
    assert model.scores(X).tolist() == [literal_scores(original, x) for x in X]
    sanitized = Compiler(
        "gcc", (tool("gcc"), "-fsanitize=address,undefined", "-fno-sanitize-recover")
    )
    assert verify(model, X, compiler=sanitized).equal


@pytest.mark.parametrize("seed", seeds(5, 10, 100))
def test_flash_and_ram_are_never_above_the_promise(seed, tool):
    tool("arm-none-eabi-gcc")
    model = any_sparse_model(seed)
    promise = model_cost(model)
    for compiler in (ARM_GCC, ARM_ZIG):
        verdict = verify(model, probe_samples(model, 2), "cortex-m0", compiler)
        assert verdict.equal
        assert promise.flash - 500 <= verdict.footprint.flash <= promise.flash
        assert verdict.footprint.ram <= promise.ram


def test_the_dense_form_gives_the_same_scores():
    model = make_model(groups=[{"levels": (0, 1, 2, 0, 0), "listed": 9}])
    dense = replace(model, layer=replace(model.layer, groups=(model.layer.groups[0].to_dense(),)))
    X = probe_samples(model, 300)
    assert np.array_equal(dense.scores(X), model.scores(X))


@pytest.mark.parametrize(
    ("field", "spoil"),
    [
        ("leaves", lambda leaves: leaves[::-1]),
        ("leaves", lambda leaves: leaves + 8),
        ("leaves", lambda leaves: leaves[1:]),
        ("sizes", lambda sizes: sizes + 1),
        ("sizes", lambda sizes: [0, sizes.sum()]),
        ("empty", lambda empty: 4),
    ],
)
def test_a_malformed_group_is_refused(field, spoil):
    (group,) = make_model(groups=[{"ferns": 2, "listed": 30}]).layer.groups
    with pytest.raises(EdgefernsError):
        replace(group, **{field: spoil(getattr(group, field))})


@pytest.mark.parametrize("seed", range(6))
def test_dropping_unused_borders_keeps_the_scores(seed):
    model = make_model(seed, "float32", channels=(1, 9, 0), groups=[{"terms": 1, "ferns": 3}])
    (group,) = model.layer.groups
    signs = np.where(np.arange(3)[:, None] < 3 - seed % 2, 1, group.signs)
    group = replace(group, signs=signs, thresholds=group.thresholds % 30 - 2)
    # As training makes them: a missing value counts as one of the ranks.
    borders = [replace(c, missing=c.missing % (len(c.borders) + 1)) for c in model.encoder.borders]
    encoder = replace(model.encoder, borders=tuple(borders))
    model = replace(model, encoder=encoder, layer=replace(model.layer, groups=(group,)))
    pruned, X = without_unused_borders(model), probe_samples(model, 500)
    assert np.array_equal(pruned.scores(X), model.scores(X))
    assert model_cost(pruned).flash < model_cost(model).flash


def test_a_model_too_large_for_a_compiler_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("edgeferns.emit.c._MOST_BYTES", 1024)
    with pytest.raises(EdgefernsError, match=r"takes \d\.\d+ KiB, and a header at most 1 KiB"):
        export(make_model(groups=[{"ferns": 60, "listed": 9}]), "c", tmp_path)
    assert list(tmp_path.iterdir()) == []
