import re
from pathlib import Path

import pytest
from deepstack.core import DeepstackObject
from prometheus_client.parser import text_string_to_metric_families

from service.errors import STATUSES
from tests.support.pictures import drawn, lessons
from tests.support.service import SMALL, Service

TASK = "/v1/tasks/shapes"
DOCS = Path(__file__).parents[3] / "docs"


def test_a_task_from_creation_to_deletion(service):
    predict = {"method": "POST", "path": f"{TASK}/predict", "data": drawn("ring")}
    assert service.refusal(**predict) == (404, "no_task")
    assert service.create("shapes")["model"]["state"] == "ready"
    assert service.refusal(**predict) == (409, "no_examples")
    status = service.create("shapes", SMALL, lessons(3))
    assert (status["examples"], status["labels"]) == (6, {"bars": 3, "ring": 3})
    service.call("DELETE", TASK)
    assert service.refusal(**predict) == (404, "no_task")
    assert service.restart().call("GET", "/v1/tasks") == {"tasks": []}


def test_a_recipe_replaces_the_old_one_whole(service):
    service.create("shapes", SMALL | {"seed": 7}, lessons(3))
    receipt = service.call("POST", f"{TASK}/retrain", json={"recipe": {"features": "pixels"}})
    assert (receipt["status"], receipt["revision"]) == ("retrained", 7)
    recipe = service.task("shapes")["recipe"]
    assert (recipe["features"], recipe["hidden"], recipe["seed"]) == ("pixels", 2048, 0)
    assert service.predict("shapes", drawn("ring"))["revision"] == 7


def test_senseless_recipes_and_names_are_refused(service):
    for recipe, named in [
        ({"hiden": 5}, "hiden"),
        ({"features": "best"}, "auto"),
        ({"input_weights": "rf"}, "pixels"),
        ({"layers": 3}, "deep-elm"),
        ({"hidden": -1}, "hidden"),
    ]:
        error = service.request("PUT", TASK, json={"recipe": recipe}).json()["error"]
        assert error["code"] == "bad_recipe"
        assert named in error["message"]
    assert service.refusal("PUT", "/v1/tasks/Garage") == (400, "bad_name")
    assert service.refusal("GET", "/v1/nothing") == (404, "not_found")
    assert service.refusal("POST", TASK) == (405, "method_not_allowed")
    assert service.call("GET", "/v1/tasks") == {"tasks": []}


def test_without_weights_auto_works_from_edges_and_says_so(tmp_path):
    with Service(tmp_path, cache=tmp_path / "cache", download_weights=False) as service:
        model = service.create("shapes", {}, lessons(2))["model"]
        assert model["settings"]["mix"] == {"edges": 1}
        assert "downloads are off" in model["notes"][0]
        assert service.predict("shapes", drawn("ring", 5))["label"] == "ring"


def test_the_real_deepstack_client(tmp_path, extractors):
    with Service(tmp_path, token="secret") as service:
        service.create("shapes", SMALL, lessons(8))
        address = {"ip": "127.0.0.1", "port": service.port, "custom_model": "shapes"}
        (found,) = DeepstackObject(api_key="secret", **address).detect(drawn("ring", 20, side=96))
        assert found.pop("confidence") > 0.5
        assert found == {"label": "ring", "x_min": 0, "y_min": 0, "x_max": 96, "y_max": 96}
        strict = DeepstackObject(api_key="secret", min_confidence=1, **address)
        assert strict.detect(drawn("ring", 20)) == []
        with pytest.raises(Exception, match="401"):
            DeepstackObject(api_key="wrong", **address).detect(drawn("ring"))
        assert service.call("POST", "/v1/vision/custom/list")["models"] == ["shapes"]


def test_metrics_count_examples_and_requests(service):
    service.create("shapes", SMALL, [("one", 'say "hi"', drawn("ring"))])
    families = text_string_to_metric_families(service.request("GET", "/metrics").text)
    samples = [(s.name, s.labels, s.value) for family in families for s in family.samples]
    assert ("elmcam_examples", {"task": "shapes", "label": 'say "hi"'}, 1) in samples
    taught = {"transport": "http", "operation": "teach", "outcome": "ok"}
    assert ("elmcam_request_seconds_count", taught, 1) in samples


def test_the_docs_have_every_route_and_error_code(service):
    manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
    paths = service.call("GET", "/openapi.json")["paths"]
    assert [path for path in paths if path.startswith("/v1") and path not in manual] == []
    rows = re.findall(r"^\| `(\w+)` \| (\d{3}) \|", (DOCS / "api.md").read_text(), re.MULTILINE)
    assert {code: int(status) for code, status in rows} == STATUSES
