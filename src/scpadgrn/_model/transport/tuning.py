"""Choose α by the shuffled null, and β by Mallows' Cp."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from ..._log import logger
from ..._parallel import Map
from ..._solver.exact import solve_exact
from ..._solver.problem import Problem
from ..result import tuning_table
from ..sampling import spread
from .coupling import Coupling
from .null import Null
from .orient import entry_penalties
from .regression import Design, Targets
from .settings import Settings
from .system import System


@dataclass
class NullTuner:
    """A `Tuner` that keeps any penalty that the user gave, and records what it finds."""

    null: Null
    alpha: float | None
    beta: float | None
    settings: Settings
    pool: Map
    damping: float = 1.0
    """How far the data's pairs fall short of the null's. With more genes than cells a coupling damps them all, which
    the few shuffled genes cannot show."""
    table: pd.DataFrame = field(default_factory=partial(tuning_table, [], [], "cp"))

    def choose_alpha(self, system: System, coupling: Coupling) -> tuple[float, float]:
        null, real, multiple = self.null.entries, entry_penalties(system, coupling), self.settings.noise_multiple
        if len(null) and len(real):
            self.damping = float(min(1, np.median(spread(real, 100_000)) / np.median(null)))
            tuned = max(multiple * self.damping * np.sqrt(np.mean(null**2)), self.settings.strongest_share * real.max())
        else:  # hardly a gene varies; this is the figure for Gaussian genes
            tuned = multiple * 0.5 / np.sqrt(system.n_cells)
        return float(tuned), float(tuned if self.alpha is None else self.alpha)

    def choose_beta(
        self, system: System, design: Design, lagged: np.ndarray, tuned_alpha: float, alpha: float
    ) -> float:
        if (beta := self.beta) is None:
            betas = tuned_alpha * np.array(self.settings.beta_ratios) if len(lagged) > 1 else np.zeros(1)
            rows = spread(np.arange(len(system.genes)), self.settings.tuned_targets)
            _, problem, _ = design.problems(Targets.select(system, lagged, rows), alpha)
            variance = len(lagged) * (tuned_alpha / self.settings.noise_multiple) ** 2
            values = mallows_path(problem, alpha, betas, variance, self.pool)
            self.table, beta = tuning_table([(alpha, b) for b in betas], values, "cp"), betas[values.argmin()]
        logger.info("Fitting with alpha=%.3g and beta=%.3g.", alpha, beta)
        return float(beta)


def mallows_path(problem: Problem, alpha: float, betas: np.ndarray, variance: float, pool: Map) -> np.ndarray:
    """Mallows' Cp along a warm-started path of β, given the error variance."""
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
