"""A driver, and the lifetimes of what is made with it."""

import gc
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from .driver import Driver, Span
from .planning.prelude import LARGEST_HOST_COPY

NAMES = ("cuda", "cuda-emulator")

_opening = threading.Lock()


class Device:
    """Whoever uses it, or an array on it, holds `lock`."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.allocated = 0
        self._garbage: deque[Callable[[], None]] = deque()
        self.lock = lock = threading.RLock()
        # A fork waits for the call in progress, whose thread would never finish it in the child.
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )

    def release_with(self, owner: object, release: Callable[..., None], *arguments: Any) -> None:
        """Releases something once `owner` has died and the work that may use it is done."""
        weakref.finalize(owner, self._garbage.append, partial(release, *arguments))

    def allocate(self, owner: object, size: int, purpose: str) -> int:
        try:
            address = self._make_room(max(size, 1))
        except MemoryError:
            raise MemoryError(
                f"the device has no room for {size / 2**20:,.1f} MiB of {purpose}, "
                f"beside the {self.allocated / 2**20:,.1f} MiB that croton holds there"
            ) from None
        self.allocated += size
        self.release_with(owner, self._free, address, size)
        return address

    def _make_room(self, size: int) -> int:
        self._release_garbage()
        with suppress(MemoryError):
            return self.driver.allocate(size)
        gc.collect()  # variables die in cycles, and Python cannot tell that the device is full
        self._release_garbage()
        return self.driver.allocate(size)

    def _release_garbage(self) -> None:
        if garbage := [self._garbage.popleft() for _ in range(len(self._garbage))]:
            self.driver.synchronise()
            for release in garbage:
                release()

    def _free(self, address: int, size: int) -> None:
        self.driver.free(address)
        self.allocated -= size


class DeviceArray:
    """A dense array that stays on a device."""

    def __init__(self, device: Device, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.device, self.shape, self.dtype = device, shape, dtype
        size = int(np.prod(shape)) * dtype.itemsize
        self.span = Span(device.allocate(self, size, f"a shared {dtype}{list(shape)}"), size)
        self.is_changed = False  # by the device, since the last `write`
        self._copy: np.ndarray | None = None

    def write(self, array: np.ndarray) -> None:
        # Checks on the host must see what the device sees, whatever becomes of `array`.
        small = array.nbytes <= LARGEST_HOST_COPY
        self._copy = np.array(array, order="C") if small else np.asarray(array, order="C")
        self.is_changed = False
        if array.size:
            self.device.driver.upload(self.span.address, self._copy)

    def will_change(self) -> None:
        self.is_changed, self._copy = True, None

    def on_host(self) -> np.ndarray:
        """The contents, for reading only. They are fetched only if they have changed."""
        if self._copy is None:
            copy = np.empty(self.shape, self.dtype)
            self.device.driver.download(self.span.address, copy)
            self._copy = copy
        return self._copy


def open_device(name: str) -> Device:
    if name not in NAMES:
        raise ValueError(
            f"croton has no back end for the device {name!r}: use cpu, {' or '.join(NAMES)}"
        )
    with _opening:
        return _open(name)


@cache
def _open(name: str) -> Device:
    from .emulator.driver import Emulator
    from .gpu import Gpu

    return Device(Gpu() if name == "cuda" else Emulator())
