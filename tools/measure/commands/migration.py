import json
import random
import shutil
import sqlite3
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import click

from measure.run import Run, measurement, require
from measure.service import CHECKOUT

FORMAT_1 = CHECKOUT / "tests" / "formats" / "1"


@measurement
@click.option("--count", default=30)
@click.option("--seed", default=0)
def migration(run: Run, count: int, seed: int) -> None:
    """kill -9 while a state folder of format 1 is first opened. It must then open whole."""
    expected = json.loads((FORMAT_1 / "expected.json").read_text(encoding="utf-8"))
    chance, formats = random.Random(seed), Counter[int]()
    for number in range(count):
        service = run.service(str(number), threads=1)
        state = shutil.copytree(FORMAT_1 / "state", service.folder / "state")
        service.launch()
        # SQLite makes its log when the database is opened, just before the migration.
        while not (state / "elmcam.db-wal").exists() and service.process.poll() is None:
            time.sleep(0.0002)
        time.sleep(chance.expovariate(1 / 0.005))
        service.process.kill()
        service.process.wait()
        # On a copy, so that the service meets what the kill has left.
        formats[_format(shutil.copytree(state, service.folder / "copy"))] += 1
        with service:
            tasks = service.call("GET", "/v1/tasks")["tasks"]
            require(len(tasks) == len(expected["tasks"]) - 1, "a task was lost")
            for status in tasks:
                labels = expected["tasks"][status["task"]]["status"]["labels"]
                found = service.settled(status["task"])
                require((found["labels"], found["model"]["state"]) == (labels, "ready"), str(found))
            watches = service.call("GET", "/v1/watches")["watches"]
            require(len(watches) == len(expected["watches"]), "a watch was lost")
    for found, times in sorted(formats.items()):
        run.show(f"kills that left format {found}, and lost nothing", times)


def _format(state: Path) -> int:
    with closing(sqlite3.connect(state / "elmcam.db")) as database:
        require(database.execute("PRAGMA integrity_check").fetchall() == [("ok",)], "damage")
        return int(database.execute("PRAGMA user_version").fetchone()[0])
