"""Link and fit in turn. Covariation alone has no direction; each round lets the network found so far supply it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ..._parallel import Map
from ..._solver.exact import solve_exact
from ..._solver.problem import Problem
from .coupling import Coupling
from .regression import Regression
from .settings import Settings


@dataclass(frozen=True)
class Pooled:
    """The one network for all intervals. Matrices are genes × regulators."""

    effect: np.ndarray
    held_back: np.ndarray
    """The covariance of each target's residual with each regulator: the evidence that the penalty held back."""
    unit: np.ndarray
    """What turns an effect into standard deviations, discounted where it contradicts the plain lagged covariance."""
    lagged: np.ndarray
    """The last link's Cov(y, x), for each interval."""
    tuned_alpha: float

    @classmethod
    def of(cls, regression: Regression, coupling: Coupling, alpha: float | None, settings: Settings, pool: Map) -> Self:
        lagged = coupling.lagged(np.zeros(regression.offset.shape))
        problem = regression.pooled(lagged)
        tuned = tuned_alpha(problem, regression.system.n_cells, settings)
        alpha = tuned if alpha is None else alpha
        solved = solve_exact(problem, alpha, 0, pool=pool).coefficients
        for _ in range(settings.rounds):
            network = solved[:, 0].copy()
            np.fill_diagonal(network, 0)
            if not network.any():
                break
            lagged = coupling.lagged(network)
            problem = regression.pooled(lagged)
            solved = solve_exact(problem, alpha, 0, start=solved, pool=pool).coefficients

        effect, cross, spread = solved[:, 0], problem.cross[:, 0], np.sqrt(regression.variances)
        held_back = cross - sparse.csr_array(effect) @ regression.gram
        unit = np.where((effect + held_back) * cross < 0, settings.discord, 1) * spread[: effect.shape[1]]
        unit /= spread[:, None]
        unit[~np.isfinite(regression.system.weights)] = 0
        np.fill_diagonal(unit, 0)
        return cls(effect, held_back, unit, lagged, tuned)


def tuned_alpha(problem: Problem, n_cells: float, settings: Settings) -> float:
    """Above sampling noise, and above a share of the strongest pair: with many cells, model error outweighs noise."""
    cross, gram, weights = problem.cross[:, 0].copy(), problem.gram[0], np.asarray(problem.weights)
    cross[: len(gram)] -= (cross.diagonal() / gram.diagonal())[:, None] * gram
    strongest = np.max(np.abs(cross) / np.where(weights, weights, np.inf))
    return float(max(settings.noise_multiple / np.sqrt(n_cells), settings.strongest_share * strongest))
