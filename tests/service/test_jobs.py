import threading

from service.errors import RefusedError
from service.jobs import JobQueue


def test_lanes_take_turns_and_keep_their_order():
    queue, done = JobQueue("test", threads=0), []
    for name in "a1", "a2", "a3", "b1", "b2":
        queue.put(lambda name=name: done.append(name), lane=name[0])
    queue.drain()
    assert (done, queue.busy) == (["a1", "b1", "a2", "b2", "a3"], False)


def test_a_key_replaces_a_waiting_job_and_a_full_queue_has_room_for_an_idle_lane():
    queue, done = JobQueue("test", threads=0, most_jobs=2), []
    for name, key in ("old", 1), ("other", 2), ("new", 1):
        assert queue.put(lambda name=name: done.append(name), key=key)
    assert not queue.put(lambda: done.append("surplus"))
    assert queue.put(lambda: done.append("idle"), lane="idle")
    queue.drain()
    assert done == ["other", "idle", "new"]


def test_a_failure_reaches_its_caller_or_the_log_and_stops_no_other_job(caplog):
    queue = JobQueue("test")
    queue.put(lambda: 1 / 0)
    assert isinstance(queue.submit(lambda: [][0]).exception(60), IndexError)
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError]


def test_closing_answers_everyone_who_waits():
    queue, go_on = JobQueue("test"), threading.Event()
    futures = [queue.submit(lambda: go_on.wait(60)) for _ in range(2)]
    queue.close(RefusedError("no_task", "It is gone."), wait=0)
    futures.append(queue.submit(lambda: None))
    assert [future.exception(0).code for future in futures] == ["no_task"] * 3
    go_on.set()
