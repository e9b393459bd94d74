"""nbval passes a chapter with no stored outputs, so check that it has work to do."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[1]
NAMES = re.findall(r"(?:file|root): (\S+)", (ROOT / "_toc.yml").read_text())
CHAPTERS = [name for name in NAMES if (ROOT / f"{name}.ipynb").exists()]


def test_make_runs_every_chapter_under_strict_nbval():
    command = ["make", "--dry-run", "--old-file=.venv/installed", "test"]
    words = subprocess.check_output(command, cwd=ROOT, text=True).split()
    assert {f"{name}.ipynb" for name in CHAPTERS} <= set(words)
    assert "--nbval" in words and "--nbval-lax" not in words


@pytest.mark.parametrize("name", CHAPTERS)
def test_chapter_has_stored_outputs(name):
    cells = nbformat.read(ROOT / f"{name}.ipynb", as_version=4).cells
    checked = [
        cell
        for cell in cells
        if cell.cell_type == "code"
        and "nbval-ignore-output" not in cell.metadata.get("tags", [])
    ]
    assert all(cell.execution_count for cell in checked)
    assert all(
        cell.outputs for cell in checked if re.search(r"^print\(", cell.source, re.M)
    )
    assert any(cell.outputs for cell in checked)


@pytest.mark.parametrize(
    ("chapter", "function", "spoil"),
    [
        ("rdml/algorithm", "alm.update_multiplier", "-result"),
        ("stl/steps", "irls.dictionary_step", "-result"),
        ("intro", "RDML.transform", "result[:, :1]"),
        ("unseen/verification", "RDMLPairs.predict", "-result"),
        ("robust/probabilities", "posterior.probabilities", "result[:, ::-1]"),
        ("stl/classify", "RDSTL.predict", "result[::-1]"),
    ],
)
def test_nbval_notices_a_spoiled_module(tmp_path, chapter, function, spoil):
    package = shutil.copytree(ROOT / "rdml", tmp_path / "rdml")
    with (package / "__init__.py").open("a", encoding="utf-8") as file:
        file.write(f"""
_right = {function}
{function} = lambda *a, **k: (lambda result: {spoil})(_right(*a, **k))
""")
    options = [
        "--nbval",
        "--nbval-current-env",
        "--nbval-sanitize-with=tests/nbval.cfg",
    ]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-xq", f"book/{chapter}.ipynb", *options],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1
    assert re.search("AssertionError|Cell outputs differ", run.stdout), run.stdout
