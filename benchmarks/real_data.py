"""The default call on real time courses: its ranking against measured references, and how far its calls hold.

    python benchmarks/real_data.py FOLDER

FOLDER holds h5ad files with log-scale X, obs["time"], var["regulator"], uns["references"] (kind, source, target) and
the scores of other methods in varp["peer_*"].
"""

import argparse
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from known import as_matrix, pooled, show, shuffled
from scipy.stats import rankdata

import scpadgrn as spg


def read_cases(folder):
    return {path.stem: ad.read_h5ad(path) for path in sorted(Path(folder).glob("*.h5ad"))}


def fit(case, X=None):
    obs = case.obs.filter(["time", "dpt_pseudotime"])
    adata = ad.AnnData(case.X if X is None else X, obs=obs, var=case.var[["regulator"]])
    return spg.tl.infer_network(adata, "time", regulators="regulator", copy=True)


def aurocs(case, scores):
    """For each kind of reference, the mean over the regulators with three targets and three others, or more."""
    found = {}
    for kind, table in case.uns["references"].groupby("kind", observed=True):
        listed, areas = as_matrix(table.assign(score=1), case.var_names) > 0, []
        for j in range(case.n_vars):
            targets, ranks = np.delete(listed[:, j], j), rankdata(np.abs(np.delete(scores[:, j], j)))
            if min(n := targets.sum(), (~targets).sum()) >= 3:
                areas.append((ranks[targets].mean() - (n + 1) / 2) / (~targets).sum())
        found[kind] = np.mean(areas)
    return found


def pairs(adata):
    return set(map(frozenset, spg.get.edges(adata, pooled=True)[["source", "target"]].to_numpy()))


def n_sure(adata):
    """Calls between two regulators with a sure direction."""
    edges = spg.get.edges(adata, pooled=True)
    return (edges["direction"][adata.var["regulator"][edges["target"]].to_numpy()] >= 0.9).sum()


def calls(case, adata):
    found, rng = pairs(adata), np.random.default_rng(0)
    fewer = [pairs(fit(case[np.arange(case.n_obs) != cell])) for cell in rng.integers(case.n_obs, size=3)]
    timeless = case.copy()
    timeless.obs["time"] = rng.permutation(case.obs["time"])
    return {
        "calls": len(found),
        "shuffled within time": np.mean([len(pairs(fit(case, shuffled(case, seed)))) for seed in range(3)]),
        "one cell fewer": min(len(found & other) / max(1, len(found | other)) for other in fewer),
        "sure": n_sure(adata),
        "sure, times shuffled": n_sure(fit(timeless)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    ranking, counts = {}, {}
    for name, case in read_cases(parser.parse_args().folder).items():
        adata = fit(case)
        scores = {"ours": pooled(adata), "correlation": np.corrcoef(case.X.T)}
        scores["GRNBoost2"] = case.varp["peer_GRNBoost2"].toarray()
        ranking[name] = pd.DataFrame({method: aurocs(case, values) for method, values in scores.items()})
        counts[name] = calls(case, adata)
    for title, table in {"AUROC": pd.concat(ranking), "Calls": pd.DataFrame(counts).T}.items():
        show(title, table)
        print("Mean:", table.mean().round(3).to_dict())
