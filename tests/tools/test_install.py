"""The installer in a folder of its own. Commands that would change this machine are only noted."""

import stat
import sys
import tomllib
from pathlib import Path

import pytest

from device.doctor.broker import check_broker
from device.settings import Settings, load
from device.tokens import known_token
from tests.support.mosquitto import Mosquitto
from tests.support.pi_camera import FakePiCamera
from tools.installer import choices, environment
from tools.installer.command import carry_out
from tools.installer.system import InstallError, System


class Sandbox(System):
    def __init__(self, root):
        super().__init__(root)
        self.commands, self.failing, self.homes = [], None, {}
        (root / "run/systemd/system").mkdir(parents=True)

    def succeeds(self, *command):
        self.commands.append(line := " ".join(map(str, command)))
        if command[0] == "mosquitto_passwd":
            return super().succeeds(*command)
        if "venv" in command:
            Path(command[-1]).mkdir()
        if command[0] == "useradd":
            self.homes[command[-1]] = str(command[-2])
        return not (self.failing and self.failing in line)

    def home_of(self, user):
        return self.homes.get(user)

    def install(self, *arguments):
        self.commands.clear()
        carry_out(self, choices.parse([str(argument) for argument in arguments]))

    def ran(self, words):
        return any(words in line for line in self.commands)

    def put(self, path, text):
        (path := self.root / path).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def files(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


@pytest.fixture
def pi(tmp_path, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "admin")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(environment, "_LEAST_FREE_MB", 0)
    return Sandbox(tmp_path / "root")


def test_a_first_install_sets_up_the_camera_the_broker_and_the_sign_in(pi, tmp_path, capsys):
    pi.put("proc/device-tree/model", "Raspberry Pi 4 Model B Rev 1.4\0")
    pi.put("usr/bin/python3", FakePiCamera(tmp_path).python.read_text()).chmod(0o755)
    pi.put("proc/net/tcp", "sl local remote st\n0: 00000000:1F90 00000000:0000 0A\n")
    pi.install()

    settings, said = load(pi.settings), capsys.readouterr().out
    assert (settings.http, settings.sources["camera"].url) == ("0.0.0.0:8081", "picamera:0")
    assert f":8081/#token={known_token(settings)}" in said
    assert "▀" in said
    for step in "python3-picamera2", "useradd", "user:admin:rX", "restart elmcam", "doctor":
        assert pi.ran(step)
    assert pi.command.resolve().is_relative_to(pi.current.resolve())
    for path in pi.settings, *pi.credentials.iterdir():
        assert not path.stat().st_mode & stat.S_IRWXO
    for line in pi.unit.read_text().splitlines():
        if line.startswith("LoadCredential"):
            assert (pi.root / line.partition(":/")[2]).exists()

    # The configuration as written, but on loopback.
    guest = (pi.credentials / "lan_password").read_text().strip()
    secrets = guest, settings.broker().password, known_token(settings)
    assert guest in said
    assert not any(pi.ran(secret) or secret in pi.settings.read_text() for secret in secrets)
    broker = Mosquitto(tmp_path / "broker")
    written = (pi.root / "etc/mosquitto/conf.d/elmcam.conf").read_text()
    written = written.replace("listener 1883", f"listener {broker.port} 127.0.0.1")
    (broker.folder / "mosquitto.conf").write_text(f"user root\n{written}")
    with broker:
        logins = [
            settings.model_copy(update={"mqtt": broker.url}),
            Settings(mqtt=broker.url, mqtt_username="home", mqtt_password=guest),
            Settings(mqtt=broker.url),
        ]
        assert [check_broker(login, None).status for login in logins] == ["ok", "ok", "fault"]


def test_running_it_again_changes_nothing_and_keeps_the_admins_edits(pi):
    pi.install("--camera", "rtsp://camera/live")
    edited = pi.settings.read_text().replace("http =", "threads = 2  # mine\nhttp =")
    pi.settings.write_text(f"{edited}rotate = 180\n")
    before = pi.files()
    pi.install()
    assert pi.files() == before
    assert not pi.ran("pip install")
    assert not pi.ran("useradd")

    pi.install("--name", "shed", "--camera", "rtsp://other/live", "--mqtt", "lan")
    settings = load(pi.settings)
    assert (settings.name, settings.threads, settings.sources["camera"].rotate) == ("shed", 2, 180)
    assert "# mine" in pi.settings.read_text()
    assert all(path.read_bytes() == before[path] for path in pi.credentials.iterdir())


def test_an_upgrade_leaves_cameras_to_the_page_once_it_has_added_one(pi, tmp_path):
    pi.install("--mqtt", "off")
    pi.put("usr/bin/python3", FakePiCamera(tmp_path).python.read_text()).chmod(0o755)
    pi.put("var/lib/elmcam/sources.json", '{"sources": {"camera": {"url": "picamera:0"}}}')
    pi.install()
    assert not load(pi.settings).sources


def test_a_service_that_was_moved_to_loopback_stays_there(pi):
    pi.install("--mqtt", "off")
    pi.settings.write_text(pi.settings.read_text().replace("http =", "# http ="))
    pi.install()
    assert load(pi.settings).http == "127.0.0.1:8080"


def test_an_upgrade_takes_over_only_once_it_is_built(pi):
    pi.install("--mqtt", "off")
    old, pi.failing = pi.current.resolve(), "pip install"
    with pytest.raises(InstallError, match="pip install"):
        pi.install("--extras", "cnn")
    assert (pi.current.resolve(), pi.ran("systemctl")) == (old, False)

    pi.failing = None
    pi.install("--extras", "cnn")
    assert (pi.current.exists(), old.exists()) == (True, False)
    pi.install()
    assert not pi.ran("pip install")


def test_it_asks_for_an_existing_broker_and_keeps_its_password_apart(pi, monkeypatch):
    answers = iter([" homeassistant.local ", "me"])
    monkeypatch.setattr(choices.Choices, "may_ask", True)
    monkeypatch.setattr("builtins.input", lambda _: next(answers))
    monkeypatch.setattr("getpass.getpass", lambda _: 'p"a$s #\\')
    pi.install()
    broker = load(pi.settings).broker()
    assert (broker.host, broker.username, broker.password) == (
        "homeassistant.local",
        "me",
        'p"a$s #\\',
    )
    assert not pi.ran("mosquitto")

    pi.install("--mqtt", "mqtt://you:w%40rd@other:1884")
    assert tomllib.loads(pi.settings.read_text())["mqtt"] == "mqtt://other:1884"
    assert load(pi.settings).broker().password == "w@rd"
    pi.install("--mqtt", "off")
    assert load(pi.settings).broker() is None


@pytest.mark.parametrize(
    ("path", "text", "arguments", "complaint"),
    [
        ("etc/mosquitto/conf.d/mine.conf", "listener 1883\n", [], "set up already"),
        ("proc/net/tcp6", "sl\n0: 00:075B 00:0000 0A\n", [], "Another broker"),
        ("usr/local/bin/device", "#!/bin/sh\n", [], "another program's"),
        ("etc/elmcam/elmcam.toml", "http = \n", [], "not valid TOML"),
        ("etc/elmcam/elmcam.toml", "", ["--name", "My Pi"], "name"),
        ("etc/elmcam/elmcam.toml", "", ["--camera", "webcam"], "url must be"),
        ("etc/elmcam/elmcam.toml", "", ["--extras", "gpu"], "no extra"),
    ],
)
def test_a_refusal_leaves_the_machine_as_it_was(pi, path, text, arguments, complaint):
    file = pi.put(path, text)
    with pytest.raises(InstallError, match=complaint):
        pi.install(*arguments)
    assert {path for path in pi.files() if not path.is_relative_to(pi.programs)} == {file}
    assert (file.read_text(), pi.ran("systemctl"), pi.ran("useradd")) == (text, False, False)


def test_uninstalling_keeps_what_was_learned_until_it_is_purged(pi):
    pi.install()
    examples = pi.put("var/lib/elmcam/elmcam.db", "examples")
    pi.install("--uninstall")
    assert pi.ran("systemctl stop elmcam")
    assert not any([pi.programs.exists(), pi.unit.exists(), pi.command.is_symlink()])
    with pytest.raises(InstallError, match="Nothing was removed"):
        pi.install("--purge")
    assert examples.exists()
    assert pi.settings.exists()

    pi.install("--purge", "--yes")
    assert (pi.files(), pi.ran("userdel elmcam")) == ({}, True)


def test_a_persons_login_of_the_same_name_is_never_deleted(pi):
    pi.homes["elmcam"] = "/home/elmcam"
    pi.install("--purge", "--yes")
    assert not pi.ran("userdel")
