"""Sensor logs become the windows that a plain loop would cut, or a message with file and line."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from edgeferns import EdgefernsError
from edgeferns.data import (
    Expected,
    Goal,
    LogFormat,
    TrainingOptions,
    read_for_model,
    read_for_training,
)

LENGTH, HOP, AXES = 16, 6, ["ax", "ay"]
RUNS = [("walk", 100), ("run", 75), ("sit", 120)]


def make_log(people=4):
    rng, labels = np.random.default_rng(0), np.repeat(*zip(*RUNS, strict=True))
    count = len(labels)
    return pd.DataFrame(
        {
            "time_ms": np.tile(20 * np.arange(count), people),
            "subject": np.repeat(np.arange(people), count),
            "ax": rng.integers(-999, 999, people * count),
            "ay": rng.normal(size=people * count).round(2),
            "label": np.tile(labels, people),
        }
    )


LOG = make_log()


def by_loop(frame, keys):
    parts = [part for _, part in frame.groupby(keys, sort=False)]
    spans = [p.iloc[i : i + LENGTH] for p in parts for i in range(0, len(p) - LENGTH + 1, HOP)]
    return np.array([s[AXES] for s in spans], np.float32), [s.iloc[-1] for s in spans]


WINDOWS, LAST_ROWS = by_loop(LOG, ["subject", "label"])
LABELS = [row.label for row in LAST_ROWS]


@pytest.fixture
def read(tmp_path):
    def call(frame, goal=None, groups=(), target=None, **log):
        if isinstance(frame, pd.DataFrame):
            frame.to_csv(path := tmp_path / "log.csv", index=False)
        else:
            path = frame
        log = LogFormat(**{"window": LENGTH, "hop": HOP} | log)
        options = TrainingOptions(target, goal=goal or Goal(), groups=groups, log=log)
        return read_for_training(path, options)

    return call


def timed(times, name="time_ms"):
    return LOG.assign(time_ms=times).rename(columns={"time_ms": name})


ROW, RNG = np.arange(len(LOG)), np.random.default_rng(1)
MOMENTS = pd.Timestamp("2024-03-01 23:59:57") + pd.to_timedelta(20 * ROW, "ms")
SAME = {
    "clean": LOG,
    "label first": LOG.iloc[:, ::-1][["label", "ax", "ay", "time_ms", "subject"]],
    "a column of remarks": LOG.assign(remarks="checked"),
    "no clock": LOG.drop(columns="time_ms"),
    "no ids, and a clock that restarts": LOG.drop(columns="subject"),
    "ids under any name": LOG.drop(columns="time_ms").rename(columns={"subject": "wer"}),
    "ids as text": LOG.assign(subject=LOG.subject.map("abcd".__getitem__)),
    "a row number too": LOG.reset_index(),
    "the label as a number too": LOG.assign(k=pd.factorize(LOG.label)[0]),
    "seconds under any name": timed(ROW / 50, "Zeit"),
    "jitter": timed(20 * ROW + RNG.normal(0, 3, len(ROW)).round()),
    "jitter that adds up": timed(np.cumsum(RNG.uniform(14, 26, len(ROW))).round(1)),
    "a late sample": timed(20 * ROW + 19 * (ROW == 50)),
    "a stall that the next samples make up for": timed(np.maximum(20 * ROW, 1500 * (ROW >= 50))),
    "a clock barely finer than the samples": timed((1.04 * ROW).round()),
    "bursts": timed(ROW // 5 * 100 + ROW % 5),
    "whole seconds": timed(1.7e9 + ROW // 10, "at"),
    "nanoseconds": timed(1_700_000_000 * 10**9 + ROW * 20_000_000, "at"),
    "a clock that overflows": timed((60_000 + 20 * ROW) % 2**16),
    "a counter that overflows": timed(ROW % 256, "seq"),
    "ISO times": timed(MOMENTS, "at"),
    "times of day": timed(MOMENTS.strftime("%d.%m.%Y %H:%M:%S,%f"), "at"),
    "pauses between labels": timed(20 * ROW + 5000 * (LOG.label != LOG.label.shift()).cumsum()),
    "a timestamp missing": timed(np.where(ROW == 9, np.nan, 20 * ROW)),
    "newest first": timed(20 * ROW)[::-1],
    "sensors that take turns": LOG.sort_values("time_ms", kind="stable"),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_windows(name, read):
    data = read(SAME[name])
    assert (data.channels, data.y.tolist(), data.notes) == (tuple(AXES), LABELS, ())
    assert np.array_equal(data.X, WINDOWS)
    assert data.log.period == pytest.approx(0.02, rel=0.02) or not name.endswith(("times", "day"))


@pytest.mark.parametrize("groups", [(), ["SUBJECT"]])
def test_people_are_held_out_whole(groups, read):
    data = read(LOG.assign(take=LOG.subject * 2 + (LOG.label == "sit")), None, groups)
    assert data.groups.tolist() == [row.subject for row in LAST_ROWS]
    assert "subject" in data.held_out


def test_a_brief_label_is_skipped_and_its_number_is_no_channel(read):
    log = LOG.assign(label=LOG.label.mask(ROW // 10 == 4, "tap"))
    data = read(log.assign(code=pd.factorize(log.label)[0]))
    assert (data.left_out["code"], set(data.y)) == ("the label again", set(LABELS))
    assert ("at line 42" in data.notes[0], "for tap" in data.notes[1]) == (True, True)


def test_one_recording_is_split_by_time(read):
    data = read(LOG[LOG.subject == 0], groups=["subject"])
    assert (data.groups, data.time_ordered, "too few" in data.notes[0]) == (None, True, True)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (LOG.drop(index=40), "line 42: 'time_ms' has a gap of 40 ms, where its usual step is 20"),
        (LOG.drop(index=range(40, 1180, 30)), "line 42: 'time_ms' has a gap"),
        (timed(20 * ROW + 2000 * (ROW // 20)), "line 22: 'time_ms' has a gap of 2.02 s"),
        (SAME["jitter"].drop(index=range(40, 44)), "line 42: 'time_ms' has a gap"),
        (SAME["ISO times"].drop(index=range(400, 460)), "line 402: 'at' has a gap of 1.22 s"),
        (SAME["a row number too"].drop(columns="time_ms").drop(index=7), "line 9: 'index' has"),
        (LOG.iloc[[*range(50), *range(45, 1180)]], "line 52: 'time_ms' goes back by 80 ms"),
        (timed(np.cumsum(np.where(ROW < 130, 20, 10))), "line 132: the rate changes.* 10 ms"),
        (timed(np.cumsum(np.where(ROW < 1030, 20, 40))), "line 1032: the rate changes"),
        (timed(np.cumsum(np.where(ROW < 430, 20, 22))), "line 432: the rate changes"),
        (timed(LOG.time_ms * (1 + (LOG.subject == 1))), "line 297: the rate differs"),
        (LOG[:900], "line 887: the recording .* 15 samples, and is shorter than a window of 16"),
        (LOG.assign(ay=LOG.ay.where(ROW != 30)), "line 32: 'ay' has no reading"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_and_can_be_cut_out(frame, cause, read):
    with pytest.raises(EdgefernsError, match=f"log.csv: {cause}.*--salvage"):
        read(frame)
    data = read(frame, salvage=True)
    assert data.notes[0].startswith(cause[:12])
    whole = np.lib.stride_tricks.sliding_window_view(LOG[AXES].to_numpy("f4"), (LENGTH, 2))
    assert {window.tobytes() for window in np.asarray(data.X)} <= {w.tobytes() for w in whole}


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (LOG.sample(frac=1, random_state=0), "not in the order of 'time_ms'"),
        (LOG.assign(label=RNG.choice(["a", "b"], len(LOG))), "lasts for 16 samples"),
        (LOG.drop(columns="label"), "holds no classes; pass --task regress"),
        (LOG.iloc[95:105], "line 2: the recording .* 10 samples"),
    ],
)
def test_what_is_no_log(frame, cause, read):
    with pytest.raises(EdgefernsError, match=cause):
        read(frame)


@pytest.mark.parametrize("seed", range(12))
def test_jitter_is_no_fault_and_a_real_gap_is(seed, read):
    rng, log = np.random.default_rng(seed), make_log(20).assign(subject=0)
    period, spread = 10 ** rng.uniform(-1, 2), rng.uniform(0, 0.2)
    noise = rng.normal(0, spread, len(log))
    log["time_ms"] = period * (np.arange(len(log)) + (noise.cumsum() if seed % 2 else noise))
    assert read(log).log.period == pytest.approx(period / 1000, rel=0.02)
    with pytest.raises(EdgefernsError, match=r"line 52: .* gap"):
        read(log.drop(index=range(50, 54)))


def test_values_and_anomalies(read):
    data = read(LOG.assign(label=ROW / 7), Goal("regress"))
    assert np.allclose(7 * data.y, [row.name for row in by_loop(LOG, "subject")[1]])
    data = read(LOG.drop(columns="label"), Goal("anomaly"))
    assert data.y is None and np.array_equal(data.X, by_loop(LOG, "subject")[0])
    data = read(LOG.replace("sit", "OK"), Goal("anomaly"))
    assert np.array_equal(data.X, WINDOWS[np.array(LABELS) == "sit"])
    with pytest.raises(EdgefernsError, match=r"run, sit, walk.*--normal"):
        read(LOG, Goal("anomaly"))


def write_folder(folder, name, columns=("time_ms", *AXES)):
    for (subject, label), part in LOG.groupby(["subject", "label"]):
        path = folder / name.format(label=label, n=subject + 8, who="abcd"[subject])
        path.parent.mkdir(parents=True, exist_ok=True)
        part[list(columns)].iloc[:, :: 1 - subject % 2 * 2].to_csv(path, index=False)
    (folder / "README.txt").write_text("Recorded on the bench.")
    (folder / "._walk.csv").write_bytes(b"\0")
    return folder


def as_set(windows, labels):
    return {(w.tobytes(), label) for w, label in zip(np.asarray(windows), labels, strict=True)}


def expected(goal=None, target="label", **log):
    return Expected(AXES, True, {}, (), target, goal, log=LogFormat(LENGTH, HOP, **log))


CLASSES = Goal("classify", ("run", "sit", "walk"))


@pytest.mark.parametrize(
    "name",
    [
        "{label}/{n}.csv",
        "all/{label}/take {who}.csv",
        "{label}_{n}.csv",
        "{label}{n}.txt",
        "{label}.{who}x7.csv",
        "2024-01-{n}_{label} (1).csv",
        "subject{n}/{label}.csv",
        "user_{n}-{label}-trial2.csv",
    ],
)
def test_a_folder_has_its_labels_in_the_names(name, read, tmp_path):
    folder = write_folder(tmp_path / "logs", name)
    for data in (read(folder), read_for_model(folder, expected(CLASSES, target=""))):
        axes = [data.channels.index(axis) for axis in AXES]
        assert as_set(np.asarray(data.X)[..., axes], data.y) == as_set(WINDOWS, LABELS)
    one = next(path for path in folder.rglob("*.*") if "sit" in str(path.relative_to(folder)))
    assert set(read_for_model(one, expected(CLASSES, target="")).y) == {"sit"}


def test_a_pattern_or_a_column_can_hold_a_folders_labels(read, tmp_path):
    data = read(write_folder(tmp_path / "a", "{who}/{label}.csv"), pattern="{group}/{label}")
    assert (as_set(data.X, data.y), len(set(data.groups))) == (as_set(WINDOWS, LABELS), 4)
    data = read(write_folder(tmp_path / "b", "{n}{label}x.csv", [*AXES, "label"]))
    assert set(data.y) == set(LABELS)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (LOG[["time_ms", "ax"]][:99], "line 1: the columns differ .*run_8.csv: .*'ay' is missing"),
        (LOG[["time_ms", *AXES, "subject"]][:99], "line 1: the columns differ .* no 'subject'"),
        (LOG[["time_ms", *AXES]][:9], "line 2: the recording .* 9 samples"),
        (LOG[["time_ms", *AXES]][:99].drop(index=20), "line 22: 'time_ms' has a gap"),
        (LOG[["time_ms", *AXES]][:198:2], "line 3: 'time_ms' changes its rate, to a step of 40 ms"),
    ],
)
def test_a_fault_in_a_folder_is_named_with_its_file(frame, cause, read, tmp_path):
    folder = write_folder(tmp_path / "logs", "{label}_{n}.csv")
    frame.to_csv(folder / "sit_9.csv", index=False)
    with pytest.raises(EdgefernsError, match=f"logs: sit_9.csv: {cause}"):
        read(folder)


def test_a_model_gets_the_windows_that_its_stream_would(tmp_path):
    LOG.iloc[:, ::-1].to_csv(path := tmp_path / "new.csv", index=False)
    assert np.array_equal(read_for_model(path, expected()).X, by_loop(LOG, "subject")[0])
    data = read_for_model(path, expected(CLASSES, period=0.02))
    assert (np.array_equal(data.X, WINDOWS), data.y.tolist()) == (True, LABELS)
    with pytest.raises(EdgefernsError, match=r"has 50 samples a second, .* trained with 100"):
        read_for_model(path, expected(period=0.01))


def test_arrays(read, tmp_path):
    path, subjects = tmp_path / "data.npz", [row.subject for row in LAST_ROWS]
    np.savez(path, X=WINDOWS, y=LABELS, subject=subjects, feature_names=AXES)
    data = read(path)
    assert (data.groups.tolist(), data.channels) == (subjects, tuple(AXES))
    swapped = read_for_model(path, replace(expected(), features=AXES[::-1]))
    assert np.array_equal(swapped.X, WINDOWS[..., ::-1])
    np.savez(path, X=LOG[AXES], y=LOG.label.to_numpy(str), wearer=LOG.subject)
    data = read(path, groups=["wearer"])
    assert (np.array_equal(data.X, WINDOWS), data.groups.tolist()) == (True, subjects)


def test_overlap_costs_no_memory(read, tmp_path):
    samples = np.random.default_rng(0).random((100_000, 3), np.float32)
    np.savez(path := tmp_path / "long.npz", X=samples, y=np.arange(100_000) // 50_000)
    tracemalloc.start()
    log = LogFormat(4096, 1)
    every = read_for_model(path, Expected("abc", False, {}, (), "", None, log=log))
    training = read(path, window=4096, hop=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(every.X), peak < 20e6) == (100_000 - 4095, True)
    assert next(every.batches()).nbytes < 1.1 * 2**27 > np.prod(training.X.shape) * 4
