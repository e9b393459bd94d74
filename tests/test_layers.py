"""Imports point one way: from estimators and selection, down to the mathematics."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in (ROOT / "rdml").rglob("*.py")
    if path.stem != "__init__"
}
# A file may import from its own layer, and from those after it.
LAYERS = (
    ("rdml.datasets", "rdml.plotting", "rdml.evaluation"),
    ("rdml.estimators",),
    ("rdml.selection",),
    ("rdml.",),
)


def layer(name):
    return next(i for i, starts in enumerate(LAYERS) if name.startswith(starts))


def imports(path):
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{a.name}" for a in node.names)}
    return {name for name in names if name.startswith("rdml.")}


def test_no_cycles_and_nothing_from_above():
    graph = {name: imports(path) for name, path in FILES.items()}
    TopologicalSorter(graph).prepare()
    assert "rdml.scatter" in graph["rdml.spectral"]
    for name, used in graph.items():
        assert not [each for each in used if layer(each) < layer(name)], name
