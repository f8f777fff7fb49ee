"""Draw the picture of the README, from human stem cells on their way to endoderm.

    python examples/endoderm.py docs/_static/network.png

The cells are those of Chu et al. (2016), as prepared by Matsumoto et al. (2017). They are downloaded on first use.
"""

from argparse import ArgumentParser

import matplotlib.pyplot as plt

import scpadgrn as spg

parser = ArgumentParser(description="Draw the drivers and the network of the human endoderm data.")
parser.add_argument("path", help="the picture to write")
path = parser.parse_args().path

adata = spg.datasets.hesc_endoderm()
adata.obs["hour"] = adata.obs["time"]
spg.tl.infer_network(adata, "hour")
spg.tl.regulator_activity(adata)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5.6), width_ratios=[1, 2.4], layout="constrained")
spg.pl.regulator_activity(adata, ax=left)
spg.pl.network(adata, interval=3, max_edges=30, ax=right)
figure.savefig(path, dpi=130, bbox_inches="tight")
