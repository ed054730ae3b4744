"""The held-out loss of a ridge readout, from the kernel of a sample."""

import numpy as np

from models.arrays import Floats, Indices
from models.choice.groups import members


class HeldOutLoss:
    """The squared error with each group left out in turn, every label counting the same."""

    def __init__(self, codes: Indices, groups: Indices) -> None:
        counts = np.bincount(codes)
        self._targets = np.eye(len(counts))[codes]
        self._weights = counts.min() / counts[codes]
        # A label's only example cannot be predicted without itself, whatever the settings.
        self._shares = (counts[codes] > 1) / counts[codes]
        self._groups = [group for group in members(groups) if len(group) > 1]

    def __call__(self, kernel: Floats, ridge: float) -> float:
        # With P = (K + λW⁻¹)⁻¹ and α = PT, group g's held-out residuals are P_gg⁻¹ α_g.
        inverse = np.linalg.inv(kernel + 1 + np.diag(ridge / self._weights))
        alpha = inverse @ self._targets
        residuals = alpha / np.diag(inverse)[:, None]
        for group in self._groups:
            residuals[group] = np.linalg.solve(inverse[np.ix_(group, group)], alpha[group])
        # Calibration will take off the lead that imbalance gives, so that is no fault of a choice.
        imbalance = 1 - self._weights.min()
        residuals -= imbalance * np.average(residuals, axis=0, weights=self._shares)
        return float(self._shares @ (residuals**2).sum(axis=1))


def kernel_of(rows: Floats) -> Floats:
    precise = rows.astype(np.float64)
    return precise @ precise.T


def spread(kernel: Floats) -> float:
    """The rows' total variance, with a floor for examples that are all alike."""
    length = float(np.diag(kernel).mean())
    return length - float(kernel.mean()) + 0.005 * length + 1e-6
