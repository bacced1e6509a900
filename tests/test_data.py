"""Files as people save them give the same table as a clean one, or a message that says why not."""

import numpy as np
import pandas as pd
import pytest

from edgeferns import EdgefernsError
from edgeferns.data import (
    Expected,
    Goal,
    TextFormat,
    TrainingOptions,
    read_for_model,
    read_for_training,
)

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "temp": RNG.normal(20, 5, 60).round(2),
        "light level": RNG.integers(900, 3000, 60),
        "mode": RNG.choice(["auto", "off"], 60),
        "state": RNG.choice(["none", "walk", "run"], 60),
    }
)
FEATURES = CLEAN.iloc[:, :-1]
TEXT = CLEAN.to_csv(index=False)
HEADER, BODY = TEXT.split("\n", 1)
LINES = TEXT.splitlines()


def csv(frame=CLEAN, **options):
    return frame.to_csv(**{"index": False, **options})


def with_column(name, values):
    return csv(CLEAN.assign(**{name: values})[[name, *(c for c in CLEAN if c != name)]])


def with_line(number, line):
    return "\n".join([*LINES[: number - 1], line, *LINES[number:]])


@pytest.fixture
def save(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def read(save):
    return lambda content, **options: read_for_training(save(content), TrainingOptions(**options))


SAME = {
    "clean": TEXT,
    "windows": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "old mac": TEXT.replace("\n", "\r"),
    "no last line end": TEXT.rstrip(),
    "tabs": csv(sep="\t"),
    "bars": csv(sep="|"),
    "aligned with spaces": csv(sep=" ").replace(" a", "   a").replace("\n", " \n  "),
    "decimal comma": csv(sep=";", decimal=","),
    "quoted decimal comma": csv(decimal=","),
    "all quoted": csv(quoting=1),
    "spaces around": TEXT.replace(",", " , "),
    "empty rows": TEXT.replace("\n", "\n\n,,,\n  \n"),
    "title": f"Bench log, week 2\n\n{TEXT}",
    "title as a spreadsheet pads it": f"Bench log,,,\n,,,\n{TEXT}",
    "export details": f"Device,A17\nRate,50\nStarted,2024-01-05\n{TEXT}",
    "excel separator line": "sep=;\n" + csv(sep=";"),
    "comments": f"# logger 1.2\n{TEXT}# end, ok\n",
    "header as a comment": f"# {TEXT}",
    "code fence": f"```csv\n{TEXT}```\n",
    "units": f"{HEADER}\n°C,lx,,\n{BODY}",
    "no units": f"{HEADER}\n-,-,-,-\n{BODY}",
    "group names": f"Sensors,Sensors,Setup,Setup\n{TEXT}",
    "separator at each end": TEXT.replace("\n", ",\n"),
    "separator after the data only": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "joined logs": "\n".join([*LINES[:30], HEADER, *LINES[30:]]),
    "exponents": csv(CLEAN.astype({"light level": float}), float_format="%.6e"),
    "thousands": csv(CLEAN.assign(**{"light level": CLEAN["light level"].map("{:,}".format)})),
    "hexadecimal": csv(CLEAN.assign(**{"light level": CLEAN["light level"].map(hex)})),
    "units in cells": csv(CLEAN.assign(temp=CLEAN.temp.map("{} °C".format))),
    "labels in mixed case": TEXT.replace("walk", "Walk", 2).replace("auto", "AUTO", 3),
    "pandas index": csv(index=True),
    "row names as R writes them": csv(index=True, index_label=False),
    "shuffled row numbers": with_column("k", RNG.permutation(60)),
    "ids": with_column("deviceID", RNG.integers(1, 4, 60)),
    "text ids": with_column("ref", [f"A-{n}" for n in range(60)]),
    "iso times": with_column("at", pd.date_range("2024-01-31", periods=60, freq="min")),
    "a few dates": with_column("day", RNG.choice(["31/01/2024", "1 Feb 2024"], 60)),
    "unix times": with_column("at", 1.7e12 + RNG.integers(0, 10**8, 60)),
    "millis with jitter": with_column("m", 20 * np.arange(60) + RNG.integers(0, 3, 60)),
    "seconds that restart": with_column("Time (s)", np.arange(60) % 30 / 50),
    "an empty column": with_column("notes", ""),
    "notes across lines": with_column("notes", [f'one, "{n}"\n\ntwo' for n in range(60)]),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_table(name, read):
    data = read(SAME[name])
    pd.testing.assert_frame_equal(data.X, FEATURES, check_dtype=False)
    assert data.X["light level"].dtype == np.int64
    assert (data.target, data.y.tolist()) == ("state", CLEAN.state.tolist())


@pytest.mark.parametrize("title", ["", "Bench log\n\n"])
def test_no_header(title, read):
    data = read(title + BODY)
    assert data.X.to_numpy().tolist() == FEATURES.to_numpy().tolist()
    assert data.target == "column 4"


def test_a_first_row_with_many_gaps_is_no_title(read):
    assert len(read(f",7,,run\n{BODY}").y) == 61


@pytest.mark.parametrize("header", ["0,1,2,3", "400,410,420,class", "a,b,c,d"])
def test_a_header_above_numbers_may_be_numbers(header, read):
    numbers = CLEAN.assign(mode=RNG.random(60), state=RNG.integers(0, 2, 60))
    data = read(f"{header}\n{csv(numbers, header=False)}")
    assert (len(data.y), list(data.columns)) == (60, header.split(","))


@pytest.mark.parametrize("header", [True, False])
def test_a_table_of_text(header, read):
    assert len(read(csv(CLEAN[["mode", "state"]], header=header)).y) == 60


def test_measurements_are_not_taken_for_bookkeeping(read):
    frame = pd.DataFrame(
        {
            "sorted weight": np.sort(RNG.normal(size=60)).round(4),
            "time": RNG.integers(1, 900, 60),
            "adc": RNG.integers(10**6, 10**7, 60),
            "Id": RNG.normal(size=60),
            "acid": RNG.random(60),
            "age": np.sort(RNG.integers(18, 70, 60)),
            "state": CLEAN.state,
        }
    )
    assert read(csv(frame)).left_out == {}


def test_the_user_has_the_last_word(read):
    data = read(with_column("id", range(60)), target="MODE", keep=["1"], drop=["Light_Level"])
    assert (list(data.X), data.target) == (["id", "temp", "state"], "mode")
    assert data.left_out == {"light level": "dropped"}
    doubtful = "a;b\n1,234;x\n2,500;y\n"
    assert read(doubtful, format=TextFormat(decimal=",")).X.a.tolist() == [1.234, 2.5]
    assert read(doubtful, format=TextFormat(decimal=".")).X.a.tolist() == [1234, 2500]


def test_a_log_is_known_by_its_clock_and_its_runs(read):
    log = CLEAN.sort_values("state").assign(millis=np.arange(60) * 20)
    assert read(csv(log), target="state").time_ordered
    assert not read(with_column("millis", np.arange(60) * 20)).time_ordered


@pytest.mark.parametrize("cell", ["", "?", "NA", "n/a", "NaN", "#DIV/0!", "null", " - "])
def test_missing_values(cell, read):
    data = read(with_line(2, f"{cell},1000,{cell},run"))
    assert data.X.isna().to_numpy().nonzero()[1].tolist() == [0, 2]
    unlabelled = read(with_line(3, f"1,1000,off,{cell}"))
    assert len(unlabelled.X) == len(unlabelled.y) == 59
    assert "line 3" in unlabelled.notes[0]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["10", "9.0", "1e0"], [10, 9, 1]),
        (["007", "7", "08"], ["007", "7", "08"]),
        (["True", "False"], ["True", "False"]),
        (["a", "A"], ["a", "A"]),
        (["0.5", "1.5"], ["0.5", "1.5"]),
        (["é a", "e\u0301\u00a0a", "b"], ["é a", "é a", "b"]),
        (["1", "2", "other"], ["1", "2", "other"]),
    ],
)
def test_labels_keep_their_meaning(cells, labels, read):
    assert read(csv(CLEAN.assign(state=np.resize(cells, 60)))).y[: len(cells)].tolist() == labels


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (HEADER, "no data rows"),
        ("value\n1\n2\n", "one column"),
        (TEXT.encode("utf-16"), "not UTF-8"),
        (csv(CLEAN.assign(state="run")), "only one class, 'run'"),
        (csv(CLEAN.assign(state="")), "'state' is empty"),
        (csv(CLEAN.assign(state=RNG.permutation(600)[:60])), "no classes; pass --task regress"),
        (with_line(2, "about 20,1000,off,run"), "line 2: the numeric column 'temp' .* 'about 20'"),
        (with_line(50, "20,1000,run"), "line 50 has 3 fields"),
        (with_line(61, "20,5,1000,off,run"), "line 61 has 5 fields"),
        (with_line(61, '20,1000,off,"run'), "line 61 has a quote"),
        (with_line(1, "temp,temp,mode,state"), "2 columns are named 'temp'"),
        (with_line(1, "temp,label,mode,state"), "'label' or the last column"),
        (
            f"Temperature,Brightness,Setting,Activity\n{with_line(1, 'aaaaaa,b,c,d')}",
            "lines 1 and 2",
        ),
        (csv(CLEAN.assign(state=["high", *RNG.random(59)])), "line 2: .* 'state' holds the text"),
        ("a;b\n1,234;x\n2,500;y\n", "line 2: '1,234' could have a decimal comma"),
        (csv(CLEAN[["state"]], index=True), "no feature is left"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else None,
)
def test_a_bad_file_names_its_cause(content, cause, read):
    with pytest.raises(EdgefernsError, match=f"data.csv: .*{cause}"):
        read(content)


@pytest.mark.parametrize("spelling", ["{:.2f}", "{:,.2f}", "{:_.2f}", "{:.2f} rpm"])
def test_a_target_of_fractions_is_a_value(spelling, read):
    values = (100 * CLEAN.temp + 0.25).round(2)
    data = read(csv(CLEAN.assign(state=values.map(spelling.format))).replace("_", " "))
    assert (data.goal.task, data.y.tolist()) == ("regress", values.tolist())


@pytest.mark.parametrize(
    ("name", "labels", "normal"),
    [
        ("y", "OK bad", "OK"),
        ("anomaly", "1 0", "0"),
        ("label", "1 -1", "1"),
        ("normal", "0 1", "1"),
    ],
)
def test_a_detector_learns_the_normal_rows(name, labels, normal, read):
    frame = FEATURES.assign(**{name: np.resize(labels.split(), 60)})
    data = read(csv(frame), goal=Goal("anomaly"))
    assert data.X.temp.tolist() == frame.temp[frame[name] == normal].tolist()
    assert list(data.X) == list(FEATURES)


def test_a_detector_needs_no_labels(read):
    assert read(csv(FEATURES.iloc[:, :2]), goal=Goal("anomaly")).X.shape == (60, 2)
    with pytest.raises(EdgefernsError, match="--normal; or if these are no labels, --keep"):
        read(csv(FEATURES), goal=Goal("anomaly"))
    assert read(csv(FEATURES), goal=Goal("anomaly"), keep=["mode"]).X.shape == (60, 3)


def expected(columns=tuple(CLEAN), labels=("none", "run", "walk")):
    goal = Goal("classify", labels) if labels else None
    return Expected(list(FEATURES), True, {"mode": ("auto", "off")}, columns, "state", goal)


@pytest.mark.parametrize(
    "content",
    [
        csv(CLEAN.iloc[:, ::-1]),
        csv(CLEAN.rename(columns=lambda name: name.upper().replace(" ", "_") + " ")),
        csv(CLEAN.assign(extra="x", state=CLEAN.state.str.title())),
        BODY,
    ],
    ids=["reversed", "renamed", "extra", "no header"],
)
def test_columns_are_matched_for_a_model(content, save):
    data = read_for_model(save(content), expected())
    assert data.X.to_numpy().tolist() == FEATURES.to_numpy().tolist()
    assert data.y.tolist() == CLEAN.state.tolist()


@pytest.mark.parametrize("header", [True, False])
def test_one_row_with_no_target_can_be_predicted(header, save):
    data = read_for_model(save(csv(FEATURES[:1], header=header)), expected(labels=()))
    assert data.X.to_numpy().tolist() == FEATURES[:1].to_numpy().tolist()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (csv(CLEAN.drop(columns="temp")), "'temp' is missing"),
        (csv(FEATURES), "'state' is missing"),
        (csv(CLEAN.iloc[:, :2], header=False), "has 2 columns"),
        (BODY, "one column short"),
    ],
)
def test_columns_that_cannot_be_matched_are_not_guessed(content, cause, save):
    with pytest.raises(EdgefernsError, match=cause):
        read_for_model(save(content), expected(columns=("id", *CLEAN)))


def test_a_detector_finds_labels_that_training_did_not_have(save):
    wanted = Expected(list(FEATURES), True, {"mode": ()}, tuple(FEATURES), "", Goal("anomaly"))
    assert read_for_model(save(csv(FEATURES)), wanted).y is None
    data = read_for_model(save(csv(FEATURES.assign(attack=[0, 0, 1] * 20))), wanted)
    assert data.y.tolist() == [1, 1, -1] * 20


def test_npz_files(tmp_path, save):
    path = tmp_path / "data.npz"
    np.savez(path, X_train=np.eye(3), y_train=[0, 1, 1], X_test=np.ones((1, 3)), y_test=[1])
    assert read_for_training(path, TrainingOptions()).y.tolist() == [0, 1, 1]
    assert read_for_model(path, expected()).y.tolist() == [1]
    with pytest.raises(EdgefernsError, match="truncated"):
        read_for_training(save(path.read_bytes()[:300], "cut.npz"), TrainingOptions())
    np.savez(path, X=np.eye(3), y=[0, 1])
    with pytest.raises(EdgefernsError, match="one label for each of 3 rows"):
        read_for_training(path, TrainingOptions())
