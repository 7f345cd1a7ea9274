import pytest

from powerstudy import simulate
from powerstudy.simulator.session import execute
from powerstudy.workloads.checking import relative_error
from tests.simulator.kernels import HOPPER
from tests.simulator.library_styles import STYLES
from tests.simulator.strangers import TOLERANCE


@pytest.mark.parametrize("name", STYLES)
def test_kernels_in_other_styles_simulate_and_compute_what_torch_does(name):
    launch, expected = STYLES[name](2)

    table = simulate(launch, HOPPER)

    assert (table["time_s"] > 0).all()
    assert relative_error(execute(launch), expected) < TOLERANCE
