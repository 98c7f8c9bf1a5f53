"""The records that Python and the native runner share. Each field is one 64-bit word."""

from __future__ import annotations

from enum import IntEnum

WORD = 8
PAUSED = -2  # the status of a long loop that lets Python see signals; FIRST_STEP is where it was
APART = 16  # words that keep two fields off one pair of cache lines


class Plan(IntEnum):
    """A routine, ready to run."""

    TEAM = 0
    ADDRESSES = 1  # of the buffers, starting with those that the caller passes
    PASSED = 2
    FIRST_STEP = 3
    END_STEP = 4


class Step(IntEnum):
    """One kernel of a routine. Its tasks are cut into CHUNKS for each of MEMBERS threads."""

    KERNEL = 0
    ADDRESSES = 1
    SLOTS = 2
    TASKS = 3
    MEMBERS = 4
    CHUNKS = 5
    BACK = 6  # the steps of the loop that this one ends, if any
    CYCLES = 7  # that one round of this loop is thought to take
    LENGTH = 8


class Team(IntEnum):
    YIELD = 0  # the addresses of three C functions
    WAIT = 1
    RING = 2
    BUSY = APART
    PENDING = 2 * APART  # chunks of the current step that are not finished
    SEATS = 3 * APART


class Seat(IntEnum):
    """What one thread watches."""

    LEFT = 0  # its chunks that nobody has claimed
    STEP = 1
    ASLEEP = 2
    BELL = 3
    TEAM = 4
    NUMBER = 5
    LENGTH = APART
