import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from rdml.datasets import load_mat

X = np.arange(12.0).reshape(3, 4)
y = np.array([2, 1, 2])


@pytest.fixture
def read(tmp_path):
    def read(variables, **options):
        savemat(tmp_path / "set.mat", variables)
        return load_mat(tmp_path / "set.mat", **options)

    return read


@pytest.mark.parametrize(
    "variables",
    [
        {"fea": X, "gnd": y[:, None]},
        {"X": X.T, "Y": y},
        {"X": sparse.csc_matrix(X), "y": y},
    ],
)
def test_usual_layouts(read, variables):
    data, target = read(variables, return_X_y=True)
    assert_array_equal(data, X)
    assert_array_equal(target, y)


@pytest.mark.parametrize("dtype", [str, object])
def test_named_variables_and_string_labels(read, dtype):
    names = np.array(["cat", "horse", "cat"], dtype=dtype)
    assert list(read({"a": X, "b": names}, keys=("a", "b")).target) == list(names)


def test_a_square_matrix_is_never_guessed(read):
    square = X[:, :3]
    with pytest.raises(ValueError, match="square"):
        read({"X": square, "Y": y})
    assert_array_equal(read({"X": square, "Y": y}, samples="columns").data, square.T)
    assert_array_equal(read({"fea": square, "gnd": y}).data, square)


@pytest.mark.parametrize(
    ("variables", "options", "cause"),
    [
        ({"a": X, "b": y}, {}, "variables are a, b"),
        ({"X": X, "Y": y, "fea": X, "gnd": y}, {}, "keys="),
        ({"X": X, "Y": y[:2]}, {}, "does not match 2 labels"),
        ({"X": X, "Y": np.eye(3)}, {}, "not a vector"),
        ({"X": X * 1j, "Y": y}, {}, "real numbers"),
        ({"X": X, "Y": y}, {"max_bytes": 10}, "96 bytes"),
    ],
)
def test_bad_contents_name_their_cause(read, variables, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(variables, **options)


def test_unreadable_files(tmp_path):
    path = tmp_path / "set.mat"
    savemat(path, {"X": X, "Y": y})
    whole = path.read_bytes()
    for content in (b"", b"1,2,3\n" * 50, whole[:200], whole[:-9]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"Cannot read .*set\.mat"):
            load_mat(path)
    path.write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM" + bytes(400))
    with pytest.raises(ValueError, match="-v7"):
        load_mat(path)
