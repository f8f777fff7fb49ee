"""Each time point's means and covariances: all that the fit needs to know of the cells."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._log import progress
from ..._parallel import Map
from ..course import TimeCourse

MAX_CELLS = 20_000
"""Cells used at each time. Beyond this the sampling error is well under the smallest effect that is fitted."""
BATCH_VALUES = 2**25


@dataclass(frozen=True)
class Moments:
    """Sample moments, with no correction for degrees of freedom."""

    counts: np.ndarray
    """The number of cells at each time."""
    means: np.ndarray
    """Times × genes."""
    variances: np.ndarray
    """Times × genes."""
    covariances: np.ndarray
    """Times × genes × regulators, in single precision."""
    regulators: np.ndarray
    """The regulators' positions among the genes, increasing."""


def spread(items: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` items, evenly spaced. Cells are ordered by pseudotime, so they cover its whole range."""
    return items if len(items) <= limit else items[((np.arange(limit) + 0.5) * len(items) / limit).astype(int)]


def measure(course: TimeCourse, cells: list[np.ndarray], probes: np.ndarray, pool: Map) -> tuple[Moments, np.ndarray]:
    """The moments of these cells of each time, and the cells × `probes` values of a few genes, in one pass."""
    regulators, n_genes = np.flatnonzero(course.regulators), len(course.genes)
    step = max(2048, BATCH_VALUES // n_genes)
    batches = [(t, group[i : i + step]) for t, group in enumerate(cells) for i in range(0, len(group), step)]
    sums = np.zeros((len(cells), 2, n_genes))
    products = np.zeros((len(cells), n_genes, len(regulators)), np.float32)
    values = []
    results = pool(partial(_read_batch, course, regulators, probes), batches)
    for (t, _), (powers, product, probed) in zip(batches, progress(results, "Reading", len(batches)), strict=True):
        sums[t] += powers
        products[t] += product
        values.append(probed)
    counts = np.array([len(group) for group in cells])
    return _normalise(counts, course.means, sums, products, regulators), np.vstack(values)


def of_values(values: np.ndarray, counts: np.ndarray, regulators: np.ndarray) -> Moments:
    """The moments of cells × genes in memory, with `counts` cells of each time in turn."""
    groups = np.split(values, np.cumsum(counts)[:-1])
    centres = np.array([group.mean(axis=0, dtype=float) for group in groups])
    parts = [_accumulate(group - centre, regulators) for group, centre in zip(groups, np.float32(centres), strict=True)]
    sums, products = map(np.array, zip(*parts, strict=True))
    return _normalise(counts, centres, sums, products, regulators)


def _read_batch(
    course: TimeCourse, regulators: np.ndarray, probes: np.ndarray, batch: tuple[int, np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    block = course.take(batch[1])
    probed = block[:, probes]
    block -= np.float32(course.means[batch[0]])
    return *_accumulate(block, regulators), probed


def _accumulate(block: np.ndarray, regulators: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    powers = np.array([block.sum(axis=0), np.einsum("ij,ij->j", block, block)], float)
    # Given the same array twice, BLAS computes only half of the product.
    return powers, block.T @ (block if len(regulators) == block.shape[1] else block.take(regulators, axis=1))


def _normalise(
    counts: np.ndarray, centres: np.ndarray, sums: np.ndarray, products: np.ndarray, regulators: np.ndarray
) -> Moments:
    """From sums taken about `centres`, which lie near the means so that single precision suffices."""
    offsets, squares = sums[:, 0] / counts[:, None], sums[:, 1] / counts[:, None]
    for product, count, offset in zip(products, counts, np.float32(offsets), strict=True):
        product /= np.float32(count)
        product -= np.outer(offset, offset[regulators])
    return Moments(counts, np.float32(centres) + offsets, np.maximum(squares - offsets**2, 0), products, regulators)
