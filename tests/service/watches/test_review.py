"""The review queue."""

from service.teaching import review
from tests.support.pictures import drawn, lessons
from tests.support.scenes import BARS, BLACK, blocks, noisy, side_by_side
from tests.support.service import Service
from tests.support.simulation import TASK
from tests.support.waiting import wait_until


def queued(scene):
    """Its pictures, newest first."""
    queue = scene.review
    return [queue.find(TASK, doubt.id)[1].data for doubt in queue.frames(TASK)]


def stored_pictures(scene):
    with scene.store.reading() as view:
        return view.sql("SELECT count(*) FROM review_pictures").fetchone()[0]


def test_only_doubtful_and_different_frames_are_queued_and_they_outlast_a_restart(scene):
    scene.watch()
    for seed in range(3):
        for picture in BARS, noisy(BLACK)(seed), noisy(blocks(0))(seed):
            scene.show(picture)
    scene.restart()
    assert queued(scene) == [noisy(blocks(0))(0), noisy(BLACK)(0)]


def test_writes_are_rationed(scene):
    before = sum(path.stat().st_size for path in scene.folder.iterdir())
    scene.watch(interval=30)
    scene.show(blocks, 4 * review.PERIOD, step=30)
    assert sum(path.stat().st_size for path in scene.folder.iterdir()) < before + 2**21
    assert stored_pictures(scene) in (review.BURST + 3, review.BURST + 4)


def test_an_empty_queue_is_refilled_past_the_ration_but_not_with_what_was_reviewed(scene):
    scene.watch()
    scene.show(blocks, review.BURST + 5)
    for frame in scene.review.frames(TASK):
        scene.review.dismiss(TASK, frame.id)
    scene.show(blocks(99), 3)
    assert queued(scene) == []
    (frame,) = scene.review.refill(TASK, scene.watches)
    assert queued(scene) == [blocks(99)]
    scene.review.dismiss(TASK, frame.id)
    scene.show(noisy(blocks(99)), 3)
    assert scene.review.refill(TASK, scene.watches) == []


def test_a_full_queue_gives_up_one_of_two_that_are_alike(scene, monkeypatch):
    monkeypatch.setattr(review, "MAX_PER_TASK", 4)
    monkeypatch.setattr(review, "ALIKE", 0)
    scene.watch()
    twin = noisy(blocks(1))(0)
    for picture in blocks(0), blocks(1), blocks(2), twin, blocks(3):
        scene.show(picture)
    assert queued(scene) == [blocks(3), twin, blocks(2), blocks(0)]
    assert stored_pictures(scene) == 4


def test_what_teaching_has_settled_leaves_the_queue(scene):
    scene.watch()
    for picture in drawn("dots", 50), BLACK, blocks(0):
        scene.show(picture)
    assert len(queued(scene)) == 3
    scene.teach(blocks(0), "bars")
    scene.create(lessons(12, ["dots"]))
    assert (queued(scene), stored_pictures(scene)) == ([BLACK], 1)


def test_a_dismissed_frame_does_not_come_back(scene):
    scene.watch()
    scene.show(BLACK)
    scene.review.dismiss(TASK, scene.review.frames(TASK)[0].id)
    scene.show(BARS)
    scene.show(noisy(BLACK))
    assert stored_pictures(scene) == 0


def test_regions_share_a_picture_which_goes_with_their_watches_or_task(scene):
    scene.watch("left", region=[0, 0, 0.5, 1])
    scene.watch("right", region=[0.5, 0, 1, 1])
    scene.show(side_by_side(blocks(0), blocks(1)))
    assert (len(queued(scene)), stored_pictures(scene)) == (2, 1)
    scene.watches.delete("left")
    assert [doubt.watch for doubt in scene.review.frames(TASK)] == ["right"]
    scene.tasks.delete(TASK)
    assert stored_pictures(scene) == 0


def test_reviewing_over_http(tmp_path):
    (frames := tmp_path / "frames").mkdir()
    for seed in range(2):
        (frames / f"{seed}.jpg").write_bytes(side_by_side(blocks(seed), BARS))
    queue = "/v1/tasks/shapes/review"
    sources = {"cam": {"url": f"folder:{frames}"}}
    with Service(tmp_path, sources=sources, download_weights=False) as service:
        assert service.refusal("GET", queue) == (404, "no_task")
        service.create("shapes", lessons=lessons(8))
        watch = {"task": "shapes", "source": "cam", "region": [0, 0, 0.5, 1], "interval": 0.1}
        service.call("PUT", "/v1/watches/door", json=watch)
        wait_until(lambda: len(service.call("GET", queue)["frames"]) == 2)
        second, first = service.call("GET", queue)["frames"]
        assert (first["watch"], first["region"]) == ("door", watch["region"])
        assert first["verdict"] != "sure"
        image = service.request("GET", f"{queue}/{first['id']}/image?size=32")
        assert image.headers["Content-Type"] == "image/jpeg"

        assert service.refusal("POST", f"{queue}/{first['id']}") == (400, "bad_label")
        assert service.call("POST", f"{queue}/{first['id']}?label=ring")["status"] == "learned"
        (example,) = service.examples("shapes", origin="review:door")
        assert (example["region"], example["time"]) == (first["region"], first["time"])
        service.call("DELETE", f"{queue}/{second['id']}")
        assert service.call("GET", queue)["frames"] == []
        assert service.refusal("DELETE", f"{queue}/{second['id']}") == (404, "no_frame")
