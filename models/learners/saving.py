"""A learner as a file: numpy's zip of arrays, one of which holds JSON. Nothing in it is run.

The names and shapes here are format 1, which must load for good. Every shape is checked on loading,
because LAPACK would read past the end of a short array.
"""

import json
import math
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from models.arrays import Floats
from models.errors import ModelError
from models.hidden.convolution import Convolution
from models.hidden.layer import ACTIVATIONS, Layer
from models.hidden.shaped import rooted
from models.learners.ledger import Ledger
from models.readout.base import Readout
from models.readout.dual import Dual
from models.readout.primal import Primal
from models.readout.sums import Sums

FORMAT = 1
_HEADER = "elmcam"
# Each readout's arrays, and their axes: width, outputs, a packed triangle, or n of any length.
_READOUTS: Mapping[str, tuple[type[Readout], Mapping[str, str]]] = {
    "dual": (Dual, {"h": "nw", "targets": "no", "weights": "n", "inverse": "nn", "beta": "wo"}),
    "primal": (
        Primal,
        {
            "inverse": "ww",
            "probe": "w",
            "gram_probe": "w",
            "gains": "nw",
            "steps": "n",
            "beta": "wo",
        },
    ),
    "sums": (Sums, {"gram": "p", "cross": "wo", "mean": "w", "beta": "wo"}),
}


class LearnerFile:
    """A learner's parts by name: `put_…` adds one, and `get_…` makes it again."""

    def __init__(self, header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
        self.header, self.arrays = header, arrays

    @classmethod
    def read(cls, path: Path) -> "LearnerFile":
        with path.open("rb") as stream:
            if not zipfile.is_zipfile(stream):
                raise ModelError(f"{path} is not a learner that `save` wrote, or is cut off.")
            with zipfile.ZipFile(stream) as archive:
                members = archive.infolist()
                # Ours are not compressed, so they take no more memory than they do disk.
                packed = any(member.compress_type for member in members)
                if packed or f"{_HEADER}.npy" not in archive.namelist():
                    raise ModelError(f"{path} is not a learner that `save` wrote.")
                if archive.testzip():
                    raise ValueError("a checksum differs")
                arrays = {
                    member.filename.removesuffix(".npy"): np.lib.format.read_array(
                        archive.open(member), allow_pickle=False
                    )
                    for member in members
                }
        header = json.loads(arrays.pop(_HEADER).tobytes())
        if header["format"] > FORMAT:
            raise ModelError(
                f"{path} has format {header['format']}, and this release reads up to {FORMAT}. "
                "Upgrade elmcam."
            )
        return cls(header, arrays)

    def write(self, path: Path) -> None:
        """An earlier file of this name is replaced only once the new one is whole on the disk."""
        text = json.dumps({"format": FORMAT} | self.header, default=_plain)
        members: dict[str, Any] = {_HEADER: np.frombuffer(text.encode(), np.uint8), **self.arrays}
        partial = path.with_name(f".{os.urandom(8).hex()}.part")
        try:
            with partial.open("xb") as stream:
                np.savez(stream, **members)
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        finally:
            partial.unlink(missing_ok=True)

    def get_array(
        self, name: str, *shape: int | None, dtype: DTypeLike = np.float32
    ) -> NDArray[Any]:
        """None in `shape` stands for any length."""
        array = self.arrays[name]
        sides = zip(shape, array.shape, strict=False)
        if array.ndim != len(shape) or any(want not in (None, has) for want, has in sides):
            raise ValueError(f"`{name}` has the wrong shape")
        array = array.astype(dtype, casting="equiv", copy=False)
        if not np.isfinite(array).all():
            raise ValueError(f"`{name}` is not finite")
        return array

    def put_layer(self, name: str, layer: Layer) -> None:
        weights = layer.weights
        self.header[name] = {
            "inputs": layer.inputs,
            "units": 0 if weights is None else weights.shape[1],
            "activation": layer.activation,
            "rooted": layer.prepare is rooted,
        }
        if isinstance(weights, Convolution):
            self.arrays |= {f"{name}.signs": weights._signs, f"{name}.phases": weights._phases}
        elif weights is not None:
            self.arrays[f"{name}.weights"] = weights
        if weights is not None:
            self.arrays[f"{name}.bias"] = np.full(weights.shape[1], layer.bias, np.float32)

    def get_layer(self, name: str, inputs: int) -> Layer:
        about = self.header[name]
        units, activation = about["units"], about["activation"]
        if about["inputs"] != inputs or activation not in ACTIVATIONS:
            raise ValueError(f"`{name}` does not suit the rest")
        if not units:
            return Layer(inputs)
        bias = self.get_array(f"{name}.bias", units)
        weights: Floats | Convolution
        if f"{name}.signs" in self.arrays:
            signs = self.get_array(f"{name}.signs", inputs)
            weights = Convolution(inputs, units, np.random.RandomState(0))
            phases = self.get_array(f"{name}.phases", len(weights._phases), dtype=np.complex64)
            weights._signs, weights._phases = signs, phases
        else:
            weights = self.get_array(f"{name}.weights", inputs, units)
        return Layer(inputs, weights, bias, activation, rooted if about["rooted"] else None)

    def put_readout(self, readout: Readout) -> None:
        form = next(name for name, (kind, _) in _READOUTS.items() if type(readout) is kind)
        self.header["readout"] = {"form": form, "ridge": getattr(readout, "_ridge", None)}
        for name in _READOUTS[form][1]:
            array = readout.beta if name == "beta" else getattr(readout, f"_{name}")
            self.arrays[f"readout.{name}"] = array

    def get_readout(self, width: int, outputs: int) -> Readout:
        about = self.header["readout"]
        kind, axes = _READOUTS[about["form"]]
        sides, state = {"w": width, "o": outputs, "p": math.comb(width + 1, 2)}, dict[str, Any]()
        for name, letters in axes.items():
            if letters[0] == "n":
                sides.setdefault("n", len(self.arrays[f"readout.{name}"]))
            dtype = np.float32 if kind is Sums and name != "cross" else np.float64
            shape = (sides[letter] for letter in letters)
            state[f"_{name}"] = self.get_array(f"readout.{name}", *shape, dtype=dtype)
        if kind is not Primal:
            state["_ridge"] = float(about["ridge"])
        if kind is not Sums:
            # BLAS updates it in place only in this order.
            state["_inverse"] = np.asfortranarray(state["_inverse"])
        # The others' constructors would invert a matrix, only to have it replaced.
        readout = Sums(width, outputs, state["_ridge"], ()) if kind is Sums else kind.__new__(kind)
        vars(readout).update(state)
        return readout

    def put_ledger(self, ledger: Ledger) -> None:
        self.arrays["ledger.fingerprints"] = ledger._fingerprints
        self.arrays["ledger.codes"] = ledger.codes.astype(np.int64)

    def get_ledger(self, width: int, labels: int) -> Ledger:
        ledger, codes = Ledger(width), self.get_array("ledger.codes", None, dtype=np.int64)
        if np.unique(codes).tolist() != list(range(labels)):
            raise ValueError("`ledger.codes` does not suit the labels")
        ledger.add(self.get_array("ledger.fingerprints", len(codes), None), codes.astype(np.intp))
        return ledger


def _plain(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise ModelError(f"{value!r} cannot be saved. Labels must be strings or numbers.")
