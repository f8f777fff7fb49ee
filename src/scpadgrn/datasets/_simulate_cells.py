"""Single-cell time courses from a known network."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix, vstack

from ._circuit import SWITCH_GENES, Circuit, random_circuit

BLOCK_VALUES = 2**18  # cells are simulated in blocks that fit the processor's cache


def simulate_cells(
    *,
    n_genes: int = 30,
    n_regulators: int | None = None,
    n_cells: int | Sequence[int] = 200,
    times: Sequence[float] = (0, 1, 2, 3, 4, 5),
    branching: bool = False,
    rewire_at: float | None = None,
    knockout: str | Sequence[str] = (),
    knockout_at: float | None = None,
    n_changed: int = 0,
    mean_count: float = 20.0,
    sparse: bool = False,
    rng: int | np.random.Generator | None = 0,
    cell_rng: int | np.random.Generator | None = None,
) -> AnnData:
    """Simulate a single-cell time course from a random signed network.

    A gene has two regulators on average. Its transcription is a saturating function of their weighted sum, and its
    transcripts decay and fluctuate. Cells start away from the steady state, and each is measured once, as Poisson
    counts at its own sequencing depth.

    Parameters
    ----------
    n_genes
        Number of genes, named ``G0``, ``G1``, ...
    n_regulators
        Only the first `n_regulators` genes have targets. By default any gene may.
    n_cells
        Cells at each time: one number, or one for each time.
    times
        Increasing sampling times, in any unit: the whole course lasts five lifetimes of a transcript.
    branching
        Make ``G0`` and ``G1`` a toggle switch that drives a third of the genes, so that cells take one of two fates.
    rewire_at
        One of the inner `times`, at which a third of the edges is replaced.
    knockout
        Genes to hold at zero.
    knockout_at
        One of `times`, from which they are held at zero. By default the first.
    n_changed
        Replace this many edges by new ones, to make a second condition with known differences.
    mean_count
        Mean count of a gene in a cell. At 0.12, about a tenth of the counts are non-zero.
    sparse
        Return CSR matrices, without ever holding the dense ones.
    rng
        Seed or generator. Calls with the same seed, `n_genes`, `n_regulators` and `branching` share their network. If
        they differ only in `knockout`, they share their cells too, so the difference is the knock-out's true effect.
    cell_rng
        Seed or generator for other cells from the same network.

    Returns
    -------
    Cells × genes, with

    ``.X``
        ``log1p(counts / size_factor)``, as float32.
    ``.layers["counts"]``
        The counts.
    ``.obs["time"]``, ``.obs["size_factor"]``
        Sampling time and true relative depth.
    ``.obs["dpt_pseudotime"]``
        A stand-in for diffusion pseudotime: the sampling time plus noise, scaled from 0 to 1.
    ``.obs["branch"]``
        With `branching`, the fate (``"A"`` or ``"B"``) that the cell would have had at the last time.
    ``.var["regulator"]``
        Whether the gene may have targets.
    ``.varp["reference_0"]``, ``.varp["reference_1"]``, ...
        The true signed network of each interval, as CSR with targets in rows.
    ``.varp["reference"]``, ``.uns["reference"]``
        Their mean, as a matrix and as a table with ``source``, ``target`` and ``weight``.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> adata.shape, len(adata.uns["reference"])
    ((1200, 30), 60)
    >>> mutant = spg.datasets.simulate_cells(knockout="G3", knockout_at=2)
    >>> float(mutant[mutant.obs["time"] >= 2, "G3"].X.max())
    0.0
    """
    grid = np.asarray(times, dtype=float)
    sizes = np.full(grid.shape, n_cells) if np.ndim(n_cells) == 0 else np.asarray(n_cells)
    n_regulators = n_genes if n_regulators is None else n_regulators
    _check_design(n_genes, n_regulators, grid, sizes, branching, mean_count)
    genes = pd.Index([f"G{i}" for i in range(n_genes)])
    rewired = grid[:-1] >= _time_among(grid[1:-1], rewire_at, "rewire_at", default=np.inf)
    held = grid >= _time_among(grid, knockout_at, "knockout_at", default=grid[0])
    silenced = np.outer(held, _knocked_out(genes, knockout))

    network_rng, own_cell_rng = np.random.default_rng(rng).spawn(2)
    level = network_rng.lognormal(0, 0.5, n_genes)
    level *= mean_count / level.mean()
    circuit = random_circuit(
        n_regulators, grid, silenced, rewired, n_changed=n_changed, branching=branching, rng=network_rng
    )
    obs_rng, state_rng, count_rng = np.random.default_rng(own_cell_rng if cell_rng is None else cell_rng).spawn(3)
    obs = _cell_table(grid, sizes, obs_rng)
    depth = obs["size_factor"].to_numpy()

    blocks, fates = [], []
    for cells, state, fate in _sample(circuit, sizes, branching, state_rng):
        blocks.append(csr_matrix(count_rng.poisson(state.T * level * depth[cells, None]).astype(np.int32)))
        fates.append(fate)
    counts = vstack(blocks, format="csr")
    del blocks
    x = counts.astype(np.float32)
    x.data = np.log1p(x.data / np.repeat(depth, np.diff(x.indptr)))
    if branching:
        obs["branch"] = pd.Categorical.from_codes(np.concatenate(fates), ["A", "B"])

    pooled = (sum(circuit.networks[1:], circuit.networks[0]) / len(rewired)).astype(np.float32)
    edges = pooled.tocoo()
    return AnnData(
        x if sparse else x.toarray(),
        obs=obs,
        var=pd.DataFrame({"regulator": np.arange(n_genes) < n_regulators}, index=genes),
        layers={"counts": counts if sparse else counts.toarray()},
        varp={"reference": pooled} | {f"reference_{t}": network for t, network in enumerate(circuit.networks)},
        uns={"reference": pd.DataFrame({"source": genes[edges.col], "target": genes[edges.row], "weight": edges.data})},
    )


def _sample(
    circuit: Circuit, sizes: np.ndarray, branching: bool, rng: np.random.Generator
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Blocks of independent cells: their rows, their state when sampled, and whether the switch ends on fate B."""
    block = max(1, BLOCK_VALUES // len(circuit.start))
    for t, end in enumerate(np.cumsum(sizes)):
        for first in range(end - sizes[t], end, block):
            n_cells = min(block, end - first)
            state = circuit.advance(circuit.first_cells(n_cells, rng), 0, t, rng)
            final = circuit.advance(state, t, len(sizes) - 1, rng) if branching else state
            yield slice(first, first + n_cells), state, (final[1] > final[0]).astype(np.int8)


def _cell_table(times: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    time = np.repeat(times, sizes)
    progress = rng.normal(time, 0.15 * np.ptp(times))
    columns = {
        "time": time,
        "dpt_pseudotime": (progress - progress.min()) / np.ptp(progress),
        "size_factor": rng.gamma(10, 0.1, len(time)).astype(np.float32),
    }
    return pd.DataFrame(columns, index=[f"cell{i}" for i in range(len(time))])


def _check_design(
    n_genes: int, n_regulators: int, times: np.ndarray, sizes: np.ndarray, branching: bool, mean_count: float
) -> None:
    reserved = SWITCH_GENES if branching else 0
    if n_genes < reserved + 3:
        raise ValueError(f"n_genes must be at least {reserved + 3}, not {n_genes}.")
    if not reserved < n_regulators <= n_genes:
        raise ValueError(f"n_regulators must be between {reserved + 1} and n_genes={n_genes}, not {n_regulators}.")
    if times.ndim != 1 or times.size < 2 or not np.isfinite(times).all() or (np.diff(times) <= 0).any():
        raise ValueError(f"times must list two or more finite, increasing numbers, not {times.tolist()}.")
    if sizes.shape != times.shape or sizes.dtype.kind != "i" or (sizes < 1).any():
        raise ValueError(f"n_cells must be a positive integer, or one for each of {times.size} times, not {sizes}.")
    if not 0 < mean_count < np.inf:
        raise ValueError(f"mean_count must be positive and finite, not {mean_count}.")


def _time_among(allowed: np.ndarray, time: float | None, name: str, *, default: float) -> float:
    if time is not None and time not in allowed:
        raise ValueError(f"{name} must be one of the times {allowed.tolist()}, not {time!r}.")
    return default if time is None else time


def _knocked_out(genes: pd.Index, knockout: str | Sequence[str]) -> np.ndarray:
    names = [knockout] if isinstance(knockout, str) else list(knockout)
    if unknown := [name for name in names if name not in genes]:
        raise KeyError(f"Cannot knock out {unknown}: the genes are named {genes[0]} to {genes[-1]}.")
    return genes.isin(names)
