"""From a graph and its shapes to the Kernel IR. `specialise` is the way in.

Each module below registers the rules for its primitives with `rules.lower`.
"""

from croton.lowering import indexing, messages, nearest, running, views, windows  # noqa: F401
