"""What is forgotten is gone from the disk, and what is secret is in no export."""

from contextlib import ExitStack

import pytest

from tests.support.archives import exported, imported, unzipped, zipped
from tests.support.pictures import lessons
from tests.support.service import SMALL, Service
from tests.support.traces import noise, traces
from tests.support.waiting import wait_until


def database_bytes(service):
    return sum(path.stat().st_size for path in service.state.glob("elmcam.db*"))


@pytest.mark.parametrize("side", [20, 700], ids=["within a page", "over many pages"])
@pytest.mark.parametrize("path", ["/examples/secret", "/examples?label=private", ""])
def test_forgetting_removes_the_picture_and_frees_its_space(new, path, side):
    picture = noise(side + len(path), side)
    new.create("t", SMALL, lessons(1))
    new.teach("t", picture, "private", id="secret")
    new.create("t", SMALL, lessons(2, first=1))
    with new.appliance.store.reading() as view:
        sketch = view.example("t", "secret").sketch
        (features,) = view.sql(
            "SELECT data FROM blocks JOIN examples USING (crop) WHERE id = 'secret'"
        ).fetchone()
    assert all(traces(new, data) > 20 for data in (picture, sketch, features))
    before = database_bytes(new)

    new.call("DELETE", f"/v1/tasks/t{path}")
    # The refit that this sets off may hold the old state for a moment.
    wait_until(lambda: not any(traces(new, data) for data in (picture, sketch, features)))
    assert database_bytes(new) <= before - len(picture)


def test_an_import_leaves_no_copy_and_a_shared_frame_goes_with_its_last_region(new):
    picture = noise(1, 300)
    new.create("t")
    imported(new, zipped({"a/1.bmp": picture}, compression=0), task="t")
    new.teach("t", picture, "b", region="0,0,0.5,0.5")
    new.call("DELETE", "/v1/tasks/t/examples?label=a")
    assert picture in unzipped(exported(new)).values()
    new.call("DELETE", "/v1/tasks/t/examples?label=b")
    wait_until(lambda: not traces(new, picture))


def test_a_picture_that_is_forgotten_during_a_long_read_goes_when_that_ends(new):
    picture = noise(2, 300)
    new.create("t", SMALL, [("secret", "a", picture)])
    with new.appliance.store.reading():
        new.call("DELETE", "/v1/tasks/t/examples/secret")
        assert traces(new, picture)
    wait_until(lambda: not traces(new, picture))


def test_it_goes_too_when_that_read_ends_during_a_look_up(new):
    picture, store = noise(3, 300), new.appliance.store
    new.create("t", SMALL, [("secret", "a", picture)])
    with ExitStack() as long_read:
        long_read.enter_context(store.reading())
        with store.writing() as transaction:
            transaction.delete_example("t", transaction.example("t", "secret"))
        with store.looking_up() as view:
            long_read.close()
            assert view.example("t", "secret") is None
            assert traces(new, picture)
    assert not traces(new, picture)


def test_an_export_has_no_secret_and_needs_the_main_token(tmp_path):
    sources = {"yard": {"url": f"folder:{tmp_path}/hush-folder"}}
    secrets = {"token": "hush-1", "predict_token": "hush-2", "mqtt_password": "hush-3"}
    with Service(
        tmp_path, sources=sources, cache=tmp_path, download_weights=False, **secrets
    ) as service:
        service.create("t", SMALL, lessons(1))
        service.call("PUT", "/v1/watches/door", json={"task": "t", "source": "yard"})
        files = unzipped(exported(service))
        lesser = {"Authorization": "Bearer hush-2"}
        assert service.refusal("GET", "/v1/export", headers=lesser) == (403, "forbidden")
    assert b'"yard"' in files["manifest.json"]
    assert not any(b"hush" in data for data in files.values())
