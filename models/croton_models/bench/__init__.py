"""`croton bench`: the same work in croton and in its peers, checked, then timed in turns.

`kernels`, `steps`, `case`, `worker` and `engines` also run in the peers' own interpreters, so they
import nothing but NumPy and the engine at hand.
"""
