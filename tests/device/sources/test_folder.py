import pytest

from service.cameras.source import SourceError
from tests.support.clock import FakeClock


def fill(folder, *names):
    for name in names:
        (folder / name).write_text(name[0])


def replay(source, count):
    return b"".join(source.read().data for _ in range(count))


def test_replays_pictures_in_name_order_in_a_loop(tmp_path, source_for):
    fill(tmp_path, "c.png", "a.JPG", "b.jpeg", "a.xml", "._a.jpg")
    (tmp_path / "b0.jpg").touch()
    (tmp_path / "d.jpg").mkdir()
    source = source_for(f"folder:{tmp_path}")
    source.check()
    assert replay(source, 4) == b"abca"
    (tmp_path / "b.jpeg").unlink()
    fill(tmp_path, "e.png")
    assert replay(source, 3) == b"cea"


def test_a_picture_dwells(tmp_path, source_for):
    fill(tmp_path, "a.png", "b.png")
    clock = FakeClock()
    source = source_for(f"folder:{tmp_path}", dwell=5, around={"clock": clock})
    assert replay(source, 2) == b"aa"
    clock.advance(5)
    assert replay(source, 2) == b"bb"


def test_says_when_it_is_absent_or_empty(tmp_path, source_for):
    source = source_for(f"folder:{tmp_path}/frames")
    with pytest.raises(SourceError, match="check its path"):
        source.check()
    (tmp_path / "frames").mkdir()
    with pytest.raises(SourceError, match="no pictures"):
        source.read()


def test_a_peek_does_not_move_the_replay_on(tmp_path, source_for):
    for name in "ab":
        (tmp_path / f"{name}.jpg").write_text(name)
    source = source_for(f"folder:{tmp_path}")
    looks = source.peek, source.read, source.peek, source.read, source.peek, source.read
    assert [look().data for look in looks] == [b"a", b"a", b"a", b"b", b"b", b"a"]
