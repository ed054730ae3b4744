"""Random input weights that are never stored: the product with them is a convolution.

Flip a row's signs at random, turn the phase of each of its frequencies at random, and keep some of
the outputs. That rotates the row as a matrix of N(0, 1) weights would, in O(n log n) time and O(n)
memory, where the matrix takes 35 MB that a Pi must read for every picture.

Romberg, "Compressive sensing by random convolution", 2009.
"""

import numpy as np

from models.arrays import Floats, for_slices

# A length that is a multiple of this has only small factors, which keeps the FFT fast.
_STEP = 512


class Convolution:
    """Stands for a matrix of this `shape`, (inputs, units)."""

    def __init__(self, inputs: int, units: int, random: np.random.RandomState) -> None:
        self.shape = inputs, units
        self._length = -(-max(self.shape) // _STEP) * _STEP
        self._signs = (2 * random.randint(2, size=inputs) - 1).astype(np.float32)
        turns = random.uniform(size=self._length // 2 + 1)
        turns[[0, -1]] = 0  # These two frequencies of a real signal have no phase.
        self._phases = (self._length**0.5 * np.exp(2j * np.pi * turns)).astype(np.complex64)

    def diagonals(self) -> tuple[Floats, Floats]:
        """(s, d), such that entry (i, j) of the matrix is sᵢ · d[units − 1 + i − j]."""
        inputs, units = self.shape
        steps = np.arange(units - 1, -inputs, -1)
        return self._signs, np.fft.irfft(self._phases)[steps % self._length]

    def apply(self, rows: Floats, out: Floats) -> None:
        """Write the product of `rows` with the matrix to `out`, in the precision of `out`."""

        def convolve(part: slice) -> None:
            # If numpy pads the rows, it takes them one by one.
            padded = np.zeros((len(rows[part]), self._length), out.dtype)
            np.multiply(rows[part], self._signs, out=padded[:, : self.shape[0]])
            spectrum = np.fft.rfft(padded)
            spectrum *= self._phases
            out[part] = np.fft.irfft(spectrum)[:, : self.shape[1]]

        # A few rows at a time stay in the cache.
        for_slices(convolve, out.shape, 16)
