"""The CPU's tests of hazards, on the device: singular points, layouts, failures and interrupts."""

import pytest

import croton
from native.test_arguments import (
    test_a_boolean_is_true_whatever_its_byte,
    test_any_layout_as_an_argument_or_a_borrowed_variable,
    test_results_share_memory_with_nothing,
)
from native.test_errors import test_a_label_out_of_range, test_a_shape_too_large_for_memory
from native.test_singular_points import (
    test_a_gradient_meets_the_mask_of_its_own_call,
    test_value_and_slope,
)
from native.test_updates import (
    test_a_failed_call_changes_nothing_and_leaves_the_function_usable,
    test_an_argument_may_be_the_variable_that_is_updated,
)

# ruff: noqa: F401  (pytest collects what is imported)


@pytest.fixture(autouse=True)
def by_default_on_the_device(device, monkeypatch):
    monkeypatch.setitem(vars(croton.config), "device", device)


def interrupt_and_fork():
    import os
    import signal
    import threading

    import numpy as np

    from interrupts import interrupt_repeatedly

    # The second update needs the sum of the first, so a step takes several launches.
    a, b = croton.shared(np.zeros(20_000)), croton.shared(np.zeros(20_000))
    step = croton.function([], b[0], updates={a: a + 1, b: b + (a + 1).mean() - a[::-1]})

    def is_whole():
        return len(np.unique([a.get_value(), b.get_value()])) == 1

    def check():
        assert is_whole()

    step()
    interrupt_repeatedly(step, check, times=40, spacing=2e-4)

    def keep_stepping():
        while True:
            step()

    threading.Thread(target=keep_stepping, daemon=True).start()
    for _ in range(3):
        if not (child := os.fork()):
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            step()
            os._exit(not is_whole())
        assert os.waitpid(child, 0)[1] == 0
    os._exit(0)


def test_a_step_stays_whole_through_interrupts_and_forks(in_new_process):
    in_new_process(interrupt_and_fork, CROTON_DEVICE="cuda-emulator")
