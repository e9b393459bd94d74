"""Models that earlier versions pickled must still give the same answers."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

FILES = sorted(Path(__file__).with_name("stored").glob("*.pkl.gz"))
pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle")


def load(path):
    return pickle.loads(gzip.decompress(path.read_bytes()))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_stored_model_answers_as_it_did(path):
    _, _, queries, stored = load(path)
    assert stored
    for model, method, expected in stored:
        assert np.allclose(getattr(model, method)(queries), expected, atol=1e-4)
        assert type(model).__name__ in repr(model) and repr(clone(model))
        if hasattr(model, "explain"):
            assert "repair=" in model.explain()


def test_a_stored_stream_continues():
    X, y, _, stored = load(Path(__file__).with_name("stored") / "ebf66ae.pkl.gz")
    model = stored[-1][0]
    M = model.get_mahalanobis_matrix()
    assert np.allclose(model.partial_fit(X, y).get_mahalanobis_matrix(), M, rtol=1e-4)
