"""Commands that run on several ranks: one voice, and one end."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from croton.ranks import Ranks, world
from croton_models.errors import InputError

SECONDS_TO_FAIL_TOGETHER = 3


@contextmanager
def together() -> Iterator[Ranks]:
    """Only the first rank prints, and a failure of any ends all."""
    ranks = world()
    try:
        with (
            open(os.devnull, "w") as nowhere,
            redirect_stdout(sys.stdout if ranks.is_first else nowhere),
        ):
            if any(words != sys.argv[1:] for words in ranks.gather(sys.argv[1:])):
                raise InputError("the ranks of one job were started with different options")
            yield ranks
    except BaseException:
        if not ranks.meet(SECONDS_TO_FAIL_TOGETHER):
            ranks.abort_at_exit()
            where = f"rank {ranks.rank} of {ranks.size}, on {socket.gethostname()},"
            print(f"croton: {where} has failed, which ends them all", file=sys.stderr)
        elif not ranks.is_first:
            sys.exit()  # The first gives the cause and the status, and must be left time to.
        raise
