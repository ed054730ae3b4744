"""What an owner sets on a task is kept by the device."""

from tests.support.archives import exported, imported
from tests.support.service import SMALL, Service

LEFT = [0, 0, 0.5, 1]


def options(status):
    return status["title"], status["region"]


def test_a_key_that_is_left_out_stays_and_null_clears(service):
    service.call("PUT", "/v1/tasks/gate", json={"title": " Ворота 1 ", "region": LEFT})
    changed = service.call("PUT", "/v1/tasks/gate", json={"sensitivity": 0.2})
    assert options(changed) == ("Ворота 1", LEFT)
    cleared = service.call("PUT", "/v1/tasks/gate", json={"region": None})
    assert (*options(cleared), cleared["sensitivity"]) == ("Ворота 1", None, 0.2)


def test_options_outlast_a_restart_and_travel_in_a_backup(tmp_path):
    with Service(tmp_path) as service:
        service.create("gate", SMALL)
        service.call("PUT", "/v1/tasks/gate", json={"title": "车库 1", "region": LEFT})
        service.stop()
        assert options(service.start().task("gate")) == ("车库 1", LEFT)
        imported(service, exported(service, "gate"), task="copy")
        assert options(service.task("copy")) == ("车库 1", LEFT)
