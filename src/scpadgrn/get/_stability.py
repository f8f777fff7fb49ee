"""Confidence from resampling."""

import pandas as pd
from anndata import AnnData

from .._docs import documented
from ._tables import read_table


@documented
def stability(adata: AnnData, *, changes: bool = False, key: str = "dgrn") -> pd.DataFrame:
    """How often the resamples call each edge, or show each change between intervals.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.stability`.
    changes
        List the fit's changes, as :func:`differential_network` names them, instead of edges.
    %(key)s

    Returns
    -------
    A table of `interval`, `source`, `target` and `confidence`, with the parameters in `attrs`. It has every edge
    that some resample calls, even if the fit does not, and interval −1 stands for any interval. With `changes` it
    has `change`, `start` and `end` too.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.stability(adata)
    >>> list(spg.get.stability(adata))
    ['interval', 'source', 'target', 'confidence']
    """
    return read_table(adata, key, "stability", "changes" if changes else "edges")
