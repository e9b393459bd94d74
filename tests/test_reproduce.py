import json
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.optimize import minimize
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import normalize

import harness
import rdml
import run
import speed
import suite
from baselines.classification import small_set_baselines
from baselines.lda import lda_map
from baselines.steps import NCA, with_neighbour
from baselines.stl import root_lasso
from baselines.tuning import BestMap, after_pca
from data.splits import Split, split
from data.tasks import PAPER_TASKS, SMALL_TASKS
from experiments import ablation, classification, scores
from experiments.same_features import with_classifiers_features
from rdml import RDML
from rdml.datasets import make_lit_surfaces
from timing import clock, shapes


def test_an_interrupted_run_resumes_and_writes_its_table(tmp_path, monkeypatch):
    X, y = make_lit_surfaces(4, 20, size=32, random_state=0)
    for i, (pixels, label) in enumerate(zip(X, y, strict=True)):
        for name in (f"coil-100/obj{label}__{i}.png", f"PIE/{label}/{i}.png"):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            image = Image.fromarray(np.uint8(255 * pixels.reshape(32, 32)))
            image.save(tmp_path / name)
    monkeypatch.setattr(harness, "JOURNALS", tmp_path / "journals")
    monkeypatch.setattr(classification, "ALL_PAPER_TASKS", PAPER_TASKS[1:3])
    monkeypatch.setattr(classification, "shrinkage_lda", lambda: after_pca([5, 20]))
    fits, accuracy = [], scores.accuracy

    def interrupted_once(model, split):
        fits.append(model)
        if len(fits) == 11:
            raise KeyboardInterrupt
        return accuracy(model, split)

    monkeypatch.setattr(scores, "accuracy", interrupted_once)
    command = [str(tmp_path), "--tables=paper", "--trials=2", "--n-jobs=1"]
    with pytest.raises(KeyboardInterrupt):
        run.main(command)
    run.main([*command, "--output", str(tmp_path)])
    assert len(fits) == 2 * 4 * 2 + 1
    assert not list((tmp_path / "journals").iterdir())
    rows = json.loads((tmp_path / "paper.json").read_text(encoding="utf-8"))["rows"]
    pie = {row["method"]: row["accuracy"] for row in rows[5:]}
    assert pie["published"] == 75.72
    assert pie["RDML"] > pie["Euclidean"] + 10


def test_a_change_in_a_package_starts_a_new_journal(tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "__file__", str(tmp_path / "harness.py"))
    monkeypatch.setattr(harness, "JOURNALS", tmp_path / "journals")
    (tmp_path / "data").mkdir()
    for source in ("n = 1", "n = 1", "n = 2"):
        (tmp_path / "data/sets.py").write_text(source)
        with pytest.raises(KeyboardInterrupt), harness.resumable("command", 1):
            harness.remembered(with_neighbour)()
            raise KeyboardInterrupt
    assert len(list((tmp_path / "journals").iterdir())) == 2


def test_tables_share_a_result_that_they_name_differently(tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "JOURNALS", tmp_path)
    fits = []
    monkeypatch.setattr(scores, "accuracy", lambda *call: fits.append(call) or 50.0)
    with harness.resumable("command", 1):
        for name in "wine", "none":
            task = replace(SMALL_TASKS[1], name=name)
            scores.accuracies(task, {name: rdml.RDMLClassifier()}, tmp_path, 2)
    assert len(fits) == 2


def test_a_baseline_chooses_as_a_five_fold_grid_search_does():
    X, y = load_digits(return_X_y=True)
    maps = [PCA(size) for size in (12, 15, 18, 21, 24)]
    search = GridSearchCV(with_neighbour(("map", maps[0])), {"map": maps})
    for part in np.split(np.arange(1500), 3):
        chosen = BestMap(maps, ("euclidean",)).fit(X[part], y[part]).model_[0]
        best = search.fit(X[part], y[part]).best_params_["map"]
        assert chosen.n_components == best.n_components


def test_nca_learns_the_same_from_names_as_from_numbers(rng):
    X, y = rng.normal(size=(30, 3)), np.arange(30) % 3
    named, numbered = (NCA().fit(X, each) for each in (np.array(list("abc"))[y], y))
    assert np.array_equal(named.components_, numbered.components_)


def test_the_ablations_terms_are_those_of_rdml():
    X, y = load_digits(return_X_y=True)
    L = ablation.one_term(0.9, X[:300], y[:300])
    assert np.allclose(L.T @ L, RDML().fit(X[:300], y[:300]).get_mahalanobis_matrix())


@pytest.mark.parametrize("n_features", [3, 40])
def test_the_quick_lda_is_scikit_learns(rng, n_features):
    y = np.repeat(list("abcde"), [3, 4, 5, 6, 9])
    X = rng.normal(size=(27, n_features)) + 3
    theirs = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.3).fit(X, y)
    assert np.allclose(abs(X @ lda_map(0.3, X, y).T), abs(theirs.transform(X)))


def test_the_baselines_get_the_very_features_of_the_classifiers_metric():
    X, y = make_lit_surfaces(6, 12, size=16, random_state=0)
    X = rdml.datasets.zero_pixels(X, 0.2, random_state=0)
    data = with_classifiers_features(Split(X[::2], y[::2], X[1::2], y[1::2]))
    model = rdml.RDMLClassifier().fit(X[::2], y[::2])
    found = normalize(model.metric_.transform(data.X_test))
    assert np.allclose(found, normalize(model.transform(X[1::2])))
    assert model.repair_


def test_every_baseline_is_allowed_to_fix_mixed_units(tmp_path):
    wine = split(SMALL_TASKS[1], tmp_path, 0)
    unscaled = scores.accuracy(with_neighbour(), wine)
    for baseline in small_set_baselines().values():
        assert scores.accuracy(baseline, wine) > unscaled + 10


def test_a_missing_set_is_named_before_anything_runs(tmp_path, capsys):
    with pytest.raises(SystemExit):
        run.main([str(tmp_path)])
    assert "coil-100.zip" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_r_stls_codes_are_those_of_a_generic_solver(rng):
    D, x = normalize(rng.normal(size=(8, 4)), axis=0), rng.normal(size=8)

    def objective(parts):  # a is the difference of two non-negative halves
        return np.linalg.norm(x - D @ (parts[:4] - parts[4:])) + 0.2 * parts.sum()

    best = minimize(objective, np.zeros(8), bounds=[(0, None)] * 8, tol=1e-14).x
    found = root_lasso(x[:, None], D, 0.2, np.zeros((4, 1)), 30)
    assert found.any() and np.allclose(found[:, 0], best[:4] - best[4:], atol=5e-3)


def test_the_speed_command_sets_a_baseline_beside_every_estimator(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(shapes, "SHAPES", {"small": [(4, 12, 8)] * 3})
    monkeypatch.setattr(shapes, "N_QUERIES", 100)
    monkeypatch.setattr(clock, "timed", lambda work, patience=0: (1.0, work()))
    with warnings.catch_warnings(action="ignore"):
        speed.main(["--tables=shapes", "--output", str(tmp_path)])
    rows = pd.DataFrame(
        json.loads((tmp_path / "speed-shapes.json").read_text(encoding="utf-8"))["rows"]
    )
    full = rows[rows.times == 10]
    estimators = {name for name in rdml.__all__ if name[0].isupper()}
    assert estimators - set(full.method) == {"PatchFeatures"}  # it has its own table
    assert (full.groupby("estimator").size() == 2).all()
    score = full.set_index("method").score
    assert score["LowRankDenoiser"] > score["PCA"] + 10


def test_the_suite_shows_what_a_rule_is_worth(tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.wide_suite.set_names", lambda folder: ["digits"])
    options = ["--estimators=RDMLClassifier", "--conditions", "many wrong labels"]
    options += ["--trials=2", "--n-jobs=1", "--output", str(tmp_path), "--without"]
    suite.main([str(tmp_path), *options, "set wrong labels aside", "blurred threshold"])
    (row,) = json.loads((tmp_path / "rules.json").read_text(encoding="utf-8"))["rows"]
    assert row["rule"] == "set wrong labels aside"
    assert row["change"] < 0 < row["score"]


def test_traced_memory_is_the_peak():
    assert clock.traced(lambda: np.ones(10**6).sum())[1:] == (
        pytest.approx(8, abs=0.2),
        1e6,
    )
