"""Read the stored results, and lay them out as tables for the book."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd
from IPython.display import Markdown

RESULTS = Path(__file__).with_name("results")


def read(*names: str) -> pd.DataFrame:
    """Return the rows of some result files."""
    stored = (
        json.loads((RESULTS / f"{name}.json").read_text(encoding="utf-8"))
        for name in names
    )
    return pd.DataFrame([row for each in stored for row in each["rows"]])


def measured_with(name: str) -> str:
    """Name the software and hardware that made a result file."""
    found = json.loads((RESULTS / f"{name}.json").read_text(encoding="utf-8"))[
        "environment"
    ]
    hardware = found.pop("hardware")
    return f"{', '.join(map(' '.join, found.items()))}, on {hardware}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Markdown:
    """Return a table whose first column is text, and whose others are numbers."""
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return Markdown("\n".join("| " + " | ".join(line) + " |" for line in lines))


def _entry(row: pd.Series, best: float) -> str:
    text = f"{row.accuracy:.1f}"
    text = f"**{text}**" if text == f"{best:.1f}" else text
    error = row["standard error"]
    return text if pd.isna(error) else f"{text}&nbsp;±{error:.1f}"


def accuracy_rows(results: pd.DataFrame) -> Iterator[list[str]]:
    """Yield each task, its number of trials, and each method's entry."""
    for task, group in results.groupby("task", sort=False):
        best = group.accuracy.max()
        entries = {row.method: _entry(row, best) for _, row in group.iterrows()}
        cells = [entries.get(method, "") for method in results.method.unique()]
        yield [task, f"{group.trials.max():.0f}", *cells]


def accuracy_table(results: pd.DataFrame) -> Markdown:
    """Give each task a row."""
    return table(["", "trials", *results.method.unique()], accuracy_rows(results))


def method_table(results: pd.DataFrame) -> Markdown:
    """Give each method a row; the corner says how many trials each task ran."""
    best = results.groupby("task").accuracy.max()
    tasks = results.task.unique()
    rows = []
    for method, group in results.groupby("method", sort=False):
        entries = {row.task: _entry(row, best[row.task]) for _, row in group.iterrows()}
        rows.append([method, *(entries.get(task, "") for task in tasks)])
    counts = " or ".join(f"{n:.0f}" for n in sorted(set(results.trials.dropna())))
    return table([counts and f"{counts} trials", *tasks], rows)


def folded(title: str, content: Markdown) -> Markdown:
    """Hide a table under its title, in a way that the site and JupyterLab both show."""
    summary = f"<summary>{title} (click to open)</summary>"  # JupyterLab has no arrow
    return Markdown(f"<details>{summary}\n\n{content.data}\n\n</details>")
