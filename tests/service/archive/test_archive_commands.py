"""`device export` and `device import`, as real commands."""

import json
import subprocess
import sys
import zipfile

import pytest
from click.testing import CliRunner

from device.cli import device
from models.errors import ElmcamError
from service import limits
from tests.support.pictures import drawn, lessons
from tests.support.service import SMALL, Service, environment


def run(service, *arguments, **options):
    env = environment(service.folder, url=service.url)
    return CliRunner().invoke(
        device, map(str, arguments), env=env, catch_exceptions=False, **options
    )


def test_an_archive_larger_than_a_message_moves_between_devices(old, new, tmp_path):
    large = [(f"i{n}", f"k{n % 2}", drawn("ring", n, side=1400, kind="BMP")) for n in range(9)]
    old.create("t", SMALL, large)
    file = tmp_path / "backup.zip"
    saved = old.device("export", file, "--json")
    assert json.loads(saved.stdout)["bytes"] == file.stat().st_size > limits.MAX_MESSAGE_BYTES
    assert list(tmp_path.iterdir()) == [file]

    done = new.device("import", file)
    assert done.stdout == "t: 9 added; it answers as it did when exported\n", done.stderr
    assert done.returncode == 0
    assert new.examples("t") == old.examples("t")


def test_an_unzipped_export_and_a_piped_one(old, new, tmp_path):
    old.create("t", SMALL, lessons(2))
    run(old, "export", tmp_path / "t.zip", "t")
    with zipfile.ZipFile(tmp_path / "t.zip") as archive:
        archive.extractall(tmp_path / "unzipped")
    (status,) = json.loads(run(new, "import", tmp_path / "unzipped", "--json").stdout)
    assert status["tasks"][0]["restored"]
    assert new.examples("t") == old.examples("t")

    piped = run(old, "export", "-").stdout_bytes
    assert "copy: 4 added" in run(new, "import", "-", "--task", "copy", input=piped).stdout


def test_a_folder_with_a_bad_picture_a_stray_and_links(new, tmp_path):
    folder = tmp_path / "Garage Door" / "dataset"
    for _, label, picture in lessons(1):
        (folder / label).mkdir(parents=True)
        (folder / label / "1.jpg").write_bytes(picture)
    (folder / "ring" / "cut\x1b.jpg").write_bytes(drawn("ring", 1)[:900])
    (folder / "notes.txt").write_text("mine")
    (folder / "ring" / "up").symlink_to(folder)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "1.jpg").write_bytes(drawn("dots"))
    (folder / "dots").symlink_to(tmp_path / "elsewhere")

    result = run(new, "import", folder)
    assert (result.exit_code, result.stdout) == (1, "garage-door: 3 added, 1 refused\n")
    assert "ring/cut?.jpg: The JPEG file is cut off" in result.stderr
    assert "notes.txt" in result.stderr
    assert new.task("garage-door")["labels"] == {"bars": 1, "dots": 1, "ring": 1}


def test_a_failed_export_leaves_the_earlier_backup(old, tmp_path):
    (file := tmp_path / "backup.zip").write_bytes(b"earlier")
    with pytest.raises(ElmcamError, match="no task"):
        run(old, "export", file, "absent")
    with pytest.raises(ElmcamError, match=r"garage\.zip"):
        run(old, "export", "garage")
    assert list(tmp_path.iterdir()) == [file]
    assert file.read_bytes() == b"earlier"


def test_help_loads_no_heavy_library():
    code = "import sys, device.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "PIL", "pydantic", "requests", "flask", "rich", "scipy"} & set(loaded)


def test_an_import_can_leave_watches_out_and_says_what_it_brings_back(new, tmp_path):
    (frames := tmp_path / "frames").mkdir()
    (frames / "frame.jpg").write_bytes(drawn("ring"))
    with Service(tmp_path / "old", sources={"yard": {"url": f"folder:{frames}"}}) as old:
        old.create("t", SMALL, lessons(2))
        old.call("PUT", "/v1/watches/gate", json={"task": "t", "source": "yard"})
        run(old, "export", file := tmp_path / "backup.zip")
    first = run(new, "import", file, "--no-watches")
    assert "Watches left out: gate" in first.stderr
    assert "forgotten" not in first.stderr
    assert new.call("GET", "/v1/watches")["watches"] == []
    new.call("DELETE", "/v1/tasks/t/examples/ring-1")
    second = run(new, "import", file, "--json")
    assert (
        "forgotten 1 of these examples, which the import has brought back: ring-1" in second.stderr
    )
    assert json.loads(second.stdout)[0]["tasks"][0]["brought_back"] == 1
    assert len(new.call("GET", "/v1/watches")["watches"]) == 1
