import base64
import io
import re
import stat
import zipfile
from collections import defaultdict

import pytest

from device.settings import Settings
from device.tokens import serving_token
from models.errors import ElmcamError
from tests.support.mosquitto import Mosquitto
from tests.support.pictures import drawn, lessons
from tests.support.ports import unused_port
from tests.support.service import Service, ServiceProcess
from tests.support.waiting import wait_until

TOKEN, PREDICT_TOKEN = "main-s3cret", "predict-s3cret"
OPEN = {"GET /healthz", "GET /", "GET /web/public/{file}", "POST /v1/session"}
PREDICTING = {
    "POST /v1/tasks/{task}/predict",
    "POST /v1/vision/custom/{task}",
    "POST /v1/vision/custom/list",
}
PARAMETERS = defaultdict(lambda: "door", id="ring-0", folder="app", file="index.html")
# What a browser sends for a page of another site, and of another port of the same host.
FOREIGN = [
    {"Origin": "http://elsewhere.example"},
    {"Origin": "null"},
    {"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"},
    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    with Service(folder, token=TOKEN, predict_token=PREDICT_TOKEN, download_weights=False) as it:
        it.create("door", lessons=lessons(2))
        yield it


def routes(service):
    paths = service.call("GET", "/openapi.json")["paths"]
    found = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert len(found) > 35
    return sorted(found)


def ask(service, route, headers):
    method, path = route.format_map(PARAMETERS).split()
    data = drawn("ring", 7) if method != "GET" else None
    return service.request(method, path, headers={"Authorization": None} | headers, data=data)


def let_in(service, headers):
    before = service.task("door")
    replies = {route: ask(service, route, headers) for route in routes(service)}
    assert not any("Access-Control-Allow-Origin" in reply.headers for reply in replies.values())
    assert service.task("door") == before
    return {route for route, reply in replies.items() if reply.status_code not in (401, 403)}


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Authorization": "Bearer "},
        {"Authorization": f"Bearer {TOKEN[:-1]}"},
        {"Authorization": "Bearer sécret"},
        {"Cookie": f"elmcam_session={TOKEN}"},
        {"Host": "localhost", "X-Forwarded-For": "127.0.0.1"},
    ],
)
def test_without_the_token_only_health_and_the_sign_in_answer(guarded, headers):
    assert let_in(guarded, headers) == OPEN


def test_the_second_token_may_only_predict(guarded):
    headers = {"Authorization": f"Bearer {PREDICT_TOKEN}"}
    assert let_in(guarded, headers) == OPEN | PREDICTING
    assert ask(guarded, "POST /v1/tasks/{task}/predict", headers).json()["label"] == "ring"
    assert ask(guarded, "GET /", headers).text == ask(guarded, "GET /", {}).text
    assert guarded.refusal("POST", "/v1/session", json={"token": PREDICT_TOKEN})[0] == 403


def test_no_other_method_or_spelling_gets_past(guarded):
    assert ask(guarded, "HEAD /v1/tasks", {}).status_code == 401
    assert ask(guarded, "OPTIONS /v1/tasks", {}).status_code == 405
    assert ask(guarded, f"GET /v1/tasks?token={TOKEN}", {}).status_code == 401
    assert ask(guarded, "GET /web/app/index.html", guarded.headers).ok
    for path in "public/..%2Fapp%2Findex.html", "public/..%5Capp%5Cindex.html":
        assert not ask(guarded, f"GET /web/{path}", {}).ok


def test_another_site_cannot_use_a_signed_in_browser(guarded):
    cookie = guarded.request("POST", "/v1/session", json={"token": TOKEN}).headers["Set-Cookie"]
    signed_in = {"Cookie": cookie.partition(";")[0]}
    assert ask(guarded, "GET /v1/tasks", signed_in | {"Origin": guarded.url}).ok
    for headers in FOREIGN:
        assert not let_in(guarded, signed_in | headers)


def test_without_any_token_other_sites_and_rebound_names_are_refused(service):
    service.create("door", lessons=lessons(1))
    rebound = f"elsewhere.example:{service.port}"
    for headers in *FOREIGN, {"Host": rebound, "Origin": f"http://{rebound}"}, {"Host": rebound}:
        assert not let_in(service, headers)


def test_beyond_loopback_a_token_is_made_and_kept(tmp_path):
    assert serving_token(Settings(state=tmp_path)) is None
    made = serving_token(Settings(state=tmp_path, http="0.0.0.0:8080"))
    assert len(made) >= 32
    assert serving_token(Settings(state=tmp_path, http="[::]:8080")) == made
    assert stat.S_IMODE((tmp_path / "token").stat().st_mode) == 0o600
    with pytest.raises(ElmcamError, match="could do everything"):
        serving_token(Settings(state=tmp_path, token=TOKEN, predict_token=TOKEN))


def test_no_secret_is_in_a_log_a_reply_a_message_an_export_or_the_state(tmp_path):
    dead = f"127.0.0.1:{unused_port()}"
    (config := tmp_path / "elmcam.toml").write_text(f"""
        [sources.door]
        url = "http://admin:url-s3cret@{dead}/path-s3cret.jpg?password=query-s3cret"
        [sources.stream]
        url = "rtsp://{dead}/path-s3cret"
        username = "admin"
        password = "key-s3cret"
    """)
    with Mosquitto(tmp_path / "broker", users={"elmcam": "broker-s3cret"}) as broker:
        peer = broker.peer("#")
        with ServiceProcess(
            tmp_path,
            config=config,
            token=TOKEN,
            predict_token=PREDICT_TOKEN,
            mqtt=broker.url.replace("//", "//elmcam:broker-s3cret@"),
            download_weights=False,
        ) as service:
            service.create("door", lessons=lessons(1))
            for name in "door", "stream":
                watch = {"task": "door", "source": name, "interval": 0.1}
                service.call("PUT", f"/v1/watches/{name}", json=watch)
            sources = "GET", "/v1/sources"
            wait_until(lambda: all(each["problem"] for each in service.call(*sources)["sources"]))
            peer.wait_for("+/+/watches/stream/attributes", lambda heard: heard.json["problem"])
            export = zipfile.ZipFile(io.BytesIO(service.request("GET", "/v1/export").content))
            seen = [export.read(name) for name in export.namelist()]
            replies = [service.request("POST", "/v1/session", json={"token": TOKEN})]
            replies += [service.request("POST", "/v1/session", json={"tokn": TOKEN})]
            replies += [service.request("POST", "/v1/session", json={"token": [TOKEN]})]
            # Backwards, so that DELETE comes last.
            replies += [ask(service, route, service.headers) for route in routes(service)[::-1]]
            broker.stop()
            wait_until(lambda: "Cannot reach the broker" in service.log)
    seen += [reply.content + str(reply.headers).encode() for reply in replies]
    seen += [heard.payload for heard in peer.messages()]
    seen += [path.read_bytes() for path in service.state.rglob("*") if path.is_file()]
    basic_login = base64.b64encode(b"admin:url-s3cret")[:20]
    for text in *seen, service.log.encode():
        assert not re.search(b"s3cret|" + basic_login, text), text[:2000]
