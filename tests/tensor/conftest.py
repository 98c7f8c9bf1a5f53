import pytest

import croton


@pytest.fixture(autouse=True)
def interpreted():
    """These tests are about meaning. Those of the back end compare it with the interpreter."""
    with croton.config.change_flags(mode="FAST_COMPILE", floatX="float64"):
        yield
