"""Every kernel against the plain PyTorch definition in float64, forward and backward."""

import os

import numpy as np
import pytest
import torch
from scipy.sparse import random_array

import so3uformer as so3
from so3uformer import ops

TOLERANCE = {torch.float64: 1e-12, torch.float32: 2e-5, torch.bfloat16: 2e-2}


def relative(ours, truth):
    return float((ours.detach().double().cpu() - truth.detach()).norm() / truth.detach().norm())


def compare(function, inputs, device, dtypes):
    """`function` on `device` in `dtypes`, against its definition on the same numbers in float64."""
    ours = [x.to(device, dtype).requires_grad_() for x, dtype in zip(inputs, dtypes, strict=True)]
    exact = [x.detach().cpu().double().requires_grad_() for x in ours]
    y = function(*ours)
    with ops.use_reference():
        truth = function(*exact)
    assert y.dtype == dtypes[0]
    probe = torch.randn(truth.shape[::-1]).permute(*reversed(range(truth.ndim))).to(y)  # not contiguous
    results = [y, *torch.autograd.grad(y, ours, probe)]
    truths = [truth, *torch.autograd.grad(truth, exact, probe.cpu().double())]
    errors = [relative(*pair) for pair in zip(results, truths, strict=True)]
    assert all(error < TOLERANCE[dtypes[0]] for error in errors), errors


def attention_problem(rank=1, rings=2, heads=2, d=32, batch=3, steered=True):
    table = so3.icosphere(rank).neighbours(rings)
    neighbours, slots = torch.tensor(table), torch.tensor(ops.return_slots(table))
    assert (table < 0).any()
    nodes, k = table.shape
    offsets = torch.randn(2, nodes, k)
    qkv = torch.randn(nodes, batch, 3, heads, d).transpose(0, 1)  # not contiguous
    inputs = [qkv, 1 + 9 * torch.rand(heads), torch.randn(heads, nodes, k)]

    def attend(qkv, scale, bias, direction=None):
        on = qkv.device
        steering = () if direction is None else (direction, offsets.to(on))
        return ops.neighbourhood_attention(qkv, scale, bias, neighbours.to(on), slots.to(on), *steering)

    return attend, inputs + [torch.randn(batch, nodes, 2, heads)] * steered


@pytest.mark.parametrize(
    ("rank", "rings", "heads", "d", "batch", "steered"),
    [
        (1, 2, 2, 32, 3, False),
        (1, 2, 3, 32, 1, True),
        (1, 1, 1, 64, 2, True),
        (2, 3, 1, 5, 1, True),
        (2, 2, 4, 16, 1, False),
    ],
)
def test_attention_float32(device, rank, rings, heads, d, batch, steered):
    attend, inputs = attention_problem(rank, rings, heads, d, batch, steered)
    compare(attend, inputs, device, [torch.float32] * len(inputs))


@pytest.mark.parametrize("steered", [False, True])
def test_attention_bfloat16(device, steered):
    attend, inputs = attention_problem(rank=3, steered=steered)
    compare(attend, inputs, device, [torch.bfloat16] + [torch.float32] * (len(inputs) - 1))


def test_attention_float32_survives_the_sharpest_scale_and_zero_vectors(device):
    attend, (qkv, scale, bias, direction) = attention_problem(batch=1)
    qkv[:, :5, :2] = 0
    inputs = [x.to(device).requires_grad_() for x in (qkv, 0 * scale + 100, bias - 200, direction)]
    y = attend(*inputs)
    with ops.use_reference():
        assert relative(y, attend(*(x.cpu().double() for x in inputs))) < 1e-4
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(y.sum(), inputs))


def test_attention_repeats_bit_for_bit(device):
    attend, inputs = attention_problem(rank=4)
    inputs = [x.to(device).requires_grad_() for x in inputs]
    first, second = (torch.autograd.grad(attend(*inputs).square().sum(), inputs) for _ in range(2))
    assert all(map(torch.equal, first, second))


def sparse_problem(channels):
    matrix = random_array((70, 45), density=0.05, rng=np.random.default_rng(0)).tocsr()
    assert (np.diff(matrix.indptr) == 0).any()
    sparse = ops.SparseMap(matrix)
    return matrix, (lambda x: sparse.to(x.device, x.dtype)(x)), [torch.randn(45, 3, channels).transpose(0, 1)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("channels", [3, 14, 37, 96])
def test_resample(device, channels, dtype):
    _, resample, inputs = sparse_problem(channels)
    compare(resample, inputs, device, [dtype])


def test_resample_is_the_matrix_product():
    matrix, resample, (x,) = sparse_problem(3)
    assert relative(resample(x.double()), torch.tensor(matrix.toarray()) @ x.double()) < 1e-14


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("width", [32, 96])
def test_layer_norm(device, width, dtype):
    inputs = [3 + torch.randn(101, 3, width).transpose(0, 1), torch.randn(width), torch.randn(width)]
    compare(ops.layer_norm, inputs, device, [dtype, torch.float32, torch.float32])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("gelu", [False, True])
def test_linear(device, gelu, dtype):
    def linear(x, weight, bias, add):
        return add + ops.linear(x, weight, bias, gelu=gelu)

    inputs = [
        torch.randn(50, 3, 8).transpose(0, 1),
        torch.randn(20, 8),
        torch.randn(20),
        torch.randn(50, 3, 20).transpose(0, 1),
    ]
    compare(linear, inputs, device, [dtype] * 4)
    with torch.no_grad():
        fused = linear(*(x.to(device, dtype) for x in inputs))
    assert relative(fused, linear(*(x.double() for x in inputs))) < TOLERANCE[dtype]


@pytest.mark.parametrize(("count", "inputs", "outputs"), [(1000, 3, 32), (777, 96, 576), (5, 160, 14)])
def test_linear_gradients_sum_in_float32(device, count, inputs, outputs):
    if device == "cpu" and "TRITON_INTERPRET" not in os.environ:
        pytest.skip("the CPU uses PyTorch's own product")
    x, d_out = torch.randn(count, inputs).half(), torch.randn(count, outputs).half()
    truth = torch.cat([(d_out.double().T @ x.double()).flatten(), d_out.double().sum(dim=0)])
    assert relative(torch.ops.so3uformer.linear_gradients(x.to(device), d_out.to(device)), truth) < 1e-5


def test_gradcheck():
    torch.manual_seed(0)
    norm = (ops.layer_norm, [torch.randn(5, 32), torch.randn(32), torch.randn(32)])
    for function, inputs in (attention_problem(batch=1), sparse_problem(3)[1:], norm):
        compare(function, inputs, "cpu", [torch.float64] * len(inputs))
        assert torch.autograd.gradcheck(
            function, [x.double().requires_grad_() for x in inputs], fast_mode=True
        )


@pytest.mark.parametrize("name", ["attention", "steered", "resample", "layer_norm"])
def test_opcheck(device, name):
    def leaf(*shape):
        return torch.randn(*shape, device=device, requires_grad=True)

    table = so3.icosphere(1).neighbours(2)
    tables = [torch.tensor(x, device=device) for x in (table, ops.return_slots(table))]
    attention = (leaf(2, 42, 3, 2, 32), leaf(2), leaf(2, *table.shape), *tables)
    sparse = ops.SparseMap(sparse_problem(3)[0]).to(device)
    operator, args = {
        "attention": ("attention", (*attention, None, None)),
        "steered": ("attention", (*attention, leaf(2, 42, 2, 2), leaf(2, *table.shape).detach())),
        "resample": (
            "resample",
            (leaf(2, 45, 3), sparse.index, sparse.weight, sparse.transposed_index, sparse.transposed_weight),
        ),
        "layer_norm": ("layer_norm", (leaf(7, 32), leaf(32), leaf(32))),
    }[name]
    assert set(torch.library.opcheck(getattr(torch.ops.so3uformer, operator), args).values()) == {"SUCCESS"}


def test_wrong_shapes_never_reach_a_kernel():
    attend, (qkv, scale, bias, direction) = attention_problem()
    with pytest.raises(ValueError, match="bias must have shape"):
        attend(qkv, scale, bias[:, 1:])
    with pytest.raises(ValueError, match="direction must have shape"):
        attend(qkv, scale, bias, direction[1:])
    with pytest.raises(ValueError, match="45"):
        sparse_problem(3)[1](torch.zeros(1, 44, 3))
    with pytest.raises(ValueError, match="symmetric"):
        ops.return_slots(np.array([[0, 1], [1, -1]]))


@pytest.mark.parametrize(("rows", "width"), [(700, 48), (3, 144), (37, 5)])
@pytest.mark.parametrize("dtype", list(TOLERANCE), ids=str)
def test_layer_norm_with_gelu(device, dtype, rows, width):
    inputs = [3 + torch.randn(width, 2, rows).permute(1, 2, 0), 2 * torch.randn(width), torch.randn(width)]
    exact = torch.promote_types(dtype, torch.float32)
    compare(lambda *x: ops.layer_norm(*x, gelu=True), inputs, device, [dtype, exact, exact])


def upright_problem(rank, channels, outputs, batch):
    table = so3.icosphere(rank).neighbours(1)
    jet = np.random.default_rng(0).normal(size=(*table.shape, 5)) * (table >= 0)[..., None]
    up, axes = torch.randn(batch, 3), torch.randn(len(table), 3, 3)
    tables = [axes, *(torch.tensor(x) for x in (table, jet, ops.returning_weights(table, jet)))]

    def convolve(x, weight):
        return ops.upright_convolution(x, up.to(x.device), weight, *(table.to(x.device) for table in tables))

    x = torch.randn(len(table), batch, channels).transpose(0, 1)
    return convolve, [x, torch.randn(outputs, 5 * channels + 2)]


@pytest.mark.parametrize("sizes", [(1, 48, 32, 2), (2, 3, 16, 1), (0, 20, 7, 3), (1, 37, 34, 1)])
@pytest.mark.parametrize("dtype", list(TOLERANCE), ids=str)
def test_upright_convolution(device, dtype, sizes):
    compare(*upright_problem(*sizes), device, [dtype, torch.promote_types(dtype, torch.float32)])


@pytest.mark.parametrize(("threads", "batch"), [(2, 1), (7, 1), (2, 3), (5, 2)])
def test_threads_may_cut_an_upright_convolution_in_the_middle_of_a_picture(monkeypatch, threads, batch):
    monkeypatch.setattr("so3uformer.ops.cpu.upright.thread_count", lambda: threads)
    compare(*upright_problem(3, 48, 48, batch), "cpu", [torch.float64] * 2)


@pytest.mark.parametrize(("mixes", "mirror"), [(16, True), (24, False), (5, False), (18, True)])
@pytest.mark.parametrize("dtype", list(TOLERANCE), ids=str)
def test_steered_products(device, dtype, mixes, mirror):
    inputs = [
        torch.randn(2, 3, 37, 2 * mixes).permute(1, 2, 0, 3) * torch.rand(37, 1, 1) ** 3 for _ in range(2)
    ]
    compare(lambda first, second: ops.steered_products(first, second, mirror), inputs, device, [dtype] * 2)


@pytest.mark.parametrize("mirror", [True, False])
def test_the_definition_of_the_products_in_complex_numbers(mirror):
    a1, b1, a2, b2 = torch.randn(4, 9, 5, dtype=torch.complex128)
    u1, u2 = (b.conj() / (b.abs() ** 2 + 1e-3).sqrt() for b in (b1, b2))
    expected = [(u1 * a1).real, (u2 * a2).real, (u1 * a1).imag, (u2 * a2).imag, (u1**2 * a2).imag]
    first, second = (torch.view_as_real(torch.cat(pair, dim=1)).mT for pair in ((a1, b1), (a2, b2)))
    torch.testing.assert_close(
        ops.steered_products(first, second, mirror), torch.cat(expected[: 2 if mirror else 5], dim=1)
    )


def test_the_convolutions_operators_pass_opcheck():
    table = so3.icosphere(1).neighbours(1)
    weights = torch.randn(*table.shape, 5)
    x, weight, first, second = (
        torch.randn(shape, requires_grad=True) for shape in [(2, 42, 16), (16, 82), *[(5, 2, 8)] * 2]
    )
    tables = torch.randn(42, 3, 3), torch.tensor(table), weights, weights
    torch.library.opcheck(torch.ops.so3uformer.upright_convolution, (x, torch.randn(2, 3), weight, *tables))
    torch.library.opcheck(torch.ops.so3uformer.steered_products, (first, second, False))


def test_a_sparse_map_of_zeros_gives_zeros():
    from scipy.sparse import csr_array

    assert torch.equal(ops.SparseMap(csr_array((3, 5)))(torch.ones(2, 5, 4)), torch.zeros(2, 3, 4))
