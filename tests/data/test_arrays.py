import io
import pickle
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from closure_theory.data.arrays import read_arrays

MATRIX = np.arange(6.0).reshape(2, 3)


def test_npy_is_memory_mapped(tmp_path):
    np.save(tmp_path / "x.npy", MATRIX)
    arrays = read_arrays(tmp_path / "x.npy")
    assert list(arrays) == ["x"] and isinstance(arrays["x"], np.memmap)
    assert_array_equal(arrays["x"], MATRIX)


def test_a_pickle_is_refused_unopened_and_its_neighbours_are_read(tmp_path, monkeypatch):
    objects = np.array([{"a": 1}], dtype=object)
    np.savez(tmp_path / "x.npz", plain=MATRIX, infos=objects)
    np.save(tmp_path / "y.npy", objects)
    monkeypatch.setattr(pickle, "load", lambda *args, **kwargs: pytest.fail("unpickled"))
    arrays = read_arrays(tmp_path / "x.npz")
    assert "infos" in arrays and len(arrays) == 2
    assert_array_equal(arrays["plain"], MATRIX)
    for read in (lambda: arrays["infos"], lambda: read_arrays(tmp_path / "y.npy")):
        with pytest.raises(ValueError, match="pickled Python objects"):
            read()


def test_matlab_structs_cells_and_sparse_matrices(tmp_path):
    cells = np.empty(2, object)
    cells[:] = [MATRIX, MATRIX.T]
    scipy.io.savemat(tmp_path / "x.mat", {"sys": {"A": scipy.sparse.csc_array(MATRIX), "dt": 0.1}, "runs": cells})
    arrays = read_arrays(tmp_path / "x.mat")
    assert list(arrays) == ["sys/A", "sys/dt", "runs/0", "runs/1"]
    assert_array_equal(arrays["sys/A"].toarray(), MATRIX)
    assert_array_equal(arrays["runs/1"], MATRIX.T)


def test_an_hdf5_file_that_matlab_itself_wrote():
    folder = Path(scipy.io.matlab.__file__).parent / "tests" / "data"
    if not folder.is_dir():
        pytest.skip("this SciPy ships without its test data")
    assert_allclose(read_arrays(folder / "testhdf5_7.4_GLNX86.mat")["testdouble"], [np.pi / 4 * np.arange(9)])


def test_matlab_v73_layouts(tmp_path):
    sparse = scipy.sparse.csc_array(MATRIX)
    with h5py.File(tmp_path / "x.mat", "w", userblock_size=512) as file:
        file["sys/C"] = MATRIX.T
        file["pole"] = np.array([[(1.0, 2.0)]], [("real", float), ("imag", float)])
        file.create_dataset("D", data=[0, 0]).attrs["MATLAB_empty"] = 1
        file.create_dataset("name", data=[[104], [105]], dtype="u2").attrs["MATLAB_class"] = np.bytes_("char")
        file["#refs#/a"] = MATRIX.T
        file.create_dataset("runs", data=[[file["#refs#/a"].ref]], dtype=h5py.ref_dtype)
        file["A/data"], file["A/ir"], file["A/jc"] = (
            sparse.data,
            sparse.indices.astype("u8"),
            sparse.indptr.astype("u8"),
        )
        file["Z/jc"] = np.zeros(4, "u8")
        file["A"].attrs["MATLAB_sparse"] = file["Z"].attrs["MATLAB_sparse"] = 2
    with (tmp_path / "x.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    arrays = read_arrays(tmp_path / "x.mat")
    for found in (arrays["sys/C"], arrays["runs/0"], arrays["A"].toarray(), arrays["Z"].toarray() + MATRIX):
        assert_array_equal(found, MATRIX)
    assert (arrays["pole"].item(), arrays["D"].size, arrays["name"].item()) == (1 + 2j, 0, "hi")


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.mat", "x.h5"])
@pytest.mark.parametrize("content", [b"", b"not arrays at all" * 20])
def test_a_damaged_file_is_named(write, name, content):
    with pytest.raises(ValueError, match=f"cannot read .*{name}: ."):
        read_arrays(write(content, name))


def test_an_array_too_large_for_memory_is_refused_before_it_is_read(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**6)})
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("x", (10**7, 10**6), "f8", chunks=(10, 10))
    for name in ("x.npz", "x.h5"):
        with pytest.raises(ValueError, match=r"80,000\.0 GB of memory"):
            read_arrays(tmp_path / name)["x"]


def test_other_extensions_are_refused(write):
    with pytest.raises(ValueError, match=r"must end in \.npy"):
        read_arrays(write("1,2"))
