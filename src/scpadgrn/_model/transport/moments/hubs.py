"""The directions, in the space of the factors, that belong to a regulator.

Each is a graded projection, factors × factors, and free of any choice of rotation, so that one cell more or less
changes little.
"""

import numpy as np

from ..settings import Settings

MAX_STARTS = 100
"""The regulators, with the largest loadings, from which to look for regulons."""
N_STEPS = 8


def led_by_regulator(correlations: np.ndarray, n_regulators: int, settings: Settings) -> np.ndarray:
    """Those that one regulator follows far best, given the genes × factors `correlations`."""
    explained = np.square(correlations).sum(axis=1)
    signal = explained / np.maximum(1 - explained, 0.05)
    lead = signal[:n_regulators] / (np.partition(signal, -3)[-3] + 1e-12)
    grade = np.interp(lead, settings.lead, (0, 1)) * np.interp(explained[:n_regulators], *settings.explained)
    return _projection(correlations[:n_regulators], grade)


def regulons(basis: np.ndarray, regulators: np.ndarray, sizes: np.ndarray, settings: Settings) -> np.ndarray:
    """Those that leave most genes alone, by projection pursuit from each regulator.

    `basis` and `regulators` are loadings that were divided by the factors' `sizes`. Each step is one of FastICA
    (Hyvärinen 1999), damped.
    """
    damping = sizes / np.sqrt(sizes**2 + 0.1 * np.mean(sizes**2))  # the weakest components are mostly noise
    points, starts = basis * damping, regulators * damping
    points /= np.sqrt(np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)
    directions = starts[np.argsort(-np.linalg.norm(starts, axis=1), kind="stable")[:MAX_STARTS]].T
    regress = np.linalg.pinv(points)
    for _ in range(N_STEPS):
        found = _standardised(points @ directions)
        directions = regress @ (found - 0.87 * np.tanh(1.5 * found))
    grade = np.interp(np.abs(_standardised(points @ directions)).mean(axis=0), settings.sparsity, (1, 0))
    return _projection(directions.T * damping, grade)


def _standardised(columns: np.ndarray) -> np.ndarray:
    return columns / (np.sqrt(np.square(columns).mean(axis=0)) + 1e-12)


def _projection(rows: np.ndarray, grade: np.ndarray) -> np.ndarray:
    """On each row to the degree of its grade, and to no greater degree however many coincide."""
    rows, grade = rows[grade > 0], grade[grade > 0]
    rows = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)
    overlap = ((rows @ rows.T) ** 4).sum(axis=1)
    values, vectors = np.linalg.eigh((rows.T * (grade / np.maximum(overlap, 1))) @ rows)
    return (vectors * np.minimum(values, 1)) @ vectors.T
