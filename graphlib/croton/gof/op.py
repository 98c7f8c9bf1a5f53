"""Where Theano programs look for `Op` and `get_test_value`."""

from croton.graph import Op
from croton.graph.preview import get_test_value

__all__ = ["Op", "get_test_value"]
