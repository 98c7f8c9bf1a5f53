"""The team of threads, and callers that are threads or forks themselves."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import croton
import croton.tensor as T

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.mark.parametrize("threads", [1, 2, 3, 5])
def test_large_kernels_are_shared_and_small_ones_are_not(
    threads, monkeypatch, floats, agrees, executables
):
    monkeypatch.setenv("CROTON_THREADS", str(threads))
    x = T.matrix("x")
    for side, members in [(301, threads), (5, 1)]:
        agrees({x: floats(side, side)}, [x @ x], atol=1e-4)
        assert max(step.members for step in executables[-1].steps) == members


def test_threads_give_the_same_bits_every_time(monkeypatch, floats):
    monkeypatch.setenv("CROTON_THREADS", "3")
    x = T.matrix("x")
    hidden = T.tanh(x.T @ x / 100)
    f, data = croton.function([x], (x @ hidden).sum(axis=0) + x.sum()), floats(5000, 40)
    assert len({f(data).tobytes() for _ in range(300)}) == 1


def test_a_kernel_waits_for_the_helpers_of_the_one_before(monkeypatch):
    """The kernels outlast a time slice, so helpers take part even on a busy machine."""
    monkeypatch.setenv("CROTON_THREADS", "5")
    x = T.dmatrix("x")
    f = croton.function([x], ((x @ x)[::-1] @ x).sum())
    for n in range(1, 21):
        assert f(np.full((600, 600), n, "float64")) == 600**4 * n**3


def test_callers_of_one_function_lose_no_update(monkeypatch):
    monkeypatch.setenv("CROTON_THREADS", "2")
    w, x = croton.shared(np.zeros((400, 400))), T.dscalar("x")
    add = croton.function([x], 2 * x, updates={w: w + x})
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(add, range(200))) == list(range(0, 400, 2))
    assert np.unique(w.get_value()).tolist() == [sum(range(200))]


def test_callers_of_several_functions_share_one_team(monkeypatch):
    monkeypatch.setenv("CROTON_THREADS", "3")

    def work(side):
        x = T.dmatrix("x")
        f = croton.function([x], (x @ x).sum())
        return [f(np.full((side, side), n, "float64")) / side**3 for n in range(40)]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, [150, 151, 152])) == [[n * n for n in range(40)]] * 3


def fork_while_another_thread_works():
    x = T.dmatrix("x")
    f, ones, stop = croton.function([x], (x @ x).sum()), np.ones((300, 300)), threading.Event()

    def keep_calling():
        while not stop.is_set():
            f(ones)

    def keep_compiling():
        while not stop.is_set():
            croton.function([x], x + time.time())(ones)

    f(ones)
    others = [threading.Thread(target=job, daemon=True) for job in (keep_calling, keep_compiling)]
    for thread in others:
        thread.start()
    for _ in range(4):
        time.sleep(0.05)
        if (child := os.fork()) == 0:
            signal.alarm(20)  # ends a deadlock
            os._exit(int(f(ones) != 300**3 or f(ones[:7, :7]) != 7**3))
        assert os.waitpid(child, 0)[1] == 0
    stop.set()
    for thread in others:
        thread.join()


def test_a_forked_child_can_call_and_compile(in_new_process):
    in_new_process(fork_while_another_thread_works, CROTON_THREADS=2)


def watch_idle_helpers():
    def threads():
        return set(os.listdir("/proc/self/task"))

    def activity(thread):
        with open(f"/proc/self/task/{thread}/status") as status:
            return [line for line in status if "State" in line or "ctxt_switches" in line]

    def wait_until_asleep():
        while True:
            before = [activity(thread) for thread in helpers]
            time.sleep(0.1)
            asleep = all("sleeping" in state for state, *_ in before)
            if asleep and before == [activity(thread) for thread in helpers]:
                return before

    signal.alarm(60)
    x, others = T.dmatrix("x"), threads()
    f = croton.function([x], x @ x)
    f(np.ones((200, 200)))
    helpers = threads() - others
    first_sleep = wait_until_asleep()
    assert (f(np.ones((200, 200))) == 200).all()
    assert wait_until_asleep() != first_sleep, "the second call woke nobody"
    print(len(helpers))


@on_linux
def test_idle_helpers_sleep_until_they_are_needed(in_new_process):
    assert in_new_process(watch_idle_helpers, CROTON_THREADS=3) == "2"


def count_on_one_core():
    from croton_kernels.cpu.target import thread_count

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print(thread_count())


@on_linux
def test_the_team_is_no_larger_than_the_affinity_mask(in_new_process):
    assert in_new_process(count_on_one_core, CROTON_THREADS="") == "1"


@pytest.mark.parametrize("write", [T.inc_subtensor, T.set_subtensor])
@pytest.mark.parametrize("rows", [1, 2, 101])
@pytest.mark.parametrize("picks", [(900,), (30, 31)])
def test_threads_scatter_each_into_its_own_rows(write, rows, picks, rng, executables, monkeypatch):
    monkeypatch.setenv("CROTON_THREADS", "3")
    table, numbers = T.dmatrix("table"), T.tensor("int64", [False] * len(picks))
    values = T.tensor("float64", [False] * (len(picks) + 1))
    arguments, thirds = [table, numbers, values], values / 3  # which the scatter stores as well
    f, wanted = (
        croton.function(arguments, [write(table[numbers], thirds), thirds], mode=mode)
        for mode in ("FAST_RUN", "FAST_COMPILE")
    )
    for extra in range(4):  # the last two share a routine that leaves the sizes open
        shape, height = (picks[0] + extra, *picks[1:]), rows + extra * (rows > 2)
        given = rng.random((height, 67)), rng.integers(-height, height, shape)
        given += (rng.random((*shape, 67)),)
        np.testing.assert_equal(f(*given), wanted(*given))
    shared = [step for made in executables for step in made.steps if step.schedule.owners == 3]
    assert [len(step.kernel.stores) for step in shared] == [2] * len(executables)
