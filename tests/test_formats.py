"""Formats other than delimited text, and files that are joined."""

import json
import os
import pickle

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import gcnkit as gk
from gcnkit.io.pickles import unpickle_arrays

A = np.array([[0, 1.5, 0], [1.5, 0, 2], [0, 2, 0]])
EDGES = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"], "weight": [1.5, 2]})
NODES = pd.DataFrame({"id": list("abc"), "x": [1.0, 2.5, 3.0], "kind": ["p", "q", "p"]})


def assert_whole(graph):
    assert_array_equal(graph.adjacency.toarray(), A)
    assert graph.nodes[["x", "kind"]].to_dict("index") == NODES.set_index("id").to_dict("index")


def test_parquet(tmp_path):
    EDGES.to_parquet(tmp_path / "e.parquet")
    NODES.set_index("id").to_parquet(tmp_path / "n.parquet")
    assert_whole(gk.read_graph(tmp_path / "e.parquet", tmp_path / "n.parquet"))


def test_a_workbook_with_a_title_and_a_sheet_for_each_table(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        NODES.to_excel(book, sheet_name="Nodes", index=False, startrow=2)
        book.sheets["Nodes"]["A1"] = "Our members"
        EDGES.to_excel(book, sheet_name="Edges", index=False)
    assert_whole(gk.read_graph(path, path))


@pytest.mark.parametrize("kind", ["graphml", "gexf", "gml"])
def test_graph_files(tmp_path, kind):
    getattr(nx, f"write_{kind}")(gk.read_graph(EDGES, NODES).to_networkx(), tmp_path / f"g.{kind}")
    assert_whole(gk.read_graph(tmp_path / f"g.{kind}", id="label" if kind == "gml" else None))


def test_matrices(tmp_path):
    scipy.io.mmwrite(tmp_path / "a.mtx", sp.coo_array(A), symmetry="symmetric")
    sp.save_npz(tmp_path / "a.npz", sp.csr_array(A))
    for name in ("a.mtx", "a.npz"):
        assert_whole(gk.read_graph(tmp_path / name, NODES))
        assert gk.read_graph(tmp_path / name).ids.tolist() == [0, 1, 2]


def test_an_archive_of_arrays(tmp_path):
    masks = {"train_mask": [1, 0, 0], "test_mask": [0, 0, 1]}
    np.savez(tmp_path / "g.npz", edges=[[0, 1], [1, 2], [1, 0]], x=np.eye(3), y=[4, -1, 2], **masks)
    graph = gk.read_graph(tmp_path / "g.npz")
    assert_array_equal(graph.adjacency.toarray(), A > 0)
    assert_array_equal(graph.features, np.eye(3))
    assert graph.nodes.label.dropna().to_dict() == {0: 4, 2: 2}
    assert graph.nodes.split.tolist() == ["train", "", "test"]


def test_our_own_archive_keeps_everything(tmp_path, write):
    features = write("f.json", '{"a": ["k"], "c": ["k", "m"]}')
    options = {"features": features, "directed": True, "edge_attributes": "when"}
    graph = gk.read_graph(EDGES.assign(when=["mon", "tue"]), NODES, **options)
    gk.io.write_graph(graph, tmp_path / "g.npz")
    back = gk.read_graph(tmp_path / "g.npz", directed=True)
    assert_array_equal(back.adjacency.toarray(), np.triu(A))
    assert back.nodes.equals(graph.nodes)
    assert back.edges.attributes.when.tolist() == ["mon", "tue"]
    assert back.feature_names == ("k", "m")
    assert back.features.toarray().tolist() == [[1, 0], [0, 0], [1, 1]]


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ({"c": [7], "a": [3, 7], "b": []}, [[1, 1], [0, 0], [0, 1]]),
        ({"a": {"p": 2}, "b": {}, "c": {"q": 0.5}}, [[2, 0], [0, 0], [0, 0.5]]),
        ({"a": [0.5, 1], "b": [2, 3], "c": [4, 5]}, [[0.5, 1], [2, 3], [4, 5]]),
    ],
)
def test_a_json_map_of_features(write, entries, expected):
    graph = gk.read_graph(EDGES, NODES, features=write("f.json", json.dumps(entries)))
    assert sp.csr_array(graph.features).toarray().tolist() == expected


def test_labels_and_features_in_files_of_their_own(write, tmp_path):
    np.save(tmp_path / "x.npy", A)
    labels = write("labels.csv", "node,topic\nc,art\na,law\n")
    graph = gk.read_graph(EDGES, NODES, features=tmp_path / "x.npy", labels=labels)
    assert_array_equal(graph.features, A)
    assert graph.nodes.topic.dropna().to_dict() == {"a": "law", "c": "art"}
    with pytest.raises(gk.InputError, match="1 unknown node: 'z'"):
        gk.read_graph(EDGES, NODES, labels=write("labels.csv", "node,topic\nz,art\na,law\n"))


def test_new_nodes_join_a_graph():
    old = gk.read_graph(EDGES[:1], NODES[:2])
    assert_whole(gk.read_graph(EDGES[1:], NODES[2:].iloc[:, ::-1], onto=old))


@pytest.mark.parametrize(
    "kind", ["parquet", "xlsx", "graphml", "gexf", "gml", "mtx", "npz", "csv.gz"]
)
def test_a_damaged_file_is_named(write, kind):
    with pytest.raises(gk.InputError, match=f"bad.{kind}"):
        gk.read_graph(write(f"bad.{kind}", "certainly not [ that"))


def test_a_declared_size_is_not_believed(write):
    banner = "%%MatrixMarket matrix coordinate pattern general\n"
    with pytest.raises(gk.InputError, match="limit"):
        gk.read_graph(write("a.mtx", banner + "90000000000 90000000000 1\n1 2\n"))


class Intruder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_no_code_runs_from_a_pickle(tmp_path):
    intruder = Intruder(tmp_path / "proof")
    np.savez(tmp_path / "g.npz", adj=np.array(intruder, object))
    with pytest.raises(gk.InputError, match="only arrays"):
        gk.read_graph(tmp_path / "g.npz")
    with pytest.raises(gk.InputError, match="only arrays"):
        unpickle_arrays(pickle.dumps(intruder))
    assert not intruder.path.exists()


def test_text_stays_text_in_a_workbook(tmp_path):
    ids = ["=1+1", "@SUM(A1)", "007"]
    table = pd.DataFrame({"=id": ids, "long": [2**53 + 1, 1, 2]})
    gk.io.write_table(table, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (i, "s") for i in ["=id", *ids]
    ]
    assert sheet["B2"].value == str(2**53 + 1)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.parquet", "t.xlsx"])
def test_written_tables_read_back(tmp_path, name):
    table = pd.DataFrame({"id": ['a,"b"', "c\nd", "東"], "p": [0.5, 0.25, 1e-9]})
    gk.io.write_table(table, tmp_path / name)
    assert gk.read_graph(nodes=tmp_path / name).nodes.p.to_dict() == dict(table.to_numpy())


@pytest.fixture(
    params=["csv", "parquet", "string", "string[python]", "large_string[pyarrow]", "category"]
)
def held(request, tmp_path):
    """Return a function that gives a table of text as a file, or with another type."""

    def hold(**columns):
        if request.param not in ("csv", "parquet"):
            return pd.DataFrame(columns, dtype=request.param)
        path = tmp_path / f"{next(iter(columns))}.{request.param}"
        gk.io.write_table(pd.DataFrame(columns), path)
        return path

    return hold


def test_text_ids_read_alike_however_they_are_held(held):
    with pytest.warns(gk.DataWarning, match="only in letter case"):
        graph = gk.read_graph(held(source=["bob", "BOB"], target=["ann", "ann"]))
    pd.testing.assert_index_equal(graph.ids, pd.Index(["BOB", "ann", "bob"]))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["cat", "dog ", "", "dog", "n/a", None], ["cat", "dog"]),
        (["red|big", "red", "big", "old|big", "old", None], ["big", "old", "red"]),
    ],
)
def test_text_labels_read_alike_however_they_are_held(held, labels, classes, tmp_path):
    ids = list("abcdef")
    edges, nodes = held(source=ids[1:], target=ids[:-1]), held(id=ids, label=labels)
    graph = gk.read_graph(edges, nodes)
    cases = [(graph, "label"), (gk.convert(edges, tmp_path / "graph", nodes), "label")]
    if isinstance(nodes, pd.DataFrame):
        cases += [(graph, nodes.set_index("id").label), (graph, nodes.label.array)]
    for graph, y in cases:
        model = gk.NodeClassifier("label_propagation").fit(graph, y, train=ids)
        assert model.classes_.tolist() == classes
