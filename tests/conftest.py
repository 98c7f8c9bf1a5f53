import os

import numpy as np
import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests' kernels out of the user's cache, unless one is asked for."""
    with pytest.MonkeyPatch.context() as patch:
        if not os.environ.get("CROTON_CACHE_DIR"):
            patch.setenv("CROTON_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def floats(rng):
    return lambda *shape, dtype="float32": rng.uniform(-1, 1, shape).astype(dtype)
