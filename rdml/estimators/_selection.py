"""Score whole classifiers on held-out samples, and tell a real gain from chance."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import normalize
from tqdm import tqdm

from rdml._typing import Array
from rdml.estimators import _features, _tuning, _votes
from rdml.estimators._folds import Fold, Folds, nearest
from rdml.estimators._sampling import MAX_QUERIES

NEIGHBOURS = (1, 3, 5, 9, 15, 25)
HEADINGS = {"shrinkage": "shrinkage, retuned for a vote"}


class Settings(NamedTuple):
    """What the classifier can choose. Before it has, any of them may be "auto"."""

    repair: Any
    distance: Any
    n_neighbors: Any
    shrinkage: Any
    strength: Any
    power: Any
    vote: Any
    edges: Any


class Trial(NamedTuple):
    """Some settings, and whether they got each held-out sample right, and how well."""

    settings: Settings
    right: Array
    scores: Array


def scaling(scale: bool | str, settings: Settings) -> bool | str:
    """Return the metric's `scale_features`; edge features already share a unit."""
    return False if scale == "auto" and settings.edges else scale


def select(
    wanted: Settings,
    repairs: list[str | None],
    folds_for: Callable[[Settings], Folds],
    verbose: bool,
) -> tuple[Settings, dict[str, Array] | None]:
    """Settle each "auto" in turn, given the repairs to try, default first.

    Returns the settings, and the table that chose them.
    """
    if "auto" not in wanted:
        return wanted, None
    usual = wanted._replace(
        distance="euclidean" if wanted.distance == "auto" else wanted.distance,
        power=1.0 if wanted.power == "auto" else wanted.power,
        vote="plain" if wanted.vote == "auto" else wanted.vote,
        edges=None if wanted.edges == "auto" else wanted.edges,
    )

    prepared, trials = {}, []
    for repair in tqdm(repairs, "tuning", unit="repair", disable=not verbose):
        prepared[repair] = folds_for(usual._replace(repair=repair))
        trials.append(try_metric(prepared[repair], usual._replace(repair=repair)))
    best, rows = choose("repair", trials)
    usual, folds = (
        usual._replace(repair=best.settings.repair),
        prepared[best.settings.repair],
    )

    del prepared

    def challenge(name: str, value: Any, *bar: float) -> None:
        nonlocal best, folds, usual
        rival = usual._replace(**{name: value})
        same_features = name == "distance" and not rival.edges
        its_folds = folds if same_features else folds_for(rival)
        best, more = choose(name, [best, try_metric(its_folds, rival)], *bar)
        rows.extend(more)
        if more[1]["chosen"]:
            usual, folds = rival, its_folds

    if wanted.distance == "auto":
        challenge("distance", "cosine")
    if wanted.power == "auto":
        challenge("power", 0.5, 1, 0.005)
    if wanted.edges == "auto":
        n = len(folds[0].gallery_labels) + len(folds[0].query_labels)
        bar = (0, 0) if n >= _features.SAMPLES_TO_TRUST else (2, 0.01)
        challenge("edges", _features.ridge_for(best.settings.shrinkage), *bar)
    if wanted.n_neighbors != "auto":
        return best.settings._replace(n_neighbors=wanted.n_neighbors), _table(rows)

    tuned = best.settings
    best, more = settle_vote(tuned, wanted, folds)
    rows += more
    if wanted.vote == "auto":
        (kriged,) = try_neighbours(folds, tuned._replace(vote="kriging"))
        if best.settings.n_neighbors == 1:  # kriging is seldom worse than one neighbour
            best, more = choose("vote", [_by_accuracy(kriged), best], errors=1, least=0)
        else:
            best, more = choose("vote", [best, _by_accuracy(kriged)], errors=0, least=0)
        rows += more
    return best.settings, _table(rows)


def settle_vote(
    tuned: Settings, wanted: Settings, folds: Folds
) -> tuple[Trial, list[dict[str, Any]]]:
    """Choose the number of neighbours, and a smoother metric if that suits the vote.

    With wrong labels one neighbour judges metrics badly, and the metric that it chose
    flatters it in turn. This may add to the folds.
    """
    trials = try_neighbours(folds, tuned)
    gains = _gains([_by_accuracy(trial) for trial in trials])[1:]
    promising = np.any(gains.mean(axis=1) + _standard_error(gains) > 0)
    if promising and folds.grow(MAX_QUERIES):  # plain accuracy needs more samples
        trials = try_neighbours(folds, tuned)
    single, *_ = plain = [_by_accuracy(trial) for trial in trials]
    best, rows = choose("n_neighbors", plain, errors=0, least=0)
    if not promising or wanted.shrinkage != "auto" or len(trials) == 1:
        return best, rows

    shrinkages = [s for s in _tuning.SHRINKAGES[4::2] if s > tuned.shrinkage]
    strengths = {tuned.strength, 0.0 if wanted.strength == "auto" else tuned.strength}
    rivals = [
        trial
        for s, t in product([tuned.shrinkage, *shrinkages], sorted(strengths))
        for trial in try_neighbours(folds, tuned._replace(shrinkage=s, strength=t))[1:]
    ]
    rival = _by_accuracy(max(rivals, key=lambda trial: trial.scores.mean()))
    winner, more = choose("shrinkage", [single, rival], errors=1, least=0.03)
    if winner is single:
        return best, rows
    return rival, [{**row, "chosen": False} for row in rows] + more


def try_metric(folds: list[Fold], wanted: Settings) -> Trial:
    """Tune the metric for one distance, and score its nearest neighbour."""
    cosine = wanted.distance == "cosine"
    shrinkages = _tuning.candidates(wanted.shrinkage, _tuning.SHRINKAGES)
    strengths = _tuning.candidates(wanted.strength, _tuning.STRENGTHS)
    table = _tuning.search(folds, shrinkages, strengths, None, cosine)
    shrinkage, strength = float(table["shrinkage"][0]), float(table["strength"][0])
    (margins,) = np.hstack(
        [fold.margins(shrinkage, [strength], None, cosine) for fold in folds]
    )
    tuned = wanted._replace(n_neighbors=1, shrinkage=shrinkage, strength=strength)
    return Trial(tuned, margins > 0, _tuning.smooth_hits(margins))


def try_neighbours(folds: list[Fold], settings: Settings) -> list[Trial]:
    """Score each number of neighbours by how far the right class leads the vote."""
    most = min(len(fold.gallery_labels) for fold in folds)
    kriged = settings.vote == "kriging"
    counts = [min(_votes.KRIGING_NEIGHBOURS, most)] if kriged else NEIGHBOURS
    leads: dict[int, list[float]] = {k: [] for k in counts if k <= most}
    for fold in folds:
        queries, gallery = fold.mapped(settings.shrinkage, settings.strength)
        if settings.distance == "cosine":
            queries, gallery = normalize(queries), normalize(gallery)
        D, found = nearest(queries, gallery, max(leads))
        classes, labels = np.unique(fold.gallery_labels, return_inverse=True)
        own = fold.query_labels[:, None] == classes
        for k, lead in leads.items():
            weights = (
                _votes.kriged(queries, gallery, found)
                if kriged
                else _votes.counted(D[:, :k])
            )
            votes = _votes.shares(weights, labels[found[:, :k]], len(classes))
            lead.extend(votes[own] - (votes * ~own).max(axis=1))
    return [
        Trial(settings._replace(n_neighbors=k), lead > 0, _tuning.smooth_hits(lead))
        for k, lead in zip(leads, np.array(list(leads.values())), strict=True)
    ]


def choose(
    setting: str, trials: list[Trial], errors: float = 2, least: float = 0.01
) -> tuple[Trial, list[dict[str, Any]]]:
    """Keep the first trial unless others beat it, and return rows for `cv_results_`.

    A rival must gain `least`, and this many standard `errors`.
    """
    gains = _gains(trials)
    gain = gains.mean(axis=1)
    needed = np.maximum(errors * _standard_error(gains), least)
    best = int(np.argmax(np.where(gain > needed, gain, 0)))
    return trials[best], [
        {
            "choosing": setting,
            **trial.settings._asdict(),
            "accuracy": trial.right.mean(),
            "gain": gain[i],
            "needed": needed[i] if i else 0.0,
            "chosen": i == best,
        }
        for i, trial in enumerate(trials)
    ]


def describe(table: dict[str, Array]) -> str:
    """Put `cv_results_` into words, one line for each trial."""
    lines = []
    for i, setting in enumerate(table["choosing"]):
        if np.sum(table["choosing"] == setting) == 1:
            continue  # there was no choice
        mark = "*" if table["chosen"][i] else " "
        line = f"  {mark} {table[setting][i]!s:10} accuracy {table['accuracy'][i]:6.1%}"
        if setting == "shrinkage":
            line += f" at strength {table['strength'][i]}, k={table['n_neighbors'][i]}"
        if setting not in table["choosing"][:i]:
            lines += [f"{HEADINGS.get(setting, setting)}:", f"{line}, the default"]
            continue
        gain, needed = 100 * table["gain"][i], 100 * table["needed"][i]
        bar = f" where {needed:.1f} is needed" if needed else ""
        lines.append(f"{line}, gain {gain:+.1f}{bar}")
    return "\n".join(lines)


def _by_accuracy(trial: Trial) -> Trial:
    return trial._replace(scores=trial.right.astype(float))


def _gains(trials: list[Trial]) -> Array:
    return np.array([trial.scores - trials[0].scores for trial in trials])


def _standard_error(values: Array) -> Array:
    return values.std(axis=-1) / np.sqrt(values.shape[-1])


def _table(rows: list[dict[str, Any]]) -> dict[str, Array]:
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}
