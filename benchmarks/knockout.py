"""Score `tl.knockout` against true knock-outs from `simulate_cells`, beside predictions from co-expression.

    python benchmarks/knockout.py [--networks N]

In each network the first ten genes are knocked out in turn. The truth is the change in each other gene's mean at each
later time, between the same cells with and without the knock-out. Methods see only the cells without it.
"""

import argparse
import logging
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import scpadgrn as spg
from scpadgrn._data.store import read_fit
from scpadgrn._model.analysis.knockout import Dynamics, hold_together

N_HELD = 10
# Each setting has the options of the simulator, and those of the fit.
SETTINGS = {
    "10 genes": ({"n_genes": 10}, {}),
    "30 genes": ({}, {}),
    "100 genes": ({"n_genes": 100}, {}),
    "100 genes, 20 regulators, not given": ({"n_genes": 100, "n_regulators": 20}, {}),
    "100 genes, 20 regulators, given": ({"n_genes": 100, "n_regulators": 20}, {"regulators": "regulator"}),
    "500 genes, 50 regulators, given": ({"n_genes": 500, "n_regulators": 50}, {"regulators": "regulator"}),
    "50 cells a time": ({"n_cells": 50}, {}),
    "1,000 cells a time": ({"n_cells": 1000}, {}),
    "Branching": ({"branching": True}, {}),
    "Rewiring": ({"rewire_at": 2}, {}),
    "Held from the third time": ({"knockout_at": 2}, {}),
    "20 times": ({"times": range(20)}, {}),
    "5 counts a gene": ({"mean_count": 5}, {}),
    "1 count a gene": ({"mean_count": 1}, {}),
    'method="paper"': ({}, {"method": "paper"}),
}


def means(adata):
    """Genes × times."""
    return adata.to_df().groupby(adata.obs["time"]).mean().to_numpy().T


def from_network(adata, start):
    """Like all predictions, knock-outs × genes × later times."""
    shifts = []
    for gene in adata.var_names[:N_HELD]:
        spg.tl.knockout(adata, gene, start=start)
        shifts.append(spg.get.knockout(adata)["shift"].to_numpy().reshape(adata.n_vars, -1))
    return np.array(shifts)


def from_called_edges(adata, start):
    """The same model without the weights that are not called; intercepts take over their mean effect."""
    fit = read_fit(adata, "dgrn")
    called = replace(fit.network, weight=fit.network.weight * fit.network.called)
    lost = [(fit.network.matrix(t) - called.matrix(t)) @ mean for t, mean in enumerate(means(adata).T[:-1])]
    dynamics = Dynamics.starting_at(start, called, fit.intercept + lost, fit.clusters, fit.cluster_sizes)
    return np.array([hold_together(dynamics, held, 0)[1] for held in np.eye(N_HELD, adata.n_vars, dtype=bool)])


def from_coexpression(adata, start, *, within_times):
    """Each gene's regression slope on the held gene, times the held gene's fall to zero."""
    values = adata.to_df()
    if within_times:
        values -= values.groupby(adata.obs["time"]).transform("mean")
    covariance = np.cov(values.to_numpy().T)
    slopes = (covariance / covariance.diagonal()[:, None])[:N_HELD]
    return -slopes[:, :, None] * means(adata)[:N_HELD, None, start + 1 :]


def correlation(a, b):
    """Zero for a prediction that is the same throughout."""
    return np.corrcoef(a, b)[0, 1] if np.ptp(a) else 0.0


def score(simulation, options, seed):
    adata, start = spg.datasets.simulate_cells(rng=seed, **simulation), simulation.get("knockout_at", 0)
    mutants = (spg.datasets.simulate_cells(rng=seed, knockout=gene, **simulation) for gene in adata.var_names[:N_HELD])
    truth = np.array([means(mutant) - means(adata) for mutant in mutants])[:, :, start + 1 :]
    spg.tl.infer_network(adata, "time", n_jobs=1, **options)
    predictions = {
        "knockout": from_network(adata, start),
        "called only": from_called_edges(adata, start),
        "co-expression": from_coexpression(adata, start, within_times=False),
        "within times": from_coexpression(adata, start, within_times=True),
    }
    others = ~np.eye(N_HELD, adata.n_vars, dtype=bool)
    scores = {name: correlation(shifts[others].ravel(), truth[others].ravel()) for name, shifts in predictions.items()}
    scores["wins"] = scores["knockout"] > max(scores["co-expression"], scores["within times"])

    # The ranking, by the effect on the later half of the genes.
    members = np.arange(adata.n_vars) >= adata.n_vars // 2
    spg.tl.knockout(adata, adata.var_names[:N_HELD], gene_set=members, start=start)
    effect = spg.get.knockout(adata).set_index("regulator")["effect"][adata.var_names[:N_HELD]]
    true_effect, *coexpressed = (
        np.abs(shifts).mean(axis=(1, 2), where=(others & members)[:, :, None])
        for shifts in (truth, predictions["co-expression"], predictions["within times"])
    )
    scores["ranking"] = spearmanr(effect, true_effect).statistic if effect.any() else 0.0
    for name, rival in zip(("ranking, co-expression", "ranking, within times"), coexpressed, strict=True):
        scores[name] = spearmanr(rival, true_effect).statistic
    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--networks", type=int, default=5, help="random networks for each setting")
    seeds = range(parser.parse_args().networks)
    logging.getLogger("scpadgrn").setLevel(logging.ERROR)
    rows = {}
    for name, (simulation, options) in SETTINGS.items():
        scores = pd.DataFrame([score(simulation, options, seed) for seed in seeds])
        rows[name] = scores.mean().to_dict() | {"wins": f"{scores['wins'].sum()}/{len(seeds)}"}
    print(pd.DataFrame.from_dict(rows, orient="index").to_string(float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
