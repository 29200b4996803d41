import errno
import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from graphs import planted
from numpy.testing import assert_allclose

FIT = "fit edges.csv --nodes nodes.csv --target kind --out run --model gcn --set epochs=60"


@pytest.fixture(autouse=True)
def _files(towns, tmp_path):
    towns.save(tmp_path)


def metrics():
    return json.loads(Path("run/metrics.json").read_text(encoding="utf-8"))


def test_fit_then_predict_embed_and_explain(cli, towns):
    printed = cli(FIT).printed
    assert all(part in printed for part in ("300 nodes", "self-loop", "95% interval", "inferred"))
    table = pd.read_csv("run/predictions.csv")
    assert list(table) == ["id", "prediction", "confidence", "p_ash", "p_elm", "p_oak"]
    assert table.id.tolist() == towns.nodes.index.tolist()
    assert towns.accuracy(table.prediction) > 0.85
    assert metrics()["n_scored"] == towns.nodes.kind.count()

    for files in ("run/model.gcn edges.csv --nodes nodes.csv", "run"):
        cli(f"predict {files} --out again.csv")
        assert pd.read_csv("again.csv").equals(table)
    cli("embed run --out vectors.parquet")
    assert pd.read_parquet("vectors.parquet").shape == (300, 17)
    assert f"n4 is {table.prediction[4]}" in cli("explain run --node n4").printed


def test_only_new_nodes_need_be_given(cli, towns):
    new = towns.nodes.index[-30:]
    touches = towns.edges.isin(set(new)).any(axis=1)
    towns.edges[~touches].to_csv("old_edges.csv", index=False)
    towns.edges[touches].to_csv("new_edges.csv", index=False)
    towns.nodes[:-30].to_csv("old_nodes.csv")
    towns.nodes[-30:].drop(columns="kind").to_csv("new_nodes.csv")
    cli(FIT.replace("edges.csv", "old_edges.csv").replace("nodes.csv", "old_nodes.csv"))
    cli("predict run new_edges.csv --nodes new_nodes.csv --new --out new.csv")
    cli("predict run edges.csv --nodes nodes.csv --out all.csv")
    only, everything = (pd.read_csv(name, index_col="id") for name in ("new.csv", "all.csv"))
    assert only.index.tolist() == new.tolist()
    assert_allclose(only.p_oak, everything.p_oak[new], atol=1e-5)


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (lambda t: t.nodes.a * 3, "regression"),
        (lambda t: np.arange(300) % 3 * 10, "classes"),
        (lambda t: np.where(t.nodes.a > 1, t.truth + "|big", t.truth), "labels"),
    ],
)
def test_the_task_is_inferred(cli, towns, values, task):
    towns.nodes.assign(kind=values(towns)).to_csv("nodes.csv")
    cli(FIT)
    assert metrics()["task"] == task
    assert len(pd.read_csv("run/predictions.csv")) == 300


def test_a_table_without_edges(cli, tmp_path):
    (case := planted(signal=4)).save(tmp_path)
    cli("fit nodes.csv --knn 5 --target kind --out run --model gcn")
    cli("predict run nodes.csv --out again.csv")
    assert case.accuracy(pd.read_csv("again.csv").prediction) > 0.95
    assert metrics()["baselines"]["graph_alone"] > 0.9


def test_a_split_column(cli, towns):
    towns.nodes.assign(kind=towns.truth, year=2000 + np.arange(300) // 15).to_csv("nodes.csv")
    cli(FIT, "--split-column", "year", "--ignore", "c,d")
    right = pd.read_csv("run/predictions.csv").prediction == towns.truth
    assert (metrics()["score"], metrics()["n_labels"]) == (right[255:].mean(), 210)
    assert [name for name, role in metrics()["columns"].items() if role == "number"] == ["a", "b"]


def test_settings_can_be_passed_back(cli):
    cli(FIT, "--set", "hidden=8,4")
    cli("fit edges.csv --nodes nodes.csv --target kind --out next --settings run/metrics.json")
    assert Path("next/predictions.csv").read_text() == Path("run/predictions.csv").read_text()


def test_inspect(cli, towns):
    printed = cli("inspect edges.csv --nodes nodes.csv --target kind").printed
    first, second = (
        towns.nodes.kind.iloc[end].to_numpy() for end in towns.graph.adjacency.nonzero()
    )
    agree = (first == second)[pd.notna(first) & pd.notna(second)].mean()
    assert f"{agree:.0%} of them join the same class" in printed
    assert f"{(towns.nodes.kind == 'oak').sum()}  oak" in printed
    assert "number: a, b, c, d" in printed


def test_the_demo(cli):
    printed = cli("demo").printed
    assert float(printed.partition("In truth")[2].partition("%")[0]) > 88
    assert pd.read_csv("gcnkit-demo/nodes.csv").digit.count() == 50


def snapshot():
    return {path: path.read_bytes() for path in Path("run").rglob("*")}


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failure_while_writing_leaves_earlier_output_whole(cli, monkeypatch, failure):
    def fail(*_):
        raise failure

    cli(FIT)
    before = snapshot()
    monkeypatch.setattr("gcnkit.report.write_report", fail)
    cli(FIT, "--seed", "1", fails=True)
    assert snapshot() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (FIT.replace("edges.csv", "absent.csv"), "no file absent.csv"),
        (FIT + " --set hiden=3", "Did you mean 'hidden'"),
        (FIT.replace("--out run", "--out edges.csv"), "must be a folder"),
        ("predict nodes.csv edges.csv --out p.csv", "not a gcnkit model"),
        ("predict run edges.csv --out p.csv", "lacks: 'a'"),
        ("predict run edges.csv --nodes nodes.csv --out nodes.csv", "overwrite an input"),
        ("explain run --node nobody", "'nobody'"),
    ],
)
def test_refusals(cli, line, message):
    cli(FIT, "--no-report")
    before = snapshot()
    assert message in cli(line, fails=True).error
    assert snapshot() == before


def test_a_real_process_prints_one_line_and_no_traceback(tmp_path):
    (tmp_path / "edges.csv").write_text("source,target,weight\na,b,-1\n")
    command = [sys.executable, "-m", "gcnkit", *FIT.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error: ")
    assert "Traceback" not in done.stderr


def test_help_imports_no_heavy_library():
    code = "import sys, gcnkit.cli; print({'torch', 'numba', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_the_report_is_whole_offline_and_keeps_text_as_text(cli, tmp_path):
    names = ("<script>alert(1)</script>", '"><img src=x>', "[bold]東京 {{ 1 }}")
    planted(names=names).save(tmp_path)
    assert names[2] in cli(FIT).printed
    page = Page("run/report.html")
    assert not page.tags & {"script", "img", "link"}
    assert not page.attributes & {"src", "href"}
    parts = (
        "Always the majority",
        "Features alone",
        "The graph alone",
        "Recall per class",
        "Confusion matrix",
        "Learning curves",
        "Map of",
        "Label these next",
        "self-loop",
        f"{metrics()['score']:.1%}",
    )
    assert [part for part in (*names, *parts) if part not in page.text] == []
