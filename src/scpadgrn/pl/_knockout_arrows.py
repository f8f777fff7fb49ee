"""A knock-out as arrows on an embedding."""

import numpy as np
from anndata import AnnData
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .. import get
from .._docs import documented
from ..get._cell_shifts import arrows
from ..get._drawing import time_key
from . import _style as style
from ._knockout import describe

MAX_DOTS = 30_000
MAX_TIMES_IN_LEGEND = 12


@documented
def knockout_arrows(
    adata: AnnData,
    name: str | None = None,
    *,
    basis: str = "umap",
    n_arrows: int = 20,
    rng: int | np.random.Generator | None = 0,
    gene_symbols: str | None = None,
    key: str = "dgrn",
) -> Figure:
    """Draw where a knock-out would move the cells of an embedding, beside a randomised control on the same scale.

    An arrow points to the neighbouring cells that look most like the :func:`~scpadgrn.get.cell_shifts` there. The
    control gives each gene's shift a random sign: arrows no longer than its own say nothing.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.knockout`, with the cells and expression of the fit.
    name
        The name of a result. By default the latest.
    basis
        The embedding in `.obsm`, with or without its ``X_``.
    n_arrows
        The number of arrows along each side.
    rng
        Seed or generator for the control.
    %(gene_symbols)s
    %(key)s

    Returns
    -------
    The figure.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.knockout(adata, "G3")
    >>> adata.obsm["two_genes"] = adata.X[:, :2]
    >>> figure = spg.pl.knockout_arrows(adata, basis="two_genes")
    """
    cells, points, vectors = arrows(adata, name, basis, n_arrows, rng, key)
    title = describe(adata, get.knockout(adata, name, key=key).attrs, gene_symbols, key)
    dots, times = cells.sample(min(len(cells), MAX_DOTS), random_state=0), cells["time"].cat.categories
    colours = 0.55 + 0.45 * style.gradient(len(times))
    # Arrows keep their angles on the data's axes, and the long ones span about one square of the grid.
    square = np.maximum(np.ptp(cells[["x", "y"]].to_numpy(), axis=0), 1e-12) / n_arrows
    lengths = np.linalg.norm(vectors / square, axis=2)
    scale = max(np.quantile(lengths, 0.9, axis=1).max() / 1.1, lengths.max() / 2)

    figure, axes = style.panels(2, 4.4, 4.2)
    for ax, vector, heading in zip(axes, vectors, (title, "Control: the same shifts, with random signs"), strict=True):
        size = np.clip(12_000 / len(dots), 1.5, 30)
        ax.scatter(dots["x"], dots["y"], size, colours[dots["time"].cat.codes], linewidths=0, rasterized=True)
        if scale > 0:
            ax.quiver(*points.T, *vector.T, angles="xy", scale_units="xy", scale=scale, width=0.004, minlength=0.5)
            ax.update_datalim((points + vectors / scale).reshape(-1, 2))  # the tips, of both panels
        ax.set(xticks=[], yticks=[])
        label = basis.removeprefix("X_")
        style.label_axes(ax, x=f"{label} 1", y=f"{label} 2", title=heading if scale else f"{heading}\nno gene shifts")
    shown = np.unique(np.linspace(0, len(times) - 1, MAX_TIMES_IN_LEGEND).round().astype(int))
    handles = [
        Line2D([], [], ls="", marker="o", c=colours[t], label=style.plain(style.time_name(times[t]))) for t in shown
    ]
    style.side_legend(axes[1], handles, title=style.plain(time_key(adata, key)))
    return figure
