"""Where Theano programs look for `upcast`."""

from croton.ops.promotion import upcast

__all__ = ["upcast"]
