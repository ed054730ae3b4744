"""Archives that are damaged, too large or out to do harm, and uploads that go wrong."""

import json
import struct
import zipfile

import pytest

from service import limits
from tests.support.archives import (
    ended,
    exported,
    fates,
    import_refusal,
    imported,
    unzipped,
    zipped,
)
from tests.support.pictures import drawn, lessons
from tests.support.service import SMALL, Service
from tests.support.waiting import wait_until

GOOD = {"ring/1.jpg": drawn("ring"), "bars/1.jpg": drawn("bars")}


@pytest.fixture(scope="module")
def files(pair):
    pair[0].create("t", SMALL, lessons(2))
    archive = exported(pair[0])
    pair[0].call("DELETE", "/v1/tasks/t")
    return unzipped(archive)


def assert_refused_whole(service, archive, code, words, **options):
    found, message = import_refusal(service, archive, **options)
    assert (found, words in message) == (code, True), message
    assert service.call("GET", "/v1/tasks")["tasks"] == []


@pytest.mark.parametrize("name", ["../up/1.jpg", "a\\..\\..\\1.jpg"])
def test_an_entry_cannot_point_outside(new, name):
    assert_refused_whole(new, zipped(GOOD | {name: b"x"}), "bad_archive", "outside", task="t")


def test_no_path_or_link_in_an_archive_is_followed(new, files, tmp_path):
    (secret := tmp_path / "secret.jpg").write_bytes(drawn("dots"))
    link = zipfile.ZipInfo("t/link.jpg")
    link.external_attr = 0o120777 << 16
    paths = str(secret), f"../../../../../..{secret}", "t/link.jpg"
    lines = "\n".join(json.dumps({"file": path, "label": "a"}) for path in paths)
    written = tmp_path / "written.jpg"
    archive = zipped(files | {"t.examples.jsonl": lines, link: str(secret), str(written): b"x"})
    assert fates(imported(new, archive)) == {"refused": 3}
    assert not written.exists()


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ('"format": 2', '"format": 3', "newer elmcam"),
        ('"task": "t"', '"task": "../t"', "tasks.0.task"),
        ('"hidden": 128', '"hiden": 128', "hiden"),
        ('"edges": 1.0', '"edges": NaN', "out of range"),
        ('"t.examples.jsonl"', '"absent"', "missing"),
        ('"watches": []', '"watches": [', "not valid JSON"),
    ],
)
def test_a_bad_manifest_changes_nothing(new, files, before, after, words):
    manifest = files["manifest.json"].decode().replace(before, after)
    assert_refused_whole(new, zipped(files | {"manifest.json": manifest}), "bad_archive", words)


def test_a_bad_line_is_named_and_changes_nothing(new, files):
    lines = files["t.examples.jsonl"] + b'\n{"file": "x", "label": "a", "region": [0, 0, 9, 9]}'
    archive = zipped(files | {"t.examples.jsonl": lines})
    assert_refused_whole(new, archive, "bad_archive", "t.examples.jsonl, line 6: `region`")
    assert_refused_whole(new, zipped(files | {"t.examples.jsonl": b""}), "bad_archive", "is empty")


def test_an_export_that_has_lost_its_manifest_is_not_taken_for_label_folders(new, files):
    archive = zipped({name: data for name, data in files.items() if name != "manifest.json"})
    assert_refused_whole(new, archive, "bad_archive", "manifest.json", task="t")


def test_zips_that_cannot_be_read(new):
    whole = zipped(GOOD)
    assert_refused_whole(new, whole[:-30], "bad_archive", "cut off", task="t")
    assert_refused_whole(new, zipped(GOOD, zipfile.ZIP_LZMA), "bad_archive", "Deflate", task="t")
    locked = whole.replace(b"PK\1\2\x14\3\x14\0\0\0", b"PK\1\2\x14\3\x14\0\1\0")
    assert_refused_whole(new, locked, "bad_archive", "password", task="t")


def test_an_entry_that_is_damaged_or_belies_its_size_stops_no_other(new):
    archive = bytearray(
        zipped(GOOD | {"ring/large.jpg": bytes(33 * 2**20), "ring/lie.jpg": bytes(2**22)})
    )
    struct.pack_into("<I", archive, archive.rindex(b"PK\1\2") + 24, 100)
    archive[200] ^= 1
    status = imported(new, bytes(archive), task="t")
    assert fates(status) == {"added": 1, "refused": 3}
    codes = [problem["code"] for problem in status["problems"]]
    assert codes == ["bad_archive", "too_large", "bad_archive"]


@pytest.mark.parametrize(
    ("limit", "value", "code"),
    [
        ("MAX_ARCHIVE_ENTRIES", 3, "too_large"),
        ("MAX_ARCHIVE_LIST_BYTES", 200, "too_large"),
        ("MAX_UNPACKED_BYTES", 50_000, "too_large"),
        ("MAX_MANIFEST_BYTES", 100, "too_large"),
        ("MAX_LIST_BYTES", 100, "too_large"),
        ("MAX_TASKS", 0, "limit_reached"),
        ("MAX_LABELS", 1, "limit_reached"),
    ],
)
def test_past_a_limit_nothing_is_imported(new, files, monkeypatch, limit, value, code):
    monkeypatch.setattr(limits, limit, value)
    assert_refused_whole(new, zipped(files | {"padding": bytes(60_000)}), code, "can")


def test_pieces_may_be_repeated_but_not_skipped(new):
    archive = zipped(GOOD)
    import_id = new.call("POST", "/v1/imports", json={"task": "t"})["id"]
    path = f"/v1/imports/{import_id}"
    for offset in 0, 0, 500:
        new.call("PUT", path, params={"offset": offset}, data=archive[offset : offset + 1000])
    assert new.refusal("PUT", path, params={"offset": 1501}, data=b"x") == (400, "bad_request")
    new.call("PUT", path, params={"offset": 1500}, data=archive[1500:])
    new.call("POST", f"{path}/start")
    assert fates(ended(new, import_id)) == {"added": 2}
    assert new.refusal("PUT", path, params={"offset": 0}, data=b"x") == (400, "bad_request")


def test_uploads_are_few_and_those_that_are_left_end(new, monkeypatch):
    ids = [new.call("POST", "/v1/imports")["id"] for _ in range(limits.MAX_IMPORTS)]
    assert new.refusal("POST", "/v1/imports") == (503, "busy")
    assert new.call("DELETE", f"/v1/imports/{ids[0]}")["state"] == "failed"
    monkeypatch.setattr(limits, "STALL_TIMEOUT", 0)
    assert "stalled" in ended(new, ids[-1])["error"]["message"]


def test_downloads_are_few_and_those_that_are_left_let_go(new):
    new.create(
        "t", SMALL, [(f"i{n}", "a", drawn("ring", n, side=1400, kind="BMP")) for n in range(5)]
    )
    begun = [new.request("GET", "/v1/export", stream=True) for _ in range(limits.MAX_EXPORTS)]
    assert new.refusal("GET", "/v1/export") == (503, "busy")
    for response in begun:
        response.close()
    wait_until(lambda: new.request("HEAD", "/v1/export").ok)


def test_at_the_quota_an_import_stops_and_can_go_on_later(tmp_path):
    archive = zipped({f"a/{n}.bmp": drawn("ring", n, side=300, kind="BMP") for n in range(6)})
    with Service(tmp_path, quota_mb=1, cache=tmp_path, download_weights=False) as service:
        service.create("t")
        assert import_refusal(service, archive, task="t")[0] == "storage_full"
        kept = service.task("t")["examples"]
        service.settings["quota_mb"] = 9
        service.restart()
        assert fates(imported(service, archive, task="t")) == {"added": 6 - kept, "duplicate": kept}
