import hmac
import re
from pathlib import Path

import pytest
import requests

import service as package
from tests.support.service import Service

TOKEN, PREDICT_TOKEN = "main-token-0123456789", "predict-token-0123456789"
WEB = Path(package.__file__).with_name("web")
FILES = sorted(path.relative_to(WEB).as_posix() for path in WEB.glob("*/*"))


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, extractors):
    folder = tmp_path_factory.mktemp("guarded")
    with Service(folder, token=TOKEN, predict_token=PREDICT_TOKEN) as running:
        yield running


def sign_in(guarded, token, **headers):
    return requests.post(f"{guarded.url}/v1/session", json={"token": token}, headers=headers)


def test_only_the_sign_in_pages_own_files_are_open(guarded):
    opened = {name for name in FILES if requests.get(f"{guarded.url}/web/{name}").ok}
    page = requests.get(guarded.url).text
    assert "Sign in" in page
    needed = {*re.findall(r'"web/(\S+)"', page), "public/token.js", "public/sign-in.html"}
    assert opened == needed
    assert all(guarded.request("GET", f"/web/{name}").ok for name in FILES)


@pytest.mark.parametrize(
    "path", ["public/..%2fapp%2fmain.js", "%2e%2e/limits.py", "public/%2e%2e", "app/a%00.js", "a/b"]
)
def test_no_other_file_is_served(guarded, path):
    assert guarded.refusal("GET", f"/web/{path}") == (404, "not_found")


def test_the_cookie_stands_for_the_token_and_hides_from_scripts(guarded):
    reply = sign_in(guarded, f" {TOKEN}\n")
    cookie = reply.headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=Lax" in cookie
    assert "Secure" not in cookie
    assert TOKEN not in cookie
    assert requests.get(f"{guarded.url}/v1/tasks", cookies=reply.cookies).ok
    assert "main.js" in requests.get(guarded.url, cookies=reply.cookies).text


def test_signing_out_ends_every_copy_of_that_cookie_alone(guarded, monkeypatch):
    def ask(method, cookies):
        return requests.request(method, f"{guarded.url}/v1/session", cookies=cookies).status_code

    first_release = {"elmcam_session": hmac.new(TOKEN.encode(), b"session", "sha256").hexdigest()}
    mine, other, third = (sign_in(guarded, TOKEN).cookies.get_dict() for _ in range(3))
    assert [ask("DELETE", cookies) for cookies in (mine, first_release, mine)] == [200, 200, 401]
    guarded.restart()
    assert [ask("GET", cookies) for cookies in (mine, first_release, other)] == [401, 401, 200]
    # The list of them is bounded, and none comes back when it is full.
    monkeypatch.setattr("service.http.sessions.MOST_ENDED", 2)
    assert ask("DELETE", other) == 200
    assert {ask("GET", cookies) for cookies in (mine, first_release, other, third)} == {401}
    assert ask("GET", sign_in(guarded, TOKEN).cookies) == 200


def test_the_cookie_is_secure_behind_a_proxy_with_https(guarded):
    headers = {"Origin": "https://cam.example", "Sec-Fetch-Site": "same-origin"}
    assert "Secure" in sign_in(guarded, TOKEN, **headers).headers["Set-Cookie"]


@pytest.mark.parametrize(
    ("token", "status"), [("", 401), ("wrong", 401), ("é" + TOKEN, 401), (PREDICT_TOKEN, 403)]
)
def test_no_other_token_signs_in(guarded, token, status):
    bearer = {"Authorization": f"Bearer {PREDICT_TOKEN}"}
    for reply in sign_in(guarded, token), sign_in(guarded, token, **bearer):
        assert (reply.status_code, dict(reply.cookies)) == (status, {})
    assert "main.js" not in requests.get(guarded.url, headers=bearer).text


def test_the_page_may_load_only_its_own_files_and_make_no_markup(guarded):
    for headers in {}, guarded.headers:
        policy = requests.get(guarded.url, headers=headers).headers["Content-Security-Policy"]
        allowed = {word for rule in policy.split("; ") for word in rule.split()[1:]}
        assert allowed == {"'none'", "'self'", "blob:", "'script'"}
        assert "require-trusted-types-for 'script'" in policy


def test_an_unchanged_file_is_not_sent_again(guarded):
    first = guarded.request("GET", "/web/app/main.js")
    assert first.headers["Content-Type"].startswith("text/javascript")
    assert first.headers["Cache-Control"] == "no-cache"
    known = {"If-None-Match": first.headers["ETag"]}
    assert guarded.request("GET", "/web/app/main.js", headers=known).status_code == 304
