"""These tests run on the emulator, or with CROTON_TEST_DEVICE=cuda on a GPU."""

import os

import numpy as np
import pytest

import croton
from croton_kernels.cuda.device import open_device
from croton_kernels.cuda.emulator.driver import Emulator
from croton_kernels.cuda.executable import DeviceExecutable


@pytest.fixture
def device():
    return os.environ.get("CROTON_TEST_DEVICE", "cuda-emulator")


@pytest.fixture
def driver(device):
    return open_device(device).driver


@pytest.fixture
def emulator():
    found = open_device("cuda-emulator").driver
    found.synchronise()
    found.counts.clear()
    return found


@pytest.fixture
def plans(monkeypatch):
    """The plan of all that is compiled for a device during the test, in order."""
    made, initialise = [], DeviceExecutable.__init__

    def record(self, *arguments):
        initialise(self, *arguments)
        made.append(self.plan)

    monkeypatch.setattr(DeviceExecutable, "__init__", record)
    return made


@pytest.fixture
def agrees(device, driver, plans, monkeypatch):
    """Asserts that the device gives what the interpreter gives, and gives the tasks that it ran.

    A second call must give the same bits. On the emulator it runs blocks and threads backwards.
    """

    def check(formula, *arrays, rtol=1e-4, atol=1e-4):
        inputs = [croton.tensor.TensorType(a.dtype, [False] * a.ndim)() for a in arrays]
        outputs = formula(*inputs)
        outputs = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
        with np.errstate(all="ignore"):
            wanted = croton.function(inputs, outputs, mode="FAST_COMPILE")(*arrays)
        function = croton.function(inputs, outputs, device=device)
        first = function(*arrays)
        with monkeypatch.context() as patch:
            if isinstance(driver, Emulator):
                patch.setattr(driver, "backwards", True)
            second = function(*arrays)
        for got, again, expected in zip(first, second, wanted, strict=True):
            exact = expected.dtype.kind != "f"
            if exact:
                np.testing.assert_array_equal(got, expected, strict=True)
            else:
                np.testing.assert_allclose(got, expected, rtol, atol, strict=True)
            assert got.tobytes() == again.tobytes()
        return [task for entry in plans[-1].entries for task in entry.launch.tasks]

    return check
