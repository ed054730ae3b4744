"""The demo's drawn part, as a camera would send it."""

import io
from functools import cache

from device.demo.part import draw_part


def as_jpeg(picture):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=90)
    return file.getvalue()


@cache
def part(seed, flaw=None):
    return as_jpeg(draw_part(seed, flaw))


def teach_parts(service, task="plates", count=12, **options):
    """A flaw task, whose good parts have the seeds from 0 and the ids p0, p1 and so on."""
    service.call("PUT", f"/v1/tasks/{task}", json={"kind": "flaw", **options})
    for seed in range(count):
        service.teach(task, part(seed), "good", id=f"p{seed}")
    return service.settled(task)
