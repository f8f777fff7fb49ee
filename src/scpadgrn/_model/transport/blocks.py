"""Fit one block of genes: tune on the first, and reuse its settings on the others."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from ..._log import logger, progress
from ..._parallel import Map, inline
from ..prior import Prior
from ..sampling import spread
from ..tune import surface
from .intervals import link_intervals
from .moments import Moments
from .orient import Rounds
from .system import System, standardise
from .targets import Design, Part, Targets
from .tuning import RATIOS, Null, mallows_path

TUNED_TARGETS = 100
"""β is tuned on a sample of this many."""
MAX_SCORED = 250_000
"""Up to this many pairs are all scored. Beyond it each target keeps its best, and no fewer than MIN_SCORED."""
MIN_SCORED = 30
GUIDE_WEIGHT = 0.15
"""A guide is shrunk to this share: enough to settle directions, and too little to prop up a weak edge."""
TASK_VALUES = 2**20


@dataclass(frozen=True)
class Settings:
    """What tuning settles on the first block, for all blocks and for refits on other cells."""

    tuned_alpha: float
    alpha: float
    beta: float
    threshold: float
    n_scored: int


def fit_first_block(
    moments: Moments, null: Null, prior: Prior | None, alpha: float | None, beta: float | None, n_genes: int, pool: Map
) -> tuple[list[Part], Settings, pd.DataFrame]:
    """Tune on this block, and fit all its genes. Also gives the table of β."""
    system = standardise(moments, prior)
    rounds = Rounds(system, pool)
    tuned_alpha, damping = null.tune_alpha(rounds)
    alpha = tuned_alpha if alpha is None else float(alpha)
    network = rounds.orient(alpha)
    del rounds
    linked, design = link_intervals(system, network, pool), Design(system, tuned_alpha)
    rows, tuning = np.arange(len(system.genes)), surface([], [], "cp")
    if beta is None:
        betas = tuned_alpha * RATIOS if len(linked) > 1 else np.zeros(1)
        _, problem, _ = design.problems(Targets.select(system, linked, spread(rows, TUNED_TARGETS)), alpha)
        values = mallows_path(problem, alpha, betas, tuned_alpha, pool)
        tuning, beta = surface([(alpha, b) for b in betas], values, "cp"), betas[values.argmin()]
    logger.info("Fitting with alpha=%.3g and beta=%.3g.", alpha, beta)
    # The shuffled copies are not damped. Damping acts twice on an effect: in the link, and in what it feeds back.
    threshold = damping**2 * null.threshold(tuned_alpha / damping, alpha / damping, beta / damping)
    settings = Settings(tuned_alpha, alpha, float(beta), threshold, max(MIN_SCORED, MAX_SCORED // n_genes))
    return _fit_rows(system, linked, design, rows, settings, pool), settings, tuning


def fit_block(prior: Prior | None, settings: Settings, guide: sparse.csr_array | None, moments: Moments) -> list[Part]:
    """Link and fit with no tuning: orient from scratch, or link by a `guide` in the data's units."""
    system = standardise(moments, prior)
    if guide is None:
        network = Rounds(system, inline).orient(settings.alpha)
    else:
        network = guide[np.ix_(system.genes, system.genes)].toarray()
        network *= GUIDE_WEIGHT * system.scale / system.scale[:, None]
    linked, rows = link_intervals(system, network, inline), np.arange(moments.first_row, len(system.genes))
    return _fit_rows(system, linked, Design(system, settings.tuned_alpha), rows, settings, inline)


def _fit_rows(
    system: System, linked: np.ndarray, design: Design, rows: np.ndarray, settings: Settings, pool: Map
) -> list[Part]:
    tasks = np.array_split(rows, min(len(rows), -(-len(rows) * linked[:, 0].size // TASK_VALUES)))
    fit = partial(design.fit, settings.alpha, settings.beta, settings.n_scored)
    return list(progress(pool(fit, (Targets.select(system, linked, task) for task in tasks)), "Solving", len(tasks)))
