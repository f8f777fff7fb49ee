"""Couple and fit in turn. Covariation alone has no direction; each round lets the network found so far supply it."""

import numpy as np

from ..._log import progress
from ..._parallel import Map
from ..._solver.exact import solve_exact
from ..._solver.problem import Problem
from .coupling import Coupling
from .moments import average
from .settings import Settings
from .system import System


def entry_penalties(system: System, coupling: Coupling) -> np.ndarray:
    """The values of α under which pairs would enter an empty network. Zeros are left out."""
    gram, trend = _pooled(system)
    cross, weights = trend + coupling.pooled(np.zeros(gram.shape, np.float32)), system.weights
    own = cross.diagonal() / gram.diagonal()
    penalties = np.abs(cross - own[:, None] * gram) / np.where(weights, weights, np.inf)
    return penalties[penalties > 1e-6]


def orient(system: System, coupling: Coupling, alpha: float, settings: Settings, pool: Map) -> np.ndarray:
    """One network for all intervals, without its diagonal, after the last round."""
    (gram, trend), total, weights = _pooled(system), system.total, system.weights.astype(float)
    network, start = np.zeros(gram.shape, np.float32), None
    for _ in progress(range(settings.rounds), "Orienting"):
        problem = Problem(gram[None], (trend + coupling.pooled(network))[:, None], total, weights)
        start = solve_exact(problem, alpha, 0, start=start, pool=pool).coefficients
        network = start[:, 0].astype(np.float32)
        np.fill_diagonal(network, 0)
        if not network.any():
            break
    return network


def _pooled(system: System) -> tuple[np.ndarray, np.ndarray]:
    """E[x xᵀ] over all intervals, and the part of E[y xᵀ] that the shifts of the means give."""
    gram = (system.before.T * system.shares) @ system.before + average(system.covariances[:-1], system.shares)
    return gram, (system.after.T * system.shares) @ system.before
