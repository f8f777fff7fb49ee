"""Sums over a batch of cells × genes, in single precision."""

import numpy as np

from ...._solver.jit import kernel, span

SPARSE_SHARE, SPARSE_GENES = 0.25, 500
"""With fewer non-zero values and more genes than these, skipping the zeros beats BLAS."""
CELLS, GENES = 512, 256
"""A tile of this size stays in the processor's cache."""


def gram(x: np.ndarray) -> np.ndarray:
    """xᵀ x, of which only half is computed."""
    if x.shape[1] < SPARSE_GENES or np.mean(x[:: 1 + len(x) // 50] != 0) > SPARSE_SHARE:
        return x.T @ x
    product = np.zeros((x.shape[1],) * 2, np.float32)
    _add_lower_triangle(x, product)
    return np.tril(product) + np.tril(product, -1).T


@kernel
def centre(x: np.ndarray, centres: np.ndarray, means: np.ndarray, sums: np.ndarray) -> None:
    """Subtract `centres` in place. Add to `sums` what is left of each gene, and its fourth powers about `means`."""
    for cell in range(len(x)):
        for j in span(0, x.shape[1]):
            square = (x[cell, j] - means[j]) ** 2
            x[cell, j] -= centres[j]
            sums[0, j] += x[cell, j]
            sums[1, j] += square * square


@kernel
def _add_lower_triangle(x: np.ndarray, product: np.ndarray) -> None:
    """Each non-zero value of a gene adds a multiple of its cell's row to that gene's row, four cells at a time."""
    n_genes = x.shape[1]
    tile, counts = np.zeros((CELLS, GENES), np.float32), np.empty(n_genes, np.uint64)
    cells, values = np.zeros((n_genes, CELLS + 4), np.uint16), np.empty((n_genes, CELLS + 4), np.float32)
    for first in range(0, len(x), CELLS):
        size = min(CELLS, len(x) - first)
        for left in range(0, n_genes, 16):
            for i in range(left, min(left + 16, n_genes)):
                counts[i] = 0
            for cell in range(size):
                for i in span(left, min(left + 16, n_genes)):  # no branch: it could not be predicted
                    cells[i, counts[i]], values[i, counts[i]] = cell, x[first + cell, i]
                    counts[i] += np.uint64(x[first + cell, i] != 0)
        for i in range(n_genes):
            for k in span(counts[i], counts[i] + 4):
                values[i, k] = 0
        for left in range(0, n_genes, GENES):
            width = min(GENES, n_genes - left)
            for cell in range(size):
                row = x[first + cell, left:]
                for j in span(0, width):
                    tile[cell, j] = row[j]
            for i in range(left, n_genes):
                total = product[i, left:]
                for k in range(0, np.int64(counts[i]), 4):
                    a, b, c, d = cells[i, k], cells[i, k + 1], cells[i, k + 2], cells[i, k + 3]
                    u, v, w, z = values[i, k], values[i, k + 1], values[i, k + 2], values[i, k + 3]
                    for j in span(0, width):
                        total[j] += u * tile[a, j] + v * tile[b, j] + w * tile[c, j] + z * tile[d, j]
