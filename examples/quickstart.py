"""From simulated cells to edges, their agreement with the truth, and a picture in network.png."""

import scpadgrn as spg

adata = spg.datasets.simulate_cells(n_cells=400, rewire_at=3)
spg.tl.infer_network(adata, "time")
print(spg.get.edges(adata).head(10).to_string(index=False))

spg.tl.evaluate(adata)
print(spg.get.evaluation(adata).query("interval == -1").drop(columns="interval").to_string(index=False))

spg.pl.network(adata).savefig("network.png", dpi=150)
print("Wrote network.png")
