"""Text as people really save it gives the clean file's result, or a message with the cause."""

import bz2
import gzip
import lzma
import unicodedata
import zipfile

import pytest

import gcnkit as gk

EDGES = "source,target,weight\nZoë,bob,1.5\nbob,cy,2\ncy,Zoë,0.25\n"
NODES = "id,income,town\nZoë,1200.5,Orléans\nbob,80,Köln\ncy,3.25,Köln\n"


def german(text):
    return text.replace(",", ";").replace(".", ",")


def quoted(text):
    return "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())


FORMS = {
    "clean": str,
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", "   "),
    "decimal commas": german,
    "declared separator": lambda text: "sep=;\n" + german(text),
    "windows": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
    "title": lambda text: "Export of 3 May\n\n" + text,
    "padded title": lambda text: "Export of 3 May,,\n,,\n" + text,
    "comments": lambda text: "# made by a script\n" + text + "# the end\n",
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "stray spaces": lambda text: text.replace(",", " , ").replace("\n", " \n"),
    "quotes": quoted,
    "spaces before quotes": lambda text: quoted(text).replace(",", ", "),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "repeated header": lambda text: text + text.splitlines(keepends=True)[0],
}


def assert_clean(graph):
    assert graph.adjacency.toarray().tolist() == [[0, 1.5, 0.25], [1.5, 0, 2], [0.25, 2, 0]]
    assert graph.ids.tolist() == ["Zoë", "bob", "cy"]
    assert graph.nodes.to_numpy().tolist() == [[1200.5, "Orléans"], [80, "Köln"], [3.25, "Köln"]]


@pytest.mark.parametrize("form", FORMS)
def test_forms(write, form):
    assert_clean(
        gk.read_graph(write("e.csv", FORMS[form](EDGES)), write("n.csv", FORMS[form](NODES)))
    )


@pytest.mark.parametrize(
    "header",
    ["SOURCE,Target,Weight", "From,To,w", "src id,dst id,strength", "FromNodeId,ToNodeId,weight"],
)
def test_usual_names(write, header):
    edges = write("e.csv", EDGES.replace("source,target,weight", header))
    assert_clean(gk.read_graph(edges, write("n.csv", NODES)))


def test_a_row_of_totals_and_decomposed_accents(write):
    nodes = write("n.csv", NODES + "Total,1283.75,\n")
    graph = gk.read_graph(write("e.csv", unicodedata.normalize("NFD", EDGES)), nodes)
    assert_clean(graph)
    assert graph.repairs == ("Skipped the node table's last row, 'Total'.",)


@pytest.mark.parametrize(
    "text",
    ["a,b\n1,2.0\n2,3.0\n", ",0,1\n0,1,2\n1,2,3\n", "x,2\n2,3\n", "a,b\n1,1e+05\n100000,3\n"],
)
def test_no_edge_is_lost_or_cut_off(write, text):
    graph = gk.read_graph(write("e.csv", text))
    assert (graph.n_nodes, graph.n_edges) == (3, 2)


def test_exponents_are_refused_in_ids_alone(write):
    edges = write("e.csv", "source,target,weight\na,b,1.5E+10\nb,c,2\n")
    graph = gk.read_graph(edges, write("n.csv", "sales,who\n2E+06,a\n5,b\n7,c\n"))
    assert graph.nodes.sales.to_dict() == {"a": 2e6, "b": 5, "c": 7}
    assert graph.adjacency.max() == pytest.approx(1.5e10)


def test_ids_that_may_be_slips_are_named(write):
    with pytest.warns(gk.DataWarning, match="different nodes: 'BOB', 'bob'"):
        gk.read_graph(write("e.csv", EDGES + "BOB,cy,1\n"))


def test_no_headers(write):
    edges, nodes = (text.partition("\n")[2] for text in (EDGES, NODES))
    graph = gk.read_graph(write("e.csv", edges), write("n.csv", nodes))
    assert_clean(graph)
    assert list(graph.nodes) == ["2", "3"]


def test_columns_by_option(write):
    edges = write("e.csv", "calls,b,a\n1.5,bob,Zoë\n2,cy,bob\n0.25,Zoë,cy\n")
    nodes = write("n.csv", "income,town,who\n1200.5,Orléans,Zoë\n80,Köln,bob\n3.25,Köln,cy\n")
    assert_clean(gk.read_graph(edges, nodes, source="A", dest=2, weight="calls", id="who"))
    assert not gk.read_graph(write("e.csv", EDGES), weight=False).weighted


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed(write, suffix, module):
    edges = write(f"e.CSV.{suffix}", module.compress(EDGES.encode()))
    with zipfile.ZipFile(nodes := edges.with_name("n.zip"), "w") as archive:
        archive.writestr("nodes.csv", NODES)
    assert_clean(gk.read_graph(edges, nodes))


def test_a_whitespace_edge_list(write):
    text = "# Directed graph\n# FromNodeId\tToNodeId\n0\t1\n1  2 # a remark\n\n# more\n2 30\n"
    graph = gk.read_graph(write("e.txt", text))
    assert (graph.ids.tolist(), graph.n_edges) == ([0, 1, 2, 30], 3)


def test_valid_utf_8_is_never_taken_for_another_encoding(write):
    ids = ["€§", "😀±", "Ã©", "東京", "°|°"]
    graph = gk.read_graph(write("e.csv", "source,target\n" + "".join(f"a,{i}\n" for i in ids)))
    assert set(graph.ids) == {"a", *ids}


def test_a_guessed_encoding_is_reported_and_can_be_named(write):
    path = write("e.csv", "source,target\nМосква,Тверь\n".encode("cp1251"))
    assert "as cp1252; the `encoding` option" in gk.read_graph(path).repairs[0]
    graph = gk.read_graph(path, encoding="windows-1251")
    assert (graph.ids.tolist(), graph.repairs) == (["Москва", "Тверь"], ())


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "0,5"], [1234.5, 0.5]),
        (["1 234", "−3"], [1234, -3]),
        (["$5", "-$1,200.25"], [5, -1200.25]),
        (["(1,200.50)", "3-", "１２"], [-1200.5, -3, 12]),
        (["N/A", "2", "#DIV/0!"], [2]),
        (["007", "12"], ["007", "12"]),
    ],
)
def test_numbers_as_people_write_them(write, cells, expected):
    nodes = write("n.tsv", "id\tx\n" + "".join(f"n{k}\t{cell}\n" for k, cell in enumerate(cells)))
    assert gk.read_graph(nodes=nodes).nodes.x.dropna().tolist() == expected


def test_an_ambiguous_comma_is_asked_about(write):
    nodes = write("n.tsv", "id\tx\na\t1,234\nb\t5\n")
    with pytest.raises(gk.InputError, match=r"'x' has '1,234'.*`decimal`"):
        gk.read_graph(nodes=nodes)
    assert gk.read_graph(nodes=nodes, decimal=",").nodes.x.tolist() == [1.234, 5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("source,target\na,b\nb,c,d\n", "Line 3 has 3 cells"),
        ('source,target\na,"b\nb,c\n', "never closed"),
        ("source\na\nb\n", "two columns"),
        ("target,weight\na,1\n", "two columns of ids"),
        ("a,b\n1,1.23457E+11\n", "may have been rounded"),
        ("source,source\na,b\n", "Two columns are named"),
        ("ann,bob\ncy,dee\n", "could be a header or an edge"),
        (b"\x89PNG\0\0\0", "not a text file"),
    ],
)
def test_refusals(write, text, message):
    with pytest.raises(gk.InputError, match=f"e.csv.*{message}"):
        gk.read_graph(write("e.csv", text))


def test_a_file_that_would_not_fit_is_refused(write, monkeypatch):
    monkeypatch.setattr("gcnkit.io.source.available_bytes", lambda: 40_000)
    with pytest.raises(gk.InputError, match="too much for the free memory"):
        gk.read_graph(write("e.csv.gz", gzip.compress(b"1,2\n" * 100_000)))


def test_a_first_row_that_only_the_node_table_shows_to_be_an_edge(write):
    graph = gk.read_graph(
        write("e.csv", "ann,bob\ncy,di\n"), write("n.csv", "id\nann\nbob\ncy\ndi\n")
    )
    assert graph.n_edges == 2
