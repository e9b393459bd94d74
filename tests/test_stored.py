"""Models that earlier versions pickled must still give the same answers."""

import gzip
import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone

from rdml import RDML

FILES = sorted(Path(__file__).with_name("stored").glob("*.pkl.gz"))
pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle")


def load(path):
    return pickle.loads(gzip.decompress(path.read_bytes()))


@pytest.mark.parametrize("again", [False, True], ids=["opened", "stored again"])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_stored_model_answers_as_it_did(path, again):
    _, _, queries, stored = load(path)
    assert stored
    for model, method, *arguments, expected in (
        pickle.loads(pickle.dumps(stored)) if again else stored
    ):
        found = getattr(model, method)(*arguments or [queries])
        if np.asarray(expected).dtype.kind == "f":
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-4)
        else:
            np.testing.assert_array_equal(found, expected)
        if isinstance(model, BaseEstimator):
            assert type(model).__name__ in repr(clone(model))
        if hasattr(model, "explain"):
            assert "repair=" in model.explain()


@pytest.mark.parametrize("name", ["ebf66ae", "ee51e9c"])
def test_a_stored_stream_continues(name):
    X, y, _, stored = load(Path(__file__).with_name("stored") / f"{name}.pkl.gz")
    model = stored[-1][0]
    M = model.get_mahalanobis_matrix()
    assert np.allclose(model.partial_fit(X, y).get_mahalanobis_matrix(), M, rtol=1e-4)


class NoClasses(pickle.Unpickler):
    def find_class(self, module, name):
        self.found.add((module.split(".")[0], name))
        return super().find_class(module, name)


def test_a_pickle_names_no_class_but_its_own():
    for model, *_ in load(FILES[0].with_name("ee51e9c.pkl.gz"))[3]:
        if isinstance(model, BaseEstimator):
            reader = NoClasses(io.BytesIO(pickle.dumps(model)))
            reader.found = set()
            reader.load()
            others = {name for package, name in reader.found if package != "numpy"}
            assert others == {type(model).__name__}


def test_a_newer_format_is_refused_by_name(monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr("rdml.estimators._storage.FORMAT", 99)
        stored = pickle.dumps(RDML())
    with pytest.raises(ValueError, match="format 99, by a newer rdml"):
        pickle.loads(stored)


def test_an_old_classifier_says_what_it_cannot_do():
    X, y, _, stored = load(FILES[0].with_name("ebf66ae.pkl.gz"))
    model = next(model for model, *_ in stored if hasattr(model, "explain"))
    with pytest.raises(ValueError, match="Fit it again"):
        model.partial_fit(X, y)
