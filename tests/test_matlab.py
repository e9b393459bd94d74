import struct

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


@pytest.mark.filterwarnings("error")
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


def element(kind, content):
    return struct.pack("=II", kind, len(content)) + content + bytes(-len(content) % 8)


def matrix(name, values, matlab_class=6):
    """Store a matrix as bytes, as MATLAB does with small whole numbers."""
    flags = element(6, struct.pack("=II", matlab_class, 0))
    head = flags + element(5, struct.pack("=ii", *values.shape)) + element(1, name)
    return element(14, head + element(2, values.astype("u1").tobytes("F")))


def string_object(name):
    head = element(6, struct.pack("=II", 17, 0)) + element(1, name)
    kind = element(1, b"MCOS") + element(1, b"string")
    return element(14, head + kind + matrix(b"", np.ones((6, 1)), 13))


def write(path, *variables):
    savemat(path, {})
    path.write_bytes(path.read_bytes() + b"".join(variables))
    return path


@pytest.mark.parametrize(
    ("code", "dtype"), [(6, "f8"), (7, "f4"), (10, "i2"), (9, "u1")]
)
def test_numbers_have_their_matlab_class(tmp_path, code, dtype):
    path = write(tmp_path / "a.mat", matrix(b"X", X, code), matrix(b"y", y[None]))
    data, target = load_mat(path, return_X_y=True)
    assert_array_equal(data, X.astype(dtype), strict=True)
    assert list(target - 2) == [0, -1, 0]


def test_objects_matter_only_if_they_are_wanted(tmp_path):
    path, samples = tmp_path / "a.mat", matrix(b"X", X)
    write(
        path, string_object(b"a"), samples, string_object(b"b"), matrix(b"y", y[None])
    )
    assert_array_equal(load_mat(path).data, X)
    with pytest.raises(ValueError, match="96 bytes"):
        load_mat(path, max_bytes=10)
    with pytest.raises(ValueError, match="cellstr"):
        load_mat(write(path, samples, string_object(b"y")))
