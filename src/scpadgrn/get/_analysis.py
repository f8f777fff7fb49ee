"""The results of the tools that analyse a fitted network."""

import pandas as pd
from anndata import AnnData

from .._data.store import read_result


def dgie(adata: AnnData, *, key: str = "dgrn") -> pd.DataFrame:
    """Each gene set's DGIE in each interval, beside chance.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.dgie`.
    key
        The key of the fit.

    Returns
    -------
    A table with a row for each `gene_set` and `interval` (with its `start` and `end`), and the parameters in `attrs`:

    `dgie`
        NaN, like the tests, if the interval has no edge or the set no gene with an edge.
    `expected`, `expected_low`, `expected_high`
        The mean of random sets of the same size, and the range that holds 95% of them.
    `pvalue`, `padj`
        How often a random set scores at least as high, and that corrected over the sets (Benjamini–Hochberg).
    `trend`, `trend_pvalue`, `trend_padj`
        The set's least-squares change in DGIE per interval, and its two-sided test.
    `n_genes`, `n_found`, `n_connected`
        The set's genes: given, modelled, and with an edge in some interval.
    `n_edges`
        The interval's edges.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.dgie(adata, {"first": adata.var_names[:8]})
    >>> spg.get.dgie(adata)["interval"].tolist()
    [0, 1, 2, 3, 4]
    """
    return _read(adata, key, "dgie", "scores")


def key_regulators(adata: AnnData, *, by_interval: bool = False, key: str = "dgrn") -> pd.DataFrame:
    """A set's genes, ranked by how much of its change in DGIE they explain.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.key_regulators`.
    by_interval
        Give the scores behind the deviations instead: `dgie`, `dgie_without` and `dgie_cumulative`, for each gene and
        interval.
    key
        The key of the fit.

    Returns
    -------
    A table with a row for each `gene` of the set that has an edge, by `rank` from 1, and the parameters in `attrs`:

    `in_complex`
        Whether the gene is a key regulator.
    `sd`, `sd_without`, `sd_cumulative`
        The standard deviation of DGIE over the intervals: of the whole set, without this gene, and without this gene
        and all above it.
    `pvalue`
        How often the best gene of a random set lowers the deviation as much. It needs no correction over genes.
    `complex_pvalue`
        How often the complex of a random set lowers the deviation as much as this complex. The same in every row.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells(rewire_at=2)
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.key_regulators(adata, adata.var_names[:12])
    >>> list(spg.get.key_regulators(adata))[:3]
    ['gene', 'rank', 'in_complex']
    """
    return _read(adata, key, "key_regulators", "by_interval" if by_interval else "ranking")


def hub_enrichment(adata: AnnData, *, key: str = "dgrn") -> pd.DataFrame:
    """Each gene set's share of the hubs.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.hub_enrichment`.
    key
        The key of the fit.

    Returns
    -------
    A table with a row for each `k`, `gene_set` and `interval` (with its `start` and `end`):

    `n_genes`, `n_found`
        The set's genes: given, and modelled.
    `n_hubs`, `n_set_hubs`
        The hubs, at most `k`, and those in the set.
    `share`, `expected`
        The set's share of the hubs, and of all modelled genes. NaN without hubs or without a modelled gene.
    `pvalue`, `padj`
        The one-sided hypergeometric test, and that corrected over the sets (Benjamini–Hochberg).

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.hub_enrichment(adata, adata.var_names[:6])
    >>> spg.get.hub_enrichment(adata)["k"].unique().tolist()
    [10, 50]
    """
    return _read(adata, key, "hub_enrichment", "shares")


def differential_network(adata: AnnData, *, counts: bool = False, key: str = "dgrn") -> pd.DataFrame:
    """The edges that change over time.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.differential_network`.
    counts
        Give `n_edges` for each change and interval instead. If there was a reference, `n_confirmed` counts the edges
        in it, and `expected` is that count's mean had each edge's regulator a random target.
    key
        The key of the fit.

    Returns
    -------
    A table with a row for each change of each edge, and the given `genes` in `attrs`:

    `change`
        `"exclusive"`, `"gained"`, `"lost"` or `"reversed"`. An exclusive edge is also gained or lost, or both.
    `interval`, `start`, `end`
        An exclusive edge's interval; otherwise the later of the two that are compared.
    `source`, `target`, `weight`, `score`
        The edge in that interval or, if lost, in the one before.
    `confirmed`
        Whether the reference lists the edge. Only if there was one.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells(rewire_at=2)
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.differential_network(adata)
    >>> gained = spg.get.differential_network(adata).query("change == 'gained'")
    """
    return _read(adata, key, "differential_network", "counts" if counts else "edges")


def _read(adata: AnnData, key: str, tool: str, name: str) -> pd.DataFrame:
    tables, params = read_result(adata, key, tool)
    # pandas compares attrs when it joins tables, which fails on arrays.
    tables[name].attrs = {name: value.tolist() if hasattr(value, "tolist") else value for name, value in params.items()}
    return tables[name]
