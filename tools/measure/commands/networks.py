import sys
from contextlib import closing
from importlib import import_module
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageDraw
from platformdirs import user_cache_path

from models.arrays import Floats
from models.features.dinov2 import DINOV2
from models.features.extractor import unit_length
from models.features.resnet import RESNET
from service.features.extractors import Extractors
from service.pictures import decode

# ResNet-18 runs in 8 bits, and its error grows with depth.
LEAST_COSINES = {"resnet3": 0.99, "resnet3_grid": 0.98, "resnet4": 0.93, "dinov2": 0.99999}


def drawn_picture() -> Image.Image:
    """A house under the sun."""
    picture = Image.new("RGB", (320, 240), (110, 170, 230))
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, 180, 319, 239), (60, 140, 50))
    pen.rectangle((70, 100, 190, 200), (200, 80, 60))
    pen.rectangle((60, 80, 200, 100), (70, 50, 40))
    pen.rectangle((115, 145, 145, 200), (30, 30, 30))
    pen.rectangle((250, 25, 290, 65), (250, 220, 60))
    return picture


class Originals:
    """The publishers' models. Their libraries are imported by name: elmcam does not need them."""

    def __init__(self) -> None:
        self._torch = import_module("torch")
        resnet, dinov2 = RESNET.weights, DINOV2.weights
        source = f"hf-hub:{resnet.repository}@{resnet.revision}"
        self._resnet = import_module("timm").create_model(source, pretrained=True).eval()
        model = import_module("transformers").Dinov2Model
        self._dinov2 = model.from_pretrained(dinov2.repository, revision=dinov2.revision).eval()

    def extract(self, picture: Image.Image) -> dict[str, Floats]:
        torch = self._torch
        with torch.no_grad():
            *_, stage3, stage4 = self._resnet.forward_intermediates(
                torch.from_numpy(RESNET.prepare(picture)), intermediates_only=True
            )
            tokens = self._dinov2(torch.from_numpy(DINOV2.prepare(picture))).last_hidden_state[0]
        blocks = {
            "resnet3": stage3.mean((2, 3)),
            "resnet3_grid": torch.nn.functional.adaptive_avg_pool2d(stage3, 3),
            "resnet4": stage4.mean((2, 3)),
            "dinov2": torch.cat([tokens[0], tokens[1:].mean(0)]),
        }
        return {block: unit_length(values.numpy()) for block, values in blocks.items()}


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True))
def networks(files: list[str]) -> None:
    """Compare our ONNX graphs with their publishers' models. Needs torch, timm and transformers.

    It fails if a block's least cosine, over FILES and a drawn picture, is lower than rounding
    explains. It also prints the values that tests/service/features keeps as its reference.
    """
    pictures = [drawn_picture(), *(decode(Path(name).read_bytes()) for name in files)]
    originals = Originals()
    theirs = [originals.extract(picture) for picture in pictures]
    blocks = list(theirs[0])
    with closing(Extractors(user_cache_path("elmcam"))) as extractors:
        extractors.available(blocks, wait=900)
        ours = [extractors.extract(picture, blocks) for picture in pictures]
    differing = []
    for block in blocks:
        cosine = min(a[block] @ b[block] for a, b in zip(ours, theirs, strict=True))
        if cosine < LEAST_COSINES[block]:
            differing.append(block)
        drawn = theirs[0][block]
        reference = {int(i): round(float(drawn[i]), 5) for i in np.argsort(-np.abs(drawn))[:4]}
        print(f"{block:13} cosine {cosine:.6f}; reference {reference}")
    if differing:
        sys.exit(f"These differ from PyTorch's: {', '.join(differing)}.")
