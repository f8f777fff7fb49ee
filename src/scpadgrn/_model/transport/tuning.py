"""Choose the penalties, and the threshold for calls, by what the same steps find in shuffled cells."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._parallel import Map, inline
from ..._solver.exact import solve_exact
from ..._solver.problem import Problem
from ..sampling import spread
from .intervals import link_intervals
from .moments import Moments, of_values
from .orient import Rounds
from .system import standardise
from .targets import Design, Targets

NOISE_MULTIPLE = 3.5
"""α is this many times the root mean square pull between shuffled genes, …"""
STRONGEST_SHARE = 0.05
"""… and at least this share of the strongest pull in the data: with many cells, model error outweighs noise."""
MARGIN = 2.0
"""A call must be this many times as strong as the strongest shuffled pairs."""
RATIOS = 2.0 ** np.arange(3, -2, -1)
"""The values of β / α that are tried. Larger ones flatten A(t), and hide true changes with the false."""
NULL_GENES = 64
"""The most regulators, and the most followers, in a shuffled copy."""
NULL_PAIRS = 24_000
MAX_SHUFFLES = 12


def probes(regulates: np.ndarray) -> np.ndarray:
    """The genes whose values are kept for shuffling, regulators first."""
    return np.concatenate([spread(np.flatnonzero(mask), NULL_GENES) for mask in (regulates, ~regulates)])


@dataclass(frozen=True)
class Null:
    """Copies of the data with each gene shuffled over all cells, linked like the real thing."""

    copies: list[Rounds]

    @classmethod
    def shuffle(cls, values: np.ndarray, moments: Moments, rng: np.random.Generator) -> Self:
        """From the cells × `probes` values behind `moments`."""
        repeats = max(1, NULL_GENES // 2 // values.shape[1])  # a handful of genes alone would give too few pairs
        n_regulators = repeats * min(moments.n_regulators, NULL_GENES)
        by_gene = np.sort(np.repeat(values.T, repeats, axis=0))  # sorted, so that the cells' order has no effect
        n_copies = min(MAX_SHUFFLES, -(-NULL_PAIRS // (n_regulators * (len(by_gene) - 1))))
        rng.permuted(by_gene, axis=1, out=by_gene)
        # Rotating each shuffled gene by its own offset pairs the cells anew, for far less than another shuffle.
        offsets = rng.integers(len(values), size=(n_copies, len(by_gene)))
        rotated = (np.array([np.roll(gene, by) for gene, by in zip(by_gene, row, strict=True)]) for row in offsets)
        shuffled = (of_values(copy, n_regulators, moments.counts) for copy in rotated)
        return cls([Rounds(standardise(copy), inline) for copy in shuffled])

    def tune_alpha(self, rounds: Rounds) -> tuple[float, float]:
        """α for the data, whose first link is in `rounds`, and the damping: how far their pulls fall short of these.

        With more genes than cells a link damps all pulls, which the few shuffled genes cannot show.
        """
        null, real = np.concatenate([copy.pulls() for copy in self.copies]), rounds.pulls()
        if not (len(null) and len(real)):  # hardly a gene varies; this is the figure for Gaussian genes
            return float(NOISE_MULTIPLE * 0.5 / np.sqrt(rounds.system.n_cells)), 1.0
        damping = float(min(1, np.median(spread(real, 100_000)) / np.median(null)))
        return float(max(NOISE_MULTIPLE * damping * np.sqrt(np.mean(null**2)), STRONGEST_SHARE * real.max())), damping

    def threshold(self, tuned_alpha: float, alpha: float, beta: float) -> float:
        """The strength that a call must exceed: a margin above the mean of the strongest 0.1% of the pairs here."""
        peaks: list[float] = []
        n_pairs = 0
        for copy in self.copies:
            system, network = copy.system, copy.orient(alpha)
            n_pairs += int(np.isfinite(system.weights).sum()) - len(system.genes)
            if network.any():
                targets = Targets.select(system, link_intervals(system, network, inline), system.genes)
                pairs = Design(system, tuned_alpha).fit(alpha, beta, 0, targets).pairs
                peaks += pairs.strength.max(axis=0)[pairs.source != pairs.target].tolist()
        count = 1 + n_pairs // 1000  # pairs that never entered count as 0
        return MARGIN * sum(sorted(peaks, reverse=True)[:count]) / count


def mallows_path(problem: Problem, alpha: float, betas: np.ndarray, tuned_alpha: float, pool: Map) -> np.ndarray:
    """Mallows' Cp along a warm-started path of β, with the error variance that the tuned α stands for."""
    variance = len(problem.gram) * (tuned_alpha / NOISE_MULTIPLE) ** 2
    values, start, factors = [], None, np.asarray(problem.weights)
    for beta in betas:
        solution = solve_exact(problem, alpha, beta, start=start, pool=pool)
        start = solution.coefficients
        rows, columns = np.nonzero(start.any(axis=1) & (factors > 0))
        chains, weights = start[rows, :, columns], factors[rows, columns]
        steps = np.diff(chains, axis=1, prepend=0)
        penalty = weights @ (alpha * np.abs(chains).sum(axis=1) + beta * np.abs(steps[:, 1:]).sum(axis=1))
        n_levels = np.count_nonzero((np.abs(steps) > 1e-12) & (chains != 0))
        values.append(2 * (solution.objective - penalty) / variance + 2 * n_levels)
    return np.array(values) - min(values)
