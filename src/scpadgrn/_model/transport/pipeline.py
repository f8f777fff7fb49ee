"""The one path from moments to a network. The fit, the shuffled null and the resamples all take it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
from scipy import sparse

from ..._log import progress
from ..._parallel import Map, inline
from ..._solver.exact import solve_exact
from ..._solver.problem import Solution
from ..prior import Prior
from .coupling import Coupling
from .coupling.gaussian import GaussianTransport
from .moments import Moments
from .orient import orient
from .penalties import Penalties
from .regression import Design, Targets
from .scores import Pairs, list_pairs, score_pooled
from .settings import DEFAULTS, Settings
from .system import System, build_system

TASK_VALUES = 2**20
"""Targets are solved in tasks of about this many coefficients."""


class Tuner(Protocol):
    """Chooses each penalty at the step that first needs it."""

    def choose_alpha(self, system: System, coupling: Coupling) -> tuple[float, float]:
        """The α that the noise calls for, and the α to use."""

    def choose_beta(
        self, system: System, design: Design, lagged: np.ndarray, tuned_alpha: float, alpha: float
    ) -> float:
        """The β to use."""


@dataclass(frozen=True)
class Block:
    """The fit of one block's targets."""

    n_targets: int
    pairs: Pairs
    solution: Solution
    """The solver's report, without its coefficients."""
    penalties: Penalties
    guided: bool
    """Whether any edge guided the final coupling."""


@dataclass(frozen=True)
class Pipeline:
    """What the blocks of one fit share."""

    settings: Settings = DEFAULTS
    prior: Prior | None = None
    n_scored: int = 0
    """Each target keeps this many of its best pairs, beside those of non-zero weight."""
    guide: sparse.csr_array | None = None
    """A network over all genes, in the data's units, that guides the coupling in place of orienting."""
    coupling: Callable[[System, Settings, Map], Coupling] = GaussianTransport

    def prepare(self, moments: Moments, pool: Map = inline) -> tuple[System, Coupling]:
        """The steps that need no penalties."""
        system = build_system(moments, self.prior, self.settings)
        return system, self.coupling(system, self.settings, pool)

    def run(self, moments: Moments, penalties: Penalties | Tuner, pool: Map = inline) -> Block:
        """Correct, orient, couple, regress and score."""
        system, coupling = self.prepare(moments, pool)
        if isinstance(penalties, Penalties):
            tuned_alpha, alpha = penalties.tuned_alpha, penalties.alpha
        else:
            tuned_alpha, alpha = penalties.choose_alpha(system, coupling)
        network = self._network(system, coupling, alpha, pool)
        lagged = coupling.by_interval(network)
        del coupling  # it holds several genes × genes matrices
        design = Design(system, tuned_alpha, self.settings)
        if not isinstance(penalties, Penalties):
            penalties = Penalties(tuned_alpha, alpha, penalties.choose_beta(system, design, lagged, tuned_alpha, alpha))

        rows = np.arange(moments.first_row, len(system.genes))
        tasks = np.array_split(rows, min(len(rows), -(-len(rows) * lagged[:, 0].size // TASK_VALUES)))
        fitted = pool(partial(self._fit, design, penalties), (Targets.select(system, lagged, task) for task in tasks))
        pairs, reports = zip(*progress(fitted, "Solving", len(tasks)), strict=True)
        return Block(len(rows), Pairs.join(pairs), Solution.join(reports), penalties, bool(network.any()))

    def _network(self, system: System, coupling: Coupling, alpha: float, pool: Map) -> np.ndarray:
        if self.guide is None:
            return orient(system, coupling, alpha, self.settings, pool)
        network = self.guide[np.ix_(system.genes, system.genes)].toarray()
        return network * (self.settings.guide_weight * system.scale / system.scale[:, None])

    def _fit(self, design: Design, penalties: Penalties, targets: Targets) -> tuple[Pairs, Solution]:
        pooled, problem, effect = design.problems(targets, penalties.alpha)
        solution = solve_exact(problem, penalties.alpha, penalties.beta)
        score, unit = score_pooled(design, targets, pooled, effect, self.settings)
        return list_pairs(design, targets, problem, solution, score, unit, self.n_scored), Solution.join([solution])
