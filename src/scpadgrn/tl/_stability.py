"""How far each edge can be trusted."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._data.course import reread_course
from .._data.design import read_samples
from .._data.fit import Fit
from .._data.options import Rng, as_seed, check_count, writable
from .._data.prior import read_prior
from .._data.resamples import resample_table
from .._data.store import read_entry, read_fit, write_result
from .._data.values import restored
from .._docs import documented
from .._log import logger, progress
from .._model.analysis.changes import CHANGES
from .._model.analysis.stability import Resamples
from .._model.calls import apply_rule
from .._model.course import TimeCourse
from .._model.paper.resample import refit_paper
from .._model.sampling import draw_cells
from .._model.transport.resample import refit_transport
from .._parallel import pools
from ..get import intervals


@documented
def stability(
    adata: AnnData,
    *,
    n_resamples: int = 20,
    sample_key: str | None = None,
    rng: Rng = 0,
    n_jobs: int | None = None,
    client: Any = None,
    key: str = "dgrn",
    copy: bool = False,
) -> AnnData | None:
    """Refit on resampled cells, and count how often each edge and each change comes back.

    Each resample is half of each time point's cells. It is tested, linked and oriented afresh (for the paper's method,
    clustered), fitted with the penalties that were tuned before, and called by the rule in force. Confidence measures
    sampling noise: an error that the method makes on every sample gets a high one too.

    Parameters
    ----------
    adata
        Data after :func:`infer_network`, with the same cells and expression.
    n_resamples
        The number of refits.
    sample_key
        The column of `.obs` that names each cell's replicate. Whole replicates are then drawn within each time
        point, so that differences between them count too. By default that of the fit.
    rng
        Seed or generator for the resamples.
    %(n_jobs)s
    %(client)s
    %(key)s
    %(copy)s

    Returns
    -------
    `None`, or the copy, with

    `.uns[key]["stability"]`
        The tables of :func:`scpadgrn.get.stability`, each resample's calls, and the parameters. From then on,
        :func:`scpadgrn.get.edges` and :func:`scpadgrn.get.differential_network` have a column `confidence`,
        :func:`scpadgrn.get.dgie` has `low` and `high`, and :func:`scpadgrn.get.key_regulators` has `frequency`.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.stability(adata)
    >>> trusted = spg.get.edges(adata, pooled=True).query("confidence >= 0.9")
    """
    check_count("n_resamples", n_resamples, least=2)
    adata, seed = writable(adata, copy), as_seed(rng)
    course, fit = reread_course(adata, key, dynamics=True), read_fit(adata, key)
    fit, rule = fit.select(fit.genes.get_indexer(course.genes)), restored(read_entry(adata, key)["calls"])
    if fit.params["method"] != "paper" and fit.network.qvalue is None:
        raise ValueError(f"The fit under {key!r} is of version 0.1 and has no q-values. Refit with tl.infer_network.")
    prior = read_prior(adata, course, fit.params.get("prior"), fit.params.get("prior_mode", "soft"), None)
    samples = course.design.samples if sample_key is None else _replicates(adata, course, sample_key)
    with pools(n_jobs, client) as (readers, pool):
        if fit.params["method"] == "paper":
            generator = np.random.default_rng(seed)
            draws = [draw_cells(course, samples, generator) for _ in range(n_resamples)]
            networks = progress(refit_paper(course, draws, fit.params, prior, pool), "Resampling", n_resamples)
        else:
            seeds = np.random.SeedSequence(seed).spawn(1 + n_resamples)
            networks = refit_transport(course, samples, seeds, fit.params, prior, fit.network, readers, pool)
        resamples = Resamples.collect(replace(network, called=apply_rule(network, rule)) for network in networks)
    sample_key = sample_key or fit.params.get("sample_key")
    tables = {
        "edges": _edges(resamples, fit.genes),
        "changes": _changes(resamples, fit, intervals(adata, key=key)),
        "calls": resample_table(resamples, fit.genes),
    }
    write_result(adata, key, "stability", tables, {"n_resamples": n_resamples, "sample_key": sample_key, "seed": seed})
    return adata if copy else None


def _replicates(adata: AnnData, course: TimeCourse, sample_key: str) -> np.ndarray:
    codes = read_samples(adata, course, sample_key)
    single = [label for label, cells in zip(course.labels, course.cells, strict=True) if np.ptp(codes[cells]) == 0]
    if len(single) == len(course.cells):
        raise ValueError(f"Each time point has a single {sample_key!r}: nothing to draw from. Leave sample_key out.")
    if single:
        logger.warning(f"{len(single)} time points have a single {sample_key!r}; their cells are resampled instead.")
    return codes


def _edges(resamples: Resamples, genes: pd.Index) -> pd.DataFrame:
    source, target, shares = resamples.edges()
    row, pair = np.nonzero(shares)
    ends = {"source": genes[source[pair]], "target": genes[target[pair]]}
    table = pd.DataFrame({"interval": row - 1, **ends, "confidence": shares[row, pair]})
    return table.sort_values(["interval", "confidence"], ascending=[True, False], ignore_index=True)


def _changes(resamples: Resamples, fit: Fit, times: pd.DataFrame) -> pd.DataFrame:
    kind, interval, pair, share = resamples.changes(fit.network)
    ends = {end: fit.genes[getattr(fit.network, end)[pair]] for end in ("source", "target")}
    table = times.iloc[interval].assign(**ends, confidence=share)
    table.insert(0, "change", np.array(CHANGES, object)[kind])
    return table.sort_values("confidence", ascending=False, kind="stable", ignore_index=True)
