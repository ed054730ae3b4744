"""What an owner sets on a task is kept by the device."""

from tests.support.archives import exported, imported, zipped
from tests.support.pictures import drawn, lessons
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


def test_the_region_counts_wherever_none_is_named(service, tmp_path):
    service.create("gate", SMALL, lessons(1, ["dots"]))
    service.call("PUT", "/v1/tasks/gate", json={"region": LEFT})
    service.teach("gate", drawn("bars"), "taught")
    service.teach("gate", drawn("bars"), "whole", region="0,0,1,1")
    imported(service, zipped({"zip/1.jpg": drawn("ring")}), task="gate")
    imported(service, zipped({"named/1.jpg": drawn("ring")}), task="gate", region="0,0,1,0.5")
    for seed, command in enumerate([("teach", "gate"), ("import", "--task", "gate")]):
        (folder := tmp_path / command[0] / command[0]).mkdir(parents=True)
        (folder / "1.jpg").write_bytes(drawn("cross", seed))
        assert service.device(*command, folder, "--label", command[0]).returncode == 0
    regions = dict.fromkeys(["taught", "zip", "teach", "import"], LEFT)
    regions |= {"dots": None, "whole": None, "named": [0, 0, 1, 0.5]}
    # A backup says of each example what part of it counts.
    imported(service, exported(service, "gate"), task="copy")
    for task in "gate", "copy":
        assert {e["label"]: e["region"] for e in service.examples(task)} == regions

    service.settled("gate")
    asked = service.predict("gate", drawn("bars"))
    assert asked == service.predict("gate", drawn("bars"), region="0,0,0.5,1")
    assert asked["id"] == service.examples("gate", label="taught")[0]["id"]
    service.call("PUT", "/v1/tasks/gate", json={"sensitivity": 0})
    found = service.call("POST", "/v1/vision/custom/gate", files={"image": drawn("bars")})
    assert [(box["label"], box["x_max"]) for box in found["predictions"]] == [("taught", 32)]


def test_zips_named_in_other_scripts_keep_their_titles_and_stay_apart(service):
    titles = ["Ворота 1", "车库 1", "车库 1"]
    for title in titles:
        imported(service, zipped({"a/1.jpg": drawn("ring")}), name=f"{title}.zip")
    assert sorted(task["title"] for task in service.call("GET", "/v1/tasks")["tasks"]) == titles[:2]
