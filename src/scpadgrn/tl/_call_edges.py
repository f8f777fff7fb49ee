"""Calling edges by another rule."""

from anndata import AnnData

from .._data.edge_table import Edges
from .._data.genes import match_edges
from .._data.options import writable
from .._data.store import read_fit, write_calls
from .._docs import documented
from .._model.calls import apply_rule, default_rule


@documented
def call_edges(
    adata: AnnData,
    *,
    fdr: float | None = None,
    reference: Edges | None = None,
    degree: float | None = None,
    cutoff: float | None = None,
    gene_symbols: str | None = None,
    key: str = "dgrn",
    copy: bool = False,
) -> AnnData | None:
    """Decide which weights count as edges, by one rule at most.

    With no rule, go back to the calls that :func:`infer_network` made. Weights and scores never change, and only
    non-zero weights are called.

    Parameters
    ----------
    %(adata)s
    fdr
        Call the pairs whose `qvalue` is at most this false discovery rate, in the intervals in which they are present.
        Pairs far from significance have no weight, so a lax rate may add few. For the default method only.
    reference
        The paper's rule. Set one threshold on the score, so that the first interval has the mean degree of this network
        over the modelled genes, and hence as many edges. A table of `source` and `target`, or a file for
        :func:`scpadgrn.io.read_edges`.
    degree
        The same, for this many edges per modelled gene: the mean in-degree, and equally the mean out-degree.
    cutoff
        The rule of the authors' code, from 0 to 1. Call the weights that exceed this share of the strongest weight of
        their sign in their interval. They used 0.23 to 0.30.
    %(gene_symbols)s
    %(key)s
    %(copy)s

    Returns
    -------
    `None`, or the copy, with these fields:

    `.uns[key]["pairs"]["called"]`
        The calls, for :func:`scpadgrn.get.edges`.
    `.uns[key]["calls"]`
        The rule, with its rate, degree or cutoff.

    Later results under the key are dropped.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.call_edges(adata, degree=0.5)
    >>> len(spg.get.edges(adata).query("interval == 0"))
    15
    >>> spg.tl.call_edges(adata, fdr=0.001)
    >>> bool(spg.get.edges(adata)["qvalue"].max() <= 0.001)
    True
    """
    rules = {"fdr": fdr, "reference": reference, "degree": degree, "cutoff": cutoff}
    if len(given := [name for name, value in rules.items() if value is not None]) > 1:
        raise ValueError(f"Got {len(given)} rules, {' and '.join(given)}. Pass one, or none for the default.")
    adata = writable(adata, copy)
    fit = read_fit(adata, key)
    n_genes = len(fit.genes)
    if reference is not None:
        degree = len(match_edges(adata, fit.genes, reference, gene_symbols=gene_symbols, warn=True)) / n_genes
    if degree is not None:
        if not 0 < degree <= n_genes - 1:
            raise ValueError(f"degree must be above 0 and at most {n_genes - 1}, for {n_genes} genes; got {degree}.")
        rule = {"rule": given[0], "degree": degree}
    elif cutoff is not None:
        if not 0 <= cutoff < 1:
            raise ValueError(f"cutoff is a share of the strongest weight, at least 0 and under 1; got {cutoff}.")
        rule = {"rule": "cutoff", "cutoff": cutoff}
    elif fdr is not None:
        if not 0 < fdr < 1:
            raise ValueError(f"fdr is a share of the calls, above 0 and under 1, such as 0.05; got {fdr}.")
        if fit.network.qvalue is None:
            raise ValueError(
                "fdr= needs q-values, which neither method='paper' nor a fit stored in format 1 has. "
                "Refit with tl.infer_network and the default method, or pass degree= or cutoff=."
            )
        rule = {"rule": "fdr", "fdr": fdr}
    else:
        rule = default_rule(fit.params)
    write_calls(adata, key, fit, apply_rule(fit.network, rule), rule)
    return adata if copy else None
