"""Shifted and mirrored copies of a data set's pictures, made as they are read and never held."""

import numpy as np

from models.arrays import Pixels

# Whole pixels: interpolation blurs a copy, which did more harm than turning it did good.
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
