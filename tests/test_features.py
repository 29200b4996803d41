import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from graphs import QUICK
from numpy.testing import assert_allclose, assert_array_equal

import gcnkit as gk
from gcnkit.features import Encoded, Encoder
from gcnkit.features.words import tokens, vocabulary

N = 60
RNG = np.random.default_rng(0)
DAYS = pd.Series(pd.Timestamp("2020-01-13") + pd.to_timedelta(RNG.integers(900, size=N), "D"))


def encode(**columns):
    graph = gk.Graph(np.eye(N, k=1), pd.DataFrame(columns))
    encoder = Encoder.fit(graph)
    return encoder, Encoded(encoder, graph)


@pytest.mark.parametrize(
    ("column", "role"),
    [
        (RNG.normal(size=N), "number"),
        (np.resize([True, False, None], N), "category"),
        (np.resize(["red", "Red", "blue"], N), "category"),
        (np.resize(["01234", "00501"], N), "category"),
        (DAYS, "date"),
        ([" ".join(RNG.choice(list("abcdefgh"), 4)) for _ in range(N)], "text"),
        (RNG.permutation(N), "left out: it is an identifier"),
        ([f"user-{k}" for k in range(N)], "left out: it is an identifier"),
    ],
)
def test_roles(column, role):
    assert encode(column=column)[0].roles() == {"column": role}


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]
)
def test_dates_in_any_spelling(spelling):
    days = DAYS.where(np.arange(N) != 5)
    spelled, typed = (
        encode(day=d)[1].matrix("own", "auto") for d in (days.dt.strftime(spelling), days)
    )
    assert_allclose(spelled, typed, atol=1e-5)
    known = days.dropna().astype(np.int64)
    assert_allclose(
        np.delete(typed[:, 0], 5), (known - known.mean()) / known.std(ddof=0), atol=1e-5
    )


def test_ambiguous_dates_are_asked_about():
    with pytest.raises(gk.InputError, match=r"'day'.*'01/02/2024'.*day or the month"):
        encode(day=np.resize(["01/02/2024", "03/04/2024"], N))


def test_a_slip_in_a_column_of_numbers_is_named():
    with pytest.raises(gk.InputError, match="'x' holds numbers, but node 0 has '1O'"):
        encode(x=["1O", *RNG.random(N - 1).astype(str)])


def test_words_in_any_script():
    text = pd.Series(["Привет, МИР", "東京都", "مرحبا café", "हिन्दी ＣＡＦÉ"])
    expected = {"привет", "мир", "東", "京", "都", "東京", "京都", "مرحبا", "café", "हिन्दी"}
    assert set(vocabulary(text, 1)) == expected


@pytest.mark.parametrize(("scaling", "norm"), [("auto", 1), ("unit", 2)])
def test_a_bag_stays_sparse_and_is_scaled_by_row(scaling, norm):
    bag = RNG.random((N, 200)) < 0.05
    graph = gk.Graph(np.eye(N, k=1), pd.DataFrame(bag.astype(int)).loc[:, bag.any(0)])
    matrix = Encoded(Encoder.fit(graph), graph).matrix("own", scaling)
    assert sp.issparse(matrix)
    expected = bag[:, bag.any(0)] / np.linalg.norm(bag, norm, axis=1, keepdims=True)
    assert_allclose(matrix.toarray(), expected, rtol=1e-6)


def test_column_order_and_label_spelling_change_nothing(towns):
    nodes = towns.nodes.replace({"elm": "orme é"})
    other = nodes.iloc[:, ::-1].copy()
    slips = other.index[other.kind == "orme é"][:3]
    other.loc[slips, "kind"] = ["ORME É", "orme e\u0301", " orme é."]
    models = [gk.NodeClassifier(**QUICK).fit(towns.with_nodes(t), "kind") for t in (nodes, other)]
    assert_array_equal(*(model.predict_proba(towns.graph) for model in models))


COPIES = {
    "equal": lambda nodes, truth: nodes.kind,
    "known everywhere": lambda nodes, truth: truth,
    "upper case": lambda nodes, truth: nodes.kind.str.upper(),
    "coded": lambda nodes, truth: pd.factorize(truth)[0] * 7,
    "renamed": lambda nodes, truth: nodes.kind.map({"ash": "x", "elm": "y", "oak": "z"}),
    "filled in with the label": lambda nodes, truth: nodes.a.where(nodes.kind.notna()),
}


@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_of_the_target_never_becomes_a_feature(towns, copy):
    graph = towns.with_nodes(towns.nodes.assign(other=COPIES[copy](towns.nodes, towns.truth)))
    expected = gk.NodeClassifier(**QUICK).fit(towns.graph, "kind").predict_proba(towns.graph)
    for y in ("kind", towns.nodes.kind.to_numpy()):
        with pytest.warns(gk.DataWarning, match="Left out .*'other'"):
            model = gk.NodeClassifier(**QUICK).fit(graph, y)
        assert_array_equal(model.predict_proba(graph), expected)


def test_a_quantity_in_another_unit_is_a_copy(towns):
    graph = towns.with_nodes(towns.nodes.assign(fahrenheit=towns.nodes.a * 1.8 + 32))
    roles = gk.NodeRegressor(**QUICK).fit(graph, "a").roles_
    assert (roles["fahrenheit"], roles["b"]) == ("left out: it is a copy of the target", "number")


@pytest.mark.parametrize("part", [slice(None), slice(7, 30), slice(0), slice(1), slice(1, 2)])
@pytest.mark.parametrize("accent", ["", "é"])
def test_words_are_the_runs_of_letters_and_digits(part, accent):
    rng = np.random.default_rng(0)
    cells = ["".join(map(chr, rng.integers(128, size=n))) + accent for n in range(60)]
    text = pd.Series([None, "", *cells], dtype="str")[part]
    rows, words = tokens(text)
    expected = [
        (row, word)
        for row, cell in enumerate(text.fillna(""))
        for word in re.findall("[a-z0-9é]+", cell.lower())
    ]
    assert list(zip(rows, words.to_pylist(), strict=True)) == expected
