import re
from pathlib import Path


def test_the_example_learns(capsys):
    readme = (Path(__file__).parent.parent / "README.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    exec(example, {})
    costs = [float(line) for line in capsys.readouterr().out.split()]
    assert costs == sorted(costs, reverse=True)
    assert costs[-1] < 0.8 * costs[0]
