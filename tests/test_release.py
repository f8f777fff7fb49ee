from pathlib import Path

import scpadgrn as spg


def test_the_citation_names_this_version():
    assert f"version: {spg.__version__}" in (Path(__file__).parents[1] / "CITATION.cff").read_text("utf-8").splitlines()
