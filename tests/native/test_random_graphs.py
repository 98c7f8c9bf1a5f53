import pytest
from hypothesis import Phase, given, note, seed, settings
from hypothesis import strategies as st

from random_graphs import compare, generate
from random_graphs.machines import Machine


# A smaller seed is no simpler a program. `python tests/soak.py 1 --first SEED` shrinks a failure.
@pytest.mark.parametrize("batch", range(4))
def test_compiled_programs_agree_with_the_interpreter(batch):
    @seed(batch)
    @settings(max_examples=14, deadline=None, database=None, phases=[Phase.generate])
    @given(st.integers(10**6 * batch, 10**6 * (batch + 1)))
    def agrees(number):
        program, machine = generate(number), Machine.drawn(number)
        note(f"{machine}\n{program}")
        with machine.in_use():
            compare(program, device="cpu")

    agrees()
