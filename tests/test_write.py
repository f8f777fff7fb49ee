import csv
import json

import networkx as nx
import numpy as np
import pytest

import scpadgrn as spg

NAMES = ["</script><b>", "=1+1", 'a "b", & c', "$x$", "NA", "e0", "Nkx2‑5", "@A1"]


@pytest.fixture
def adata(fitted):
    rng = np.random.default_rng(0)
    return fitted(rng.normal(size=(3, 8, 8)) * (rng.random((3, 8, 8)) < 0.4), NAMES, labels=["<1", "=2", "d3", "d4"])


def read_graph(path):
    if path.suffix == ".graphml":
        return nx.read_graphml(path)
    return nx.cytoscape_graph(json.loads(path.read_text()))


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("suffix", [".graphml", ".cyjs"])
def test_graphs_read_back(adata, tmp_path, suffix, pooled):
    path = tmp_path / f"network{suffix}"
    spg.io.write_network(adata, path, pooled=pooled)
    graph, edges = read_graph(path), spg.get.edges(adata, pooled=pooled)
    assert graph.is_directed()
    assert list(graph) == NAMES
    rows = [data | {"source": a, "target": b} for a, b, data in graph.edges(data=True)]
    assert {tuple(row[name] for name in edges) for row in rows} == set(edges.itertuples(index=False))
    assert len(rows) == len(edges)
    assert all((row["interaction"] == "activation") == (row["weight"] > 0) for row in rows)


def test_cytoscape_ids_are_unique(adata, tmp_path):
    spg.io.write_network(adata, tmp_path / "network.json")
    elements = json.loads((tmp_path / "network.json").read_text())["elements"]
    ids = [item["data"]["id"] for item in elements["nodes"] + elements["edges"]]
    assert len(ids) == len(set(ids))


@pytest.mark.parametrize(("suffix", "separator"), [(".csv", ","), (".tsv", "\t")])
def test_tables_read_back_and_hold_no_formula(adata, tmp_path, suffix, separator):
    path = tmp_path / f"edges{suffix}"
    spg.io.write_network(adata, path, interval=1)
    table, edges = spg.io.read_edges(path), spg.get.edges(adata).query("interval == 1")
    assert table[["source", "target"]].to_numpy().tolist() == edges[["source", "target"]].to_numpy().tolist()
    assert table["weight"].tolist() == pytest.approx(edges["weight"].tolist())
    rows = csv.reader(path.read_text("utf-8").splitlines(), delimiter=separator)
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "@"))]


def test_symbols_stay_distinct(fitted, tmp_path):
    adata = fitted(np.ones((1, 4, 4)))
    adata.var["symbol"] = ["A", "B", "B", None]
    spg.io.write_network(adata, tmp_path / "network.graphml", gene_symbols="symbol")
    assert list(read_graph(tmp_path / "network.graphml")) == ["A", "B (g1)", "B (g2)", "g3"]


def test_no_edges(fitted, tmp_path):
    adata = fitted(np.zeros((2, 3, 3)))
    for name in "a.graphml", "a.cyjs", "a.csv":
        spg.io.write_network(adata, tmp_path / name)
    assert [len(read_graph(tmp_path / name)) for name in ("a.graphml", "a.cyjs")] == [3, 3]
    assert spg.io.read_edges(tmp_path / "a.csv").empty


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.xlsx", {}, "graphml"),
        ("a.csv", {"interval": 3}, "0 to 2"),
        ("a.csv", {"interval": 0, "pooled": True}, "both"),
    ],
)
def test_bad_input_writes_nothing(adata, tmp_path, name, options, message):
    with pytest.raises(ValueError, match=message):
        spg.io.write_network(adata, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
