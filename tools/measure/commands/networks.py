import sys
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image, ImageDraw
from platformdirs import user_cache_path

from models.arrays import Floats
from models.features.dinov2 import DINOV2, DINOV2_112
from models.features.extractor import unit_length
from models.features.mobilenet import MOBILENET
from models.features.resnet import RESNET
from service.features.extractors import Extractors
from service.pictures import decode

# ResNet-18 runs in 8 bits, and its error grows with depth and in dark pictures.
LEAST_COSINES = {"resnet3": 0.98, "resnet3_grid": 0.97, "resnet4": 0.89}
LEAST_FLOAT_COSINE = 0.99999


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
        self._mobilenet, self._resnet = (
            import_module("timm")
            .create_model(f"hf-hub:{weights.repository}@{weights.revision}", pretrained=True)
            .eval()
            for weights in (MOBILENET.weights, RESNET.weights)
        )
        dinov2, model = DINOV2.weights, import_module("transformers").Dinov2Model
        self._dinov2 = model.from_pretrained(dinov2.repository, revision=dinov2.revision).eval()

    def extract(self, picture: Image.Image) -> dict[str, Floats]:
        torch = self._torch
        blocks: dict[str, Any] = {}
        with torch.no_grad():
            for network, model in (MOBILENET, self._mobilenet), (RESNET, self._resnet):
                *_, middle, last = model.forward_intermediates(
                    torch.from_numpy(network.prepare(picture)), intermediates_only=True
                )
                grid = torch.nn.functional.adaptive_avg_pool2d(middle, 3)
                pooled = [middle.mean((2, 3)), grid, last.mean((2, 3))]
                if network is MOBILENET:
                    pooled.append(torch.nn.functional.avg_pool2d(model.blocks[5](middle), 3, 1))
                blocks.update(zip(network.blocks, pooled, strict=True))
            for network in DINOV2_112, DINOV2:
                [tokens] = self._dinov2(
                    torch.from_numpy(network.prepare(picture))
                ).last_hidden_state
                [block] = network.parts[0].widths
                blocks[block] = torch.cat([tokens[0], tokens[1:].mean(0)])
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
        if cosine < LEAST_COSINES.get(block, LEAST_FLOAT_COSINE):
            differing.append(block)
        drawn = theirs[0][block]
        reference = {int(i): round(float(drawn[i]), 5) for i in np.argsort(-np.abs(drawn))[:4]}
        print(f"{block:16} cosine {cosine:.6f}; reference {reference}")
    if differing:
        sys.exit(f"These differ from PyTorch's: {', '.join(differing)}.")
