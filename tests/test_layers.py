"""Imports point one way: from estimators and tools, down to the mathematics."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in (ROOT / "rdml").rglob("*.py")
    if path.stem != "__init__"
}
UPPER = ("rdml.estimators", "rdml.datasets", "rdml.plotting", "rdml.evaluation")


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
        above = UPPER[1:] if name.startswith(UPPER[0]) else UPPER
        if not name.startswith(UPPER[1:]):
            assert not [each for each in used if each.startswith(above)], name
