"""The native loop that runs a routine's kernels, and the loop of the threads that help it.

Numba compiles this module once for each machine. After that its code comes from the disk cache.

No thread waits for another to arrive. Each has chunks of its own, so that it meets the same data
at every step, but whoever runs out of work takes the chunks that others have not begun. A helper
that is asleep, or has lost its core to another program, therefore delays nobody.
"""

from __future__ import annotations

from typing import Any

from llvmlite import binding
from numba import cfunc, njit, types

from ..ir.kernel import AGAIN
from .intrinsics import (
    FLUSH_DENORMALS,
    add,
    call_kernel,
    call_system,
    float_mode,
    pause,
    python_integer,
    read,
    release_gil,
    replace,
    set_float_mode,
    take_gil,
    write,
)
from .records import PAUSED, WORD, Plan, Seat, Step, Team

SPINS = 1000  # some tens of microseconds
CYCLES_BETWEEN_PAUSES = 10**8
LEADERS_SPINS = 50_000  # on a busy machine, a leader that yields loses a whole time slice
YIELDS = 4000  # a few milliseconds more, after which an idle helper sleeps

# NumPy's ABI puts an array's data pointer right after the object's header.
ARRAY_DATA = object.__basicsize__ // WORD
TUPLE_ITEMS = tuple.__basicsize__ // WORD

# Without wrappers, the object code needs nothing of Numba's when it is loaded.
OPTIONS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
native = njit(error_model="numpy", forceinline=True, **OPTIONS)


@native
def seat_of(team: int, number: int) -> int:
    return team + WORD * (Team.SEATS.value + number * Seat.LENGTH.value)


@native
def do_tasks(step: int, first: int, last: int) -> int:
    kernel = read(step, Step.KERNEL)
    return call_kernel(kernel, read(step, Step.ADDRESSES), read(step, Step.SLOTS), first, last)


@native
def rest(team: int, spinning: bool) -> None:
    if spinning:
        pause()
    else:
        call_system(read(team, Team.YIELD), 0, 0)


@native
def drain(team: int, number: int) -> int:
    """Does the unclaimed chunks of one seat, and counts them."""
    seat, done = seat_of(team, number), 0
    while True:
        left = read(seat, Seat.LEFT)
        if left == 0:
            return done
        if replace(seat, Seat.LEFT, left, left - 1):
            step = read(seat, Seat.STEP)  # cannot change while a claimed chunk is unfinished
            tasks, chunks = read(step, Step.TASKS), read(step, Step.CHUNKS)
            n, total = (number + 1) * chunks - left, chunks * read(step, Step.MEMBERS)
            do_tasks(step, tasks * n // total, tasks * (n + 1) // total)
            done += 1


@native
def share(team: int, step: int) -> None:
    members, chunks = read(step, Step.MEMBERS), read(step, Step.CHUNKS)
    write(team, Team.PENDING, members * chunks)
    for number in range(members):
        seat = seat_of(team, members - 1 - number)
        write(seat, Seat.STEP, step)
        write(seat, Seat.LEFT, chunks)
        if read(seat, Seat.ASLEEP) and replace(seat, Seat.ASLEEP, 1, 0):
            call_system(read(team, Team.RING), read(seat, Seat.BELL), 0)
    done = rounds = 0
    for number in range(members):
        done += drain(team, number)
    while read(team, Team.PENDING) != done:
        rest(team, rounds < LEADERS_SPINS)
        rounds += 1


def serve(seat: int) -> int:
    team, me, idle = read(seat, Seat.TEAM), read(seat, Seat.NUMBER), 0
    set_float_mode(float_mode() | FLUSH_DENORMALS)
    while team:
        done = drain(team, me)
        if done:
            step = read(seat, Seat.STEP)
            members = read(step, Step.MEMBERS) if read(step, Step.CHUNKS) > 1 else 0
            for other in range(1, members):
                done += drain(team, (me + other) % members)
            add(team, Team.PENDING, -done)
            idle = 0
        elif idle < SPINS + YIELDS:
            rest(team, idle < SPINS)
            idle += 1
        else:
            write(seat, Seat.ASLEEP, 1)
            call_system(read(team, Team.WAIT), read(seat, Seat.BELL), 1)
            idle = 0
    return 0


def run(plan: int, arrays: int) -> int:
    """A method in CPython's C convention: `plan` is an array of words, and `arrays` a tuple."""
    thread = release_gil()
    status = execute(read(plan, ARRAY_DATA), arrays)
    take_gil(thread)
    return python_integer(status)


@native
def execute(plan: int, arrays: int) -> int:
    """Runs a routine on a tuple of NumPy arrays. Gives 0, or the code of the check that failed."""
    team, addresses = read(plan, Plan.TEAM), read(plan, Plan.ADDRESSES)
    for n in range(read(plan, Plan.PASSED)):
        address = read(read(arrays, TUPLE_ITEMS + n), ARRAY_DATA)
        if read(addresses, n) != address:  # a needless write would evict it from helpers' caches
            write(addresses, n, address)
    # A caller that finds the team busy with another Python thread's routine works alone.
    leading = team != 0 and replace(team, Team.BUSY, 0, 1) != 0
    callers_mode = float_mode()
    set_float_mode(callers_mode | FLUSH_DENORMALS)
    status, spent, step = 0, 0, read(plan, Plan.FIRST_STEP)
    while step < read(plan, Plan.END_STEP) and not status:
        if leading and read(step, Step.MEMBERS) > 1:
            share(team, step)
        else:
            status = do_tasks(step, 0, read(step, Step.TASKS))
        forward = 1
        if status == AGAIN and read(step, Step.BACK):
            forward, spent = 1 - read(step, Step.BACK), spent + read(step, Step.CYCLES)
            status = PAUSED if spent > CYCLES_BETWEEN_PAUSES else 0
        step += WORD * Step.LENGTH.value * forward
    if status == PAUSED:
        write(plan, Plan.FIRST_STEP, step)
    set_float_mode(callers_mode)
    if leading:
        write(team, Team.BUSY, 0)
    return status


def source(name: str) -> str:
    """The LLVM IR that Numba makes of `run` or `serve`, under that name and needing no other."""
    function = globals()[name]
    signature = types.int64(*[types.int64] * function.__code__.co_argcount)
    compiled = cfunc(signature, error_model="numpy")(function)
    module = binding.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = name
    return str(module)
