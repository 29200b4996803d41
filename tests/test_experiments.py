import json
from pathlib import Path

import pytest

import gcnkit as gk
from gcnkit.experiments import reproduce


def results():
    return {cell["model"]: cell for cell in json.loads(Path("out/results.json").read_text())}


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(("table", "n_cells", "below"), [("table2", 9, 4), ("table3", 7, 2)])
def test_the_tables_come_near_the_paper(cli, table, n_cells, below):
    assert "81.5" in cli(f"reproduce {table} --quick --dataset cora --out out").printed
    assert len(results()) == n_cells
    assert [
        name for name, cell in results().items() if cell["mean"] < cell["published"] - below
    ] == []
    assert Path(f"out/{table}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.usefixtures("data")
def test_residuals_rescue_a_deep_network(cli):
    cli("reproduce depth --quick --dataset cora --out out")
    means = {name: cell["mean"] for name, cell in results().items()}
    assert min(means["depth 2"], means["depth 10, residual"]) > means["depth 10"]


def test_the_karate_club_separates(cli):
    cli("reproduce karate --quick --out out")
    assert 45 < results()["untrained"]["mean"] < results()["step 300"]["mean"]


def test_a_stopped_run_resumes(tmp_path):
    seen = []

    def stop_at_the_second(cell, _):
        seen.append(cell)
        if len(seen) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        reproduce("timing", tmp_path, quick=True, on_cell=stop_at_the_second)
    cells = reproduce("timing", tmp_path, quick=True)
    assert cells.edges.tolist() == [1000, 10_000, 100_000]
    assert cells.seconds[:2].tolist() == [cell["seconds"] for cell in seen]


@pytest.mark.usefixtures("data")
def test_nell_has_the_papers_shape():
    nell = gk.datasets.nell()
    assert (nell.graph.features.shape, nell.graph.n_edges) == ((65_755, 61_278), 125_775)
    assert (len(nell.train), nell.val, len(nell.test)) == (105, None, 969)
