import json
import os
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import requests

from models.errors import ElmcamError
from models.kinds.label.kind import LabelKind
from service.store import schema
from service.store.salvage import salvage
from service.store.store import PAGE_BYTES, Store
from tests.support.pictures import drawn, lessons
from tests.support.service import DEVICE, Service, environment
from tests.support.waiting import wait_until

# Large enough for each picture to take several pages.
LESSONS = [(name, label, picture + name.encode() * 2000) for name, label, picture in lessons(15)]
PROBE = drawn("ring", 99)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("original"), download_weights=False) as service:
        service.create("door", lessons=LESSONS)
        return service.state, service.predict("door", PROBE)["scores"]


@pytest.fixture
def stopped(tmp_path, original):
    service = Service(tmp_path, download_weights=False)
    shutil.copytree(original[0], service.state, ignore=shutil.ignore_patterns("reserve"))
    (service.state / "reserve").touch()
    service.database = service.state / "elmcam.db"
    yield service
    service.stop()


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def overwrite(path, place, data):
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), data, place)


def wipe_page_with(path, text):
    page = path.read_bytes().index(text) // PAGE_BYTES
    overwrite(path, page * PAGE_BYTES, bytes(PAGE_BYTES))


def wipe_root(path, table):
    [(page,)] = sql(path, f"SELECT rootpage FROM sqlite_schema WHERE name = '{table}'")
    overwrite(path, (page - 1) * PAGE_BYTES, bytes(PAGE_BYTES))


def check_taught(service):
    """Every example that is there has its own label and picture. Returns their ids."""
    sent = {name: (label, picture) for name, label, picture in LESSONS}
    found = service.examples("door")
    for example in found:
        picture = service.request("GET", f"/v1/tasks/door/examples/{example['id']}/image").content
        assert (example["label"], picture) == sent[example["id"]]
    return {example["id"] for example in found}


# How the file is damaged, and how many of the 30 examples must be saved.
DAMAGE = {
    "header": (lambda path: overwrite(path, 0, b"garbage " * 12), 30),
    "first page": (lambda path: overwrite(path, 0, bytes(PAGE_BYTES)), 30),
    "an index": (lambda path: wipe_root(path, "examples_by_task"), 30),
    "a page of examples": (lambda path: wipe_page_with(path, b"doorring-12ring"), 20),
    "cut short": (lambda path: os.truncate(path, path.stat().st_size * 4 // 5), 18),
}


@pytest.mark.parametrize(("damage", "least"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_database_is_refused_unchanged_and_then_salvaged(stopped, damage, least):
    damage(stopped.database)
    before = stopped.database.read_bytes()
    with pytest.raises(ElmcamError, match=r"is damaged .* left as it is.*device salvage"):
        stopped.start()
    result = salvage(stopped.state)
    assert result.old_database.read_bytes() == before
    assert least <= result.examples["door"] == 30 - len(result.lost.get("door", ()))
    saved = check_taught(stopped.start())
    assert saved | set(result.lost.get("door", ())) == {name for name, _, _ in LESSONS}
    assert stopped.predict("door", PROBE)["label"] == "ring"
    assert stopped.teach("door", PROBE, "ring")["status"] == "learned"


# A later format: more tables and columns, and a statement that must run once and only once.
LATER = """
    ALTER TABLE tasks ADD COLUMN later TEXT NOT NULL DEFAULT '';
    ALTER TABLE examples ADD COLUMN later REAL;
    UPDATE tasks SET later = later || 'migrated';
    CREATE TABLE later_pictures (digest TEXT NOT NULL UNIQUE, data BLOB NOT NULL);
    CREATE TABLE later (
        watch TEXT NOT NULL REFERENCES watches,
        time REAL NOT NULL,
        picture TEXT REFERENCES later_pictures (digest),
        PRIMARY KEY (watch, time)
    ) WITHOUT ROWID;
"""
FORMAT_1 = Path(__file__).parents[2] / "formats/1/state/elmcam.db"
EARLY_DAMAGE = {
    "header": DAMAGE["header"][0],
    "first page": DAMAGE["first page"][0],
    "two pages": lambda path: overwrite(path, 0, bytes(2 * PAGE_BYTES)),
    "an index": DAMAGE["an index"][0],
}


@pytest.fixture
def older(tmp_path, monkeypatch):
    """A database of format 1, under a release that has one more format than this one."""
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, LATER))
    return Path(shutil.copy(FORMAT_1, tmp_path))


@pytest.mark.parametrize("migrated", [False, True], ids=["format 1", "newest format"])
@pytest.mark.parametrize("damage", EARLY_DAMAGE.values(), ids=EARLY_DAMAGE)
def test_every_format_is_salvaged_whole(older, damage, migrated):
    tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    (whole := older.parent / "whole").mkdir()
    shutil.copy(older, whole)
    for folder in whole, *[older.parent] * migrated:
        Store(folder).close()
        if migrated:
            sql(folder / older.name, "INSERT INTO later VALUES ('whole', 1, NULL)")
    damage(older)
    assert salvage(older.parent).lost == {}
    for (table,) in sql(whole / older.name, tables):
        rows = f"SELECT * FROM {table}"
        assert sql(older, rows) == sql(whole / older.name, rows), table
    Store(older.parent).close()


def test_an_older_format_is_checked_before_it_is_migrated(older):
    sql(older, "UPDATE tasks SET recipe = '{' WHERE name = 'yard'")
    with pytest.raises(ElmcamError, match="is damaged"):
        Store(older.parent)
    assert sql(older, "PRAGMA user_version") == [(1,)]
    assert salvage(older.parent).tasks_without_recipe == ["yard"]


def test_a_later_formats_rows_go_with_what_they_need(older):
    Store(older.parent).close()
    [(digest, data), (other, _)] = sql(older, "SELECT digest, hex(data) FROM pictures LIMIT 2")
    sql(older, f"INSERT INTO later_pictures VALUES ('{digest}', x'{data}'), ('{other}', x'00')")
    rows = f"('whole', 1, NULL), ('whole', 2, '{other}'), ('lost', 3, '{digest}')"
    sql(older, f"INSERT INTO later VALUES {rows}")
    salvage(older.parent)
    assert sql(older, "SELECT time FROM later") == [(1,)]
    assert sql(older, "SELECT * FROM later_pictures") == []


@pytest.mark.parametrize("text", [b"SQLite format 3", b"CREATE TABLE examples"])
def test_a_lost_schema_costs_nothing_that_is_in_the_log(stopped, tmp_path, text):
    crashed = tmp_path / "crashed"
    with closing(sqlite3.connect(stopped.database)) as connection:
        connection.executescript("UPDATE examples SET label = 'late' WHERE id = 'ring-3'")
        if b"CREATE" in text:  # The file grows, so the log has a first page too.
            connection.executescript("INSERT INTO remembered VALUES ('x', hex(zeroblob(9000)))")
        shutil.copytree(stopped.state, crashed)
    wipe_page_with(crashed / "elmcam.db", text)
    salvage(crashed)
    assert sql(crashed / "elmcam.db", "SELECT id FROM examples WHERE label = 'late'") == [
        ("ring-3",)
    ]


def test_pictures_that_lost_their_labels_are_written_out(stopped):
    wipe_page_with(stopped.database, b"doorring-12ring")
    result = salvage(stopped.state)
    written = {path.read_bytes() for path in result.old_database.parent.glob("unlabelled/*.jpeg")}
    assert written == {picture for name, _, picture in LESSONS if name in result.lost["door"]}
    assert len(written) == result.unlabelled > 0


def test_a_garbled_recipe_costs_no_example(stopped):
    sql(stopped.database, "UPDATE tasks SET recipe = '{\"featu'")
    with pytest.raises(ElmcamError, match="is damaged"):
        Store(stopped.state)
    result = salvage(stopped.state)
    assert (result.examples, result.tasks_without_recipe) == ({"door": 30}, ["door"])


def test_a_garbled_recipe_costs_no_option(stopped):
    options = '{"kind":"flaw","region":[0.0,0.0,0.5,1.0]}'
    sql(stopped.database, f"UPDATE tasks SET recipe = '{{', options = '{options}'")
    assert salvage(stopped.state).tasks_without_options == []
    assert sql(stopped.database, "SELECT options FROM tasks") == [(options,)]


def test_garbled_options_are_reported_and_take_along_what_was_chosen_under_them(stopped):
    sql(stopped.database, "UPDATE tasks SET options = '{'")
    result = salvage(stopped.state)
    assert (result.tasks_without_options, result.tasks_without_recipe) == (["door"], [])
    assert sql(stopped.database, "SELECT options, settings FROM tasks") == [("{}", None)]


def test_a_garbled_watch_is_dropped(stopped):
    definition = json.dumps({"task": "door", "source": "yard"})
    rows = f"('whole', '{definition}', '{{}}'), ('garbled', '{definition[:-4]}', '{{}}')"
    sql(stopped.database, f"INSERT INTO watches VALUES {rows}")
    with pytest.raises(ElmcamError, match="is damaged"):
        Store(stopped.state)
    assert salvage(stopped.state).watches == ["whole"]


@pytest.mark.parametrize("seed", range(12))
def test_whatever_pages_are_hit_salvage_leaves_a_sound_database(stopped, seed):
    chance, pages = random.Random(seed), stopped.database.stat().st_size // PAGE_BYTES
    # The first pages hold the roots of the tables, so they get their own share of the blows.
    for page in chance.sample(range(pages), 3) + chance.sample(range(20), 2):
        overwrite(stopped.database, page * PAGE_BYTES, chance.randbytes(PAGE_BYTES))
    salvage(stopped.state)
    assert sql(stopped.database, "PRAGMA integrity_check") == [("ok",)]
    assert sql(stopped.database, "PRAGMA foreign_key_check") == []
    with closing(Store(stopped.state)) as store, store.reading() as view:
        saved = {(e.id, e.label, view.picture(e.picture)) for e in view.examples("door")}
    assert saved <= set(LESSONS)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda path: sql(path, "PRAGMA user_version = 99"), r"newer elmcam \(format 99\)"),
        (lambda path: sql(path, "PRAGMA application_id = 7"), "another program"),
    ],
)
def test_a_database_that_is_not_for_us_is_left_alone(stopped, change, reason):
    change(stopped.database)
    before = stopped.database.read_bytes()
    for attempt in Store, salvage:
        with pytest.raises(ElmcamError, match=reason):
            attempt(stopped.state)
    assert stopped.database.read_bytes() == before


def test_an_emptied_file_is_not_taken_for_a_first_start(stopped):
    os.truncate(stopped.database, 0)
    with pytest.raises(ElmcamError, match="it is empty"):
        Store(stopped.state)
    stopped.database.unlink()
    Store(stopped.state).close()


def test_damage_met_while_running_stops_changes_but_not_predictions(stopped, original):
    wipe_page_with(stopped.database, b"ring-7" * 600)
    stopped.start().settled("door")
    example = "/v1/tasks/door/examples/ring-7"
    assert stopped.call("GET", "/healthz")["storage"] == "ok"
    assert stopped.refusal("GET", f"{example}/image") == (503, "storage_damaged")
    assert stopped.refusal("DELETE", example) == (503, "storage_damaged")
    assert stopped.call("GET", "/healthz")["storage"] == "damaged"
    assert stopped.predict("door", PROBE)["scores"] == pytest.approx(original[1], abs=1e-4)

    with pytest.raises(ElmcamError, match="Another elmcam service"):
        salvage(stopped.state)
    stopped.stop()
    command = [DEVICE, "salvage", "--json"]
    printed = subprocess.check_output(command, env=environment(stopped.folder))
    assert json.loads(printed)["lost"] == {"door": ["ring-7"]}
    assert len(check_taught(stopped.start())) == 29


def test_an_export_that_meets_damage_breaks_off_and_says_so(stopped):
    wipe_page_with(stopped.database, b"ring-7" * 600)
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        stopped.start().request("GET", "/v1/export")
    assert stopped.call("GET", "/healthz")["storage"] == "damaged"


def test_damaged_features_are_made_again(stopped, original):
    whole = sql(stopped.database, "SELECT crop, data FROM blocks ORDER BY crop")
    sql(stopped.database, "UPDATE blocks SET data = randomblob(length(data)) WHERE rowid % 2")
    sql(stopped.database, "DELETE FROM blocks WHERE rowid % 3 = 0")
    stopped.start().settled("door")
    assert stopped.predict("door", PROBE)["scores"] == pytest.approx(original[1], abs=1e-4)
    stopped.stop()
    assert sql(stopped.database, "SELECT crop, data FROM blocks ORDER BY crop") == whole


def test_with_the_caches_pages_damaged_the_pictures_still_give_the_model(stopped, original):
    wipe_root(stopped.database, "blocks")
    stopped.start().settled("door")
    assert stopped.predict("door", PROBE)["scores"] == pytest.approx(original[1], abs=1e-4)
    stopped.stop()
    assert salvage(stopped.state).examples == {"door": 30}


def test_a_model_that_could_not_be_rebuilt_is_tried_again(stopped, monkeypatch):
    def short_of_memory(*_):
        raise MemoryError

    monkeypatch.setattr(LabelKind, "restore", short_of_memory)
    monkeypatch.setattr("service.tasks.refit_timing._FIRST_RETRY", 0.1)
    stopped.start()
    wait_until(lambda: stopped.task("door")["model"]["state"] == "ready")
    assert stopped.predict("door", PROBE)["label"] == "ring"


def test_the_check_at_the_start_does_not_read_the_pictures(stopped):
    large = "SELECT 'not ' || digest, zeroblob(500000) FROM pictures"
    sql(stopped.database, f"INSERT INTO pictures {large}")
    before = psutil.Process().io_counters().read_chars
    Store(stopped.state).close()
    assert psutil.Process().io_counters().read_chars - before < stopped.database.stat().st_size / 10


def test_a_commit_waits_for_the_card(stopped):
    with closing(Store(stopped.state)) as store, store.writing() as transaction:
        assert transaction.sql("PRAGMA synchronous").fetchall() == [(2,)]
