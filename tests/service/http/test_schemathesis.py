"""Requests made up from /openapi.json: no 500, no reply outside the schema, no dead thread."""

import base64

import schemathesis
from hypothesis import given
from hypothesis import strategies as st
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from tests.support.fuzzing import rounds
from tests.support.pictures import drawn, lessons
from tests.support.ports import unused_port
from tests.support.service import SMALL, Service

# Most made-up names would get no further than a 404.
KNOWN = {"task": "t", "watch": "w", "source": "s", "id": "ring-0"}
PICTURE = drawn("ring", 7)


def furnish(service):
    if service.request("GET", "/v1/tasks/t/examples/ring-0").status_code == 404:
        service.create("t", SMALL, lessons(2))
    service.call("PUT", "/v1/watches/w", json={"task": "t", "source": "s"})


def make_plausible(case):
    case.path_parameters = {k: KNOWN.get(k, v) for k, v in (case.path_parameters or {}).items()}
    if isinstance(case.body, bytes):
        case.body = PICTURE
    elif isinstance(case.body, dict):
        case.body |= {name: KNOWN[name] for name in ("task", "source") if name in case.body}
        if "image" in case.body:
            in_json = case.media_type == "application/json"
            case.body["image"] = base64.b64encode(PICTURE).decode() if in_json else PICTURE


def keep_cheap(case):
    """A valid recipe may take minutes, or gigabytes."""
    recipe = case.body.get("recipe") if isinstance(case.body, dict) else None
    if isinstance(recipe, dict):
        if isinstance(recipe.get("hidden", 0), int | float | None):
            recipe["hidden"] = 8
        if recipe.get("features") in ("cnn", "patches"):
            recipe["features"] = "pixels"


def keep_local(case):
    """A made-up camera must not be looked for on the network."""
    if isinstance(case.body, dict) and "://" in str(case.body.get("url")):
        case.body["url"] = f"http://127.0.0.1:{unused_port()}/"


def test_no_request_breaks_the_service(tmp_path):
    (tmp_path / "frames").mkdir()
    (tmp_path / "frames" / "1.jpg").write_bytes(PICTURE)
    sources = {"s": {"url": f"folder:{tmp_path / 'frames'}"}}
    with Service(tmp_path, sources=sources, cache=tmp_path, download_weights=False) as service:
        schema = schemathesis.openapi.from_dict(service.call("GET", "/openapi.json"))
        operations = [result.ok() for result in schema.get_all_operations()]
        assert len(operations) > 30

        def try_out(operation):
            modes = schemathesis.GenerationMode
            cases = [operation.as_strategy(generation_mode=mode) for mode in modes]

            @rounds(4)
            @given(st.one_of(cases), st.sampled_from([True, True, False]))
            def send(case, plausible):
                if plausible:
                    make_plausible(case)
                keep_cheap(case)
                keep_local(case)
                response = case.call(base_url=service.url, timeout=120)
                assert response.status_code != 500, response.text
                checks = [content_type_conformance, response_schema_conformance]
                case.validate_response(response, checks=checks)

            send()

        for operation in operations:
            furnish(service)
            try_out(operation)
        assert service.call("GET", "/healthz")["healthy"]
        furnish(service)
        assert service.predict("t", PICTURE)["label"]
