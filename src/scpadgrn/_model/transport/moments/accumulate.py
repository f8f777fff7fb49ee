"""Read the moments, in one pass over the cells."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...._log import progress
from ...._parallel import Map
from ...course import TimeCourse
from . import Moments
from .products import centre, gram

BATCH_VALUES = 2**25


def accumulate(
    course: TimeCourse, cells: list[np.ndarray], probes: np.ndarray, pool: Map
) -> tuple[Iterator[Moments], np.ndarray]:
    """One pass over these cells of each time: the blocks, and the cells × `probes` values."""
    regulators, others = np.flatnonzero(course.regulators), np.flatnonzero(~course.regulators)
    n_blocks = max(1, -(-len(others) // _block_size(len(regulators), sum(map(len, cells)))))
    groups = [regulators, *np.array_split(others, n_blocks)]
    step = max(2048, BATCH_VALUES // len(course.genes))
    batches = [(t, group[i : i + step]) for t, group in enumerate(cells) for i in range(0, len(group), step)]

    # Sums about the means keep single precision accurate. A gene of small mean needs no centring, and stays sparse.
    centres = np.where(course.means**2 > course.variances / 2, course.means, 0).astype(np.float32)
    counts = np.array([len(group) for group in cells])
    offsets, fourth, values = np.zeros(course.means.shape), np.zeros(len(course.genes)), []
    widths = [len(regulators), *(len(regulators) + len(group) for group in groups[1:])]
    products = [np.zeros((len(cells), len(g), width), np.float32) for g, width in zip(groups, widths, strict=True)]
    results = progress(pool(partial(_read_batch, course, centres, groups, probes), batches), "Reading", len(batches))
    for (t, _), (sums, parts, probed) in zip(batches, results, strict=True):
        offsets[t] += sums[0] / counts[t]
        fourth += sums[1] / counts.sum()
        values.append(probed)
        for product, part in zip(products, parts, strict=True):
            product[t] += part
    return _blocks(groups, counts, centres, offsets, fourth, products), np.vstack(values)


def of_values(values: np.ndarray, n_regulators: int, counts: np.ndarray) -> Moments:
    """The moments of genes × cells in memory, with `counts` cells of each time in turn."""
    groups = np.split(values, np.cumsum(counts)[:-1], axis=1)
    means = np.array([group.mean(axis=1, dtype=float) for group in groups])
    centred = [group - mean[:, None] for group, mean in zip(groups, means.astype(np.float32), strict=True)]
    covariances = np.array([x @ x.T / x.shape[1] for x in centred])
    fourth = sum(np.square(x * x).sum(axis=1) for x in centred) / counts.sum()
    return Moments(np.arange(len(values)), n_regulators, counts, means, covariances, fourth, np.ones(len(values)))


def _block_size(n_regulators: int, n_cells: int) -> int:
    """More targets sharpen the coupling while cells outnumber genes. Half the regulators is the cheapest size."""
    return max(n_regulators // 2, min(max(n_cells // 6, 25), 500))


def _read_batch(
    course: TimeCourse, centres: np.ndarray, groups: list[np.ndarray], probes: np.ndarray, batch: tuple[int, np.ndarray]
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    (time, cells), sums = batch, np.zeros((2, len(course.genes)))
    values = course.take(cells)
    probed = values.take(probes, axis=1)
    centre(values, centres[time], course.means[time].astype(np.float32), sums)
    x = values if course.regulators.all() else values.take(groups[0], axis=1)
    others = (values.take(group, axis=1) for group in groups[1:])
    return sums, [gram(x), *(np.hstack([y.T @ x, gram(y)]) for y in others)], probed


def _blocks(
    groups: list[np.ndarray],
    counts: np.ndarray,
    centres: np.ndarray,
    offsets: np.ndarray,
    fourth: np.ndarray,
    products: list[np.ndarray],
) -> Iterator[Moments]:
    """Assemble each block only when it is asked for."""
    n = len(groups[0])
    for i, (others, rows) in enumerate(zip(groups[1:], products[1:], strict=True)):
        genes, square = np.concatenate([groups[0], others]), products[0]
        if len(others):
            square = np.block([[square, rows[:, :, :n].swapaxes(1, 2)], [rows]])
        shifts = offsets[:, genes].astype(np.float32)
        for covariance, count, offset in zip(square, counts.tolist(), shifts, strict=True):
            covariance /= count
            covariance -= np.outer(offset, offset)
            constant = covariance.diagonal() <= 1e-3 * offset**2  # in these cells; what is left is rounding
            covariance[constant] = covariance[:, constant] = 0
        yield Moments(
            genes, n, counts, (centres + offsets)[:, genes], square, fourth[genes], np.ones(len(genes)), n if i else 0
        )
