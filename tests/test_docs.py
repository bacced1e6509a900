"""The code in the docs and the examples runs, and the docs' links lead somewhere."""

import os
import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIAL_TOOLS = {
    "arduino-builder": "arduino-builder",
    "simavr": "simavr",
    "--on rtl": "iverilog",
    "microbit": "qemu-system-arm",
}


def test_the_python_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    exec(code, {})
    assert (tmp_path / "out/wine.h").exists()


@pytest.mark.parametrize("page", ["catboost", "extra-ferns", "learning", "networks", "windows"])
def test_the_other_pages_code(page, tool, tmp_path, monkeypatch):
    tool("cc")
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S)
    exec(code, names := {})
    assert len(names["X"]) > 100


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/tutorials/*.md")), ids=lambda p: p.stem)
def test_a_tutorial(page, tool, run, tmp_path):
    """Its sh blocks run as one script, whose output must hold what "# prints:" says."""
    script = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.S))
    for word, program in TUTORIAL_TOOLS.items():
        assert word not in script or tool(program)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    output = run("bash", "-euo", "pipefail", "-c", script, env=os.environ | {"PATH": path})
    promised = re.findall(r"# prints: (.*)", script)
    assert promised
    assert [words for words in promised if words not in output] == []


def test_the_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples/budget_sweep.py")
    assert (tmp_path / "out/digits.h").exists()


def test_the_network_example(run, tmp_path, tool):
    tool("cc")
    alone = os.environ | {"OMP_NUM_THREADS": "1"}
    output = run(sys.executable, ROOT / "examples/fern_network.py", "--epochs", 5, env=alone)
    assert float(re.search(r"in integers: ([\d.]+)%", output)[1]) > 90
    assert (tmp_path / "out/images.h").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    text = page.read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
