import os
import shutil

import pytest

from service.errors import RefusedError
from service.mqtt.client.messages import Message
from service.mqtt.client.redelivery import PoisonGuard, ReplayLog

MESSAGE = Message("tasks/door/retrain", b"{}", packet_id=7, backlog=True)


def after_a_crash(folder, message, wait_until_idle=lambda: None):
    """The folder as a crash in the middle of this message would leave it."""
    guard = PoisonGuard(folder, wait_until_idle)
    with guard.attempt(message):
        left = shutil.copytree(folder, folder / "next")
    guard.close()
    return left


def test_two_crashes_set_a_message_aside_until_it_is_sent_anew(tmp_path):
    rested = []
    folder = after_a_crash(tmp_path, MESSAGE, lambda: rested.append("first"))
    folder = after_a_crash(folder, MESSAGE, lambda: rested.append("second"))
    assert rested == ["second"]
    with pytest.raises(RefusedError, match="crashed twice"):
        after_a_crash(folder, MESSAGE)
    assert [path.read_bytes() for path in (folder / "set-aside").iterdir()] == [b"{}"]
    after_a_crash(folder, Message(MESSAGE.topic, MESSAGE.payload, packet_id=8))


def test_a_stop_is_not_a_crash(tmp_path):
    for _ in range(3):
        guard = PoisonGuard(tmp_path, lambda: pytest.fail("It has become a suspect."))
        with guard.attempt(MESSAGE):
            guard.close()


def test_a_crash_while_the_service_is_still_starting_blames_no_suspect(tmp_path):
    folder = after_a_crash(tmp_path, MESSAGE)
    for number in range(3):
        left = tmp_path / str(number)
        after_a_crash(folder, MESSAGE, lambda: shutil.copytree(folder, left))  # noqa: B023
        folder = left


def test_garbled_records_blame_nothing(tmp_path):
    for name in "in-progress", "carried-out":
        (tmp_path / name).write_bytes(os.urandom(1001))
    assert not ReplayLog(tmp_path / "carried-out").knows(MESSAGE)
    after_a_crash(tmp_path, MESSAGE, lambda: pytest.fail("It has become a suspect."))


def test_a_packet_number_that_has_come_round_is_a_new_message(tmp_path):
    replays = ReplayLog(tmp_path / "carried-out")
    replays.note(MESSAGE)
    assert replays.knows(MESSAGE)
    for number in [*range(8, 2**16), *range(1, 7)]:
        replays.note(Message(MESSAGE.topic, MESSAGE.payload, packet_id=number))
    assert not replays.knows(MESSAGE)
