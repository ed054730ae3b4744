"""Teaching numbers from a CSV, from folders and from an archive."""

import io
import json
import zipfile

import pytest

from service.archive.value_list import finder, read_list
from service.errors import RefusedError
from tests.support.instruments import TANK, number_task, tank

FILES = ["day/a.jpg", "day/é b.jpg", "c.png"]
VALUES = {"day/a.jpg": "1.5", "day/é b.jpg": "906.098", "c.png": "7"}
LEVELS = range(0, 101, 10)


def read(text, encoding="utf-8", files=FILES, **options):
    labels = read_list(text.encode(encoding), "v.csv", finder(files, "v.csv"), **options)
    return {file: label.replace("1,5", "1.5") for file, label in labels.items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "day/a.jpg,1.5\nday/é b.jpg,906.098\nc.png,7",
        "sep=;\r\nDatei;Wert\r\nday\\a.jpg;1,5\r\nday\\é b.jpg;906,098\r\nc.png;7\r\n;\r\n",
        'Tank, May\n\nfile,value\na.jpg,"1,5"\n"é b.jpg","906,098"\n C.PNG , 7 \nd.jpg,\nMean,3\n',
        "n\tValue (l)\tphoto\r1\t1.5\tC:\\x\\a.jpg\r2\t906.098\t./day/é b.jpg\r3\t7\tc.png\r",
    ],
)
def test_a_list_is_read_as_spreadsheets_save_it(text, encoding):
    assert read(text, encoding) == VALUES


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("file,value\na.jpg,1,5\n", "line 2 has more columns"),
        ("a.jpg,1,5\n", "several columns"),
        ("a.jpg;1,5\nc.png;1.250\n", "line 2: 1.250 is ambiguous"),
        ("a.jpg,1\nday/a.jpg,2\n", "line 2: day/a.jpg has two values"),
        ("file,value\n", "names no picture"),
        ("a.jpg,\n", "no values"),
    ],
)
def test_a_list_that_could_be_misread_is_refused(text, words):
    with pytest.raises(RefusedError, match=words):
        read(text)


def test_a_data_set_keeps_its_test_pictures_for_judging():
    text = "train/a.jpg,1\ntest/b.jpg,2\n"
    assert (read(text), read(text, judging=True)) == ({"train/a.jpg": "1"}, {"test/b.jpg": "2"})


def test_the_command_line_teaches_and_judges_by_a_list(service, tmp_path):
    rows = ["file;value", "train/gone.png;5"]
    for part, levels in ("train", LEVELS), ("test", (25, 64)):
        (tmp_path / part).mkdir()
        for level in levels:
            (tmp_path / part / f"{level}.png").write_bytes(tank(level))
            rows.append(f"{part}/{level}.png;{level},0")
    (listed := tmp_path / "values.csv").write_text("\n".join(rows), "utf-8-sig")
    taught = service.device("teach", "tank", listed)
    assert (taught.returncode, "gone.png" in taught.stderr) == (1, True)
    status = service.settled("tank")
    assert (status["kind"], set(status["labels"])) == ("number", set(map(str, LEVELS)))
    judged = json.loads(service.device("evaluate", "tank", listed, "--json").stdout)
    assert (judged["examples"], judged["mean_error"] < 2) == (2, True)
    assert "on 11 held-out examples" in service.device("evaluate", "tank").stdout


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def test_zips_teach_numbers_and_a_backup_answers_as_its_task_did(service, monkeypatch):
    monkeypatch.setattr("service.limits.MAX_LABELS", 4)
    number_task(service, "tank", TANK)
    folders = {f"{level},0/a.png": tank(level) for level in LEVELS[:6]} | {"full/a.png": tank(99)}
    listed = {f"photos/{level}.png": tank(level) for level in LEVELS[5:]}
    listed["v.csv"] = "\n".join(f"{level}.png,{level}" for level in LEVELS[5:])
    outcomes = [
        service.call("POST", "/v1/import?task=tank", data=zipped(files))["tasks"][0]
        for files in (folders, listed)
    ]
    assert [(o["added"], o["duplicate"], o["refused"]) for o in outcomes] == [(6, 0, 1), (5, 1, 0)]

    service.settled("tank")
    backup = service.request("GET", "/v1/export?task=tank").content
    assert service.call("POST", "/v1/import?task=twin", data=backup)["tasks"][0]["restored"]
    assert service.task("twin")["scale"] == service.task("tank")["scale"]
    answers = [service.predict(task, tank(36)) for task in ("tank", "twin")]
    assert answers[0]["value"] == pytest.approx(answers[1]["value"], abs=0.01)
