"""The model file. tests/saved holds a model for each format version; never write one again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.numpy
from graphs import QUICK
from numpy.testing import assert_allclose

import gcnkit as gk
from gcnkit.estimators.storage import FORMAT_VERSION

SAVED = Path(__file__).with_name("saved")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_model_of_every_format_version_opens_whole(version):
    graph = gk.read_graph(SAVED / "edges.csv", SAVED / "nodes.csv")
    model, expected = gk.load(SAVED / f"{version}.gcn"), pd.read_csv(SAVED / f"{version}.csv")
    table = model.predict_table(graph)
    assert table.prediction.tolist() == expected.prediction.tolist()
    assert_allclose(table.iloc[:, 2:], expected.iloc[:, 2:], atol=1e-4)
    assert {"number", "date", "category", "text"} <= set(model.roles_.values())
    assert model.metrics_["n_scored"] == model.n_labels_
    assert len(model.history_)


def saved_inputs():
    """What each other kind of model in tests/saved is asked about."""
    graph = gk.read_graph(SAVED / "edges.csv", SAVED / "nodes.csv")
    return {
        "links": (graph, graph.ids[:20], graph.ids[20:40]),
        "graphs": (["C" * n + end for n in range(1, 9) for end in ("O", "=O", "N")],),
        "signals": (np.sin(np.arange(24 * 16) ** 2).reshape(24, 16),),
    }


@pytest.mark.parametrize("path", sorted(SAVED.glob("*-*.gcn")), ids=lambda path: path.stem)
def test_so_does_every_other_kind_of_model(path):
    chances = gk.load(path).predict_proba(*saved_inputs()[path.stem.split("-")[1]])
    assert_allclose(chances, np.loadtxt(path.with_suffix(".csv"), delimiter=","), atol=1e-4)


@pytest.fixture
def saved(towns, tmp_path):
    gk.NodeClassifier(**QUICK).fit(towns.graph, "kind").save(tmp_path / "m.gcn")
    return tmp_path / "m.gcn"


@pytest.mark.parametrize("seed", range(12))
def test_damage_anywhere_is_refused(saved, seed):
    data = bytearray(saved.read_bytes())
    place = np.random.default_rng(seed).integers(len(data) if seed % 3 else 200)
    data[place] ^= 0x41
    saved.write_bytes(data[:place] if seed % 4 == 3 else data)
    with pytest.raises(gk.InputError, match=r"damaged|not a gcnkit model"):
        gk.load(saved)


def test_a_newer_format_is_refused(saved):
    with safetensors.safe_open(saved, "numpy") as file:
        header = file.metadata() | {"format_version": str(FORMAT_VERSION + 1)}
    saved.write_bytes(safetensors.numpy.save(safetensors.numpy.load(saved.read_bytes()), header))
    with pytest.raises(gk.InputError, match="saved by a newer gcnkit"):
        gk.load(saved)


def test_a_failed_save_keeps_the_old_file(saved, monkeypatch):
    def half_written(path, data):
        with path.open("wb") as file:
            file.write(data[:100])
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(Path, "write_bytes", half_written)
    with pytest.raises(OSError, match="No space"):
        gk.load(saved).save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]
