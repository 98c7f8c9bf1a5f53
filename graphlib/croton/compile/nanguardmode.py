"""Where Theano programs look for `NanGuardMode`."""

from croton.compile.mode import NanGuardMode

__all__ = ["NanGuardMode"]
