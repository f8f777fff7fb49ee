"""The predicted effects of knock-outs."""

import pandas as pd
from anndata import AnnData

from .._data.store import read_result
from ._tables import read_table


def knockout(adata: AnnData, *, by_time: bool = False, key: str = "dgrn") -> pd.DataFrame:
    """The last knock-out's shifts or, if it had a `gene_set`, its ranking of regulators.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.knockout`.
    by_time
        Give a ranking's `effect` and `shift` at each later `time`, instead of their means. Shifts are always by time.
    key
        The key of the fit.

    Returns
    -------
    A table in the units of the fitted data, with the parameters in `attrs`. Shifts have a row for each modelled `gene`
    and each `time` after the start:

    `baseline`, `predicted`
        The model's mean expression without the knock-out, and with it.
    `shift`
        `predicted` − `baseline`.
    `held`
        Whether the gene was knocked out.

    A ranking has a row for each `regulator`, by `rank` from 1:

    `in_set`
        Whether the regulator is in the set. Its own shift never counts.
    `effect`
        The mean absolute shift of the set's genes over the later times, which decides the rank.
    `shift`
        Their mean signed shift: negative if the knock-out lowers the set.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.knockout(adata, "G3")
    >>> list(spg.get.knockout(adata))
    ['gene', 'time', 'shift', 'baseline', 'predicted', 'held']
    """
    ranked = "ranking" in read_result(adata, key, "knockout")[0]
    return read_table(adata, key, "knockout", "ranking" if ranked and not by_time else "by_time")
