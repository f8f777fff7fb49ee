import tracemalloc

import anndata as ad
import networkx as nx
import numpy as np
import pytest
from scipy.integrate import solve_ivp
from sklearn.metrics import average_precision_score

from scpadgrn.datasets import _circuit, simulate_cells


def edge_set(adata, key="reference"):
    return set(zip(*adata.varp[key].nonzero(), strict=True))


def test_fields_agree_and_survive_a_file(tmp_path):
    simulate_cells(n_cells=[5, 20, 10], times=[0, 6, 48], n_regulators=8).write_h5ad(tmp_path / "cells.h5ad")
    adata = ad.read_h5ad(tmp_path / "cells.h5ad")
    assert adata.obs["time"].value_counts().to_dict() == {0: 5, 6: 20, 48: 10}
    assert adata.X.dtype == np.float32
    assert np.allclose(np.expm1(adata.X) * adata.obs[["size_factor"]].to_numpy(), adata.layers["counts"])
    assert set(adata.varp) == {"reference", "reference_0", "reference_1"}
    table, matrix = adata.uns["reference"], adata.varp["reference"].toarray()
    position = adata.var_names.get_indexer
    assert np.array_equal(matrix[position(table["target"]), position(table["source"])], table["weight"])
    assert np.count_nonzero(matrix) == len(table) == 60
    assert not matrix.diagonal().any()
    assert not matrix[:, ~adata.var["regulator"]].any()


def test_the_default_problem_is_learnable_but_not_trivial():
    adata = simulate_cells()
    pairs, truth = ~np.eye(30, dtype=bool), adata.varp["reference"].toarray()
    precision = np.linalg.inv(np.corrcoef(adata.X.T))
    partial = -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    assert 0.3 < average_precision_score(truth[pairs] != 0, np.abs(partial[pairs])) < 0.5
    assert np.mean(np.sign(partial[truth != 0]) == np.sign(truth[truth != 0])) > 0.85
    assert 0.8 < adata.obs["time"].corr(adata.obs["dpt_pseudotime"]) < 0.99


def test_without_noise_the_steps_converge_to_the_stated_equation(monkeypatch):
    monkeypatch.setattr(_circuit, "NOISE", 0)
    monkeypatch.setattr(_circuit, "MAX_STEP", 0.002)
    rng = np.random.default_rng(0)
    circuit = _circuit.random_circuit(
        8, np.array([0, 1, 5]), np.zeros((3, 8), bool), np.array([False, True]), n_changed=0, branching=False, rng=rng
    )

    def drift(t, x):
        return circuit.rate[:, 0] * (1 + np.tanh(circuit.networks[int(t >= 1)] @ (x - 1)) - x)

    exact = solve_ivp(drift, (0, 5), circuit.start[:, 0], rtol=1e-8).y[:, -1]
    assert np.allclose(circuit.advance(circuit.first_cells(1, rng), 0, 2, rng)[:, 0], exact, atol=0.01)


def test_seeds_fix_the_network_and_the_cells():
    adata, other_cells = simulate_cells(), simulate_cells(cell_rng=1)
    assert np.array_equal(adata.X, simulate_cells(rng=np.random.default_rng(0)).X)
    assert not np.array_equal(adata.X, other_cells.X)
    assert adata.uns["reference"].equals(other_cells.uns["reference"])
    assert edge_set(adata) == edge_set(simulate_cells(n_cells=3, times=[0, 9], knockout="G1"))
    assert edge_set(adata) != edge_set(simulate_cells(rng=1))


def test_a_knockout_moves_its_targets_against_the_sign_and_nothing_upstream():
    wild = simulate_cells(mean_count=1e6)
    mutant = simulate_cells(mean_count=1e6, knockout="G3", knockout_at=2)
    time, shift = wild.obs["time"], mutant.to_df() - wild.to_df()
    table = wild.uns["reference"]
    graph = nx.from_pandas_edgelist(table, create_using=nx.DiGraph)
    unreached = wild.var_names.difference(["G3", *nx.descendants(graph, "G3")])
    direct = table[table["source"] == "G3"]
    assert not mutant[time >= 2, "G3"].X.any()
    assert shift[time < 2].abs().to_numpy().max() < 0.1
    assert shift[unreached].abs().to_numpy().max() < 0.1
    assert len(direct) > 0
    assert np.array_equal(np.sign(shift.loc[time == 3, direct["target"]].mean()), -np.sign(direct["weight"]))


def test_rewiring_replaces_a_third_of_the_edges_and_acts_only_afterwards():
    adata, fixed = simulate_cells(rewire_at=2), simulate_cells()
    edges = [edge_set(adata, f"reference_{t}") for t in range(5)]
    assert edges[0] == edges[1] == edge_set(fixed)
    assert edges[2] == edges[3] == edges[4]
    assert len(edges[1] - edges[2]) == len(edges[2] - edges[1]) == 20
    assert edge_set(adata) == edges[0] | edges[4]
    assert (adata.to_df() != fixed.to_df()).any(axis=1).groupby(adata.obs["time"]).any().tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("branching", [False, True])
def test_planted_differences(branching):
    before, after = (edge_set(simulate_cells(n_changed=n, branching=branching)) for n in (0, 4))
    assert len(before - after) == len(after - before) == 4


def test_branches_draw_apart():
    adata = simulate_cells(branching=True)
    is_a = adata.obs["branch"] == "A"
    agreement = ((adata.X[:, 0] > adata.X[:, 1]) == is_a).groupby(adata.obs["time"]).mean()
    assert 0.4 < is_a.mean() < 0.6
    assert agreement[0] < 0.8
    assert agreement[5] > 0.95


def test_sparse_output_equals_dense():
    assert np.array_equal(simulate_cells(sparse=True).X.toarray(), simulate_cells().X)


def test_sparse_output_needs_less_memory_than_one_dense_matrix():
    tracemalloc.start()
    adata = simulate_cells(n_genes=2000, n_cells=1000, mean_count=0.12, sparse=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert adata.X.format == adata.layers["counts"].format == "csr"
    assert 0.08 < adata.X.nnz / np.prod(adata.shape) < 0.12
    assert peak < 4 * np.prod(adata.shape)


@pytest.mark.parametrize(
    "options",
    [
        {"n_genes": 2},
        {"n_regulators": 31},
        {"n_regulators": 2, "branching": True},
        {"times": [0]},
        {"times": [0, 2, 1]},
        {"times": [0, np.nan]},
        {"n_cells": [10, 10]},
        {"n_cells": 0},
        {"n_cells": 2.5},
        {"rewire_at": 5},
        {"knockout_at": 0.5},
        {"n_changed": 61},
        {"mean_count": 0},
    ],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must"):
        simulate_cells(**options)


def test_unknown_knockout():
    with pytest.raises(KeyError, match=r"Sox2.*G0 to G29"):
        simulate_cells(knockout=["G1", "Sox2"])
