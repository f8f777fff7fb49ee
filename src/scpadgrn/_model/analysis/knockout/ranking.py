"""Regulators' effects on a gene set, and how sure their order is."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from .experiment import COVERAGE, Experiment, Z

N_DRAWS = 1000
COHERENCE = 0.7
"""An effect's error over its shifts' mean error: 1 would have them all err together. Set as the model's error is."""


class Effects(NamedTuple):
    """Regulators × later times: means over the set's genes."""

    size: np.ndarray
    """Of the absolute shifts."""
    shift: np.ndarray
    error: np.ndarray
    """The standard error of `size`."""


def effects(experiment: Experiment, regulators: np.ndarray, perturbations: np.ndarray, members: np.ndarray) -> Effects:
    """Regulators are positions, or −1 if not modelled. Their own shifts are left out, as no effect on the set."""
    found = np.zeros((3, len(regulators), len(experiment.least)))
    for runs, (shift, below, above) in experiment.in_turn(regulators, perturbations):
        counted = np.maximum(members.sum() - np.append(members, False)[regulators[runs]], 1)[:, None]
        error = COHERENCE * np.maximum(below, above) / Z
        found[:, runs] = [part @ members / counted for part in (np.abs(shift), shift, error)]
    return Effects(*found)


def varied(size: np.ndarray, error: np.ndarray) -> np.ndarray:
    """An effect is never negative, so it falls by the factor by which the same error would raise it."""
    higher = size + np.abs(error)
    return np.where(error >= 0, higher, size**2 / (higher + 1e-30))


def rank_intervals(size: np.ndarray, error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best and the worst rank, from 1, as the effects vary by their errors. The largest comes first."""
    draws = varied(size, error * np.random.default_rng(0).standard_normal((N_DRAWS, len(size))))
    ranks, tail = 1 + np.arange(len(size)), (1 - COVERAGE) / 2
    best = np.quantile(stats.rankdata(-draws, "min", axis=1), tail, axis=0, method="lower")
    worst = np.quantile(stats.rankdata(-draws, "max", axis=1), 1 - tail, axis=0, method="higher")
    return np.minimum(best, ranks).astype(int), np.maximum(worst, ranks).astype(int)
