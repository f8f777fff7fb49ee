"""Link and fit in turn. Covariation alone has no direction; each round lets the network found so far supply it."""

from functools import partial

import numpy as np

from ..._log import progress
from ..._parallel import Map
from ..._solver.exact import solve_exact
from ..._solver.problem import Problem
from .intervals import Groups
from .link import affinity, link, response
from .system import System, average

ROUNDS = 5
"""Fits that guide the next link. Many more would let chance edges feed on themselves."""
ROUND_COST = 2 * 50**3
"""In these rounds, intervals are grouped to keep links × genes³ under this."""
MAX_RELINKED = 1000
"""With more genes, these rounds do not link again, but add the network's effect on the first link, to first order."""


class Rounds:
    """The problem with one network for all intervals, starting from links by distance alone."""

    def __init__(self, system: System, pool: Map) -> None:
        self.system, self.pool = system, pool
        self.groups = Groups.of(system, ROUND_COST // len(system.genes) ** 3)
        self.gram = (system.before.T * system.shares) @ system.before + average(system.covariances[:-1], system.shares)
        self.trend = (system.after.T * system.shares) @ system.before
        self.first, self.ancestors = self._link(np.zeros(self.gram.shape, np.float32))

    def pulls(self) -> np.ndarray:
        """The penalties under which pairs would enter an empty network. Zeros are left out."""
        own, weights = self.first.diagonal() / self.gram.diagonal(), self.system.weights
        pulls = np.abs(self.first - own[:, None] * self.gram) / np.where(weights, weights, np.inf)
        return pulls[pulls > 1e-6]

    def orient(self, alpha: float) -> np.ndarray:
        """The network after the last round, without its diagonal."""
        network, cross, start = np.zeros(self.gram.shape, np.float32), self.first, None
        total, weights = self.system.total, self.system.weights.astype(float)
        for done in progress(range(ROUNDS), "Orienting"):
            if done and len(network) > MAX_RELINKED:
                cross = self.first + response(network, self.ancestors, self.pool)
            elif done:
                cross, _ = self._link(network)
            problem = Problem(self.gram[None], cross[:, None], total, weights)
            start = solve_exact(problem, alpha, 0, start=start, pool=self.pool).coefficients
            network = start[:, 0].astype(np.float32)
            np.fill_diagonal(network, 0)
            if not network.any():
                break
        return network

    def _link(self, network: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        links = np.array(list(self.pool(partial(link, affinity(network)), self.groups.clouds)))
        return self.trend + average(links[:, 0], self.groups.shares), average(links[:, 1], self.groups.shares)
