"""Ctrl-C at many moments of a step. For a process of its own, because it takes over SIGALRM."""

import signal


def interrupt_repeatedly(step, check, *, times, spacing, error=KeyboardInterrupt):
    """Each interrupt comes `spacing` seconds later in a run of steps than the one before."""

    def interrupt(*_):
        raise error

    signal.signal(signal.SIGALRM, interrupt)
    for n in range(times):
        try:
            # It repeats, because Python drops an exception that is raised inside a finaliser.
            signal.setitimer(signal.ITIMER_REAL, spacing * (1 + n), 2)
            while True:
                step()
        except error:
            signal.setitimer(signal.ITIMER_REAL, 0)
            check()
