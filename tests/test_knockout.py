from copy import deepcopy
from io import BytesIO

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import scpadgrn as spg
from scpadgrn._model.analysis import knockout as core


@pytest.fixture(scope="module")
def inferred():
    """Clusters of unequal sizes, whose number differs between times."""
    adata = spg.datasets.simulate_cells(n_genes=12, n_regulators=8, n_cells=[150, 15, 150, 150, 150, 150])
    spg.tl.infer_network(adata, "time", regulators="regulator", n_clusters=20, n_jobs=1)
    return adata


@pytest.fixture
def adata(inferred):
    return inferred.copy()


@pytest.fixture
def chain(fitted):
    """a activates b, which represses c; d stands apart. Without a knock-out, all rest at 4."""
    step = -np.eye(4)
    step[1, 0], step[2, 1] = 0.5, -0.5
    clusters = np.full((4, 4, 2), 4.0)
    clusters[-1] = [0, 8]
    labels, intercept = ["0h", "6h", "1d", "2d"], np.tile([4.0, 2, 6, 4], (3, 1))
    adata = fitted([step] * 3, "abcd", clusters=clusters, labels=labels, intercept=intercept)
    adata.var["symbol"] = ["$^$", "Sox2", "Gata6", "Actb"]
    return adata


def brute_force(adata, held, level=0, start=0):
    """Genes × later times: the mean of the clusters, carried one by one."""
    clusters, stack = spg.get.clusters(adata), spg.get.stack(adata)
    seen, runs = np.hstack(clusters), []
    for y in clusters[start].to_numpy(float).T.copy():
        y[held], path = level, []
        for t in range(start, len(stack)):
            y = np.clip(y + stack[t] @ y + adata.uns["dgrn"]["intercept"][t], seen.min(axis=1), seen.max(axis=1))
            y[held] = level
            path.append(y)
        runs.append(path)
    return np.average(runs, axis=0, weights=clusters[start].attrs["sizes"]).T


def matrix(adata, column="shift"):
    return spg.get.knockout(adata)[column].to_numpy().reshape(adata.n_vars, -1)


def test_a_chain_worked_by_hand(chain):
    spg.tl.knockout(chain, "a")
    assert matrix(chain).tolist() == [[-4, -4, -4], [-2, -2, -2], [0, 1, 1], [0, 0, 0]]
    spg.tl.knockout(chain, "sox2", level=6, start="6h", gene_symbols="symbol")
    assert matrix(chain).tolist() == [[0, 0], [2, 2], [-1, -1], [0, 0]]
    table = spg.get.knockout(chain)
    assert table.query("held")[["gene", "time", "predicted"]].to_numpy().tolist() == [["b", "1d", 6], ["b", "2d", 6]]
    assert table.attrs == {"level": 6, "start": "6h", "genes": ["b"], "n_clusters": 2}


@pytest.mark.parametrize(("held", "level", "start"), [([3], 0, 0), ([1, 5], 0, 1), ([0, 2, 11], 9.5, 4)])
def test_shifts_match_brute_force(adata, held, level, start):
    spg.tl.knockout(adata, adata.var_names[held], level=level, start=start)
    baseline, predicted = brute_force(adata, [], start=start), brute_force(adata, held, level, start)
    for column, expected in {"baseline": baseline, "predicted": predicted, "shift": predicted - baseline}.items():
        assert_allclose(matrix(adata, column), expected, atol=1e-6)


@pytest.mark.parametrize("block_values", [1, 700, 10**6])
def test_ranking_matches_brute_force(adata, monkeypatch, block_values):
    monkeypatch.setattr(core, "BLOCK_VALUES", block_values)
    members = {2, 3, 9, 10}
    spg.tl.knockout(adata, gene_set=adata.var_names[list(members)], level=0.5, start=2)
    ranking, by_time = spg.get.knockout(adata), spg.get.knockout(adata, by_time=True)
    assert sorted(ranking["regulator"]) == [f"G{i}" for i in range(8)]
    assert ranking["effect"].is_monotonic_decreasing
    assert ranking["rank"].tolist() == list(range(1, 9))
    for row in ranking.itertuples():
        gene = adata.var_names.get_loc(row.regulator)
        shifts = (brute_force(adata, [gene], 0.5, 2) - brute_force(adata, [], start=2))[list(members - {gene})]
        assert row.in_set == (gene in members)
        assert_allclose([row.effect, row.shift], [abs(shifts).mean(), shifts.mean()], atol=1e-6)
        assert_allclose(by_time[by_time["rank"] == row.rank]["shift"], shifts.mean(axis=0), atol=1e-6)


def test_a_large_ranking_on_the_mean_is_close_to_that_on_clusters(adata, monkeypatch):
    exact = spg.get.knockout(spg.tl.knockout(adata, gene_set=adata.var_names, copy=True))
    monkeypatch.setattr(core, "MAX_PRODUCTS", 0)
    merged = spg.get.knockout(spg.tl.knockout(adata, gene_set=adata.var_names, copy=True))
    assert exact.attrs["n_clusters"] > merged.attrs["n_clusters"] == 1
    assert_allclose(*(table.sort_values("regulator")["effect"] for table in (exact, merged)), atol=0.02)


def test_candidates_ties_and_a_set_of_one(chain):
    spg.tl.knockout(chain, ["d", "c", "b"], gene_set={"late": "c"})
    assert spg.get.knockout(chain)[["regulator", "effect"]].to_numpy().tolist() == [["b", 2], ["c", 0], ["d", 0]]


def test_a_gene_without_targets_moves_nothing(adata, caplog):
    spg.tl.knockout(adata, "G11")
    assert not matrix(adata)[:11].any()
    assert "not among the fit's regulators" in caplog.text


def test_an_explosive_network_stays_bounded(fitted):
    adata = fitted(np.random.default_rng(0).normal(0, 1e10, (39, 6, 6)))
    spg.tl.knockout(adata, "g0", level=1e6)
    assert matrix(adata, "predicted")[1:].min() >= 0
    assert matrix(adata, "predicted")[1:].max() <= 3


@pytest.mark.parametrize("method", ["transport", "paper"])
def test_forty_times_stay_within_the_observed_range(method):
    adata = spg.datasets.simulate_cells(n_genes=8, n_cells=40, times=range(40))
    spg.tl.infer_network(adata, "time", method=method, alpha=0.01, beta=0.01, n_jobs=1)
    spg.tl.knockout(adata, "G0", level=50)
    predicted, cells = matrix(adata, "predicted")[1:].T, adata.X[:, 1:]
    assert matrix(adata)[1:].any()
    assert ((cells.min(axis=0) - 1e-6 <= predicted) & (predicted <= cells.max(axis=0) + 1e-6)).all()


def test_true_knockouts_are_predicted_better_than_by_coexpression():
    def means(data):
        return data.to_df().groupby(data.obs["time"]).mean().to_numpy().T[:, 1:]

    adata, rows = spg.datasets.simulate_cells(rng=7), []
    spg.tl.infer_network(adata, "time", n_jobs=1)
    covariance = np.cov((adata.to_df() - adata.to_df().groupby(adata.obs["time"]).transform("mean")).T)
    for i, gene in enumerate(adata.var_names):
        spg.tl.knockout(adata, gene)
        truth = means(spg.datasets.simulate_cells(rng=7, knockout=gene)) - means(adata)
        rival = -np.outer(covariance[i] / covariance[i, i], means(adata)[i])
        rows.append(np.delete([truth, matrix(adata), rival], i, axis=1).reshape(3, -1))
    _, ours, coexpression = np.corrcoef(np.hstack(rows))[0]
    assert ours > max(0.5, coexpression)


def test_gene_order_has_no_say(adata):
    tables = [
        spg.get.knockout(spg.tl.knockout(data, gene_set=["G2", "G9"], copy=True)) for data in (adata, adata[:, ::-1])
    ]
    pd.testing.assert_frame_equal(*tables)
    assert "knockout" not in adata.uns["dgrn"]


def test_dropped_genes_are_reported(adata, caplog):
    spg.tl.knockout(adata[:, :9].copy(), "G0")
    assert "3 of the 12 modelled genes were dropped" in caplog.text


@pytest.mark.parametrize("options", [{"genes": "a"}, {"gene_set": "c"}])
def test_results_survive_a_file(chain, tmp_path, options):
    spg.tl.knockout(chain, **options)
    chain.write_h5ad(tmp_path / "a.h5ad")
    before, after = spg.get.knockout(chain), spg.get.knockout(anndata.read_h5ad(tmp_path / "a.h5ad"))
    pd.testing.assert_frame_equal(before, after, check_dtype=False)
    assert before.attrs == after.attrs


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, "Name the `genes`"),
        ({"genes": []}, ValueError, "empty"),
        ({"genes": ["G0", "G99"]}, KeyError, "1 of the 2 given genes .'G99'"),
        ({"genes": "G0", "start": 5}, ValueError, "before the last"),
        ({"genes": "G0", "start": "noon"}, ValueError, "time label"),
        ({"genes": "G0", "start": [0, 1]}, ValueError, "time label"),
        ({"genes": "G0", "level": np.nan}, ValueError, "finite number"),
        ({"genes": "G0", "level": "low"}, ValueError, "finite number"),
        ({"genes": "G0", "key": "other"}, KeyError, "tl.infer_network"),
        ({"gene_set": ["x"]}, ValueError, "None of the 1"),
        ({"gene_set": {"a": ["G0"], "b": ["G1"]}}, ValueError, "one gene set"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(adata, options, error, message):
    spg.tl.knockout(adata, "G1")
    before = deepcopy(spg.get.knockout(adata))
    with pytest.raises(error, match=message):
        spg.tl.knockout(adata, **options)
    pd.testing.assert_frame_equal(spg.get.knockout(adata), before)


def test_reading_needs_a_result(adata):
    with pytest.raises(KeyError, match=r"Run tl\.knockout"):
        spg.get.knockout(adata)


def test_the_heat_map_shows_the_genes_that_move(chain):
    spg.tl.knockout(chain, "a")
    ax = spg.pl.knockout(chain, gene_symbols="symbol")
    ax.figure.savefig(BytesIO())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["Gata6", "Sox2"]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["6h", "1d", "2d"]
    assert ax.images[0].get_array().tolist() == [[0, 1, 1], [-2, -2, -2]]
    assert spg.pl.knockout(chain, n_genes=1).images[0].get_array().tolist() == [[-2, -2, -2]]


def test_the_bars_split_each_effect_by_direction(chain):
    spg.tl.knockout(chain, gene_set=["b", "c"])
    ax = spg.pl.knockout(chain)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b", "a"]
    assert_allclose([bars.datavalues for bars in ax.containers], [[0, 1], [2, 1 / 3]])


@pytest.mark.parametrize("options", [{"genes": "d"}, {"genes": list("abcd")}, {"gene_set": "d"}])
def test_a_plot_with_nothing_to_show_says_so(chain, options):
    spg.tl.knockout(chain, **options)
    assert "shifts" in spg.pl.knockout(chain).texts[0].get_text()
