"""Carry clusters through the fitted model, with some genes held at a level."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from ..network import Network

BLOCK_VALUES = 2**17  # knock-outs are run in blocks that fit the processor's cache
MAX_PRODUCTS = 10**9
"""A ranking that needs more multiplications than this carries the clusters' mean instead of each cluster."""


@dataclass(frozen=True)
class Dynamics:
    """y(t+1) = (I + A(t)) y(t) + intercept(t), kept between `low` and `high`, from one time point on."""

    steps: list[sparse.csr_array]
    """I + A(t)."""
    intercept: np.ndarray
    low: np.ndarray
    high: np.ndarray
    state: np.ndarray
    """Genes × clusters, at the start."""
    shares: np.ndarray
    """Each cluster's share of the cells."""

    @classmethod
    def starting_at(
        cls, start: int, network: Network, intercept: np.ndarray, clusters: list[np.ndarray], sizes: list[np.ndarray]
    ) -> Self:
        """A gene's bounds are its lowest and highest cluster mean at any time."""
        steps = [network.matrix(t) + sparse.eye_array(network.n_genes) for t in range(start, network.n_intervals)]
        seen, shares = np.hstack(clusters), sizes[start] / sizes[start].sum()
        return cls(steps, intercept[start:], seen.min(axis=1), seen.max(axis=1), clusters[start], shares)

    def affordable(self, n_runs: int) -> Self:
        """Merge the clusters if need be. The model is linear, so that matters only where a cluster meets a bound."""
        products = n_runs * len(self.shares) * sum(step.nnz + len(self.state) for step in self.steps)
        if products <= MAX_PRODUCTS:
            return self
        return replace(self, state=self.state @ self.shares[:, None], shares=np.ones(1))

    def carry(self, held: np.ndarray, level: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """At each later time, the genes' means with nothing held, and their shifts in each run.

        `held` and the shifts are genes × runs. The free run shares every operation with the others, so that a gene
        out of a knock-out's reach shifts by exactly zero.
        """
        genes, runs = np.nonzero(held)
        state = np.repeat(self.state[:, None].astype(float), 1 + held.shape[1], axis=1)
        state[genes, 1 + runs] = level
        for step, intercept in zip(self.steps, self.intercept, strict=True):
            moved = step @ state.reshape(len(state), -1)
            moved += intercept[:, None]
            state = np.clip(moved, self.low[:, None], self.high[:, None], out=moved).reshape(state.shape)
            state[genes, 1 + runs] = level
            yield state[:, 0] @ self.shares, np.einsum("grc,c->gr", state[:, 1:] - state[:, :1], self.shares)


def hold_together(dynamics: Dynamics, held: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The means with nothing held, and the shifts when the genes of a mask are. Both are genes × later times."""
    baselines, shifts = zip(*dynamics.carry(held[:, None], level), strict=True)
    return np.column_stack(baselines), np.hstack(shifts)


def hold_in_turn(
    dynamics: Dynamics, regulators: np.ndarray, members: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """The mean absolute and the mean signed shift of a mask's genes, as regulators × later times.

    A regulator's own shift is left out: being in the set is no effect on it.
    """
    absolute, signed = np.empty((2, len(regulators), len(dynamics.steps)))
    size = max(1, BLOCK_VALUES // dynamics.state.size)
    for first in range(0, len(regulators), size):
        block = slice(first, first + size)
        held = np.arange(len(members))[:, None] == regulators[block]
        others = ~held[members]
        weights = others / np.maximum(others.sum(axis=0), 1)
        for t, (_, shifts) in enumerate(dynamics.carry(held, level)):
            parts = shifts[members] * weights
            absolute[block, t], signed[block, t] = np.abs(parts).sum(axis=0), parts.sum(axis=0)
    return absolute, signed
