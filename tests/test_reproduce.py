import json

import numpy as np
import pytest
from PIL import Image

import benchmarks
import run
from peers import peers
from rdml.datasets import make_lit_surfaces


def test_paper_protocol_runs_on_files_laid_out_as_the_benchmarks_are(tmp_path):
    X, y = make_lit_surfaces(4, 44, size=32, random_state=0)
    for i, (pixels, label) in enumerate(zip(X, y, strict=True)):
        for name in (f"coil-100/obj{label}__{i}.png", f"PIE/{label}/{i}.png"):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.uint8(255 * pixels.reshape(32, 32))).save(
                tmp_path / name
            )
    folder = str(tmp_path)
    run.main([folder, "--tables", "paper", "--trials", "2", "--output", folder])
    rows = json.loads((tmp_path / "paper.json").read_text())["rows"]
    assert [row["method"] for row in rows] == ["published", "Euclidean", "RDML"] * 4
    assert rows[2]["accuracy"] > rows[1]["accuracy"] + 10


def test_every_peer_is_allowed_to_fix_mixed_units(tmp_path):
    wine = next(benchmarks.splits(benchmarks.PEER_TASKS[1], tmp_path, 1))
    unscaled = benchmarks.accuracy(benchmarks.with_neighbour(), wine)
    for peer in peers().values():
        assert benchmarks.accuracy(peer, wine) > unscaled + 10


def test_a_missing_set_is_named_before_anything_runs(tmp_path, capsys):
    with pytest.raises(SystemExit):
        run.main([str(tmp_path)])
    assert "coil-100.zip" in capsys.readouterr().err
