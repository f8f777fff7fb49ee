"""Hidden factors, such as depth and unnamed batches, and how they are told from hubs.

Both make many genes covary. A hidden factor touches nearly all genes, many regulators among them, and none far more
than the rest. A hub leaves most genes alone, or else is itself the gene that follows the factor best.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..settings import Settings
from .components import components, loadings, spreads

MIN_UNIQUENESS = 0.2
"""The least share of a gene's variance that is its own. Without a floor, one gene can become a factor."""


@dataclass(frozen=True)
class Factors:
    """The surest factor comes first."""

    weights: np.ndarray
    """Genes × factors: residuals times these are the cells' scores."""
    hidden: np.ndarray
    """From 0 to 1: how surely each is no hub. It is graded, so that one cell more or less changes little."""
    has_level: bool
    """Whether the first is the cells' overall level, which tests go without whether or not it stands out."""

    @classmethod
    def of(cls, residuals: np.ndarray, n_regulators: int, settings: Settings) -> Self:
        """Factor analysis of cells × genes, regulators first, with Bartlett's scores."""
        spread = spreads(residuals)
        varies = np.isfinite(spread)
        found, noise = np.zeros((len(spread), 0), np.float32), spread
        if count := min(settings.max_factors, varies.sum() // 4):
            found = loadings(*components(residuals / spread, count), len(residuals))
        if found.size:
            noise = spread * np.sqrt(np.maximum(1 - np.square(found).sum(axis=1), MIN_UNIQUENESS))
            found = _varimax(loadings(*components(residuals / noise, found.shape[1]), len(residuals)))
        hidden = _hidden(found[varies], varies[:n_regulators].sum(), settings) if found.size else np.zeros(0)
        order = np.argsort(-hidden, kind="stable")[: np.count_nonzero(hidden)]
        weights, hidden = np.linalg.pinv(found).T[:, order] / noise[:, None], hidden[order]
        if has_level := bool(varies.sum() >= settings.min_level_genes):
            weights, hidden = np.column_stack([1 / spread, weights]), np.append(1, hidden)
        return cls(weights.astype(np.float32), hidden, has_level)


@dataclass(frozen=True)
class Scores:
    """Factors in one batch, made uncorrelated in their order."""

    cells: np.ndarray
    """Cells × factors, orthonormal."""
    effects: np.ndarray
    """Factors × genes."""
    noise: np.ndarray
    """Factors × genes: the part of the effects that arises because each gene's own noise is in the scores."""

    @classmethod
    def of(cls, values: np.ndarray, squares: np.ndarray, weights: np.ndarray) -> Self:
        """With W the weights and Ψ the genes' own variances, the noise is (Wᵀ Ψ W)^−½ Wᵀ Ψ."""
        cells = _orthonormal(values @ weights)
        effects = cells.T @ values
        own = np.sqrt(np.maximum(squares - np.square(effects).sum(axis=0), 0))
        own *= np.sqrt(len(own) / max(1, len(own) - len(effects)))
        return cls(cells, effects, (_orthonormal(weights * own[:, None]).T * own).astype(np.float32))

    @property
    def excess(self) -> np.ndarray:
        """The share of each factor's scores that must go to leave it no stronger than noise."""
        return 1 - np.minimum(1, np.linalg.norm(self.noise, axis=1) / (np.linalg.norm(self.effects, axis=1) + 1e-30))


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """Gram–Schmidt, with zeros for a column that adds nothing."""
    q, r = np.linalg.qr(columns)
    result, size = np.zeros_like(columns), q.shape[1]
    result[:, :size] = q * (np.abs(r.diagonal()) > 1e-4 * np.linalg.norm(columns[:, :size], axis=0))
    return result


def _hidden(found: np.ndarray, n_regulators: int, settings: Settings) -> np.ndarray:
    size, squares = np.abs(found), np.square(found)
    density = np.median(size, axis=0) / np.sqrt(squares.mean(axis=0))
    one_sign = np.interp(np.abs(found.sum(axis=0)) / size.sum(axis=0), (0.8, 0.95), (0, 1))
    support = density * len(found) * (1 + 2 * one_sign) / settings.min_support
    lead = squares[:n_regulators].max(axis=0, initial=0) / (np.sort(squares, axis=0)[-3] + 1e-30)
    return (
        np.interp(density, settings.density, (0, 1))
        * np.interp(support, (1, 1.5), (0, 1))
        * np.interp(lead, (3, 4), (1, 0))
        * np.maximum(one_sign, np.interp(density * n_regulators, (3, 5), (0, 1)))
    )


def _varimax(found: np.ndarray) -> np.ndarray:
    """Kaiser's rotation, which sets the factors with few genes apart from the rest."""
    rotated = found
    for _ in range(50 if found.shape[1] > 1 else 0):
        squares = rotated * rotated
        left, _, right = np.linalg.svd(found.T @ (rotated * (squares - squares.mean(axis=0))))
        rotated = found @ (left @ right)
    return rotated
