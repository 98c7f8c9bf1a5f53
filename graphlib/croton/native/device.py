"""Stretches that run on a GPU, and shared variables that stay there between calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from croton.compile.graph import Graph
from croton.graph import Storage, Variable
from croton.native.profile import Profile
from croton.native.stretch import Stretch
from croton_kernels.cuda.device import Device, DeviceArray, open_device
from croton_kernels.cuda.executable import DeviceExecutable
from croton_kernels.ir import Layout, Routine
from croton_kernels.runnable import Runnable

__all__ = ["DeviceStretch", "open_device"]

HOST_ARRAY = vars(Storage)["array"]  # the slot itself, which `Away` hides


class Away(Storage):
    """What a storage becomes while its value is on a device. Any use of `array` brings it home.

    It changes class, so that for storages that never leave, `array` can stay a plain attribute.
    """

    __slots__ = ()
    mirror: DeviceArray

    @property
    def array(self) -> np.ndarray:
        """Whoever asks may write to the array, so the device will need it anew."""
        with self.mirror.device.lock:
            is_stale = type(self) is Away and self.mirror.is_changed
            self.array = self.mirror.on_host().copy() if is_stale else HOST_ARRAY.__get__(self)
            return self.array

    @array.setter
    def array(self, array: np.ndarray) -> None:
        with self.mirror.device.lock:
            HOST_ARRAY.__set__(self, array)
            become(self, Storage)

    def copy(self) -> np.ndarray:
        with self.mirror.device.lock:
            return self.mirror.on_host().copy() if type(self) is Away else self.copy()


def become(storage: Storage, kind: type[Storage]) -> None:
    storage.__class__ = kind


def send(storage: Storage, device: Device) -> DeviceArray:
    """The value on the device. It returns to the memory that it had there, if it still fits."""
    if isinstance(storage, Away) and storage.mirror.device is device:
        return storage.mirror
    array, mirror = storage.array, storage.mirror
    if not (mirror and mirror.device is device and mirror.shape == array.shape):
        storage.mirror = mirror = DeviceArray(device, array.shape, array.dtype)
    mirror.write(array)
    become(storage, Away)
    return mirror


class DeviceStretch(Stretch):
    """Its state is made of `DeviceArray`s."""

    state: tuple[Any, ...]

    def __init__(self, graph: Graph, device: Device, profile: Profile | None) -> None:
        def build(routine: Routine) -> Runnable:
            executable = DeviceExecutable(routine, len(graph.inputs), device)
            return profile.watch(executable) if profile else executable

        self.device = device
        super().__init__(graph, build)

    def bind(self) -> None:
        """Nothing is sent before the first call."""
        self.bound, self.written = [], set()
        self.settle(())

    def settle(self, state: tuple[DeviceArray, ...]) -> None:
        self.layouts = [Layout.dense(mirror.shape) for mirror in state]
        self.state_key = tuple(zip([m.shape for m in state], self.layouts, strict=True))
        self.shapes = None
        self.state = state  # last, so that if this is interrupted the next call does it again

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        with self.device.lock:
            state = tuple([send(variable.storage, self.device) for variable in self.shared])
            if state != self.state:
                self.settle(state)
            return super().__call__(*arguments)

    def examples(self, arguments: Sequence[np.ndarray]) -> dict[Variable, np.ndarray]:
        found = super().examples(arguments)
        return found | {
            v: mirror.on_host() for v, mirror in zip(self.shared, self.state, strict=True)
        }
