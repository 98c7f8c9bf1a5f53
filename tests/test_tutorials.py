"""The notebooks run from top to bottom, and are stored as a reader should find them."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from traitlets.config import Config

FOLDER = Path(__file__).parents[1] / "tutorials"
LARGEST_FILE = 400_000  # bytes

# What each notebook's text says about its results, in the names that it leaves behind.
CLAIMS = {
    "1-graphs-and-gradients": "abs(w.get_value() - 2) < 0.05 and abs(b.get_value() + 1) < 0.05",
    "2-logistic-regression": "train_errors[-1] < min(valid_errors) < 0.11",
    "3-multilayer-perceptron": "by_strength[0].test_error < 0.11 < by_strength[0.02].test_error",
    "4-lenet": "outcome.test_error < 0.055",
    "5-denoising-autoencoders": (
        "np.greater(*(abs(m.rebuild(x) - clean).sum().eval({x: damaged}) for m in models.values()))"
    ),
    "6-stacked-autoencoders": (
        "outcomes['pre-trained'].test_error < outcomes['random start'].test_error"
    ),
    "7-kmeans-features": "min(errors['K-means']) < min(errors['raw pixels']) / 2",
}

each_notebook = pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*.ipynb")), ids=lambda p: p.stem
)


@each_notebook
def test_it_runs_and_bears_out_its_text(path, tmp_path_factory):
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(f"assert {CLAIMS[path.stem]}"))
    sockets = {"transport": "ipc", "ip": str(tmp_path_factory.mktemp("kernel") / "socket")}
    NotebookClient(notebook, config=Config(KernelManager=sockets)).execute(cwd=FOLDER)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]


@each_notebook
def test_it_is_stored_whole_and_small(path):
    cells = nbformat.read(path, as_version=4).cells
    code = [cell for cell in cells if cell.cell_type == "code"]
    assert code[0].source.startswith('DATA = "mnist-sample"')
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert any("image/png" in output.get("data", {}) for cell in code for output in cell.outputs)
    assert path.stat().st_size < LARGEST_FILE
    text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert all((FOLDER / link).exists() for link in re.findall(r"\]\((.+?)\)", text))
