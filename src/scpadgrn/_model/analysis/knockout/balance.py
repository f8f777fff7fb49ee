"""How far to trust the network, and how far covariation.

Genes covary within a time point for two reasons that can be checked. The network may make them, and then it also tells
cause from effect. Or the cells may be at different stages of the course, and then genes covary as their trends do, and
a knock-out moves cells along programmes that no sparse network holds. Each is judged by the share of the observed
correlations that it explains, beyond sampling noise.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ...network import Network
from .covariance import Covariance

N_PROBES = 100
"""The regulators whose correlations with all genes are judged."""
N_STEPS = 6
"""The steps over which the network's covariance builds up."""
# The rest were set on the real sets, and on simulated networks other than those of docs/knockout.md.
TRUST = (0.45, 0.75)
"""As the network's share exceeds the trends' correlation by these, its weight goes from 0 to 1."""
CELLS_PER_GENE = 5
"""With fewer cells for each gene, chance covariances swamp the true ones, and a sparse fit is worth more."""
ALLOWANCE, NO_ALIGNMENT = 0.3, (0.005, 0.02)
"""The network's share is then raised by up to this, unless the trends have even this little share."""


@dataclass(frozen=True)
class Balance:
    explained: float
    """The share of the correlations within time points that the network explains."""
    aligned: float
    """The share that the trends explain."""
    noise: float
    """Sampling noise's share of the correlations as they were observed."""
    cells_per_gene: float

    @classmethod
    def of(cls, network: Network, covariance: Covariance, probes: np.ndarray) -> Self:
        variance = np.maximum(covariance.variance, 1e-12)
        others = probes[:, None] != np.arange(len(variance))

        def correlations(products: np.ndarray, variance: np.ndarray) -> np.ndarray:
            return (products / np.sqrt(np.outer(variance[probes], variance)))[others]

        observed = correlations(covariance.within(probes), variance)
        noise = correlations(covariance.noise(probes), variance**2).sum()
        signal = max(observed @ observed - noise, 0) + noise * np.sqrt(2 / len(observed))

        def share(expected: np.ndarray) -> float:
            return float(min(1, max(expected @ observed, 0) ** 2 / (expected @ expected * signal + 1e-30)))

        trends = correlations(covariance.between(probes), variance + np.square(covariance.trend).sum(axis=0))
        implied = _implied(network, covariance.unit, probes)[others]
        return cls(
            share(implied), share(trends), noise / (noise + signal + 1e-30), covariance.counts.sum() / len(variance)
        )

    @property
    def network(self) -> float:
        """The network's weight. Noisy correlations lower it: they still show the weak edges that the fit leaves out."""
        crowding = 1 / (1 + (self.cells_per_gene / CELLS_PER_GENE) ** 2)
        allowance = ALLOWANCE * crowding * np.interp(self.aligned, NO_ALIGNMENT, (1, 0))
        trust = np.interp(self.explained + allowance - self.trend, TRUST, (0, 1))
        return float(trust * (1 - self.noise * (1 - crowding)))

    @property
    def trend(self) -> float:
        """How the covariances between and within time points correlate, which is the weight of the former."""
        return self.aligned**0.5


def _implied(network: Network, unit: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Rows of Σₖ Mᵏ D Mᵏᵀ, with M the mean of I + A(t) in standard units, and D noise that keeps variances at 1."""
    mean = sum(network.matrix(t) for t in range(network.n_intervals)) / network.n_intervals
    step = sparse.csr_array((mean + sparse.eye_array(len(unit))) * unit / unit[:, None])
    noise = np.maximum(1 - (step * step).sum(axis=1), 0.1)[:, None]
    back = [1.0 * (np.arange(len(unit))[:, None] == probes)]
    for _ in range(N_STEPS):
        back.append(step.T @ back[-1])
    total = np.zeros_like(back[0])
    for term in reversed(back):
        total = step @ total + noise * term
    return total.T
