"""Named arrays from .npy, .npz, .mat and HDF5 files. Nothing is ever unpickled."""

import contextlib
import io
import math
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from closure_theory.numerics.checks import require_memory

Loaders = dict[str, Callable[[], Any]]

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
ARRAY_SUFFIXES = (".npy", ".npz", ".mat", *HDF5_SUFFIXES)

_NPY_PREFIX = 12
_SMALL_MEMBER = 2**18


class UnusableArrayError(ValueError):
    """An intact entry of a file that is not data of the kind needed. The file's other entries can still be used."""


class _LazyArrays(Mapping[str, Any]):
    """Arrays that are read each time they are asked for."""

    def __init__(self, path: Path, loaders: Loaders) -> None:
        self._path, self._loaders = path, loaders

    def __getitem__(self, name: str) -> Any:
        load = self._loaders[name]
        with reading(f"{name!r} in {self._path}"):
            return load()

    def __contains__(self, name: object) -> bool:
        return name in self._loaders

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaders)

    def __len__(self) -> int:
        return len(self._loaders)


def read_arrays(path: str | os.PathLike[str]) -> Mapping[str, Any]:
    """The arrays of a .npy, .npz, .mat or HDF5 file by name, each read when it is asked for.

    HDF5 groups and MATLAB structs are flattened to names such as "sys/A", and the cells of a MATLAB cell array
    to "runs/0". A .npy file is memory-mapped and named by its stem. Sparse MATLAB matrices stay sparse.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in ARRAY_SUFFIXES:
        raise ValueError(f"{path} is not a file of arrays: its name must end in {', '.join(ARRAY_SUFFIXES)}")
    path.stat()
    with reading(path):
        return _LazyArrays(path, {".npy": _npy, ".npz": _npz, ".mat": _mat}.get(suffix, _hdf5)(path))


@contextlib.contextmanager
def reading(what: object) -> Iterator[None]:
    """Turn whatever a parser raises on a damaged file into one ValueError that names the file."""
    try:
        yield
    except ImportError:
        raise
    except Exception as error:
        kind = UnusableArrayError if isinstance(error, UnusableArrayError) else ValueError
        raise kind(f"cannot read {what}: {str(error) or type(error).__name__}") from error


def _require_room(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    require_memory(math.prod(shape) * dtype.itemsize, f"an array of shape {shape}")


@lru_cache(maxsize=256)
def _npy_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Cached, because the files of a folder repeat a few headers and parsing one outlasts reading its array."""
    stream = io.BytesIO(header)
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = read_header(stream)
    if dtype.hasobject:
        raise UnusableArrayError("it holds pickled Python objects, which are never loaded. Save plain numeric arrays")
    return shape, fortran_order, dtype


def _read_header(stream: Any) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    return _npy_header(stream.read(_NPY_PREFIX) + stream.readline(_SMALL_MEMBER))


def _npy(path: Path) -> Loaders:
    with path.open("rb") as stream:
        _read_header(stream)
    return {path.stem: partial(npy.open_memmap, path, "r")}


def _npz(path: Path) -> Loaders:
    """The archive is not kept open: a replay folder has more of them than a process may hold."""

    def large(member: str) -> Any:
        with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
            shape, _, dtype = _read_header(stream)
            _require_room(shape, dtype)
            stream.seek(0)
            return npy.read_array(stream, allow_pickle=False)

    def small(content: bytes) -> Any:
        stream = io.BytesIO(content)
        shape, fortran_order, dtype = _read_header(stream)
        _require_room(shape, dtype)
        return np.frombuffer(bytearray(stream.read()), dtype).reshape(shape, order="F" if fortran_order else "C")

    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        small_members = {member for member in members if member.file_size <= _SMALL_MEMBER}
        require_memory(sum(member.file_size for member in small_members), "the archive")
        return {
            member.filename.removesuffix(".npy"): (
                partial(small, archive.read(member)) if member in small_members else partial(large, member.filename)
            )
            for member in members
        }


def _mat(path: Path) -> Loaders:
    from scipy.io import matlab

    if matlab.matfile_version(path)[0] == 2:
        return _hdf5(path)
    for _, shape, kind in matlab.whosmat(path):
        if kind != "sparse":
            _require_room(shape, np.dtype(kind if kind.startswith(("int", "uint")) else float))
    variables = {name: value for name, value in matlab.loadmat(path, spmatrix=False).items() if name[:2] != "__"}
    return {name: partial(lambda value: value, value) for item in variables.items() for name, value in _flatten(*item)}


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The leaves of nested MATLAB structs and cell arrays."""
    if value is None:
        return
    if value.dtype.names:
        for index, record in enumerate(value.ravel(order="F")):
            for field in value.dtype.names:
                yield from _flatten(f"{name}/{field}" if value.size == 1 else f"{name}/{index}/{field}", record[field])
    elif value.dtype.kind == "O":
        for index, cell in enumerate(value.ravel(order="F")):
            yield from _flatten(f"{name}/{index}", cell if hasattr(cell, "dtype") else None)
    else:
        yield name, value


def _hdf5(path: Path) -> Loaders:
    import h5py

    file = h5py.File(path, "r", rdcc_nbytes=0)  # Arrays are read whole, so a cache of chunks only costs time.
    loaders: Loaders = {}

    def add(name: str, node: Any) -> None:
        if "MATLAB_sparse" in node.attrs:
            loaders[name] = partial(_matlab_sparse, node)
        elif isinstance(node, h5py.Group):
            for child, member in node.items():
                add(f"{name}/{child}", member)
        elif h5py.check_ref_dtype(node.dtype):
            for index, reference in enumerate(node[()].ravel()):
                add(f"{name}/{index}", file[reference])
        else:
            loaders[name] = partial(_matlab_dense, node)

    def list_dataset(name: bytes, info: Any) -> None:
        if info.type == h5py.h5o.TYPE_DATASET:
            loaders[name.decode()] = partial(_read_dataset, file, name)

    if path.suffix.lower() == ".mat":
        for name in file:
            if not name.startswith("#"):
                add(name, file[name])
    else:
        h5py.h5o.visit(file.id, list_dataset, info=True)
    return loaders


def _read_dataset(group: Any, name: bytes) -> Any:
    """One dataset of an open HDF5 group, by h5py's low-level calls, which are far quicker on many small ones."""
    import h5py

    dataset = h5py.h5d.open(group.id, name)
    shape, dtype = dataset.shape or (), dataset.dtype
    _require_room(shape, dtype)
    if dtype.kind not in "biuf":
        return np.asarray(group[name][()])
    array = np.empty(shape, dtype)
    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, array)
    return array


def _from_matlab(dataset: Any) -> Any:
    array = _read_dataset(dataset.file, dataset.name.encode())
    return array["real"] + 1j * array["imag"] if array.dtype.names else array


def _matlab_dense(dataset: Any) -> Any:
    if dataset.attrs.get("MATLAB_empty"):
        return np.empty((0, 0))
    # MATLAB stores columns first, so HDF5 shows every array with its axes reversed.
    array = _from_matlab(dataset).T
    if dataset.attrs.get("MATLAB_class") == b"char":
        return np.array(["".join(map(chr, row)) for row in array])
    return array


def _matlab_sparse(group: Any) -> Any:
    from scipy.sparse import csc_array

    starts = _from_matlab(group["jc"])
    shape = int(group.attrs["MATLAB_sparse"]), len(starts) - 1
    if "data" not in group:
        return csc_array(shape)
    matrix = csc_array((_from_matlab(group["data"]), _from_matlab(group["ir"]), starts), shape=shape)
    matrix.check_format()
    return matrix
