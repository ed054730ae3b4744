"""Altered copies of a data set's pictures, made as they are read and never held."""

import numpy as np
import scipy

from models.arrays import Indices, Pixels

# The most by which a warp stretches or shears.
_WARP = 0.2
# Whole pixels, so that no copy is blurred.
_SHIFTS = np.array(
    [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1) if down or across]
)


class WithCopies:
    """The pictures, then each round of copies. With `mirrors`, every other round is mirrored."""

    def __init__(self, images: Pixels, copies: int, mirrors: bool, seed: int) -> None:
        self._images, self._copies, self._mirrors = images, copies, mirrors
        self._first_shifts = np.random.RandomState(seed).randint(len(_SHIFTS), size=len(images))

    def __len__(self) -> int:
        return len(self._images) * (1 + self._copies)

    def __getitem__(self, rows: slice, /) -> Pixels:
        if not self._copies:
            return self._images[rows]
        rounds, indices = np.divmod(np.arange(*rows.indices(len(self))), len(self._images))
        # A step of three visits all eight shifts before any comes again.
        shifts = _SHIFTS[(self._first_shifts[indices] + 3 * rounds) % len(_SHIFTS)]
        shifts[rounds <= self._mirrors] = 0
        down, across = (
            np.clip(np.arange(side) + shifts[:, [axis]], 0, side - 1)
            for axis, side in enumerate(self._images.shape[1:3])
        )
        mirrored = self._mirrors & (rounds % 2 == 1)
        across[mirrored] = across[mirrored, ::-1]
        return np.asarray(self._images[indices[:, None, None], down[..., None], across[:, None]])


class WithWarps:
    """The pictures, then a copy for each of `originals`: stretched, sheared and moved."""

    def __init__(self, images: Pixels, originals: Indices, seed: int) -> None:
        self._images, self._originals = images, np.append(np.arange(len(images)), originals)
        random, count = np.random.RandomState(seed), len(originals)
        middle = (np.array(images.shape[1:3]) - 1) / 2
        self._matrices = np.eye(2) + random.uniform(-_WARP, _WARP, (count, 2, 2))
        self._offsets = middle - self._matrices @ middle + random.uniform(-1, 1, (count, 2))

    def __len__(self) -> int:
        return len(self._originals)

    def __getitem__(self, rows: slice, /) -> Pixels:
        pictures = self._images[self._originals[rows]]
        for picture, row in zip(pictures, range(len(self))[rows], strict=True):
            if (copy := row - len(self._images)) >= 0:
                for plane in np.moveaxis(picture, 2, 0):
                    # By cubic splines, since a linear blend blurs the strokes.
                    plane[:] = scipy.ndimage.affine_transform(
                        plane,
                        self._matrices[copy],
                        self._offsets[copy],
                        None,
                        float,
                        mode="nearest",
                    ).clip(0, 255)
        return pictures
