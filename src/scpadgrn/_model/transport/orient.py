"""Link and fit in turn. Covariation alone has no direction; each round lets the network found so far supply it."""

from functools import partial
from itertools import pairwise

import numpy as np

from ..._log import progress
from ..._parallel import Map
from ..._solver.exact import solve_exact
from ..._solver.problem import Problem
from .link import affinity, link
from .system import System, average

ROUNDS = 5
"""Fits that guide the next link. Many more would let chance edges feed on themselves."""
ROUND_COST = 2 * 50**3
"""In these rounds, neighbouring intervals share a link, in two groups at least, to keep links × genes³ under this."""


class Rounds:
    """The problem with one network for all intervals, starting from links by distance alone."""

    def __init__(self, system: System, pool: Map) -> None:
        self.system, self.pool = system, pool
        shares = system.shares
        n_groups = min(len(shares), max(2, ROUND_COST // len(system.genes) ** 3))
        groups = [slice(*ends) for ends in pairwise(np.linspace(0, len(shares), n_groups + 1).astype(int))]
        self.shares = np.array([shares[group].sum() for group in groups])
        starts, ends = system.covariances[:-1], system.covariances[1:]
        self.clouds = [(average(starts[g], shares[g]), average(ends[g], shares[g])) for g in groups]
        self.gram = (system.before.T * shares) @ system.before + average(starts, shares)
        self.trend = (system.after.T * shares) @ system.before
        self.cross = self._link(np.zeros(self.gram.shape, np.float32))

    def pulls(self) -> np.ndarray:
        """The penalties under which pairs would enter an empty network, by the present link. Zeros are left out."""
        own = self.cross.diagonal() / self.gram.diagonal()
        pulls = np.abs(self.cross - own[:, None] * self.gram) / np.where(
            self.system.weights, self.system.weights, np.inf
        )
        return pulls[pulls > 1e-6]

    def orient(self, alpha: float) -> np.ndarray:
        """The network after the last round, without its diagonal."""
        network, start = np.zeros(self.gram.shape, np.float32), None
        total, weights = self.system.total, self.system.weights.astype(float)
        for done in progress(range(ROUNDS), "Orienting"):
            if done:
                self.cross = self._link(network)
            problem = Problem(self.gram[None], self.cross[:, None], total, weights)
            start = solve_exact(problem, alpha, 0, start=start, pool=self.pool).coefficients
            network = np.where(weights, start[:, 0], 0).astype(np.float32)
            if not network.any():
                break
        return network

    def _link(self, network: np.ndarray) -> np.ndarray:
        return self.trend + average(
            np.array(list(self.pool(partial(link, affinity(network)), self.clouds))), self.shares
        )


def link_intervals(system: System, network: np.ndarray, pool: Map) -> np.ndarray:
    """Intervals × genes × genes: the covariance of each time point with the one before, as the network links them."""
    cross = np.empty_like(system.covariances[1:])
    links = pool(partial(link, affinity(network)), pairwise(system.covariances))
    for t, linked in enumerate(progress(links, "Linking", len(cross))):
        cross[t] = linked
    return cross
