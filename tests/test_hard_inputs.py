"""Awkward but ordinary inputs. Values are one step of propagation on x = 1, 2, 3."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from graphs import QUICK, planted
from numpy.testing import assert_allclose, assert_array_equal

import gcnkit as gk
from gcnkit.features import Encoded, Encoder

CLEAN = [1.3165, 2.2997, 2.3165]
NODES = "id,x\na,1\nb,2\nc,3\n"


@pytest.fixture
def read(write):
    def read(edges="a,b b,c", nodes=NODES, **options):
        header = "source,target" + ",weight" * (edges.split(" ")[0].count(",") == 2)
        text = "\n".join([header, *edges.split()]) + "\n"
        return gk.read_graph(write("edges.csv", text), write("nodes.csv", nodes), **options)

    return read


def encoded(graph, scaling="none", like=None):
    matrix = Encoded(Encoder.fit(like or graph), graph).matrix("own", scaling)
    return matrix.toarray() if sp.issparse(matrix) else matrix


def assert_step(graph, expected):
    assert_allclose(gk.propagate(graph, encoded(graph))[:, 0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("edges", "expected", "repair"),
    [
        ("a,b b,c", CLEAN, None),
        ("a,b", [1.5, 1.5, 3], None),
        ("", [1, 2, 3], "no edges"),
        ("a,b b,a b,c", CLEAN, "1 edge listed in both directions"),
        ("a,b a,b b,c", CLEAN, "1 repeated edge"),
        ("a,b,0.5 a,b,1.5 b,c,1", [1.4880, 2.1380, 2.2071], "weights were added"),
        ("a,b,1 b,a,3 b,c,1", [1.5916, 2.0195, 2.1325], "larger weight"),
        ("a,b b,c a,a", CLEAN, "1 self-loop"),
        ("a,b b,c a,a a,a", CLEAN, "2 self-loops"),
        ("a,b,1 b,c,0 c,c,0", [1.5, 1.5, 3], "weight zero"),
        ("a,b,1e30 b,c,1e30", [1.4142, 2.8284, 1.4142], None),
    ],
)
def test_edges(read, edges, expected, repair):
    for order in (1, -1):
        graph = read(" ".join(edges.split()[::order]))
        assert_step(graph, expected)
        assert repair in " ".join(graph.repairs) if repair else not graph.repairs


def test_no_edges_warns(read):
    with pytest.warns(gk.DataWarning, match="only the nodes' features"):
        read("")


@pytest.mark.parametrize("form", [np.array, sp.csr_array, sp.coo_matrix])
def test_matrices_follow_the_same_rules(form):
    looped, one_way = form([[5.0, 1, 0], [1, 0, 1], [0, 1, 0]]), form(np.eye(3, k=1))
    assert_step(gk.Graph(looped, [1, 2, 3]), CLEAN)
    assert_step(gk.Graph(one_way, [1, 2, 3]), CLEAN)
    assert_step(gk.Graph(one_way, [1, 2, 3], directed=True), [1, 1.5, 2.5])
    assert looped.diagonal()[0] == 5
    with pytest.raises(gk.InputError, match=r"negative.*'a' - 'b'"):
        gk.Graph(-one_way, ids=list("abc"))


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ("-2", r"negative.*row 2 \('a' - 'b'\): -2"),
        ("-0.5", r"negative.*row 2 \('a' - 'b'\): -0.5"),
        ("", "row 2.*blank"),
        ("inf", "row 2.*inf"),
        ("high", "row 2.*'high'"),
    ],
)
def test_bad_weights(read, weight, message):
    with pytest.raises(gk.InputError, match=f"'weight'.*{message}"):
        read(f"b,c,1 a,b,{weight}")


def test_direction(read):
    assert_step(read(directed=True), [1, 1.5, 2.5])


@pytest.mark.parametrize(
    "ids",
    [
        ("10", "500", "9000000000"),
        ("9007199254740992", "9007199254740993", "1"),
        ("18446744073709551616", "18446744073709551617", "1"),
        ("007", "7", "NA"),
        ("1.0", "1.00", "1e3"),
    ],
)
def test_ids_come_back_as_they_were_written(read, ids, tmp_path):
    a, b, c = ids
    graph = read(f"{a},{b} {b},{c}", f"id,x\n{a},1\n{b},2\n{c},3\n")
    assert_step(graph, CLEAN)
    gk.io.write_table(pd.DataFrame({"id": graph.ids}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["id", *ids]


def test_ids_of_different_types_meet():
    nodes = pd.DataFrame({"x": [1, 2, 3]}, index=["1", "2", "3"])
    assert_step(gk.Graph.from_edges([1, 2], [2, 3], nodes=nodes), CLEAN)
    assert_step(gk.Graph.from_edges(["1", "2"], [2.0, 3.0], nodes=nodes.set_axis([1, 2, 3])), CLEAN)


def test_an_unknown_end_joins_with_blank_features(read):
    with pytest.warns(gk.DataWarning, match="'z'"):
        graph = read("a,b b,c c,z")
    assert graph.ids.tolist() == list("abcz")
    assert encoded(graph)[:, 0].tolist() == [1, 2, 3, 2]


@pytest.mark.parametrize(
    ("edges", "nodes", "message"),
    [
        ("a,b", NODES + "a,4\n", "repeats the id 'a', in data rows 1 and 4"),
        ("a,b", NODES + ",4\n", "blank id, first in data row 4"),
        ("a,b b,", NODES, "'target' is blank.*row 2"),
        ("x,y y,z", NODES, "No edge touches"),
        ("a,b B,c", NODES, "letter case"),
    ],
)
def test_bad_ids(read, edges, nodes, message):
    with pytest.raises(gk.InputError, match=message):
        read(edges, nodes)


def test_the_node_table_sets_the_order(read):
    graph = read("b,c a,b", "id,x\nc,3\na,1\nb,2\n")
    assert graph.ids.tolist() == list("cab")
    assert_step(graph, np.roll(CLEAN, 1))


def test_a_zero_row(read):
    graph = read(nodes="id,x\na,0\nb,2\nc,3\n")
    assert_step(graph, [0.8165, 1.8914, 2.3165])
    assert encoded(graph, "row")[:, 0].tolist() == [0, 1, 1]


def test_a_blank_number_is_filled_from_the_training_table(read):
    graph = read(nodes="id,x\na,1\nb,\nc,3\n")
    assert_step(graph, CLEAN)
    assert encoded(read(nodes="id,x\na,70\nb,\nc,90\n"), like=graph)[1] == 2
    assert_step(gk.Graph(np.eye(3, k=1), [1, np.nan, 3]), CLEAN)


def test_an_infinite_number(read):
    with pytest.raises(gk.InputError, match="'x' is infinite for node 'b'"):
        encoded(read(nodes="id,x\na,1\nb,inf\nc,3\n"))
    with pytest.raises(gk.InputError, match=r"column 0 is infinite.*node 1"):
        gk.Graph(np.eye(3, k=1), [1, np.inf, 3])


def test_a_signed_row_that_sums_to_zero(read):
    graph = read(nodes="id,x,y\na,5,-5\nb,1,3\nc,2,2\n")
    assert encoded(graph, "row").tolist() == [[0.5, -0.5], [0.25, 0.75], [0.5, 0.5]]


def test_columns_that_carry_nothing(towns):
    model = gk.NodeClassifier(**QUICK).fit(
        towns.with_nodes(towns.nodes.assign(seven=7, void=np.nan)), "kind"
    )
    assert "'seven', 'void', each of which carries nothing" in " ".join(model.notes_)


def test_units_do_not_matter(towns):
    income = np.exp(2 * towns.nodes.a)
    graphs = [towns.with_nodes(towns.nodes.assign(a=income * unit)) for unit in (1, 100)]
    euros, cents = (gk.NodeClassifier(**QUICK).fit(g, "kind").predict_proba(g) for g in graphs)
    assert_allclose(euros, cents, atol=1e-4)


def test_categories_and_text_with_blanks(read):
    graph = read(nodes="id,country,text\na,DE,red fox\nb,NA,\nc,,red hen\n")
    names = Encoded(Encoder.fit(graph), graph).names("own")
    table = pd.DataFrame(encoded(graph), columns=names)
    assert table[["country = DE", "country = NA"]].to_numpy().tolist() == [[1, 0], [0, 1], [0, 0]]
    assert table["text: red"].tolist() == [1, 0, 1]


def test_no_features_and_no_square_array():
    big = planted(n=120_000, labelled=0.2)
    graph = big.with_nodes(big.nodes[["kind"]])
    model = gk.NodeClassifier(**QUICK | {"epochs": 15}).fit(graph, "kind")
    assert big.accuracy(model.predict(graph)) > 0.8


@pytest.mark.parametrize(("labels", "classes"), [("yes,,no", ["no", "yes"]), ("3,,10", [3, 10])])
def test_blank_labels_are_no_class(read, labels, classes):
    a, b, c = labels.split(",")
    graph = read(nodes=f"id,x,y\na,1,{a}\nb,2,{b}\nc,3,{c}\n")
    model = gk.NodeClassifier().fit(graph, "y")
    assert repr(model.classes_.tolist()) == repr(classes)
    assert model.n_labels_ == 2
    assert model.predict(graph)[1] in classes


def test_a_class_with_one_example(towns):
    nodes = towns.nodes.copy()
    nodes.loc["n0", "kind"] = "maybe"
    with pytest.warns(gk.DataWarning, match="cannot be scored: 'maybe'"):
        model = gk.NodeClassifier(**QUICK).fit(towns.with_nodes(nodes), "kind")
    assert "maybe" in model.classes_
    assert model.n_labels_ == model.metrics_["n_scored"] + 1 == nodes.kind.count()


@pytest.mark.parametrize(("y", "message"), [(None, "no labels"), ("yes", "one class")])
def test_nothing_to_learn(read, y, message):
    with pytest.raises(gk.InputError, match=message):
        gk.NodeClassifier().fit(read(), [y] * 3)


def test_a_rare_class_is_shown_beside_accuracy(cli, tmp_path):
    rare = planted(n=4010, labelled=1)
    rare.nodes["kind"] = ["yes"] * 10 + ["no"] * 4000
    rare.nodes.iloc[:10, 0] += 6
    rare.save(tmp_path)
    printed = cli("fit edges.csv --nodes nodes.csv --target kind --out run --effort low").printed
    assert "always the majority 99.7%" in printed or "always the majority 99.8%" in printed
    assert all(part in printed.partition("Recall")[2] for part in ("yes ", "no 100%"))


def test_other_graphs_reuse_nothing(read):
    assert_step(read(), CLEAN)
    assert_step(read("a,c"), [2, 2, 2])
    assert_step(read("a,b b,c c,d", NODES + "d,4\n"), [1.3165, 2.0749, 3.2997, 3.2247])


def test_new_rows_are_matched_by_name(towns):
    nodes = towns.nodes.assign(country=np.resize(["DE", "FR", "NA", None], 300))
    model = gk.NodeClassifier(**QUICK).fit(towns.with_nodes(nodes), "kind")
    expected = model.predict_proba(towns.with_nodes(nodes))
    later = nodes.fillna({"country": "JP"}).drop(columns="kind").iloc[:, ::-1]
    assert_array_equal(model.predict_proba(towns.with_nodes(later)), expected)
    with pytest.raises(gk.InputError, match="lacks: 'country'"):
        model.predict(towns.graph)
