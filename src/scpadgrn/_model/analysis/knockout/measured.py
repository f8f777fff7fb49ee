"""What the measured perturbations of one sign add to the prediction.

    measured shift = scale × prediction + the response that all share + the perturbation's own + noise

The scale and the shared response hold for any gene. Its own response is known only for a gene that was perturbed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .predict import Prediction
from .shrink import shrink

MAX_SCALE = 2
"""A prediction that is all but zero for the screen's genes could otherwise get any scale."""
PRIOR_PERTURBATIONS = 2
"""The scale and the errors that hold without a screen count as much as this many perturbations."""


@dataclass(frozen=True)
class Measured:
    """Arrays are later times × genes."""

    scale: float
    shared: np.ndarray
    shared_variance: np.ndarray
    own_variance: np.ndarray
    """How far the perturbations' own responses scatter."""
    n_perturbations: int

    @classmethod
    def of(cls, shift: np.ndarray, variance: np.ndarray, controls: np.ndarray, prediction: Prediction) -> Self:
        """`shift` and `variance` are perturbations × later times × genes, as the prediction is.

        `controls` is the share of each variance that is the controls' noise, which no mean over perturbations lessens.
        """
        known = np.isfinite(variance)
        noise = np.where(known, variance, 0)
        shares = _shares(shift, noise, known)
        scale = _scale(shift, prediction.shift, shares)
        residual = shift - scale * prediction.shift

        mean, overlap = (shares * residual).sum(axis=0), np.square(shares).sum(axis=0)
        own = np.square(residual - mean) / np.maximum(1 - overlap, 1e-6) - noise * (1 - controls)
        # One perturbation alone cannot tell its own response from a shared one.
        own = np.where(known.sum(axis=0) > 1, own, np.square(residual))
        scatter = np.maximum((own * known).sum(axis=0) / np.maximum(known.sum(axis=0), 1), 0)
        error = (shares * noise * (controls + shares * (1 - controls))).sum(axis=0) + overlap * scatter
        return cls(scale, *shrink(mean, np.where(error > 0, error, np.inf)), scatter, int(known.any(axis=(1, 2)).sum()))

    def unseen(self, prediction: Prediction) -> tuple[np.ndarray, np.ndarray]:
        """The shifts and their variances, for runs as if their genes had not been perturbed."""
        trust = self.n_perturbations / (self.n_perturbations + PRIOR_PERTURBATIONS)
        shift = self.scale * prediction.shift + self.shared
        unaided = prediction.variance + prediction.further**2
        return shift, trust * self.own_variance + (1 - trust) * unaided + self.shared_variance


def _shares(shift: np.ndarray, noise: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each perturbation's say in a mean. A strong one has less, since its own response is large too."""
    size = (np.square(shift) * known).sum(axis=(1, 2), keepdims=True) / (noise.sum(axis=(1, 2), keepdims=True) + 1e-30)
    precision = np.divide(1, noise * np.sqrt(np.maximum(size, 1)), out=np.zeros(noise.shape), where=known)
    return precision / (precision.sum(axis=0) + 1e-30)


def _scale(shift: np.ndarray, predicted: np.ndarray, shares: np.ndarray) -> float:
    """The slope of measured on predicted shifts, by how the perturbations differ from each other, shrunk towards 1.

    The balance is left as it is: the network has learnt from these very shifts, and would earn too much.
    """
    y, x = (((part - (shares * part).sum(axis=0)) * np.sqrt(shares)).ravel() for part in (shift, predicted))
    contrasts = int(shares.any(axis=(1, 2)).sum()) - 1
    if contrasts < 1 or not x.any():
        return 1
    return float(1 + (np.clip(x @ y / (x @ x), 0, MAX_SCALE) - 1) * contrasts / (contrasts + PRIOR_PERTURBATIONS))
