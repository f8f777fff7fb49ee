"""Networks from perturbed cells, against the simulated truth."""

import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import scpadgrn as spg

GUIDES = [f"G{i}" for i in range(6)]
LABELS = {"perturbation_key": "perturbation", "control": "control"}


def screen(guides=GUIDES, **design):
    options = {"n_genes": 100, "n_regulators": 20, "n_cells": 700, "mean_count": 1, "proteins": True}
    return spg.datasets.simulate_cells(screen=guides, **options | design)


def fit(adata, **options):
    return spg.tl.infer_network(adata, "time", regulators="regulator", copy=True, **options)


def judged(adata, called=False):
    edges = spg.get.edges(adata, pooled=True, called=called)
    truth = adata.uns["reference"].rename(columns={"weight": "truth"})
    return edges.merge(truth, how="left").fillna({"truth": 0}).query("source in @GUIDES")


def precision(adata):
    edges = judged(adata)
    return average_precision_score(edges["truth"] != 0, edges["score"])


@pytest.mark.parametrize("guides", [GUIDES, dict.fromkeys(GUIDES, 4)])
def test_labels_find_the_targets_with_their_signs(guides):
    adata = screen(guides)
    labelled = fit(adata, **LABELS)
    assert precision(labelled) > max(0.8, (1 + precision(fit(adata))) / 2)
    backed = judged(labelled, called=True).query("perturbation_evidence")
    true = backed.query("truth != 0")
    assert len(true) > max(20, 0.75 * len(backed))
    assert (np.sign(true["weight"]) == np.sign(true["truth"])).mean() > 0.95
    assert set(spg.get.edges(labelled, called=False).query("perturbation_evidence")["source"]) <= set(GUIDES)


def test_shuffled_labels_add_no_calls():
    adata = screen()
    adata.obs["perturbation"] = np.random.default_rng(0).permutation(adata.obs["perturbation"])
    plain, labelled = (spg.get.edges(fit(adata, **options), pooled=True) for options in ({}, LABELS))
    assert len(labelled.merge(plain, on=["source", "target"])) >= len(labelled) - 1


def test_a_transcript_that_says_nothing_still_gets_its_edges_and_keeps_them_in_resamples():
    adata = screen()
    hub = adata.uns["reference"].query("source in @GUIDES")["source"].mode()[0]
    column = adata.var_names.get_loc(hub)
    adata.X[:, column] = np.random.default_rng(0).permutation(adata.X[:, column])
    labelled = fit(adata, **LABELS)
    spg.tl.stability(labelled, n_resamples=10)
    edges = judged(labelled, called=True).query("source == @hub and truth != 0")
    assert (np.sign(edges["weight"]) == np.sign(edges["truth"])).all()
    assert len(edges) >= 0.4 * (adata.uns["reference"]["source"] == hub).sum()
    assert edges["confidence"].mean() > 0.6


def test_labels_settle_direction_at_a_steady_state():
    adata = screen(n_genes=30, n_regulators=None, mean_count=10, steady_state=True, knockout_at=0)
    true = judged(fit(adata, **LABELS), called=True).query("truth != 0")
    assert (true["direction"] >= 0.9).sum() >= 0.6 * adata.uns["reference"]["source"].isin(GUIDES).sum()


def test_missing_conditions_unmeasured_genes_and_no_time_before(tmp_path):
    adata = screen()
    gone = (adata.obs["time"] == 0) | ((adata.obs["time"] == 3) & (adata.obs["perturbation"] == "G1"))
    adata = fit(adata[~gone, adata.var_names != "G0"].copy(), **LABELS)
    assert precision(adata) > 0.75
    spg.io.write_network(adata, tmp_path / "network.graphml")
    assert any(found for *_, found in nx.read_graphml(tmp_path / "network.graphml").edges(data="perturbation_evidence"))
