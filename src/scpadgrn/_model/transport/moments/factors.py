"""Hidden factors, such as depth and unnamed batches, and their scores in the cells."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..settings import Settings
from .breadth import hidden_directions
from .components import Sample, components, loadings, spreads
from .hubs import led_by_regulator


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
    def of(cls, sample: Sample, n_regulators: int, settings: Settings) -> Self:
        """Factor analysis of the sample, whose regulators come first, with Bartlett's scores."""
        spread = spreads(sample.residuals)
        found, noise = _analyse(sample.residuals, spread, settings)
        varies, level, hidden = np.isfinite(spread), 1 / spread, np.zeros(0)
        scores = np.linalg.pinv(found).T / noise[:, None]
        if found.size:
            share = np.where(varies, noise, 0) / spread
            led = led_by_regulator(found * share[:, None], n_regulators, settings)
            level = level - scores @ led @ (found.T @ share)  # a hub that raises most genes is no depth
            varying = Sample(sample.residuals.compress(varies, axis=1), (sample.means / noise)[:, varies], sample.time)
            hidden, rotation = hidden_directions(found[varies], varying, varies[:n_regulators].sum(), led, settings)
            order = np.argsort(-hidden, kind="stable")[: np.count_nonzero(hidden)]
            scores, hidden = scores @ rotation[:, order], hidden[order]
        if has_level := bool(varies.sum() >= settings.min_level_genes):
            scores, hidden = np.column_stack([level, scores]), np.append(1, hidden)
        return cls(scores.astype(np.float32), hidden, has_level)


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


def _analyse(residuals: np.ndarray, spread: np.ndarray, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Genes × factors loadings, in units of each gene's own noise, and that noise."""
    found, noise = np.zeros((len(spread), 0), np.float32), spread
    if count := min(settings.max_factors, np.isfinite(spread).sum() // 4):
        found = loadings(*components(residuals / spread, count), len(residuals))
    if found.size:
        noise = spread * np.sqrt(np.maximum(1 - np.square(found).sum(axis=1), settings.min_uniqueness))
        found = loadings(*components(residuals / noise, found.shape[1]), len(residuals))
    return found, noise


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """Gram–Schmidt, with zeros for a column that adds nothing."""
    q, r = np.linalg.qr(columns)
    result, size = np.zeros_like(columns), q.shape[1]
    result[:, :size] = q * (np.abs(r.diagonal()) > 1e-4 * np.linalg.norm(columns[:, :size], axis=0))
    return result
