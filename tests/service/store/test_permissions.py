"""A state folder that cannot be written is named as that, and never as damaged."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest

from device.doctor.board import check_disk
from models.errors import ElmcamError
from service.store.salvage import salvage
from service.store.store import Store
from tests.support.ports import unused_port
from tests.support.service import DEVICE, environment

IS_ROOT = os.geteuid() == 0
needs_root = pytest.mark.skipif(not IS_ROOT, reason="Only root can mount, and give files away.")
# Without its capabilities, root is held to a file's permissions like any user.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if IS_ROOT else []
NOBODY = 65534


@pytest.fixture
def state(tmp_path):
    Store(tmp_path / "state").close()
    yield tmp_path / "state"
    (tmp_path / "state").chmod(0o700)


def assert_all_say(state, words, prefix=UNPRIVILEGED):
    def said(*command):
        env = environment(state.parent, http=f"127.0.0.1:{unused_port()}", download_weights=False)
        done = subprocess.run([*prefix, *command], env=env, capture_output=True, timeout=120)
        return done.returncode, (done.stdout + done.stderr).decode()

    before = (state / "elmcam.db").read_bytes()
    doctor = (
        "import sys, pathlib; from device.doctor.board import check_disk;"
        "found = check_disk(pathlib.Path(sys.argv[1]));"
        "print(found.detail, found.remedy); sys.exit(found.status == 'fault')"
    )
    for command in [DEVICE, "serve"], [DEVICE, "salvage"], [sys.executable, "-c", doctor, state]:
        status, text = said(*command)
        assert status == 1
        assert all(word in text for word in words), text
        assert "damaged" not in text
    assert (state / "elmcam.db").read_bytes() == before


@pytest.mark.parametrize(("name", "mode"), [("", 0o500), ("elmcam.db", 0o400)])
def test_read_only(state, name, mode):
    (state / name).chmod(mode)
    assert_all_say(state, [f"{state / name} is read-only", "chmod"])


@needs_root
@pytest.mark.parametrize("name", ["", "elmcam.db"])
def test_another_users(state, name):
    os.chown(state / name, NOBODY, NOBODY)
    assert_all_say(state, [f"{state / name} belongs to nobody", "chown"])


@needs_root
def test_a_read_only_mount(state):
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("Mounting is not allowed here.")
    mounted = ["unshare", "--mount", "sh", "-c", 'mount -o bind,ro "$0" "$0" && exec "$@"', state]
    assert_all_say(state, ["is on a read-only disk", "dmesg"], mounted)


@needs_root
def test_under_sudo_the_doctor_judges_for_the_folders_owner(state):
    for path in state, *state.iterdir():
        os.chown(path, NOBODY, NOBODY)
    (state / "lock").unlink()
    salvage(state)
    assert check_disk(state).status != "fault"
    os.chown(state / "elmcam.db", 0, 0)
    assert f"chown -R nobody {state}" in check_disk(state).remedy


def test_a_database_that_another_program_has_locked(state, monkeypatch):
    with closing(sqlite3.connect(state / "elmcam.db")) as other:
        other.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;")
        monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, timeout=0))
        for attempt in Store, salvage:
            with pytest.raises(ElmcamError, match="Close the other program"):
                attempt(state)
