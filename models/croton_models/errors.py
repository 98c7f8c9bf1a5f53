"""The failures that a user can put right. The command line prints each as one line."""


class InputError(ValueError):
    """A file or an option cannot be used. The message names it, and the cause."""


class Diverged(ArithmeticError):
    """Training produced NaN or infinity."""


class BenchmarkFailed(RuntimeError):
    """Engines disagreed, or croton failed or has become slower."""
