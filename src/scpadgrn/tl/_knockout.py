"""What the fitted network predicts when genes are knocked out."""

from collections.abc import Iterable
from numbers import Real

import numpy as np
import pandas as pd
from anndata import AnnData

from .._data.columns import some, suggest
from .._data.fit import Fit
from .._data.gene_sets import GeneSets, gene_mask
from .._data.genes import match_genes
from .._data.options import writable
from .._data.store import read_entry, read_fit, write_result
from .._log import logger
from .._model.analysis.knockout import Dynamics, hold_in_turn, hold_together
from ._sets import only_set, tidy


def knockout(
    adata: AnnData,
    genes: str | Iterable[str] | None = None,
    *,
    gene_set: GeneSets | None = None,
    level: float = 0,
    start: float | str | None = None,
    gene_symbols: str | None = None,
    key: str = "dgrn",
    copy: bool = False,
) -> AnnData | None:
    """Predict how genes shift after a knock-out, or rank regulators by their effect on a gene set.

    The clusters of the time `start` are carried through y(t+1) = y(t) + A(t) y(t) + intercept(t), once freely and once
    with the genes held at `level`. A shift is the difference, averaged over clusters by their sizes. All fitted weights
    count, called or not, and each free gene stays within the range of its observed cluster means. :doc:`/knockout`
    says how far to trust the result.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.infer_network`.
    genes
        The name or names of the genes to hold together. With `gene_set`, the candidates to hold one at a time: by
        default all regulators.
    gene_set
        Rank by the effect on this set: names, a boolean mask over `var`, or a mapping or ``.gmt`` file with one set.
    level
        The expression at which genes are held, on the scale of the fitted data. A high one is an over-expression.
    start
        The time label from which they are held. By default the first.
    gene_symbols
        The column of `var` that holds the names used in `genes` and `gene_set`.
    key
        The key of the fit.
    copy
        Return a copy instead of writing to `adata`.

    Returns
    -------
    `None`, or the copy, with

    ``.uns[key]["knockout"]``
        The tables of :func:`scpadgrn.get.knockout` and the parameters. They replace those of the last call.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.knockout(adata, "G3", start=2)
    >>> spg.get.knockout(adata)["time"].unique().tolist()
    [3.0, 4.0, 5.0]
    >>> spg.tl.knockout(adata, gene_set=["G0", "G1", "G2"])
    >>> len(spg.get.knockout(adata))
    30
    """
    if genes is None and gene_set is None:
        raise ValueError("Name the `genes` to knock out, or a `gene_set` by which to rank all regulators.")
    if not isinstance(level, Real) or not np.isfinite(level):
        raise ValueError(f"`level` must be one finite number, not {level!r}.")
    adata = writable(adata, copy)
    fit = read_fit(adata, key)
    first = _start_position(fit.labels, start)
    held = fit.regulators if genes is None else _held_genes(adata, fit, genes, gene_symbols)
    _warn_of_limits(fit, held, len(read_entry(adata, key)["genes"]))

    dynamics = Dynamics.starting_at(first, fit.network, fit.intercept, fit.clusters, fit.cluster_sizes)
    times = pd.DataFrame({"time": fit.labels[first + 1 :]})
    params = {"level": float(level), "start": fit.labels[first]}
    if gene_set is None:
        baseline, shift = hold_together(dynamics, held, level)
        predicted = np.where(held[:, None], float(level), baseline + shift)
        columns = {"shift": shift, "baseline": baseline, "predicted": predicted, "held": held[:, None]}
        tables = {"by_time": tidy(pd.DataFrame({"gene": fit.genes}), times, columns)}
        params["genes"] = fit.genes[held]
    else:
        members = gene_mask(adata, fit.genes, only_set(gene_set), gene_symbols)
        dynamics = dynamics.affordable(int(held.sum()))
        tables = _ranking(dynamics, fit.genes, np.flatnonzero(held), members, level, times)
        params["gene_set"] = fit.genes[members]
    write_result(adata, key, "knockout", tables, params | {"n_clusters": len(dynamics.shares)})
    return adata if copy else None


def _ranking(
    dynamics: Dynamics, genes: pd.Index, regulators: np.ndarray, members: np.ndarray, level: float, times: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """Ties go by name, so that the order of the genes has no say."""
    effect, shift = hold_in_turn(dynamics, regulators, members, level)
    order = np.lexsort([genes[regulators].to_numpy(str), -effect.mean(axis=1)])
    ranked, effect, shift = regulators[order], effect[order], shift[order]
    rows = pd.DataFrame({"regulator": genes[ranked], "rank": np.arange(len(ranked)) + 1, "in_set": members[ranked]})
    return {
        "ranking": rows.assign(effect=effect.mean(axis=1), shift=shift.mean(axis=1)),
        "by_time": tidy(rows, times, {"effect": effect, "shift": shift}),
    }


def _start_position(labels: np.ndarray, start: float | str | None) -> int:
    if start is None:
        return 0
    if np.ndim(start) or not (found := (labels == start) | (labels.astype(str) == str(start)))[:-1].any():
        raise ValueError(f"`start` must be a time label before the last ({some(labels[:-1], 15)}), not {start!r}.")
    return int(found.argmax())


def _held_genes(adata: AnnData, fit: Fit, genes: str | Iterable[str], gene_symbols: str | None) -> np.ndarray:
    """A mask of the named genes. All must be found: without one of them it would be another experiment."""
    names = np.array([genes] if isinstance(genes, str) else list(genes), object)
    if not len(names):
        raise ValueError("`genes` is empty. Name at least one gene.")
    found = match_genes(adata, fit.genes, names, gene_symbols=gene_symbols)
    if len(absent := names[found < 0]):
        raise KeyError(
            f"{len(absent)} of the {len(names)} given genes ({some(absent)}) are not among the {len(fit.genes)} "
            f"modelled genes. {suggest(absent[0], fit.genes)} If var_names are ids, name the column of symbols with "
            "gene_symbols=; if the fit left the genes out, refit with them in mask_var=."
        )
    return np.isin(np.arange(len(fit.genes)), found)


def _warn_of_limits(fit: Fit, held: np.ndarray, n_fitted: int) -> None:
    if fit.params["method"] == "paper":
        logger.warning("Fits by method='paper' do not predict simulated knock-outs. Prefer the default method.")
    if len(idle := fit.genes[held & ~fit.regulators]):
        logger.warning(f"{len(idle)} held genes were not among the fit's regulators, and move no other: {some(idle)}.")
    if len(fit.genes) < n_fitted:
        logger.warning(
            f"{n_fitted - len(fit.genes)} of the {n_fitted} modelled genes were dropped after the fit, and their "
            "effects with them. Use the whole object, or refit with tl.infer_network."
        )
