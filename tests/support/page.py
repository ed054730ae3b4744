"""What the web page's tests share."""

from PIL import Image

from tests.support.pictures import encoded

MARKUP = "<img src=x onerror=alert(1)>&amp;\"'`b`"
NOISE = encoded(Image.effect_noise((64, 64), 90).convert("RGB"))


def show(camera, picture):
    draft = camera.with_name(".draft")
    draft.write_bytes(picture)
    draft.replace(camera)


def write(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)


def add_labels(page, *labels):
    for label in labels:
        page.get_by_label("New label").fill(label)
        page.keyboard.press("Enter")


def stored(service, task):
    return {e["id"]: (e["label"], e["group"], e["region"]) for e in service.examples(task)}
