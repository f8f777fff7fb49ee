"""The called network, as files for other programs."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .._data.activity import has_activity
from .._data.gene_sets import display_names
from .._data.store import read_fit
from .._data.subnetwork import check_interval
from .._docs import documented
from .._model.network import SURE
from ._formats import ENDS, FORMATS


@documented
def write_network(
    adata: AnnData,
    path: str | PathLike,
    *,
    interval: int | None = None,
    pooled: bool = False,
    gene_symbols: str | None = None,
    key: str = "dgrn",
) -> None:
    """Write the called edges to a file, with the columns of :func:`scpadgrn.get.edges` and their `interaction`.

    By default a pair has one edge for each interval in which it is called. If the fit has directions, `orientation`
    says whether each is ``"sure"`` or ``"unsure"``. Graph files have a node for every modelled gene, with its `role`,
    its `expression` and, after :func:`scpadgrn.tl.regulator_activity`, its `activity`.

    Parameters
    ----------
    %(adata)s
    path
        Its suffix sets the format: ``.graphml``; ``.cyjs`` or ``.json`` for Cytoscape; ``.csv`` or ``.tsv`` for a
        table; ``.gmt`` for gene sets such as ``SOX2(+)`` and ``SOX2(-)``, a regulator's activated and repressed
        targets. In the last two, text that a spreadsheet would take for a formula gets a leading space, which
        :func:`read_edges` and :func:`read_gmt` remove.
    interval
        Write this interval alone, counted from 0.
    pooled
        Write one edge for each pair, over all intervals.
    %(gene_symbols)s
    %(key)s

    Returns
    -------
    `None`. A file at `path` is replaced.

    Examples
    --------
    >>> import tempfile
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     spg.io.write_network(adata, f"{folder}/network.graphml", pooled=True)
    """
    path = Path(path)
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"Cannot tell the format of {path.name!r}. End the name with one of {', '.join(FORMATS)}.")
    if pooled and interval is not None:
        raise ValueError("Pass either `interval` or `pooled`, not both.")
    edges = get.edges(adata, pooled=pooled, key=key)
    if interval is not None:
        check_interval(interval, len(get.intervals(adata, key=key)))
        edges = edges[edges["interval"] == interval]
    nodes = _nodes(adata, key, edges, -1 if interval is None else interval + 1)
    nodes.insert(0, "name", display_names(adata, nodes.index, gene_symbols))
    edges = edges.assign(
        **{end: nodes["name"].to_numpy()[nodes.index.get_indexer(edges[end])] for end in ENDS},
        interaction=np.where(edges["weight"] > 0, "activation", np.where(edges["weight"] < 0, "repression", "unknown")),
    )
    if "direction" in edges:
        edges["orientation"] = np.where(edges["direction"] >= SURE, "sure", "unsure")
    path.write_text(FORMATS[path.suffix.lower()](nodes, edges), encoding="utf-8", newline="")


def _nodes(adata: AnnData, key: str, edges: pd.DataFrame, end: int) -> pd.DataFrame:
    """Each gene's role among these edges, and its levels: at the time point `end`, and at each."""
    fit = read_fit(adata, key)
    role = np.select([fit.genes.isin(edges[name]) for name in ENDS], ["regulator", "target"], "unconnected")
    means = [clusters @ sizes / sizes.sum() for clusters, sizes in zip(fit.clusters, fit.cluster_sizes, strict=True)]
    levels = {"expression": np.array(means)}
    if has_activity(adata, key):
        table = get.regulator_activity(adata, key=key)
        levels["activity"] = np.full((len(fit.labels), len(fit.genes)), np.nan)
        times = np.arange(len(table)) % len(fit.labels)
        levels["activity"][times, fit.genes.get_indexer(table["regulator"])] = table["activity"]
    columns = {"role": role} | {name: values[end] for name, values in levels.items()}
    for name, values in levels.items():
        columns |= {f"{name} at {label}": row for label, row in zip(fit.labels, values, strict=True)}
    return pd.DataFrame(columns, fit.genes)
