import re
from pathlib import Path

import pytest

from device.settings import Settings, load
from models.errors import ElmcamError


@pytest.fixture
def file(tmp_path):
    return tmp_path / "elmcam.toml"


def test_flags_beat_the_environment_which_beats_the_file(file, monkeypatch):
    file.write_text('name = "file"\nhttp = "127.0.0.1:1"\nthreads = 3\n')
    monkeypatch.setenv("ELMCAM_NAME", "environment")
    monkeypatch.setenv("ELMCAM_HTTP", "127.0.0.1:2")
    settings = load(file, http="[::1]:3", name=None)
    assert (settings.threads, settings.name) == (3, "environment")
    assert settings.http_address == ("::1", 3)


def test_a_file_from_notepad_reads_the_same(file):
    file.write_bytes(b'\xef\xbb\xbfname = "garage"\r\n')
    assert load(file).name == "garage"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('mqt = "private"', "`mqt`. Did you mean `mqtt`?"),
        ('[sources.door]\nurl = "picamera:0"\nwidht = 3', "sources.door.widht"),
        ('http = "8080"', "HOST:PORT"),
        ('name = "Garage Pi"', "`name`: use up to 64 of a-z"),
        ("name = garage", "line 1"),
        ('token = "my secret"', "`token`"),
    ],
)
def test_a_mistake_is_named(file, text, named):
    file.write_text(text)
    with pytest.raises(ElmcamError, match=re.escape(named)) as caught:
        load(file)
    assert "secret" not in str(caught.value)


def test_a_misspelt_variable_is_named(file, monkeypatch, caplog):
    file.touch()
    monkeypatch.setenv("ELMCAM_TOKN", "secret")
    assert load(file).token is None
    assert "ELMCAM_TOKN" in caplog.text


def test_the_docs_have_every_key():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    assert set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)) == set(Settings.model_fields)
