"""The memory of shared variables, which kernels read and write where it lies."""

from __future__ import annotations

from weakref import WeakKeyDictionary, ref

import numpy as np

from croton.graph import Storage
from croton_kernels.arrays import layout_of, resident_copy, resident_layout
from croton_kernels.ir import Buffer, Layout

_residents: WeakKeyDictionary[Storage, ref[np.ndarray]] = WeakKeyDictionary()


def make_resident(storage: Storage) -> None:
    """Gives a variable memory of its own, aligned and padded, that may be written in place."""
    if not is_resident(storage):
        storage.array = resident_copy(storage.array)
        _residents[storage] = ref(storage.array)


def is_resident(storage: Storage) -> bool:
    return storage in _residents and _residents[storage]() is storage.array


def shared_layout(storage: Storage) -> Layout:
    array = storage.array
    if is_resident(storage):
        return resident_layout(Buffer(array.shape, array.dtype.name))
    layout = layout_of(array)
    assert layout is not None
    return layout
