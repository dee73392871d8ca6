"""Tensors as temporary files for the producer to read."""

import hashlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

_LINES_AT_ONCE = 1 << 16


class File:
    """In a private folder, which goes when this object does, in the process that made it."""

    def __init__(self, name: str) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="slotfeed-"), name).absolute()
        weakref.finalize(self, self._remove, self.path.parent, os.getpid())

    @staticmethod
    def _remove(folder: Path, process: int) -> None:
        if process == os.getpid():
            shutil.rmtree(folder, ignore_errors=True)

    def __deepcopy__(self, memo: object) -> "File":
        return self


# Loaders of the same data name the same files, so the producer holds their graph only once.
_files: "weakref.WeakValueDictionary[str, File]" = weakref.WeakValueDictionary()
os.register_at_fork(after_in_child=_files.clear)


def _lines(columns: list[Any]) -> Iterator[str]:
    line = " ".join("%.9g" if column.dtype.kind == "f" else "%d" for column in columns) + "\n"
    for first in range(0, len(columns[0]), _LINES_AT_ONCE):
        parts = [column[first : first + _LINES_AT_ONCE].tolist() for column in columns]
        yield line * len(parts[0]) % tuple(chain.from_iterable(zip(*parts, strict=True)))


def _saved(name: str, tensors: tuple[torch.Tensor, ...]) -> File:
    arrays = [tensor.contiguous().numpy(force=True) for tensor in tensors]
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype} {array.shape}".encode())
        digest.update(array)
    key = digest.hexdigest() + name
    file = _files.get(key)
    if not file:
        file = File(name)
        if name.endswith(".npy"):
            np.save(file.path, *arrays)
        else:
            with file.path.open("w") as text:
                text.writelines(_lines(arrays))
        _files[key] = file
    return file


def array_file(name: str, tensor: torch.Tensor) -> File:
    return _saved(f"{name}.npy", (tensor,))


def text_file(name: str, *columns: torch.Tensor) -> File:
    return _saved(f"{name}.txt", columns)
