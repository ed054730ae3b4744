import pytest

from tests.support.network_cameras import HttpCamera
from tests.support.pictures import lessons
from tests.support.scenes import BARS
from tests.support.simulation import Simulation


@pytest.fixture
def camera():
    with HttpCamera() as running:
        running.picture = BARS
        yield running


@pytest.fixture
def simulate(tmp_path):
    """Makes a simulation whose task knows `each` bars and rings."""
    made = []

    def make(each=12, **options):
        made.append(Simulation(tmp_path / str(len(made)), **options))
        made[-1].create(lessons(each))
        return made[-1]

    yield make
    for simulation in made:
        simulation.close()


@pytest.fixture
def scene(simulate):
    return simulate()
