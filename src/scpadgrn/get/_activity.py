"""Regulators' activity over time, and their targets."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._data.activity import read_activity
from .._data.gene_sets import Genes, display_names, gene_mask
from .._data.store import kept_genes
from .._data.subnetwork import check_interval
from .._docs import documented
from .._model.analysis.activity import explained_change
from ._fit import intervals
from ._network import edges


@documented
def regulator_activity(
    adata: AnnData, targets: Genes | None = None, *, gene_symbols: str | None = None, key: str = "dgrn"
) -> pd.DataFrame:
    """Each regulator's mean activity at each time, and how much of its targets' change it accounts for.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.regulator_activity`. Without that, activity is computed here with its defaults.
    targets
        Rank the drivers of these genes: names, or a boolean mask over `var`. The columns from `share` on then count
        these targets alone, and regulators with none of them are left out.
    %(gene_symbols)s
    %(key)s

    Returns
    -------
    A table with a row for each `regulator` and `time`. The regulators that account for most over all times come first.

    `activity`, `low`, `high`
        The mean over the time's cells, in standard deviations, and its 95% confidence interval for these targets. The
        interval is taken between samples if the fit has a `sample_key` and the time several samples.
    `expression`
        The mean of the regulator's own transcript.
    `change`
        In activity, since the time before. NaN at the first time, like the next three.
    `share`
        From 0 to 1: the part of its targets' squared change since then that a common, signed shift accounts for.
    `explained`, `rank`
        The size of that part, which grows with the targets' number and weight, and its rank from 1 within the time.
        Regulators with no called target come after all others, here and in the order of the rows.
    `n_targets`, `n_called`
        The targets that count, and the called ones among them.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.regulator_activity(adata)
    >>> spg.get.regulator_activity(adata).query("rank == 1")["time"].sort_values().tolist()
    [1.0, 2.0, 3.0, 4.0, 5.0]
    """
    tables = read_activity(adata, key)
    table, pairs, means = tables["by_time"], tables["regulons"], tables["means"].set_index("gene")
    if targets is not None:
        pairs = pairs[pairs["target"].isin(means.index[gene_mask(adata, means.index, targets, gene_symbols)])]
        table = table[table["regulator"].isin(pairs["source"])]
    regulators, n_times = pd.Index(table["regulator"].unique()), means.shape[1]
    row = regulators.get_indexer(pairs["source"])
    entries = pairs["weight"].to_numpy(float), (row, means.index.get_indexer(pairs["target"]))
    explained, share = explained_change(sparse.csr_array(entries, (len(regulators), len(means))), means.to_numpy())

    n_called = np.bincount(row, pairs["called"]).astype(int)
    merit = explained - (n_called == 0)[:, None] * (1 + explained.max(initial=0))  # puts the uncalled last
    by_interval = {
        "change": np.diff(table["activity"].to_numpy().reshape(-1, n_times)),
        "share": share,
        "explained": explained,
        "rank": pd.DataFrame(merit).rank(ascending=False, method="min").to_numpy(),
    }
    table = table.assign(
        **{name: np.insert(values, 0, np.nan, axis=1).ravel() for name, values in by_interval.items()},
        n_targets=np.bincount(row).repeat(n_times),
        n_called=n_called.repeat(n_times),
        regulator=_named(adata, key, table["regulator"], gene_symbols),
    )
    return table.iloc[np.argsort(-merit.sum(axis=1).repeat(n_times), kind="stable")].reset_index(drop=True)


@documented
def regulons(
    adata: AnnData,
    *,
    interval: int | None = None,
    extended: bool = False,
    gene_symbols: str | None = None,
    key: str = "dgrn",
) -> pd.DataFrame:
    """Each regulator's targets, as the `net` that decoupler takes.

    Parameters
    ----------
    %(adata)s
    interval
        The called edges of this interval, counted from 0. By default, of all intervals pooled.
    extended
        Give the targets and weights behind :func:`scpadgrn.tl.regulator_activity` instead, with a column `called`.
        Use these where few edges are called: decoupler skips a regulator with fewer than `tmin=5` targets.
    %(gene_symbols)s
    %(key)s

    Returns
    -------
    A table with one row for each `source` and `target`, and a signed `weight`. Unless `extended`, it has the further
    columns of :func:`edges`.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> list(spg.get.regulons(adata))[:3]
    ['source', 'target', 'weight']
    """
    if extended and interval is not None:
        raise ValueError("Extended regulons cover all intervals. Pass either `interval` or `extended`, not both.")
    table = read_activity(adata, key)["regulons"] if extended else edges(adata, pooled=interval is None, key=key)
    if interval is not None:
        check_interval(interval, len(intervals(adata, key=key)))
        table = table[table["interval"] == interval].drop(columns=["interval", "start", "end"])
    table = table.assign(**{end: _named(adata, key, table[end], gene_symbols) for end in ("source", "target")})
    return table.sort_values("source", kind="stable", ignore_index=True)


def _named(adata: AnnData, key: str, ids: pd.Series, gene_symbols: str | None) -> np.ndarray:
    """Symbols that are distinct among all modelled genes."""
    genes = adata.var_names[kept_genes(adata, key)[1]]
    return display_names(adata, genes, gene_symbols)[genes.get_indexer(ids)]
