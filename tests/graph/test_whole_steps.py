"""No update is lost to another thread, or half made under Ctrl-C, however a function runs."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import croton
import croton.tensor as T


@croton.as_op(T.lscalar, T.lscalar)
def after_yielding(count):
    time.sleep(0)
    return np.array(count)


@pytest.mark.parametrize("mode", ["FAST_COMPILE", "FAST_RUN"])
def test_functions_that_update_one_variable_take_turns(mode):
    a, b = croton.shared(0), croton.shared(0)
    steps = [
        croton.function([], mode=mode, updates=[(v, after_yielding(v) + 1) for v in updated])
        for updated in ([a], [b], [a, b], [b, a])
    ]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda step: step(), steps * 100))
    assert (a.get_value(), b.get_value()) == (300, 300)


def interrupt_the_interpreter():
    from interrupts import interrupt_repeatedly

    counts = [croton.shared(0) for _ in range(1000)]
    following = counts[0] + 1
    step = croton.function([], updates=dict.fromkeys(counts, following), mode="FAST_COMPILE")

    def check():
        assert len({int(count.get_value()) for count in counts}) == 1

    interrupt_repeatedly(step, check, times=200, spacing=1e-5)


def interrupt_an_endless_loop():
    import signal

    calls, n = croton.shared(0), T.lscalar("n")
    path, _ = croton.scan(T.cos, outputs_info=T.ones(8), n_steps=n)
    f = croton.function([n], path[-1], updates={calls: calls + 1}, mode="FAST_RUN")
    for steps in (3, 4, 5):
        f(steps)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 1, 2)
    try:
        f(10**12)
    except KeyboardInterrupt:
        signal.setitimer(signal.ITIMER_REAL, 0)
    assert calls.get_value() == 3
    assert np.allclose(f(1), np.cos(1))


@pytest.mark.parametrize("job", [interrupt_the_interpreter, interrupt_an_endless_loop])
def test_an_interrupt_leaves_the_step_whole(job, in_new_process):
    in_new_process(job)
