"""Link and fit in turn. Covariation alone has no direction; each round lets the network found so far supply it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from ..._log import progress
from ..._parallel import Map
from ..._solver.exact import solve_exact
from ..._solver.problem import Problem
from .link import affinity, follow, link, persistence
from .system import System

ROUNDS = 5
"""Fits that guide the next link."""
ROUND_COST = 2 * 1500**3
"""In these rounds neighbouring intervals share one link if their number times regulators³ would be above this."""


@dataclass(frozen=True)
class Links:
    """The responses of all genes. For a follower the response is what is left after its own persistence."""

    cross: np.ndarray
    """Intervals × genes × regulators: Cov(response, regulator at the start)."""
    persistence: np.ndarray
    """Intervals × genes; 0 for regulators, whose effect on themselves is fitted."""


class Rounds:
    """The problem among the regulators, with one network for all intervals."""

    def __init__(self, system: System, pool: Map) -> None:
        self.system, self.pool = system, pool
        regulators, shares = system.regulators, system.shares
        n_groups = min(len(shares), max(2, ROUND_COST // len(regulators) ** 3))
        groups = np.array_split(np.arange(len(shares)), n_groups)
        self.shares = np.array([shares[group].sum() for group in groups], np.float32)
        self.ends = [(self._mean(group, 0), self._mean(group, 1)) for group in groups]
        before, after = system.before[:, regulators], system.after[:, regulators]
        self.gram = (before.T * shares) @ before + sum(
            w * ends[0] for w, ends in zip(self.shares, self.ends, strict=True)
        )
        self.trend = (after.T * shares) @ before
        self.total = shares @ (system.variances[1:, regulators] + after**2)
        self.cross = self._link(sparse.csr_array(self.gram.shape))

    def pull(self) -> np.ndarray:
        """For each pair, the penalty under which it would enter an empty network, by the present link."""
        weights = self.system.weights[self.system.regulators]
        own = self.cross.diagonal() / self.gram.diagonal()
        return np.abs(self.cross - own[:, None] * self.gram) / np.where(weights > 0, weights, np.inf)

    def orient(self, alpha: float) -> sparse.csr_array:
        """The network after the last round."""
        network, start = sparse.csr_array(self.gram.shape), None
        weights = self.system.weights[self.system.regulators]
        for done in progress(range(ROUNDS), "Linking"):
            if done:
                self.cross = self._link(network)
            problem = Problem(self.gram[None], self.cross[:, None], self.total, weights)
            start = solve_exact(problem, alpha, 0, start=start, pool=self.pool).coefficients
            network = sparse.csr_array(np.where(weights > 0, start[:, 0], 0))
            if not network.nnz:
                break
        return network

    def _link(self, network: sparse.csr_array) -> np.ndarray:
        linked = self.pool(partial(link, affinity(network)), self.ends)
        return self.trend + sum(share * cross for share, cross in zip(self.shares, linked, strict=True))

    def _mean(self, intervals: np.ndarray, end: int) -> np.ndarray:
        shares = np.float32(self.system.shares[intervals] / self.system.shares[intervals].sum())
        parts = [share * self.system.among_regulators(t + end) for t, share in zip(intervals, shares, strict=True)]
        return sum(parts[1:], parts[0])


def link_intervals(system: System, network: sparse.csr_array, pool: Map) -> Links:
    """Link each time point to the next, guided by a network among the regulators."""
    slopes = persistence(system.variances[:-1], system.variances[1:])
    slopes[:, system.regulators] = 0
    task = partial(_link_interval, affinity(network), system.regulators, system.followers)
    cross = np.empty_like(system.covariances[1:])
    intervals = zip(system.covariances[:-1], system.covariances[1:], slopes, strict=True)
    for t, linked in enumerate(progress(pool(task, intervals), "Linking", len(cross))):
        cross[t] = linked
    return Links(cross, slopes)


def _link_interval(
    guide: sparse.csr_array, regulators: np.ndarray, followers: np.ndarray, interval: tuple[np.ndarray, ...]
) -> np.ndarray:
    early, late, slopes = interval
    cross = np.empty_like(early)
    cross[regulators] = linked = link(guide, (early[regulators], late[regulators]))
    if len(followers):
        cross[followers] = follow(linked, early, late, regulators, followers, slopes[followers])
    return cross
