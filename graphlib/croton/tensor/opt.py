"""Where Theano programs look for `Assert`."""

from croton.ops import Assert

__all__ = ["Assert", "assert_op"]

assert_op = Assert()
