from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from croton_models.cli import main
from croton_models.data import Splits, read


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, *words: str) -> bool:
        """Whether the command failed with a single line that holds all the words."""
        lines = [line for line in self.err.splitlines() if not line.startswith("note: ")]
        return self.status != 0 and len(lines) == 1 and all(word in lines[0] for word in words)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys) -> Callable[..., Outcome]:
    """Runs `croton` with the words of a line, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(line: str, *more: object) -> Outcome:
        try:
            status = main([*line.split(), *map(str, more)])
        except SystemExit as exit:
            status = exit.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def digits() -> Splits:
    return read("mnist-sample")


@pytest.fixture(scope="session")
def plants(tmp_path_factory) -> Path:
    """A table sorted by class. The size follows from the height and the soil."""
    rng = np.random.default_rng(0)
    lines = ["height,soil,kind,size"]
    for number, kind in enumerate(["fern", "moss", "reed"]):
        for _ in range(40):
            height, soil = 1000 + 5 * number + rng.normal(), rng.choice(["clay", "sand"])
            lines.append(f"{height:.2f},{soil},{kind},{3 * height + 20 * (soil == 'clay'):.2f}")
    path = tmp_path_factory.mktemp("table") / "plants.csv"
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="session")
def swatches(tmp_path_factory) -> Path:
    """A folder of small noisy images, with a class for each primary colour."""
    rng = np.random.default_rng(0)
    root = tmp_path_factory.mktemp("swatches")
    for channel, name in enumerate(["=red", "$green$_^", "blue"]):
        (root / name).mkdir()
        for number in range(20):
            pixels = rng.integers(0, 128, (12, 14, 3), np.uint8)
            pixels[..., channel] += 100
            Image.fromarray(pixels).save(root / name / f"{number}.png")
    return root
