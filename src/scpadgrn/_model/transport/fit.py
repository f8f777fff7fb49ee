"""The steps of the default method, in order."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from ..._log import logger, progress
from ..._parallel import Map, inline
from ..._solver.problem import Solution
from ..network import Network, pair_codes
from ..prior import Prior
from ..tune import _surface as surface
from .moments import Moments, spread
from .orient import Rounds, link_intervals
from .system import System, standardise
from .targets import HINT, Design, Pairs, Targets
from .tuning import RATIOS, Null, mallows_path

TUNED_TARGETS = 100
"""β is tuned on a sample of this many."""
MAX_SCORED = 250_000
"""Up to this many pairs are all scored. Beyond it each target keeps its best, and no fewer than MIN_SCORED."""
MIN_SCORED = 30
FADED = 0.6
"""A called edge is absent from the intervals in which it falls to this share of its greatest strength."""
TASK_VALUES = 2**20

Part = tuple[Pairs, Solution]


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
    linked, design, rows = link_intervals(system, network, pool), Design(system, tuned_alpha), np.arange(len(system.genes))
    tuning = surface([], [], "cp")
    if beta is None:
        betas = tuned_alpha * RATIOS if len(linked) > 1 else np.zeros(1)
        _, problem, _ = design.problems(Targets.select(system, linked, spread(rows, TUNED_TARGETS)), alpha)
        values = mallows_path(problem, alpha, betas, tuned_alpha, pool)
        tuning, beta = surface([(alpha, b) for b in betas], values, "cp"), betas[values.argmin()]
    logger.info("Fitting with alpha=%.3g and beta=%.3g.", alpha, beta)
    threshold = null.threshold(tuned_alpha / damping, alpha / damping, beta / damping)
    settings = Settings(tuned_alpha, alpha, float(beta), threshold, max(MIN_SCORED, MAX_SCORED // n_genes))
    return _fit_rows(system, linked, design, rows, settings, pool), settings, tuning


def fit_block(prior: Prior | None, settings: Settings, moments: Moments, *, first: bool, pool: Map = inline) -> list[Part]:
    """Link and fit with no tuning. Only the first block gives the regulators' own rows."""
    system = standardise(moments, prior)
    linked = link_intervals(system, Rounds(system, pool).orient(settings.alpha), pool)
    rows = np.arange(0 if first else moments.n_regulators, len(system.genes))
    return _fit_rows(system, linked, Design(system, settings.tuned_alpha), rows, settings, pool)


def fit_other_blocks(prior: Prior | None, settings: Settings, blocks: Iterable[Moments], count: int, pool: Map) -> list[Part]:
    fitted = pool(partial(fit_block, prior, settings, first=False), blocks)
    return [part for parts in progress(fitted, "Fitting targets", count) for part in parts]


def _fit_rows(
    system: System, linked: np.ndarray, design: Design, rows: np.ndarray, settings: Settings, pool: Map
) -> list[Part]:
    tasks = np.array_split(rows, min(len(rows), -(-len(rows) * linked[:, 0].size // TASK_VALUES)))
    fit = partial(design.fit, settings.alpha, settings.beta, settings.n_scored)
    return list(progress(pool(fit, (Targets.select(system, linked, task) for task in tasks)), "Solving", len(tasks)))


def assemble(parts: list[Part], n_genes: int, threshold: float) -> Network:
    """One network from all parts, as effects on the change in expression."""
    pairs = Pairs.join([found for found, _ in parts])
    own = pairs.source == pairs.target
    diagonal = np.full((len(pairs.effect), n_genes), -1.0)
    diagonal[:, pairs.target[own]] += pairs.effect[:, own]
    order = np.argsort(pair_codes(pairs.source, pairs.target))
    pairs = pairs.take(order[~own[order]])

    # When two genes covary is better known than which of them leads, so each pair shares its reverse's evidence.
    codes, reverse = pair_codes(pairs.source, pairs.target), pair_codes(pairs.target, pairs.source)
    found = np.minimum(np.searchsorted(codes, reverse), len(codes) - 1)
    partner = np.where(codes[found] == reverse, found, np.arange(len(codes)))
    evidence = gaussian_filter1d(pairs.evidence + pairs.evidence[:, partner], 1, axis=0)
    peak = pairs.strength.max(axis=0)
    supported = (peak > threshold) & (pairs.strength > FADED * peak)
    return Network(
        source=pairs.source,
        target=pairs.target,
        weight=pairs.effect,
        score=pairs.strength + HINT * np.abs(evidence),
        pooled_score=pairs.pooled + PMIX * pairs.strength.mean(axis=0),
        supported=supported,
        called=supported,
        diagonal=diagonal,
    )


PMIX = 0.5
