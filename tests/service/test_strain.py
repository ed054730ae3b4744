import logging

import pytest

from device.doctor.board import check_cooling
from device.doctor.finding import Finding
from service import monitor
from service.strain import CALM_SECONDS, HOT, SLOWDOWN, UNDER_POWERED, StrainDetector
from tests.support.boards import FakeBoard
from tests.support.clock import FakeClock
from tests.support.pictures import lessons
from tests.support.service import ROOT, SMALL, Service
from tests.support.waiting import wait_until


@pytest.fixture
def board(tmp_path):
    return FakeBoard(tmp_path)


def observe(board, *moments):
    """The verdicts on the board at each (seconds, state, changes)."""
    strain, sensors, verdicts = StrainDetector(), board.sensors(), []
    for now, state, changes in moments:
        board.become(state, **changes)
        verdicts.append(strain.observe(sensors.read(), now))
    return verdicts


def test_heat_is_strain_until_the_board_has_been_cool_for_a_while(board):
    warm, cool = {"celsius": 78}, {"celsius": 70}
    assert observe(
        board,
        (0, "pi4-stock", warm),
        (10, "pi4-hot", {}),
        (1000, "pi4-stock", warm),
        (1000 + CALM_SECONDS - 1, "pi4-stock", cool),
        (1000 + CALM_SECONDS, "pi4-stock", cool),
        (2000, "pi4-stock", warm),
    ) == [None, HOT, HOT, HOT, None, None]


def test_a_pi_3_at_its_soft_limit_is_not_hot(board):
    assert observe(board, (0, "pi3-warm", {}), (10, "pi3-warm", {"celsius": 81})) == [None, HOT]
    board.become("pi3-warm")
    assert check_cooling(board.sensors().read()) == Finding(
        "cooling", "ok", "The processor is at 61 °C."
    )


def test_a_dip_between_readings_counts_once(board):
    dipped = {"bits": 0x50000}
    assert observe(
        board,
        (0, "pi4-stock", {}),
        (10, "pi4-stock", dipped),
        (10 + CALM_SECONDS, "pi4-stock", dipped),
    ) == [None, UNDER_POWERED, None]


def test_a_dip_before_the_start_is_no_strain(board):
    assert observe(board, (0, "pi4-stock", {"bits": 0x50000})) == [None]


def test_both_causes_are_found_without_vcgencmd(board):
    board.refuse()
    [verdict] = observe(board, (0, "pi5-under-powered", {"celsius": 83}))
    assert HOT in verdict
    assert UNDER_POWERED in verdict


@pytest.fixture
def running(tmp_path, board, broker, monkeypatch):
    """A service whose monitor reads only at the start, and when `after` says."""
    monkeypatch.setattr(monitor, "READ_SECONDS", 3600)
    clock = FakeClock()
    parts = {"telemetry": board.sensors(), "clock": clock}
    with Service(tmp_path / "service", parts=parts, mqtt=broker.url) as service:
        wait_until(lambda: service.appliance.monitor.latest)

        def after(seconds, state, **changes):
            clock.advance(seconds)
            board.become(state, **changes)
            service.appliance.monitor.step()

        service.after = after
        yield service


def test_telemetry_is_retained_and_comes_once_a_minute_or_with_news(running, broker):
    peer = broker.peer(f"{ROOT}/telemetry")
    assert peer.wait_for("#").json["board"]["model"].startswith("Raspberry Pi 4")
    for tick in range(1, 9):
        running.after(10, "pi4-stock", celsius=60 + tick)
    running.after(10, "pi4-hot")

    last = peer.wait_for("#", lambda message: message.json["throttled"]).json
    assert (last["strain"], last["slowdown"]) == (HOT, SLOWDOWN)
    assert {m.json["temperature_c"] for m in peer.messages()} == {52.1, 66, 84.7}
    assert broker.peer(f"{ROOT}/telemetry").wait_for("#").retained


def test_a_strained_service_puts_off_refits_and_says_so(running, caplog):
    caplog.set_level(logging.INFO)
    running.create("shapes", SMALL | {"learner": "telm"}, lessons(2))
    running.after(10, "pi4-under-powered")
    _, label, picture = lessons(1, first=9)[0]
    assert running.teach("shapes", picture, label)["status"] == "stored"

    assert running.call("GET", "/v1/telemetry")["strain"] == UNDER_POWERED
    assert UNDER_POWERED in running.task("shapes")["model"]["notes"][-1]
    assert UNDER_POWERED in caplog.text
    assert running.predict("shapes", picture)["label"] in ("bars", "ring")

    running.after(CALM_SECONDS, "pi4-stock")
    assert running.settled("shapes")["model"]["notes"] == []
    assert running.call("GET", "/v1/telemetry")["slowdown"] == 1
    assert "recovered" in caplog.text
