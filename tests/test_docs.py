"""The manual's examples run, its links lead somewhere, and it keeps up with the code."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from croton_models.cli import COMMANDS, build_parser

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]}

# What the text around a page's examples takes for granted.
GIVEN = {
    "architecture.md": """
import numpy as np, croton, croton.tensor as T
x, batch = T.fmatrix("x"), np.ones((20, 784), "float32")
w, b = (croton.shared(np.zeros(shape, "float32")) for shape in [(784, 500), 500])
""",
    "data.md": """
import pandas as pd
new_rows = pd.DataFrame({"url": "none", "rooms": range(40), "price": range(100, 180, 2)})
new_rows.to_csv("houses.csv", index=False)
""",
    # Fewer rows and no workers, to be quick.
    "estimators.md": """
import joblib, sklearn.datasets
digits = [part[:300] for part in sklearn.datasets.load_digits(return_X_y=True)]
sklearn.datasets.load_digits = lambda return_X_y: digits
joblib.parallel_config("sequential")
""",
    "training.md": """
import numpy as np
x, y = np.arange(40.0).reshape(20, 2), np.arange(20) // 10
""",
}


def examples(name):
    return "\n".join(re.findall(r"```python\n(.*?)```", PAGES[name].read_text(), re.DOTALL))


def printed_by(name, folder):
    script = folder / "example.py"
    script.write_text(GIVEN.get(name, "") + examples(name))
    done = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", [name for name in PAGES if examples(name) and name != "README.md"])
def test_examples_run_and_print_what_they_say(name, tmp_path):
    printed = printed_by(name, tmp_path)
    for promised in re.findall(r"print\(.*\)  # (.*)", examples(name)):
        assert promised.removesuffix("...") in printed


def test_the_first_example_learns(tmp_path):
    costs = [float(line) for line in printed_by("README.md", tmp_path).split()]
    assert costs == sorted(costs, reverse=True)
    assert costs[-1] < 0.8 * costs[0]


@pytest.mark.parametrize("name", PAGES)
def test_commands_parse(name):
    for line in re.findall(r"^    (\w.*)", PAGES[name].read_text(), re.MULTILINE):
        if "croton" in line.split() and "croton" in (words := shlex.split(line, comments=True)):
            words = [word.replace("=PATH", f"={sys.executable}") for word in words]
            build_parser().parse_args(words[words.index("croton") + 1 :])


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", PAGES[name].read_text()):
        target = PAGES[name].parent / file if file else PAGES[name]
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", text.replace(" ", "-")) for text in headings]


def test_every_page_and_command_is_listed():
    readme, commands = PAGES["README.md"].read_text(), PAGES["command-line.md"].read_text()
    assert [name for name in PAGES if f"(docs/{name})" not in readme] == ["README.md"]
    assert [name for name in COMMANDS if f"`croton {name}" not in commands] == []


def test_the_reference_is_current():
    fresh = runpy.run_path(str(DOCS / "reference.py"))["page"]()
    assert PAGES["reference.md"].read_text() == fresh, "run make docs"
