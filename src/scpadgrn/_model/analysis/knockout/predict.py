"""Predict a knock-out from unperturbed cells: by the network, and by regression on the held genes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .covariance import Covariance
from .dynamics import Dynamics

REACH = 2.5
"""The broad response levels off this many standard deviations from the held gene's mean: no cell lies much further."""
VARIABILITY_POWER = 1 / 3
"""Marks down the broad response of genes that are high in every cell. Chosen on the real sets."""
DENOISING = (0.1, 0.25), (0, 2 / 3)
"""As the trends' weight rises, cells move along a few programmes, and covariances are drawn this far towards theirs."""
RIDGE = 0.01
"""Added to the held genes' standardised variances, so that twin and silent genes can be held."""
RELATIVE_ERROR, LEAST_ERROR = 0.6, 0.17
"""The model errs by this share of either part's shift, and by this many standard deviations for effects that both miss.

Set on simulated networks other than those of docs/knockout.md, for intervals that cover 90% of the true shifts.
"""


class Prediction(NamedTuple):
    """Runs × later times × genes, in the data's units."""

    shift: np.ndarray
    variance: np.ndarray
    """Of its error."""
    further: np.ndarray
    """What the broad response would gain at a full dose. A scarce transcript can stand for a potent protein."""


@dataclass(frozen=True)
class Predictor:
    dynamics: Dynamics
    covariance: Covariance
    weight: float
    """The network's. The broad response has the rest."""
    trend: float
    """The weight of the covariance between time points."""
    means: np.ndarray
    """Times × genes, from the start on, in unperturbed cells."""

    def dose(self, levels: np.ndarray) -> np.ndarray:
        """Times × genes: the change that each gene acts with when it is held at its level, in standard deviations."""
        return REACH * np.tanh((levels - self.means) / self.covariance.unit / REACH)

    def predict(self, held: np.ndarray, levels: np.ndarray) -> Prediction:
        """`held` is runs × the positions that are held together, and `levels` has one for every gene."""
        known, dose = self.covariance, self.dose(levels)
        network = self.weight * self.dynamics.shifts(held, levels)

        within = known.within(held)
        products = within + self.trend * known.between(held)
        gram = np.take_along_axis(products, held[:, None, :], axis=2) + RIDGE * np.eye(held.shape[1])
        inverse = np.linalg.inv(gram)
        slopes = inverse @ (products + np.interp(self.trend, *DENOISING) * (known.shared(held) - within))
        exposure = (dose[:-1, held] + dose[1:, held]).swapaxes(0, 1) / 2
        broad = exposure @ slopes * (known.unit * known.variation(self.means) ** VARIABILITY_POWER)

        full = REACH * np.sign(exposure.sum(axis=1, keepdims=True))
        further = (full - exposure) @ slopes * known.unit
        sampling = np.square(exposure @ inverse) @ known.noise(held)
        variance = (sampling + LEAST_ERROR**2 * (known.variance > 0)) * known.unit**2
        variance += RELATIVE_ERROR**2 * (np.square(broad) + np.square(network))
        free = ~(held[:, :, None] == np.arange(len(levels))).any(axis=1, keepdims=True)
        return Prediction(*(part * free for part in (network + (1 - self.weight) * broad, variance, further)))
