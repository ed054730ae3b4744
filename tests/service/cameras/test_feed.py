from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from service.cameras import feed as feeds
from service.cameras.feed import Feed
from service.cameras.recent_frames import RecentFrames
from service.cameras.source import Frame
from service.cameras.subscription import Availability
from service.errors import RefusedError
from tests.support.clock import FakeClock
from tests.support.sources import FakeSource
from tests.support.waiting import wait_until

ONLINE = Availability(online=True)


class Simulation:
    def __init__(self):
        self.clock = FakeClock()
        self.source = FakeSource(clock=self.clock)
        self.feed = Feed("garage", self.source, self.clock)

    def run(self, seconds):
        for _ in range(int(seconds * 8)):
            self.feed.step()
            self.clock.advance(1 / 8)


@pytest.fixture
def sim():
    return Simulation()


@pytest.fixture
def live():
    source = FakeSource()
    feed = Feed("garage", source)
    feed.start()
    yield feed, source
    feed.close()
    wait_until(lambda: not feed.alive)
    assert not source.is_open


def test_forty_watches_share_each_read(sim):
    seen = [[] for _ in range(40)]
    for frames in seen:
        sim.feed.subscribe(interval=1, on_frame=frames.append)
        sim.run(1 / 8)
    sim.run(55)
    assert sim.source.reads == 60
    assert all(frames[-50:] == seen[0][-50:] for frames in seen)


def test_each_user_gets_its_own_rate_and_heat_slows_all(sim):
    fast, slow = [], []
    sim.feed.subscribe(interval=2, on_frame=fast.append)
    sim.feed.subscribe(interval=5, on_frame=slow.append)
    sim.run(100)
    assert (sim.source.reads, len(fast), len(slow)) == (50, 50, 20)
    sim.feed.slowdown = 5
    sim.run(100)
    assert sim.source.reads == 60


def test_an_unused_source_is_not_opened_and_is_closed_again(sim):
    sim.run(60)
    assert sim.source.attempts == 0
    stop = sim.feed.subscribe(interval=1)
    sim.run(5)
    stop()
    sim.run(60)
    assert (sim.source.reads, sim.source.is_open, sim.feed.latest()) == (5, False, None)
    assert sim.feed.availability == Availability()


@pytest.mark.parametrize("interval", [None, 3600])
def test_a_death_is_noticed_between_rare_reads(sim, interval):
    news = []
    sim.feed.subscribe(interval=interval, on_availability=news.append)
    sim.run(60)
    assert sim.source.reads == (1 if interval else 0)
    sim.source.problem = "Unplugged."
    sim.run(20)
    sim.source.problem = None
    sim.run(20)
    assert news == [ONLINE, Availability(problem="Unplugged."), ONLINE]


def test_backs_off_while_offline_and_comes_back(sim, caplog):
    frames = []
    sim.feed.subscribe(interval=1, on_frame=frames.append)
    sim.run(1)
    sim.source.problem = "Unplugged."
    sim.run(600)
    assert 40 < sim.source.attempts < 50
    assert caplog.text.count("Unplugged.") == 1
    assert (len(frames), sim.feed.latest()) == (1, None)
    with pytest.raises(RefusedError, match=r"garage is offline\. Unplugged") as caught:
        sim.feed.fresh()
    assert caught.value.code == "source_offline"
    sim.source.problem = None
    sim.run(16)
    assert sim.feed.latest(max_age=1) is frames[-1]


def test_one_failed_read_is_no_outage(sim):
    news = []
    sim.feed.subscribe(interval=1, on_availability=news.append)
    sim.run(1)
    sim.source.problem = "Lost."
    sim.feed.step()
    sim.source.problem = None
    sim.run(1)
    assert (news, sim.source.attempts, sim.source.reads) == ([ONLINE], 3, 2)


def test_fresh_latest_and_ago(sim):
    sim.feed.subscribe(interval=1, history=10)
    sim.run(30)
    sim.clock.offset += 10**6
    now = sim.clock.monotonic()
    assert sim.feed.ago(7.2).monotonic == now - 7
    assert sim.feed.ago(10).monotonic == now - 10
    assert sim.feed.ago(20) is None
    assert sim.feed.latest(max_age=0.5) is None
    assert sim.feed.latest(max_age=2).monotonic == now - 1
    first = sim.feed.fresh()
    assert first.monotonic == now
    assert sim.feed.fresh() is not first


def test_a_failing_listener_or_library_harms_nobody_and_leaks_nothing(sim, caplog):
    frames = []
    sim.feed.subscribe(interval=1, on_frame=lambda frame: 1 / 0)
    sim.feed.subscribe(interval=1, on_frame=frames.append)
    sim.run(3)
    assert len(frames) == 3
    sim.source.read = lambda: int("http://me:hunter2@camera")
    sim.run(3)
    assert "ValueError" in sim.feed.availability.problem
    assert "hunter2" not in caplog.text


def test_triggers_get_frames_from_after_they_asked(live):
    feed, source = live

    def trigger(_):
        asked = source.clock.monotonic()
        return feed.fresh().monotonic >= asked

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(trigger, range(100)))


def test_an_unwatched_source_is_tried_anew_at_each_request(live):
    feed, source = live
    source.problem = "Unplugged."
    with pytest.raises(RefusedError, match="Unplugged"):
        feed.fresh()
    source.problem = None
    assert feed.fresh().data == b"picture"


def test_a_hung_source_is_broken_off_and_recovers(live):
    feed, source = live
    source.hang, source.hang_timeout = True, 0.05
    news = []
    feed.subscribe(interval=0.01, on_availability=news.append)
    assert "stopped answering" in wait_until(lambda: news)[0].problem
    source.hang = False
    wait_until(lambda: news[-1] == ONLINE)


def test_closing_releases_those_who_wait(live):
    feed, source = live
    source.hang = True
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(feed.fresh, timeout=600)
        wait_until(lambda: source.attempts)
        feed.close()
        assert isinstance(waiting.exception(30), RefusedError)


@pytest.mark.parametrize("limits", [{"max_frames": 20}, {"max_bytes": 2000}])
def test_a_long_history_is_thinned_evenly_within_its_bounds(limits):
    recent = RecentFrames(**limits)
    for second in range(1000):
        recent.add(Frame(bytes(100), second, second), history=200)
    times = [frame.monotonic for frame in recent.frames]
    assert len(times) <= 20
    assert times[0] <= 799
    assert times[-1] == 999
    assert max(b - a for a, b in pairwise(times)) <= 30


def test_only_a_few_requests_wait_long_for_a_slow_camera(live, monkeypatch):
    feed, source = live
    monkeypatch.setattr(feeds, "SHORT_WAIT", 0.01)
    source.hang = True

    def refusal():
        with pytest.raises(RefusedError) as caught:
            feed.fresh()
        return caught.value.code

    with ThreadPoolExecutor(10) as pool:
        asked = [pool.submit(refusal) for _ in range(10)]
        wait_until(lambda: sum(each.done() for each in asked) == 10 - feeds.MOST_LONG_WAITS)
        feed.close()
    assert Counter(each.result() for each in asked) == {"busy": 4, "source_offline": 6}
