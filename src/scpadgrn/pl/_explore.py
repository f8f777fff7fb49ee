"""The network as an interactive page."""

import json
from base64 import b64encode
from html import escape
from importlib.resources import files
from os import PathLike
from string import Template

import numpy as np
from anndata import AnnData

from ..get._drawing import Edges, Genes, Subnetwork, read_subnetwork
from . import _style as style
from ._layout import layout
from ._media import Media
from ._network import interval_titles, marked_genes, pinned_genes
from ._select import strongest

OVERVIEW = 150  # genes on show before a search
ASSETS = {"library": "cytoscape.min.js", "script": "explore.js", "style": "explore.css"}


def explore(
    adata: AnnData,
    path: str | PathLike | None = None,
    *,
    genes: Genes | None = None,
    neighbors: bool = False,
    highlight: Genes | None = None,
    reference: Edges | None = None,
    max_edges: int = 10_000,
    gene_symbols: str | None = None,
    key: str = "dgrn",
) -> Media:
    """Make a page for exploring the network, with a time slider, gene search, a score filter and edges' histories.

    It is one HTML file that needs no connection. It opens on the strongest edges, and a search shows a gene's own.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.infer_network`.
    path
        An ``.html`` file to write.
    genes, neighbors, highlight, reference
        As in :func:`network`.
    max_edges
        The most edges of each interval that the page holds, by score.
    gene_symbols
        The column of `var` that names and labels the genes.
    key
        The key of the fit.

    Returns
    -------
    The page. A notebook shows it inline, and its `save` method writes it.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.pl.explore(adata)
    Media(suffix='.html')
    """
    net = read_subnetwork(adata, key, genes, neighbors=neighbors, reference=reference, gene_symbols=gene_symbols)
    held = strongest(net.source, net.target, net.score, net.called, max_edges, OVERVIEW).sum(axis=0) > 0
    data = _packed(net.keep(held)) | {
        "names": net.names.tolist(),
        "marked": marked_genes(adata, net, highlight, neighbors, gene_symbols).tolist(),
        "intervals": interval_titles(adata, key),
        "totals": net.called.sum(axis=1).tolist(),
        "heldAll": bool(held.all()),
        "colours": {
            name.lower(): getattr(style, name)
            for name in ("ACTIVATION", "REPRESSION", "CONFIRMED", "ACCENT", "NEUTRAL")
        },
    }
    folder = files(__package__) / "assets"
    parts = {part: (folder / name).read_text("utf-8") for part, name in ASSETS.items()}
    # No name can end the script element, since no "<" is left in it.
    page = Template((folder / "explore.html").read_text("utf-8")).substitute(
        parts, data=json.dumps(data).replace("<", r"\u003c")
    )
    frame = '<iframe title="Network" sandbox="allow-scripts" style="width:100%;height:680px;border:0"'
    media = Media(".html", page.encode(), f'{frame} srcdoc="{escape(page)}"></iframe>')
    if path is not None:
        media.save(path)
    return media


def _packed(net: Subnetwork) -> dict[str, object]:
    """The pairs as base64 arrays, intervals first, and the places of the genes in the overview."""
    overview = strongest(net.source, net.target, net.score, net.called, None, OVERVIEW)
    drawn = net.keep(np.flatnonzero(overview.any(axis=0)))
    genes = np.union1d([drawn.source, drawn.target], np.flatnonzero(pinned_genes(net)))
    xy = layout(len(genes), np.searchsorted(genes, [drawn.source, drawn.target]), np.abs(drawn.weight).max(axis=0))
    arrays = {
        "source": net.source.astype("<i4"),
        "target": net.target.astype("<i4"),
        "weight": net.weight.astype("<f4"),
        "score": net.score.astype("<f4"),
        "called": net.called,
        "confirmed": net.confirmed,
        "overview": overview,
    }
    places = dict(zip(genes.tolist(), xy.round(4).tolist(), strict=True))
    return {name: b64encode(array.tobytes()).decode() for name, array in arrays.items()} | {"places": places}
