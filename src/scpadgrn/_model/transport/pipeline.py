"""The one path from moments to a network's pairs. The fit and its resamples both take it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special
from scipy.ndimage import gaussian_filter1d

from ..._parallel import Map, inline
from ..._solver.problem import Solution
from ..prior import Prior
from ..result import tuning_table
from .blocks import Block
from .coupling import Coupling
from .coupling.gaussian import GaussianTransport
from .coupling.informed import Informed
from .evidence import Evidence
from .intervals import Intervals
from .moments import Moments
from .moments.corrections import shrink, standardise
from .orient import Pooled
from .regression import Regression
from .settings import Settings
from .study import Tests
from .system import System

Task = tuple[Block, Moments, Tests]
"""The moments have a group for each time."""


@dataclass(frozen=True)
class Pairs:
    """A block's candidates, by position in the course. Arrays with two axes are intervals × pairs."""

    target: np.ndarray
    source: np.ndarray
    weight: np.ndarray
    """The slope of the target's next value on the source, in the data's units."""
    strength: np.ndarray
    """Its size in standard deviations, discounted where the source is all but silent."""
    score: np.ndarray
    pooled_score: np.ndarray
    z: np.ndarray
    """The score of the test, or 0 for a pair that may not be called."""
    direction: np.ndarray

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([vars(part)[name] for part in parts], axis=-1) for name in vars(parts[0])))


@dataclass(frozen=True)
class BlockFit:
    """The fit of one block's own genes."""

    pairs: Pairs
    genes: np.ndarray
    persistence: np.ndarray
    """Intervals × genes: the slope of each gene's next value on its own."""
    solution: Solution
    """The solver's report, with the penalties."""
    tuning: pd.DataFrame


@dataclass(frozen=True)
class Pipeline:
    """A penalty that is `None` is tuned."""

    settings: Settings
    prior: Prior | None
    alpha: float | None
    beta: float | None

    def run(self, task: Task, pool: Map = inline) -> BlockFit:
        block, moments, tests = task
        settings = self.settings
        system = System.of(shrink(standardise(moments), settings), tests, self.prior, settings)
        coupling: Coupling = GaussianTransport(system, settings, pool)
        if tests.reading is not None:
            coupling = Informed(coupling, tests.reading, system.n_cells)
        regression = Regression.of(system, coupling)
        pooled = Pooled.of(regression, coupling, self.alpha, settings, pool)
        evidence = Evidence.of(regression, pooled, tests, settings)

        likely = evidence.direct & (np.abs(tests.z) >= settings.likely * tests.cutoff)
        intervals = Intervals.of(regression, pooled, evidence, likely, block.own, settings)
        alpha = pooled.tuned_alpha if self.alpha is None else self.alpha
        beta, tuning = self.beta, tuning_table([], [], "cp")
        if beta is None:
            tuning = intervals.tune_beta(alpha, pooled.tuned_alpha, settings, pool)
            beta = tuning["beta"][tuning["chosen"]].item()
        effects, partials, solution = intervals.solve(alpha, beta, pool)

        rows, columns = intervals.pairs
        persistence, own = np.tile(regression.persistence, (len(effects), 1)), rows == columns
        persistence[:, rows[own]] = effects[:, own]
        pair = rows[~own], columns[~own]
        pairs = _describe(
            pair, effects[:, ~own], partials[:, ~own], moments, system, pooled, evidence, tests.z, settings
        )
        return BlockFit(pairs, block.genes[block.own], persistence[:, block.own], solution, tuning)


def _describe(
    pair: tuple[np.ndarray, np.ndarray],
    effects: np.ndarray,
    partials: np.ndarray,
    moments: Moments,
    system: System,
    pooled: Pooled,
    evidence: Evidence,
    z: np.ndarray,
    settings: Settings,
) -> Pairs:
    rows, columns = pair
    variances, usual = moments.covariances.diagonal(0, 1, 2), moments.variances
    unit = pooled.unit[pair] * np.minimum(1, settings.presence * np.sqrt(variances[:-1] / (usual + 1e-30)))[:, columns]
    strength, partials = np.abs(effects) * unit, partials * unit / system.weights[pair]
    # When two genes covary is better known than which of them leads, so each pair shares its reverse's evidence.
    reverse = pd.MultiIndex.from_arrays(pair).get_indexer(pd.MultiIndex.from_arrays(pair[::-1]))
    partials = gaussian_filter1d(partials + np.where(reverse >= 0, partials[:, reverse], partials), 1, axis=0)
    return Pairs(
        target=moments.genes[rows],
        source=moments.genes[columns],
        weight=effects * system.moments.unit[rows] / system.moments.unit[columns],
        strength=strength,
        score=(strength + settings.residual_weight * np.abs(partials)) * evidence.support[pair],
        pooled_score=evidence.score[pair] + strength.mean(axis=0) * evidence.support[pair] / 2,
        z=z[pair] * (evidence.direct[pair] & strength.any(axis=0)),
        direction=special.expit(evidence.log_odds[pair]),
    )
