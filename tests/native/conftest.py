import numpy as np
import pytest

import croton
from croton_kernels.cpu.executable import Executable
from croton_kernels.cpu.target import supported_targets


@pytest.fixture(params=supported_targets())
def every_cpu(request, monkeypatch):
    monkeypatch.setenv("CROTON_CPU", request.param)


@pytest.fixture
def executables(monkeypatch):
    """All that is compiled during the test, in order."""
    made, initialise = [], Executable.__init__

    def record(self, *arguments, **options):
        initialise(self, *arguments, **options)
        made.append(self)

    monkeypatch.setattr(Executable, "__init__", record)
    return made


@pytest.fixture
def agrees():
    """Asserts that compiled code gives what the interpreter gives."""

    def check(arguments, outputs, rtol=1e-4, atol=1e-5):
        got, wanted = (
            croton.function(list(arguments), outputs, mode=mode)(*arguments.values())
            for mode in ("FAST_RUN", "FAST_COMPILE")
        )
        for a, b in zip(got, wanted, strict=True):
            np.testing.assert_allclose(a, b, rtol, atol, strict=True)

    return check
