import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.mosquitto import Mosquitto
from tests.support.service import Service

# Tests run side by side, and BLAS threads that share a core wait on each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of real pictures, which lies beside the checkout and is not part of it."""
    if not DATA.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("../shared/data is absent")
    return DATA


@pytest.fixture
def broker(tmp_path_factory):
    """A running Mosquitto of this test's own."""
    with Mosquitto(tmp_path_factory.mktemp("mosquitto")) as mosquitto:
        yield mosquitto


@pytest.fixture(scope="session")
def extractors():
    """Real extractors, on the user's ordinary cache, so that weights are fetched only once."""
    from platformdirs import user_cache_path

    from models.features.registry import WIDTHS
    from service.features.extractors import Extractors

    extractors = Extractors(user_cache_path("elmcam"))
    extractors.available(WIDTHS, wait=900)
    assert not extractors.notes(WIDTHS)
    yield extractors
    extractors.close()


@pytest.fixture
def service(tmp_path, extractors):
    """The whole service in this process, without MQTT. `extractors` fetches the weights."""
    with Service(tmp_path / "service") as running:
        yield running
