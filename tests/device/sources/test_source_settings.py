import subprocess
import sys

import pytest
from pydantic import ValidationError

from device.sources.settings import SourceSettings


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"url": "picamera:0", "widht": 640}, "widht"),
        ({"url": "picamera:front"}, "picamera:NUMBER"),
        ({"url": "ftp://me:hunter2@cam"}, "must be one of"),
        ({"url": "http://me:hunter2/x@cam"}, "percent-encode"),
        ({"url": "rtsp://"}, "rtsp://HOST"),
        ({"url": "mqtt:a/#/b"}, "mqtt:TOPIC"),
        ({"url": "mqtt://me:hunter2@hub"}, "mqtt:TOPIC"),
        ({"url": "folder:"}, "folder:PATH"),
        ({"url": "http://me:hunter2@cam", "dwell": 3}, "dwell does not apply"),
        ({"url": "http://me:hunter2@cam", "bearer_token": "hunter2"}, "either"),
        ({"url": "http://cam", "bearer_token": "hunter2\r\nX: y"}, "one word"),
    ],
)
def test_names_what_is_wrong(keys, complaint):
    with pytest.raises(ValidationError, match=complaint) as caught:
        SourceSettings(**keys)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "keys",
    [
        {"url": "http://me:hunter2@cam:81/a"},
        {"url": "http://cam:81/api.cgi?password=hunter2"},
        {"url": "http://cam:81/user=me&password=hunter2"},
        {"url": "http://cam:81", "username": "me", "password": "hunter2"},
        {"url": "http://cam:81", "bearer_token": "hunter2"},
    ],
)
def test_shows_no_password(keys):
    settings = SourceSettings(**keys)
    assert settings.address == "http://cam:81"
    assert "hunter2" not in f"{settings} {settings!r} {settings.model_dump_json()}"
    assert SourceSettings(**settings.model_dump()) == settings


def test_loads_no_heavy_library():
    script = "import sys, device.sources.settings; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "PIL", "av", "requests", "paho"} & set(loaded)
