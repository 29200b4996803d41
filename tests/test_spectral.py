import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import torch
from graphs import QUICK, planted, random_adjacency, scaled
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

import gcnkit as gk
from gcnkit import spectral

A = random_adjacency(40, 130, seed=1)
GRAPH, X, EYE = gk.Graph(A), np.random.default_rng(0).normal(size=(40, 3)), np.eye(40)
LAPLACIANS = {
    "symmetric": EYE - scaled(A),
    "combinatorial": np.diag(A.sum(1)) - A,
    "random_walk": EYE - A / A.sum(1, keepdims=True),
}
RESCALED = 2 * LAPLACIANS["symmetric"] / np.linalg.eigvalsh(LAPLACIANS["symmetric"])[-1] - EYE


def heat(eigenvalues):
    return np.exp(-2 * eigenvalues)


@pytest.mark.parametrize("kind", LAPLACIANS)
def test_laplacians_and_their_filters(kind):
    expected = LAPLACIANS[kind]
    assert_allclose(spectral.laplacian(GRAPH, kind).toarray(), expected, atol=1e-12)
    largest = np.linalg.eigvals(expected).real.max()
    assert spectral.largest_eigenvalue(GRAPH, kind) == pytest.approx(largest)
    diffused = scipy.linalg.expm(-2 * expected) @ X
    assert_allclose(spectral.chebyshev_filter(GRAPH, X, heat, 50, kind), diffused, atol=1e-10)
    if kind != "random_walk":
        assert_allclose(spectral.spectral_filter(GRAPH, X, heat, kind), diffused, atol=1e-10)


def test_the_largest_eigenvalue_of_larger_graphs():
    a = random_adjacency(600, 4000, seed=0)
    largest = np.linalg.eigvalsh(np.eye(600) - scaled(a))[-1]
    assert spectral.largest_eigenvalue(gk.Graph(a)) == pytest.approx(largest, rel=1e-4)
    ring = gk.Graph.from_edges(np.arange(20_000), np.roll(np.arange(20_000), 1))
    assert spectral.largest_eigenvalue(ring) == pytest.approx(2, rel=1e-4)


@pytest.mark.parametrize("seed", range(40))
def test_the_largest_eigenvalue_with_and_without_bipartite_components(seed):
    a = random_adjacency(9, 4 + seed // 3, seed)
    largest = np.linalg.eigvalsh(np.eye(9) - scaled(a))[-1]
    assert spectral.largest_eigenvalue(gk.Graph(a)) == pytest.approx(largest, rel=1e-6)


def test_the_fourier_transform_diagonalises_the_laplacian():
    spectrum, values = spectral.fourier_transform(GRAPH, X), spectral.fourier_basis(GRAPH)[0]
    assert_allclose(spectral.inverse_fourier_transform(GRAPH, spectrum), X, atol=1e-12)
    filtered = spectral.fourier_transform(GRAPH, LAPLACIANS["symmetric"] @ X)
    assert_allclose(filtered, values[:, None] * spectrum, atol=1e-12)


def test_chebyshev_filters_converge_to_the_exact_one():
    exact = spectral.spectral_filter(GRAPH, X, heat)
    errors = [
        np.abs(spectral.chebyshev_filter(GRAPH, X, heat, k) - exact).max() for k in range(0, 15, 2)
    ]
    assert (np.diff(np.log10(errors)) < -0.7).all()
    assert errors[-1] < 1e-11


@pytest.mark.parametrize("order", [0, 1, 2, 5])
def test_a_filter_reaches_exactly_its_order(order):
    path = gk.Graph.from_networkx(nx.path_graph(15))
    reached = np.flatnonzero(spectral.chebyshev_filter(path, np.eye(15)[7], heat, order))
    assert reached.tolist() == list(range(7 - order, 8 + order))


@pytest.mark.filterwarnings("ignore:::pygsp", "ignore::FutureWarning")
@pytest.mark.parametrize(("kind", "theirs"), [("symmetric", "normalized"), ("combinatorial",) * 2])
def test_filters_match_pygsp(kind, theirs):
    import pygsp

    graph = pygsp.graphs.Graph(A, lap_type=theirs)
    graph.compute_fourier_basis()
    assert_allclose(spectral.fourier_basis(GRAPH, kind)[0], graph.e, atol=1e-10)
    kernel = pygsp.filters.Filter(graph, heat)
    exact = kernel.filter(X[:, 0], method="exact")
    assert_allclose(spectral.spectral_filter(GRAPH, X[:, 0], heat, kind), exact, atol=1e-10)
    series = pygsp.filters.compute_cheby_coeff(kernel, m=4, N=300)
    expected = pygsp.filters.cheby_op(graph, series, X[:, 0])
    assert_allclose(spectral.chebyshev_filter(GRAPH, X[:, 0], heat, 4, kind), expected, atol=1e-9)


@pytest.mark.parametrize("lambda_max", [2.0, "exact"])
def test_the_layer_matches_pygs_chebconv(lambda_max):
    from torch_geometric.nn import ChebConv

    graph, settings = gk.Graph(A, X), {"propagation": "chebyshev", "hops": 3, "scaling": "none"}
    model = gk.NodeClassifier(**QUICK, **settings, hidden=(), lambda_max=lambda_max)
    model.fit(graph, np.arange(40) % 2)
    weights = model._ensemble.members[0].networks[0].layers[0].weights
    conv = ChebConv(3, 2, K=4, bias=False)
    conv.load_state_dict({f"lins.{k}.weight": weight[0].T for k, weight in enumerate(weights)})
    edges = torch.tensor(np.array(A.nonzero())), torch.tensor(A[A.nonzero()]).float()
    end = spectral.largest_eigenvalue(graph) if lambda_max == "exact" else lambda_max
    expected = conv(torch.tensor(X).float(), *edges, lambda_max=end).softmax(1).detach()
    assert_allclose(model.predict_proba(graph), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("rule", "options", "matrix"),
    [
        ("renormalized", {"loop_weight": 2.5}, scaled(A + 2.5 * EYE)),
        ("random_walk", {}, (A + EYE) / (A + EYE).sum(1, keepdims=True)),
        ("neighbour_mean", {}, A / A.sum(1, keepdims=True)),
        ("unnormalized", {}, A),
        ("first_order", {}, EYE + scaled(A)),
        ("single_parameter", {}, EYE + scaled(A)),
        ("first_order_term", {}, scaled(A)),
        ("mlp", {}, EYE),
        ("chebyshev", {}, RESCALED),
        ("chebyshev", {"order": 0}, EYE),
        ("chebyshev", {"order": 3}, 4 * RESCALED @ RESCALED @ RESCALED - 3 * RESCALED),
    ],
)
def test_every_rule(rule, options, matrix):
    assert_allclose(gk.propagate(GRAPH, X, rule, **options), matrix @ X, atol=1e-10)
    single = gk.propagate(GRAPH, X.astype(np.float32), rule, **options)
    assert single.dtype == np.float32
    assert_allclose(single, matrix @ X, atol=1e-5)


@pytest.mark.parametrize(
    ("adjacency", "lambda_max", "expected"),
    [
        (np.ones((3, 3)), "exact", [-3, -2, -1]),
        (np.ones((3, 3)), 1.5, [-3, -2, -1]),
        (np.ones((3, 3)), 2, [-2.5, -2, -1.5]),
        (np.diag([1, 0], 1), 2, [-2, -1, 0]),
        (np.zeros((3, 3)), 2, [0, 0, 0]),
    ],
)
def test_the_first_chebyshev_term(adjacency, lambda_max, expected):
    actual = gk.propagate(gk.Graph(adjacency), [1, 2, 3], "chebyshev", lambda_max=lambda_max)
    assert_allclose(actual, expected, atol=1e-12)


def test_too_small_a_lambda_max_is_refused(towns):
    with pytest.raises(gk.InputError, match=r"`lambda_max` is 1, below .* 2"):
        gk.propagate(gk.Graph(np.eye(3, k=1)), [1, 2, 3], "chebyshev", lambda_max=1)
    with pytest.raises(gk.InputError, match="`lambda_max` is 1, below"):
        gk.NodeClassifier("gcn", propagation="chebyshev", lambda_max=1).fit(towns.graph, "kind")


def test_the_choice_of_lambda_max_is_saved(towns, tmp_path):
    results = []
    for lambda_max in ("exact", 2):
        model = gk.NodeClassifier(**QUICK, propagation="chebyshev", lambda_max=lambda_max)
        model.fit(towns.graph, "kind").save(tmp_path / "m.gcn")
        results.append(gk.load(tmp_path / "m.gcn").predict_proba(towns.graph))
        assert_allclose(results[-1], model.predict_proba(towns.graph))
    assert np.abs(results[0] - results[1]).max() > 0.01


@pytest.mark.parametrize("n", [300, 6000])
def test_clustering_finds_planted_communities(n):
    case = planted(n, within=0.95)
    assert adjusted_rand_score(case.truth, spectral.spectral_clustering(case.graph, 3)) > 0.95


def test_the_embedding_holds_the_lowest_frequencies():
    places, values = spectral.spectral_embedding(GRAPH, 2), spectral.fourier_basis(GRAPH)[0]
    assert_allclose(LAPLACIANS["random_walk"] @ places, places * values[1:3], atol=1e-8)


def test_the_plot_shows_the_response_and_its_approximations():
    exact, rough, fine = spectral.plot_response(heat, (1, 9), ax=Figure().subplots()).lines
    assert_allclose(fine.get_ydata(), heat(exact.get_xdata()), atol=1e-6)
    assert np.abs(rough.get_ydata() - exact.get_ydata()).max() > 0.1
