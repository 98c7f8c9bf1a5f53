"""What all pictures share."""

import io
import warnings
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.text import Text

from croton_models.files import write_atomically

LONGEST_LABEL = 28


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), dpi=110, layout="constrained")


def shortened(label: object) -> str:
    text = " ".join(str(label).split())
    half = LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def save(figure: Figure, path: Path) -> None:
    for text in figure.findobj(Text):
        text.set_parse_math(False)  # A class called "$5 to $10" is not a formula.
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(content, format="png")
    write_atomically(path, content.getvalue())
