import click

from measure.pictures import draw, pictures
from measure.run import Run, measurement


@measurement
@click.option("--set", "name", default="trashnet", help="A camera set.")
def steady(run: Run, name: str) -> None:
    """Forget 48 of 300 examples, teach them again, and count the answers that change."""
    train = pictures(run.data / name / "train")
    taught = draw(train, 300 // len({picture.label for picture in train}), 0)
    shown = [picture.read() for picture in draw(pictures(run.data / name / "test"), None, 0)[:72]]

    def answers() -> list[tuple[str, str]]:
        service.settled("task")
        return [(a["label"], a["verdict"]) for a in service.ask_tasks(["task"], shown)["task"]]

    with run.service() as service:
        ids = {p: service.teach("task", p.read(), p.label)["id"] for p in taught}
        before = answers()
        # Mostly of one label, which upsets the balance and so forces a refit in between.
        forgotten = sorted(taught)[10:58]
        for picture in forgotten:
            service.call("DELETE", f"/v1/tasks/task/examples/{ids[picture]}")
        service.settled("task")
        for picture in forgotten:
            service.teach("task", picture.read(), picture.label)
        changed = sum(old != new for old, new in zip(before, answers(), strict=True))
        run.show(f"of {len(shown)} answers, those with another label or verdict", changed, most=1)
