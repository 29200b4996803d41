"""The kernels against dense float64 arithmetic."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose, assert_array_equal

from gcnkit.graph.numbering import factorize, sorting_order
from gcnkit.sparse import autograd, cpu, kernels
from gcnkit.sparse.dense import matmul, transposed_matmul
from gcnkit.sparse.dropout import Clock, Noise
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.workers import parallel_map


def operator(n_rows, n_columns, n_entries, rng):
    density = n_entries / n_rows / n_columns
    matrix = sp.random_array((n_rows, n_columns), density=density, dtype=np.float32, rng=rng)
    return Operator.from_scipy(matrix.tocsr(), n_columns), matrix.astype(np.float64).tocsr()


@pytest.mark.parametrize("width", [1, 3, 7, 8, 9, 16, 17, 31, 32, 47, 49, 64, 65, 130, 300])
def test_product_at_every_width(width):
    rng = np.random.default_rng(width)
    ours, matrix = operator(37, 23, 90, rng)
    x, base = (rng.normal(size=(2, rows, width)).astype(np.float32) for rows in (23, 37))
    expected = 2 * matrix.toarray() @ x - 0.5 * base
    assert_allclose(ours.apply(x, scale=2, base=base, base_scale=-0.5), expected, atol=1e-5)

    kept = rng.random((2, matrix.nnz)) < 0.5
    thinned = ours.apply(x, values=(ours.values * kept)[:, :, None], thinned=True)
    for run in range(2):
        part = sp.csr_array((matrix.data * kept[run], matrix.indices, matrix.indptr), matrix.shape)
        assert_allclose(thinned[run], part @ x[run], atol=1e-5)


@pytest.mark.parametrize("width", [5, 40])
def test_product_on_threads_and_beyond_the_cache(width):
    rng = np.random.default_rng(0)
    ours, matrix = operator(60_000, 120_000, 900_000, rng)
    x = rng.normal(size=(1, 120_000, width)).astype(np.float32)
    weight = rng.normal(size=(2, width, 3)).astype(np.float32)
    expected = matrix @ x[0]
    assert_allclose(ours.apply(x)[0], expected, atol=1e-4)
    assert_allclose(ours.apply_and_project(x, weight), expected @ weight, atol=1e-3)


def test_a_misshapen_input_never_reaches_the_kernel():
    ours, _ = operator(5, 4, 6, np.random.default_rng(0))
    with pytest.raises(ValueError, match="cannot map"):
        ours.apply(np.zeros((1, 3, 2), np.float32))


@pytest.mark.parametrize("n_rows", [10, 30_001])
def test_dense_products(n_rows):
    rng = np.random.default_rng(0)
    x, y, weight = (rng.normal(size=s) for s in ((1, n_rows, 50), (2, n_rows, 40), (2, 50, 40)))
    assert_allclose(matmul(x, weight), x @ weight, atol=1e-9)
    assert_allclose(transposed_matmul(x, y), x.mT @ y, atol=1e-9)


def dropped(nodes, width, *, seed=0, step=0, rate=0.3):
    noise = Noise(Clock(torch.tensor([seed]), torch.tensor([step])), torch.tensor(nodes).int())
    return cpu.drop(torch.ones(1, len(nodes), width), noise.mask(rate))[0].numpy()


def test_dropout_is_fair_and_independent():
    first = dropped(range(4000), 27)
    assert_allclose(np.unique(first), [0, 1 / 0.7])
    assert np.abs((first == 0).mean(0) - 0.3).max() < 0.03
    assert np.abs(np.corrcoef(first.T) - np.eye(27)).max() < 0.07
    others = dropped(range(4000), 27, seed=1), dropped(range(4000), 27, step=1), first[::-1]
    for other in (*others, np.roll(first, 1, axis=0)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.015


def test_dropout_follows_the_node_and_not_its_row():
    assert_array_equal(dropped([90, 3, 41], 11), dropped(range(100), 11)[[90, 3, 41]])


def test_cross_entropy_and_its_gradient():
    torch.manual_seed(0)
    outputs = (10 * torch.randn(2, 30, 5)).requires_grad_()
    truth, shares = torch.randint(5, (30,)), torch.tensor([1.0, 3.0])
    ours = autograd.cross_entropy(outputs, truth)
    exact = -outputs.double().log_softmax(2)[:, range(30), truth].mean(1)
    assert_allclose(ours.detach(), exact.detach(), rtol=1e-5)
    gradients = [torch.autograd.grad((loss * shares).sum(), outputs)[0] for loss in (ours, exact)]
    assert_allclose(*gradients, atol=1e-6)


def test_adam_matches_pytorch():
    rng = np.random.default_rng(0)
    weights, mean, square = rng.normal(size=50).astype(np.float32), *np.zeros((2, 50), np.float32)
    theirs = torch.tensor(weights, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.Adam([theirs], 0.01, weight_decay=0.1)
    for step, gradient in enumerate(rng.normal(size=(20, 50)).astype(np.float32)):
        kernels.adam(
            weights, gradient, mean, square, np.array([0.01]), 0.1, np.array([step]), 0, 50
        )
        theirs.grad = torch.tensor(gradient, dtype=torch.float64)
        optimizer.step()
    assert_allclose(weights, theirs.detach(), atol=1e-5)


def test_many_text_ids_are_numbered_and_sorted_as_pandas_does():
    rng = np.random.default_rng(0)
    stems = np.array(["", "é", "user_", "https://example.org/a/long/shared/prefix/", "\0"], object)
    numbers = rng.integers(150_000, size=700_000).astype(str)
    column = pd.Series(stems[rng.integers(5, size=len(numbers))] + numbers, dtype=str)[7:]
    column.iloc[:3] = ["", "a", "a\0"]
    (codes, values), (their_codes, their_values) = factorize(column), column.factorize()
    assert_array_equal(codes, their_codes)
    assert values.equals(their_values)
    assert_array_equal(sorting_order(values), values.argsort())


def test_the_pool_keeps_order_nests_and_passes_errors_on():
    assert parallel_map(lambda n: sum(parallel_map(abs, range(n))), range(6)) == [0, 0, 1, 3, 6, 10]
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda n: 1 / n, [3, 2, 1, 0])
