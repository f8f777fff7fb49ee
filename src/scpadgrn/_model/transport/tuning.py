"""Choose the penalties, and the threshold for calls, by what the same steps find in shuffled cells."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ..._parallel import Map, inline
from ..._solver.exact import solve_exact
from ..._solver.problem import Problem
from .moments import Moments, of_values, spread
from .orient import Rounds, link_intervals
from .system import standardise
from .targets import Design, Targets

NOISE_MULTIPLE = 4.0
"""α is this many times the root mean square pull between shuffled genes, …"""
STRONGEST_SHARE = 0.05
"""… and at least this share of the strongest pull in the data: with many cells, model error outweighs noise."""
MIN_STRENGTH = 0.05
"""No weaker effect is called, for the same reason."""
BETAS = 2.0 ** np.arange(6, -3, -1)
"""The values of β / α that are tried."""
NULL_GENES = 64
"""Regulators, and as many followers, in a shuffled copy."""
NULL_PAIRS = 4000
MAX_SHUFFLES = 30


def probes(regulates: np.ndarray) -> np.ndarray:
    """The genes whose values are kept for shuffling, given the mask of regulators."""
    return np.concatenate([spread(np.flatnonzero(mask), NULL_GENES) for mask in (regulates, ~regulates)])


@dataclass(frozen=True)
class Null:
    """Copies of the data with each gene shuffled over all cells, linked like the real thing."""

    copies: list[Rounds]

    @classmethod
    def shuffle(cls, values: np.ndarray, moments: Moments, rng: np.random.Generator) -> "Null":
        """From cells × `probes`."""
        regulators = np.arange(min(len(moments.regulators), NULL_GENES))
        n_copies = min(MAX_SHUFFLES, -(-NULL_PAIRS // (len(regulators) * (values.shape[1] - 1))))
        by_gene = np.ascontiguousarray(values.T)
        shuffled = (of_values(rng.permuted(by_gene, axis=1).T, moments.counts, regulators) for _ in range(n_copies))
        return cls([Rounds(standardise(copy), inline) for copy in shuffled])

    @property
    def noise(self) -> float:
        """The root mean square pull of a pair."""
        pulls = np.concatenate([copy.pull().ravel() for copy in self.copies])
        if not pulls.any():  # one regulator, or constant genes: the figure for Gaussian genes
            return 0.5 / np.sqrt(self.copies[0].system.n_cells)
        return float(np.sqrt(np.mean(pulls[pulls > 0] ** 2)))

    def threshold(self, tuned_alpha: float, alpha: float, beta: float) -> float:
        """The strength that a call must exceed: the greatest that any pair reaches here in any interval."""
        greatest = MIN_STRENGTH
        for copy in self.copies:
            system = copy.system
            network = copy.orient(alpha)
            if network.nnz or len(system.followers):
                targets = Targets.select(system, link_intervals(system, network, inline), np.arange(len(system.scale)))
                pairs, _ = Design(system, tuned_alpha).fit(alpha, beta, targets)
                greatest = pairs.strength[:, pairs.source != pairs.target].max(initial=greatest)
        return float(greatest)


def tune_alpha(noise: float, rounds: Rounds) -> float:
    return max(NOISE_MULTIPLE * noise, STRONGEST_SHARE * float(rounds.pull().max()))


def tune_beta(problem: Problem, alpha: float, tuned_alpha: float, n_cells: int, pool: Map) -> pd.DataFrame:
    """The BIC along a warm-started path of β, with the error variance that the tuned α stands for."""
    n_intervals = problem.gram.shape[0]
    variance = n_intervals * (tuned_alpha / NOISE_MULTIPLE) ** 2
    betas, values, start = (tuned_alpha * BETAS if n_intervals > 1 else np.zeros(1)), [], None
    for beta in betas:
        solution = solve_exact(problem, alpha, beta, tol=1e-5, start=start, pool=pool)
        start = solution.coefficients
        rows, columns = np.nonzero(start.any(axis=1) & (problem.weights > 0))
        chains, weights = start[rows, :, columns], problem.weights[rows, columns]
        steps = np.diff(chains, axis=1, prepend=0)
        penalty = weights @ (alpha * np.abs(chains).sum(axis=1) + beta * np.abs(steps[:, 1:]).sum(axis=1))
        n_levels = np.count_nonzero((steps != 0) & (chains != 0))
        values.append(2 * (solution.objective - penalty) / variance + LEVEL * np.log(n_cells) * n_levels)
    table = pd.DataFrame({"alpha": alpha, "beta": betas, "criterion": "bic", "value": values - np.min(values)})
    return table.assign(chosen=table["value"].rank(method="first") == 1)


LEVEL = 1.0
