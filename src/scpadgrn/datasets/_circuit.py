"""The random gene circuit behind `simulate_cells`: who regulates whom, and how fast each gene responds."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

DURATION = 5.0  # of a whole time course, in mean lifetimes of a transcript
SWITCH_GENES = 2


@dataclass(frozen=True)
class Circuit:
    networks: list[sparse.csr_matrix]  # W for each interval, targets in rows
    durations: np.ndarray  # of each interval
    rate: np.ndarray  # genes x 1: of a transcript's decay
    protein_rate: np.ndarray  # genes x 1: of a protein's decay
    start: np.ndarray  # genes x 1: the mean state at the first time
    silenced: np.ndarray  # times x genes: held at zero


def random_circuit(
    n_regulators: int,
    times: np.ndarray,
    silenced: np.ndarray,
    rewired: np.ndarray,
    *,
    n_changed: int,
    branching: bool,
    rng: np.random.Generator,
) -> Circuit:
    """The draws depend on the sizes and `branching` alone, so the other options give variants of one circuit."""
    n_genes = silenced.shape[1]
    rate = rng.uniform(0.6, 1.4, (n_genes, 1)).astype(np.float32)
    start = rng.uniform(0.1, 1.9, (n_genes, 1)).astype(np.float32)
    reserved = SWITCH_GENES if branching else 0
    rate[:reserved] = start[:reserved] = 1  # the switch starts in balance
    switch = _switch(n_genes, rng) if branching else sparse.csr_matrix((n_genes, n_genes), dtype=np.float32)

    targets, sources = _edges_with_spares(n_genes - reserved, n_regulators - reserved, rng) + reserved
    weights = _weights(targets.shape, rng)
    slots = np.arange(targets.shape[1])
    if not 0 <= n_changed <= len(slots):
        raise ValueError(f"n_changed must be between 0 and the {len(slots)} random edges, not {n_changed}.")

    def network(late: bool) -> sparse.csr_matrix:
        spare = (slots >= len(slots) - n_changed) ^ (late & (slots < len(slots) / 3))
        chosen = spare.astype(int), slots
        return switch + sparse.csr_matrix((weights[chosen], (targets[chosen], sources[chosen])), shape=switch.shape)

    durations = DURATION * np.diff(times) / np.ptp(times)
    protein_rate = rng.uniform(0.8, 2.5, (n_genes, 1)).astype(np.float32)
    return Circuit([network(late) for late in rewired], durations, rate, protein_rate, start, silenced)


def _edges_with_spares(n_genes: int, n_regulators: int, rng: np.random.Generator) -> np.ndarray:
    """(target, source) x (edge, its replacement) x edges: distinct pairs without self-loops, two edges a gene."""
    n_pairs = n_regulators * (n_genes - 1)
    pairs = rng.choice(n_pairs, (2, min(2 * n_genes, n_pairs // 2)), replace=False)
    sources, others = np.divmod(pairs, n_genes - 1)
    return np.stack([others + (others >= sources), sources])


def _switch(n_genes: int, rng: np.random.Generator) -> sparse.csr_matrix:
    """The first two genes repress each other, and between them drive a third of the rest."""
    driven = rng.choice(np.arange(SWITCH_GENES, n_genes), n_genes // 3, replace=False)
    weights = np.r_[-2.5, -2.5, _weights(driven.shape, rng)]
    pairs = np.r_[0, 1, driven], np.r_[1, 0, np.arange(len(driven)) % SWITCH_GENES]
    return sparse.csr_matrix((weights, pairs), shape=(n_genes, n_genes), dtype=np.float32)


def _weights(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return (rng.uniform(0.6, 1.4, shape) * rng.choice([1, -1], shape, p=[0.6, 0.4])).astype(np.float32)
