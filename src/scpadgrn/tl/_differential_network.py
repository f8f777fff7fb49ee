"""The edges that differ between intervals."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._data.edge_table import Edges
from .._data.gene_sets import Genes
from .._data.options import writable
from .._data.store import write_result
from .._data.subnetwork import read_subnetwork
from .._docs import documented
from .._log import logger
from .._model.analysis.changes import CHANGES, changes
from ..get import intervals
from ._sets import tidy


@documented
def differential_network(
    adata: AnnData,
    genes: Genes | None = None,
    *,
    reference: Edges | None = None,
    gene_symbols: str | None = None,
    key: str = "dgrn",
    copy: bool = False,
) -> AnnData | None:
    """List the edges around some genes that change over time.

    An edge is `"exclusive"` to an interval if it is called in no other, which is the paper's differential network.
    Compared with the interval before, it is `"gained"`, `"lost"` or `"reversed"` in sign.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.infer_network`, with at least three time points.
    genes
        Keep the edges into or out of these genes: names, or a boolean mask over `var`. By default, all edges.
    reference
        Known edges, as a table of `source` and `target` or its path. An edge is confirmed if it is listed in the
        same direction, whatever its sign.
    %(gene_symbols)s
    %(key)s
    %(copy)s

    Returns
    -------
    `None`, or the copy, with

    ``.uns[key]["differential_network"]``
        The two tables of :func:`scpadgrn.get.differential_network`, and the given genes.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells(rewire_at=2)
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.differential_network(adata, ["G0", "G1"], reference=adata.uns["reference"])
    >>> spg.get.differential_network(adata, counts=True)["change"].unique().tolist()
    ['exclusive', 'gained', 'lost', 'reversed']
    """
    adata = writable(adata, copy)
    net = read_subnetwork(adata, key, genes, neighbors=True, reference=reference, gene_symbols=gene_symbols)
    times = intervals(adata, key=key)
    if len(times) < 2:
        raise ValueError("Edges cannot change over 1 interval: this needs a fit on at least 3 time points.")
    if not net.called.any():
        logger.warning("No called edge touches these genes, so none changes. tl.call_edges can call more edges.")

    changed = changes(net.called, net.weight)
    change, interval, pair = np.nonzero(changed)
    seen = interval - (change == CHANGES.index("lost"))  # a lost edge is described as it last was
    edges = times.iloc[interval].assign(
        source=net.genes[net.source[pair]],
        target=net.genes[net.target[pair]],
        weight=net.weight[seen, pair],
        score=net.score[seen, pair],
    )
    edges.insert(0, "change", np.array(CHANGES, object)[change])
    columns = {"n_edges": changed.sum(axis=2)}
    if reference is not None:
        edges["confirmed"] = net.confirmed[pair]
        columns |= {"n_confirmed": (changed & net.confirmed).sum(axis=2), "expected": changed @ net.chance}

    counts = tidy(pd.DataFrame({"change": CHANGES}), times, columns)
    tables = {
        "edges": edges.iloc[np.lexsort([-edges["score"], interval, change])].reset_index(drop=True),
        "counts": counts.query("change == 'exclusive' or interval > 0").reset_index(drop=True),
    }
    write_result(adata, key, "differential_network", tables, {"genes": net.genes[net.chosen]})
    return adata if copy else None
