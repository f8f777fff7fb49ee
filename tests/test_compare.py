"""Comparing two fits, against planted differences and a regression worked out in full."""

import anndata as ad
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import false_discovery_control

import scpadgrn as spg
from scpadgrn._data.course import read_course
from scpadgrn._model.analysis.compare import slopes
from scpadgrn.tl import _compare_networks

simulate = spg.datasets.simulate_cells


def compared(adata, first, **options):
    for key, cells in ("a", first), ("b", ~first):
        spg.tl.infer_network(adata, "time", mask_obs=cells, key_added=key, **options)
    spg.tl.compare_networks(adata, "a", "b")
    return adata


@pytest.fixture(scope="module")
def planted():
    first, second = simulate(n_cells=600), simulate(n_cells=600, n_changed=4, cell_rng=1)
    adata = ad.concat({"a": first, "b": second}, label="group", index_unique="-")
    pairs = [set(map(tuple, data.uns["reference"][["source", "target"]].to_numpy())) for data in (first, second)]
    return compared(adata, adata.obs["group"] == "a"), pairs


def test_slopes_and_variances_equal_leaving_each_cell_out():
    adata = simulate(n_genes=4, n_cells=25, times=[0, 1])
    course = read_course(adata, "time")
    slope, variance = slopes(course, np.array([0, 2]), np.array([1, 1]))
    frame = adata.to_df()[course.genes]
    values = (frame - frame.groupby(adata.obs["time"]).transform("mean")).to_numpy(float)
    whole, *others = (
        np.linalg.lstsq(v[:, [0, 2]], v[:, 1])[0] for v in [values, *(np.delete(values, i, 0) for i in range(50))]
    )
    assert_allclose(slope, whole, rtol=1e-4)
    assert_allclose(variance, np.sum((np.array(others) - whole) ** 2, axis=0), rtol=1e-4)


def test_random_halves_hardly_differ():
    listed = tested = 0
    for seed in range(5):
        adata = simulate(n_cells=400, rng=seed)
        compared(adata, np.random.default_rng(seed).random(adata.n_obs) < 0.5)
        listed += len(spg.get.compare_networks(adata, key="a"))
        tested += len(spg.get.compare_networks(adata, key="a", min_confidence=0))
    assert listed < 0.01 * tested


def test_planted_differences_are_found_on_the_right_side(planted):
    adata, (first, second) = planted
    table = spg.get.compare_networks(adata, key="a")
    found = {
        (row.source, row.target): row.change for row in table.itertuples() if (row.source, row.target) in first ^ second
    }
    assert len(found) >= 4
    assert all(change.endswith("in a" if pair in first else "in b") for pair, change in found.items())
    regulators = spg.get.compare_networks(adata, key="a", regulators=True)
    assert {source for source, _ in found} <= set(regulators["regulator"])


def test_a_regulators_pvalue_is_simes_rule_over_its_edges(planted, monkeypatch):
    """Simes' p-value is the lowest level at which Benjamini and Hochberg's procedure rejects anything."""
    adata, rng = planted[0].copy(), np.random.default_rng(0)
    # With p-values this close, the smallest seldom decides, as it would by Bonferroni's rule.
    monkeypatch.setattr(_compare_networks, "differ", lambda first, _: rng.uniform(0.01, 0.04, len(first[0])))
    spg.tl.compare_networks(adata, "a", "b")
    pvalues = spg.get.compare_networks(adata, key="a", min_confidence=0).groupby("source")["pvalue"]
    found = spg.get.compare_networks(adata, key="a", regulators=True, min_confidence=0).sort_values("regulator")
    assert_allclose(found["pvalue"], pvalues.agg(lambda p: false_discovery_control(p).min()))
    assert (found["pvalue"].to_numpy() < 0.9 * pvalues.min() * pvalues.size()).any()


def test_a_new_fit_under_either_key_drops_the_comparison(planted, tmp_path):
    planted[0].write_h5ad(tmp_path / "a.h5ad")
    adata = ad.read_h5ad(tmp_path / "a.h5ad")
    assert len(spg.get.compare_networks(adata, key="a"))
    spg.tl.infer_network(adata, "time", key_added="b")
    with pytest.raises(KeyError, match=r"Run tl\.compare_networks"):
        spg.get.compare_networks(adata, key="a")


def test_fits_without_edges_compare_as_equal(tmp_path):
    adata = simulate(n_genes=5)
    compared(adata, np.arange(adata.n_obs) % 2 == 0, alpha=100).write_h5ad(tmp_path / "a.h5ad")
    assert spg.get.compare_networks(adata, key="a", min_confidence=0).empty
    assert "No difference" in spg.pl.compare_networks(adata, key="a").axes[1].texts[0].get_text()


def test_bad_keys(planted):
    with pytest.raises(ValueError, match="Both keys"):
        spg.tl.compare_networks(planted[0], "a", "a")
    with pytest.raises(KeyError, match=r"\['a', 'b'\]"):
        spg.tl.compare_networks(planted[0], "a", "c")


def test_plot(planted):
    table, figure = (
        spg.get.compare_networks(planted[0], key="a"),
        spg.pl.compare_networks(planted[0], key="a", n_edges=3),
    )
    assert [label.get_text() for label in figure.axes[1].get_yticklabels()] == list(
        table["source"] + " → " + table["target"]
    )[:3]
