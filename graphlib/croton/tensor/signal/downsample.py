"""The older spelling of `pool_2d`."""

from croton.tensor.signal.pool import pool_2d

max_pool_2d = pool_2d
