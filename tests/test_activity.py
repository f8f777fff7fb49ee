import anndata as ad
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse, stats

import scpadgrn as spg

KEY = "dgrn_activity"
COURSES = {"g0": [2, 0, 0, 0], "g1": [0, 0, 0, 2], "g2": [0, 2, 0, 0]}
SIGNS = np.tile([1, 1, -1], 8)


@pytest.fixture
def planted(fitted):
    """Three proteins with known courses, each with a noisy transcript and eight targets, of which four are called."""
    rng = np.random.default_rng(0)
    protein = np.array(list(COURSES.values())).T[..., None] + rng.normal(size=(4, 3, 100))
    cells = 10 + rng.normal(size=(4, 27, 100)) + np.hstack([protein, SIGNS[:, None] * protein.repeat(8, axis=1)])
    stack = np.zeros((3, 27, 27))
    stack[:, np.arange(3, 27), np.arange(24) // 8] = SIGNS * np.tile([1, 0.5], 12)
    adata = fitted(stack, clusters=cells / 2, called=np.abs(stack) == 1)
    adata.obsm["protein"] = pd.DataFrame(np.hstack(list(protein)).T, adata.obs_names, list(COURSES))
    return adata


def standardised(adata):
    return adata.to_df().apply(stats.zscore)


def test_activity_is_the_stated_sum_and_beats_the_transcript(planted):
    targets_alone = spg.tl.regulator_activity(planted, own_transcript=False, copy=True).obsm[KEY]
    spg.tl.regulator_activity(planted)
    x, activity, edges = standardised(planted), planted.obsm[KEY], spg.get.edges(planted, pooled=True, called=False)
    for regulator, rows in edges.groupby("source"):
        r = x[rows["target"]].corrwith(x[regulator])
        weight = np.sign(r) * np.sqrt(r.abs() * rows["score"].to_numpy())
        above = x.sub(x.assign(**{regulator: 0}).mean(axis=1), axis=0)
        summed = stats.zscore(above[rows["target"]] @ weight)
        np.testing.assert_allclose(targets_alone[regulator], summed, atol=1e-4)
        np.testing.assert_allclose(activity[regulator], stats.zscore(summed + above[regulator]), atol=1e-4)
    assert targets_alone.corrwith(planted.obsm["protein"]).min() > 0.95
    assert activity.corrwith(planted.obsm["protein"]).min() > 0.9
    assert x.corrwith(planted.obsm["protein"]).max() < 0.85


@pytest.mark.parametrize(("n_targets", "count"), [(0, 4), (2, 4), (6, 6), (50, 8)])
def test_called_targets_are_filled_up(planted, n_targets, count):
    spg.tl.regulator_activity(planted, n_targets=n_targets)
    assert (spg.get.regulator_activity(planted)[["n_targets", "n_called"]] == [count, 4]).all(axis=None)


def test_contrary_reversed_and_constant_targets_are_left_out(fitted):
    cells = np.random.default_rng(0).uniform(0, 1, (2, 5, 50))
    cells[:, 1:4] += cells[:, :1]
    cells[:, 4] = 0.1
    stack, direction = np.zeros((1, 5, 5)), np.full((5, 5), 0.5)
    stack[0, 1:, 0], direction[3, 0] = [1, -1, 0.5, 1], 0.1
    adata = fitted(stack, clusters=cells, called=np.abs(stack) == 1, direction=direction)
    assert spg.get.regulons(adata, extended=True)["target"].tolist() == ["g1"]


def test_the_table_matches_plain_statistics(planted):
    spg.tl.regulator_activity(planted)
    table, time = spg.get.regulator_activity(planted).set_index(["regulator", "time"]), planted.obs["time"]
    test = stats.ttest_1samp(planted.obsm[KEY].loc[time == 1, "g2"], 0)
    targets = spg.get.regulons(planted, extended=True).query("source == 'g2'").set_index("target")["weight"]
    change = standardised(planted).groupby(time).mean().diff().loc[1]
    change = change[targets.index] - change.mean()
    root = targets.abs() ** 0.5
    left = np.linalg.lstsq((root * np.sign(targets)).to_frame(), root * change)[1][0]
    row, whole = table.loc["g2", 1], ((root * change) ** 2).sum()
    assert (row["low"], row["high"]) == pytest.approx(test.confidence_interval(), abs=1e-5)
    assert (row["explained"], row["share"]) == pytest.approx((whole - left, 1 - left / whole), rel=1e-4)
    assert row["expression"] == pytest.approx(planted.to_df().loc[time == 1, "g2"].mean())
    assert row["change"] == pytest.approx(row["activity"] - table.loc["g2", 0]["activity"])
    assert [table.loc[driver, "rank"] for driver in (("g2", 2), ("g1", 3))] == [1, 1]


def test_a_regulator_without_a_called_target_ranks_last(planted):
    pairs = planted.uns["dgrn"]["pairs"]
    pairs["called"] = pairs["called"] & (pairs["source"] != 2)
    table = spg.get.regulator_activity(planted).query("time == 2")
    assert table.iloc[-1][["regulator", "rank", "explained"]].tolist() == ["g2", 3, table["explained"].max()]


def test_samples_widen_the_interval(planted):
    planted.obs["sample"] = np.arange(400) // 25
    planted.X[:, 3:] += np.random.default_rng(0).normal(size=(16, 1))[planted.obs["sample"]]
    planted.uns["dgrn"]["params"]["sample_key"] = "sample"
    spg.tl.regulator_activity(planted)
    row = spg.get.regulator_activity(planted).query("regulator == 'g0'").iloc[0]
    means = planted.obsm[KEY]["g0"].groupby(planted.obs["sample"]).mean()[:4]
    assert (row["low"], row["high"]) == pytest.approx(stats.ttest_1samp(means, 0).confidence_interval(), abs=1e-5)


def test_the_drivers_of_a_gene_set(planted):
    planted.var["symbol"] = planted.var_names.str.upper() + "x"
    table = spg.get.regulator_activity(planted, ["G3x", "G11x", "G12x", "G13x"], gene_symbols="symbol")
    assert table.groupby("regulator", sort=False)["n_targets"].first().to_dict() == {"G1x": 3, "G0x": 1}
    assert table["regulator"][0] == "G1x"


def test_a_real_fit_tracks_the_simulated_proteins():
    adata = spg.datasets.simulate_cells(n_genes=80, n_regulators=6, proteins=True)
    used = adata.obs["time"] > 0
    spg.tl.infer_network(adata, "time", regulators="regulator", mask_obs=used)
    spg.tl.regulator_activity(adata)
    activity, transcript = (x[used].corrwith(adata.obsm["protein"]).mean() for x in (adata.obsm[KEY], adata.to_df()))
    assert activity > max(0.6, transcript + 0.03)
    assert adata.obsm[KEY].notna().all(axis=1).equals(used)
    spg.tl.call_edges(adata, cutoff=0.5)
    assert KEY not in adata.obsm


@pytest.mark.parametrize("held", ["shuffled", "sparse", "backed", "stored"])
def test_activity_does_not_depend_on_how_data_is_held(planted, held, tmp_path):
    done, rng = spg.tl.regulator_activity(planted, copy=True), np.random.default_rng(0)
    assert KEY not in planted.obsm
    (done if held == "stored" else planted).write_h5ad(tmp_path / "data.h5ad")
    other = ad.read_h5ad(tmp_path / "data.h5ad", backed="r" if held == "backed" else None)
    if held == "shuffled":
        other = other[rng.permutation(400), rng.permutation(27)].copy()
    if held == "sparse":
        other.X = sparse.csr_matrix(other.X)
    if held != "stored":
        spg.tl.regulator_activity(other)
    loosely = {"atol": 1e-5, "check_dtype": False, "check_index_type": False, "check_column_type": False}
    assert_frame_equal(other.obsm[KEY].loc[done.obs_names], done.obsm[KEY], **loosely)
    assert_frame_equal(spg.get.regulator_activity(other), spg.get.regulator_activity(done), **loosely)


def test_without_edges(fitted, caplog, tmp_path):
    adata = fitted(np.zeros((2, 3, 3)))
    spg.tl.regulator_activity(adata)
    adata.write_h5ad(tmp_path / "data.h5ad")
    spg.io.write_network(adata, tmp_path / "a.graphml")
    assert adata.obsm[KEY].shape == (12, 0)
    assert spg.get.regulator_activity(adata).empty
    assert spg.get.regulons(adata).empty
    assert "No regulator has a called target" in caplog.text


def test_a_users_field_is_not_overwritten(planted):
    planted.obsm[KEY] = np.zeros((400, 1))
    with pytest.raises(ValueError, match="would be overwritten"):
        spg.tl.regulator_activity(planted)
    assert "regulator_activity" not in planted.uns["dgrn"]


@pytest.mark.filterwarnings("ignore")  # of other packages' imports
@pytest.mark.parametrize("options", [{}, {"interval": 1}, {"extended": True}], ids=str)
def test_decoupler_takes_the_regulons(planted, options):
    decoupler = pytest.importorskip("decoupler")
    scores, _ = decoupler.mt.ulm(standardised(planted), spg.get.regulons(planted, **options), tmin=4)
    assert list(scores) == list(COURSES)
    assert scores.corrwith(planted.obsm["protein"]).min() > 0.6


@pytest.mark.filterwarnings("ignore")
def test_scanpy_finds_each_times_regulator(planted):
    import scanpy as sc

    spg.tl.regulator_activity(planted)
    activity = ad.AnnData(planted.obsm[KEY], obs=planted.obs.astype({"time": str}))
    sc.tl.rank_genes_groups(activity, "time", method="wilcoxon")
    assert [activity.uns["rank_genes_groups"]["names"][time][0] for time in "013"] == ["g0", "g2", "g1"]


def test_the_plot_is_signed_and_in_order_of_peaks(planted):
    ax = spg.pl.regulator_activity(planted)
    table = spg.get.regulator_activity(planted).pivot(index="regulator", columns="time", values="activity")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["g0", "g2", "g1"]
    np.testing.assert_allclose(ax.images[0].get_array(), table.loc[["g0", "g2", "g1"]])
    assert ax.lines[0].get_xdata().tolist() == [0, 1, 3]
    for options in {"genes": "g1"}, {"targets": ["g11", "g12"]}:
        assert [label.get_text() for label in spg.pl.regulator_activity(planted, **options).get_yticklabels()] == ["g1"]
