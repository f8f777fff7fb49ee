import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import scpadgrn as spg
from scpadgrn._data.genes import match_edges, match_genes

EDGES = [["NANOG", "GATA6", -1.0], ["NA", "NKX2-5", 0.5]]
SETS = {"stem cell, early": ["SOX2", "NANOG"], "other": ["NA"]}


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "file").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "file"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "source,target,weight\nNANOG,GATA6,-1\nNA,NKX2-5,0.5",
        "\ufeffSOURCE;Target ;Weight\r\n\r\nNANOG; GATA6;−1\r\n;;\r\nNA;NKX2-5;0,5\r\n",
        "My edges\r\rtarget\tTF\tmor\t\rGATA6\tNANOG\tRepression\t\rNKX2-5\tNA\t.5\t\r",
        '# a comment\n"","Gene1","Gene2","sign"\n"1","NANOG","GATA6","-"\n"2","NA","NKX2-5",5e-1\n',
        "regulator   target   weight\nNANOG   GATA6   -1\nNA      NKX2-5  0.5\n",
        "source|target|coef_mean|p\nNANOG|GATA6|-1|0\nsource|target|coef_mean|p\nNA|NKX2-5|0.5|0\n",
        "source,target,weight,refs\nNANOG,GATA6,-1,1;2;3;4\nNA,NKX2-5,0.5,5;6;7;8\n",
        "Edges, 2020\nsource;target;weight\nNANOG\xa0;GATA6;-1,0\nNA;NKX2-5;0,5\n",
        "NANOG,GATA6,-1\nNA,NKX2-5,0.5\n",
    ],
)
def test_edge_files(file, text):
    table = spg.io.read_edges(file(text))
    assert list(table) == ["source", "target", "weight"]
    assert table.to_numpy().tolist() == EDGES


def test_trrust_as_distributed(file):
    table = spg.io.read_edges(file("A\tB\tRepression\t1;2\nA\tC\tUnknown\t3;4\nB\tC\tActivation\t5;6\n"))
    assert table.to_numpy().tolist() == [["A", "B", -1], ["A", "C", 0], ["B", "C", 1]]


def test_celloracle_peaks(file):
    table = spg.io.read_edges(file(",peak_id,gene_short_name,A,B\n0,p1,C,1.0,0.0\n1,p2,C,1.0,1.0\n2,p3,A,0.0,0.0\n"))
    assert table.to_numpy().tolist() == [["A", "C"], ["B", "C"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "source,target"),
        ("target,upstream\nA,B\n", "source,target"),
        ("A\tB\t14\t93\n", "Cannot tell regulators from targets"),
        ("source,target\nA,B\nC,\n", "1 edges lack .* row 3"),
        ("source,target,weight\nA,B,strong\n", "'strong' in row 2"),
        ("source,target,weight\nA,B,0,5\n", "Line 2 .* more fields"),
        ('source,target\n"A,B\nC,D\n', "quotation mark"),
        ("source,target\nA,B\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_unclear_edge_files_are_refused(file, text, message):
    with pytest.raises(ValueError, match=message):
        spg.io.read_edges(file(text))


@pytest.mark.parametrize(
    "text",
    [
        "stem cell, early\tsome words\tSOX2\tNANOG\nother\t\tNA",
        "\ufeffstem cell, early\tna\t SOX2 \tNANOG\tSOX2\r\n\r\nother\tna\tNA\t\t\r\n",
        'Gene sets,,,\r"stem cell, early",x,SOX2,NANOG\r,,,\rother,x,NA,\r',
        "# a, b, c\nstem cell, early;x;SOX2;NANOG\nother;x;NA\n",
        '"stem cell, early" x SOX2 NANOG\nother x NA\n',
    ],
)
def test_gmt_files(file, text):
    assert spg.io.read_gmt(file(text)) == SETS


@pytest.mark.parametrize(("text", "message"), [("A\nB\n", "no gene sets"), ("s\t\tA\ns\t\tB\n", "Line 2 .* repeats")])
def test_unclear_gmt_files_are_refused(file, text, message):
    with pytest.raises(ValueError, match=message):
        spg.io.read_gmt(file(text))


def test_names_match_only_where_unique():
    symbols = pd.Categorical(["Sox2", "T", "t", "Twin", "Twin", None])
    adata = AnnData(var=pd.DataFrame({"symbol": symbols}, index=[f"ENS{i}" for i in range(6)]))
    genes = adata.var_names[::-1]
    names = [" SOX2", "sox2", "t ", "T", "twin", "nan", None, "ens4"]
    assert match_genes(adata, genes, names, gene_symbols="symbol").tolist() == [5, 5, 3, 4, -1, -1, -1, 1]
    assert match_genes(adata, genes, "ENS1").tolist() == [4]
    assert match_genes(adata, pd.Index(["Ab", "aB"]), ["ab", "aB"]).tolist() == [-1, 1]


def test_conflicting_signs_are_unknown():
    adata = AnnData(var=pd.DataFrame(index=["a", "b", "c"]))
    table = pd.DataFrame({"source": list("aaaab"), "target": list("bbccc"), "weight": [2, -1, -3, 0, np.nan]})
    assert match_edges(adata, adata.var_names, table).to_numpy().tolist() == [[0, 1, 0], [0, 2, -1], [1, 2, 0]]
