"""Settings, read at import from `.theanorc`, `THEANO_FLAGS` and `CROTON_DEVICE`, in that order."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

_CHOICES = {
    "floatX": ("float64", "float32"),
    "compute_test_value": ("off", "ignore", "warn", "raise"),
    "on_unused_input": ("raise", "warn", "ignore"),
}
_FROM_FLAGS = (*_CHOICES, "mode", "device")
_INERT_SECTIONS = ("blas", "dnn", "gcc", "gpuarray", "lib", "nvcc", "scan", "traceback", "warn")


class Config:
    """The settings. Those that only tuned Theano's compiler may be assigned, and do nothing."""

    floatX: str = "float64"
    mode: Any = "FAST_RUN"
    device: str = "cpu"
    compute_test_value: str = "off"
    on_unused_input: str = "raise"

    allow_gc = True
    cxx = ""
    exception_verbosity = "low"
    optimizer = "fast_run"
    profile = False

    def __init__(self, flags: Mapping[str, str]) -> None:
        vars(self).update({section: SimpleNamespace() for section in _INERT_SECTIONS})
        for name in _FROM_FLAGS:
            if name == "device":
                vars(self)[name] = device_kind(flags.get(name, self.device))
            elif name in flags:
                setattr(self, name, flags[name])

    def __setattr__(self, name: str, value: Any) -> None:
        # Old programs try `config.device = "gpu"` and rely on it failing to stay on the CPU.
        if name == "device":
            raise AttributeError(
                "config.device is fixed at import: set CROTON_DEVICE, or pass device= to function"
            )
        if meant := next((n for n in _FROM_FLAGS if n != name and n.lower() == name.lower()), None):
            raise AttributeError(f"there is no config.{name}: it is spelled {meant}")
        if name in _CHOICES and value not in _CHOICES[name]:
            raise ValueError(f"config.{name} must be one of {_CHOICES[name]}, not {value!r}")
        super().__setattr__(name, value)

    @contextmanager
    def change_flags(self, **settings: Any) -> Iterator[None]:
        """Change some settings for the length of a `with` block or of a decorated function."""
        before = {name: getattr(self, name) for name in settings}
        try:
            for name, value in settings.items():
                setattr(self, name, value)
            yield
        finally:
            vars(self).update(before)


def device_kind(name: str) -> str:
    """Theano's "gpu", "gpu0" and "cuda0" all mean "cuda"."""
    return "cuda" if name.rstrip("0123456789") in ("gpu", "cuda") else name


def read_flags(environment: Mapping[str, str]) -> dict[str, str]:
    """The flags that files and environment variables set."""
    flags = _read_files(environment.get("THEANORC", "~/.theanorc").split(os.pathsep))
    for flag in environment.get("THEANO_FLAGS", "").split(","):
        name, _, value = flag.partition("=")
        flags[name.strip()] = value.strip().strip("'\"")
    if environment.get("CROTON_DEVICE"):
        flags["device"] = environment["CROTON_DEVICE"]
    return flags


def _read_files(paths: list[str]) -> dict[str, str]:
    present = [path for path in map(os.path.expanduser, paths) if os.path.isfile(path)]
    if not present:
        return {}
    import configparser  # Slow to import, and few users have such a file.

    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
    parser.read(present)
    return {
        name: parser["global"][name] for name in _FROM_FLAGS if parser.has_option("global", name)
    }


config = Config(read_flags(os.environ))
