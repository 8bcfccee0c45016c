"""Memory layout decides what is a view, so it must not change what a program means."""

import copy
import random

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F
from tests.support import needs

torch = needs.module("torch")

# `x` comes in several layouts, and `c` is the same numbers row by row.
CALLS = """
x + 1; x * x; x + c; c + x; -x; x.exp(); x.relu(); x.abs(); x > 0; x ** 2; x.clone(); x.double()
x.long(); x.detach().clone(); m.zeros_like(x); m.ones_like(x); m.rand_like(x); m.randn_like(x)
m.full_like(x, 2); m.empty_like(x); x.to(x.dtype, copy=True); copy.deepcopy(x.detach())
m.where(x > 0, x, 0); m.where(c > 0, x, 0); x.masked_fill(x > 0, 1); x.masked_fill(c > 0, 1)
x.clamp(0, 1); m.maximum(x, c); x.erf(); x.round(); x.sign(); x.sigmoid(); x.isnan(); x.sum(0)
x.sum(1); x.mean(1); x.mean(1, True); x.amax(1); x.max(1)[0]; x.max(1)[1]; x.argmax(1); x.var(1)
x.std(1); x.norm(2, 1); x.prod(1); x.cumsum(1); x.logsumexp(1); x.any(1); x.softmax(1)
x.log_softmax(-1); x.median(1)[0]; x.sort(1)[0]; x.sort(1)[1]; x.argsort(1); x.topk(2, 1)[0]
x.topk(2, 1)[1]; x.flip(1); x.roll(1, 1); x.roll(1); x.tril(); x.triu(); x.repeat(1, 2, 1, 1)
x.repeat_interleave(2, 1); m.cat([x, x], 1); m.cat([x, x]); m.cat([x]); m.stack([x, x])
m.stack([x, x], 2); m.stack([x, x], -1); m.hstack([x, x]); x[:, [0, 1]]; x[[0, 1]]; x[..., [0, 1]]
x[:, [0, 1], [0, 1]]; x[:, :, [[0, 1], [1, 0]]]; x[x[:, 0, 0, 0] > -9]; x[:, c[0, :, 0, 0] > -9]
x.index_select(1, m.tensor([0, 1])); x.gather(1, (c > 0).long()); x.gather(1, (x > 0).long())
x.scatter(1, (c > 0).long(), 1.0); x.scatter_add(1, (c > 0).long(), c); x.nonzero(); x @ x.mT
x.mT @ x; x[0, 0] @ x[0, 0].T; x @ m.ones(x.shape[-1], 2); m.ones(2, x.shape[2]) @ x
m.einsum("abcd->dbca", x); m.einsum("abcd,abed->abce", x, x)
m.einsum("ij,kj->ik", x[0, 0], x[0, 0]); m.outer(x[0, 0, 0], x[0, 0, 0])
(x[0, 0, :3, :3] + 9 * m.eye(3)).inverse(); x[0, 0, 0].diag(); x.flatten(1); x.reshape(-1)
x.flatten(2); x.contiguous(); x.squeeze(); x.unsqueeze(1); x[1:]; x[:, ::2]; x.split(2, 1)[0]
x.chunk(2, 1)[1]; x.unbind(1)[0]; x.narrow(1, 1, 2); x[0, 0].diag(); x[0, 0].T
x.expand(2, *x.shape); m.meshgrid(x[0, 0, 0], x[0, 0, 0], indexing="ij")[0]
F.linear(x, m.ones(3, x.shape[-1]), m.ones(3)); F.conv2d(x, m.ones(3, x.shape[1], 2, 2), m.ones(3))
F.conv1d(x[0], m.ones(3, x.shape[2], 2), m.ones(3))
F.conv_transpose2d(x, m.ones(x.shape[1], 3, 2, 2)); F.max_pool2d(x, 2); F.max_pool2d(x, 2, 1, 1)
F.max_pool2d(x, 2, return_indices=True)[1]; F.max_pool1d(x[0], 2); F.avg_pool2d(x, 2)
F.adaptive_avg_pool2d(x, 2); F.adaptive_avg_pool2d(x, 1); F.pad(x, (1, 1))
F.pad(x, (1, 1, 1, 1), "reflect"); F.pad(x, (1, 1, 1, 1), "replicate")
F.pad(x, (1, 1, 1, 1), "circular"); F.interpolate(x, scale_factor=2)
F.interpolate(x, scale_factor=2, mode="bilinear"); F.batch_norm(x, None, None, training=True)
F.batch_norm(x, m.zeros(x.shape[1]), m.ones(x.shape[1])); F.layer_norm(x, x.shape[-1:]); F.gelu(x)
F.dropout(x); F.dropout2d(x); F.normalize(x); F.leaky_relu(x)
F.embedding((x > 0).long(), m.ones(2, 3)); F.one_hot((x > 0).long())
F.scaled_dot_product_attention(x, x, x); F.mse_loss(x, c, reduction="none")
F.cross_entropy(x, (c[:, 0] > 0).long(), reduction="none"); F.softplus(x)
m.nn.LSTM(x.shape[-1], 5)(x[0])[0]; m.nn.LSTM(x.shape[-1], 5, batch_first=True)(x[0])[0]
m.nn.GRU(x.shape[-1], 5, bidirectional=True)(x[0])[0]; m.nn.LSTM(x.shape[-1], 5)(x[0])[1][0]
m.nn.MultiheadAttention(x.shape[-1], 1, batch_first=True)(x[0], x[0], x[0])[0]
m.nn.MultiheadAttention(x.shape[-1], 1)(x[0], x[0], x[0])[0]
m.nn.MultiheadAttention(x.shape[-1], 1)(x[0], x[0], x[0])[1]; m.tensor(x.detach().numpy())
m.as_tensor(x.detach().numpy())
"""
ORDERS = [(0, 1, 2, 3), (0, 1, 3, 2), (0, 2, 3, 1), (3, 2, 1, 0)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("call", [x for line in CALLS.split("\n") for x in line.split("; ") if x])
@pytest.mark.parametrize("scale", [1, 4], ids=["small", "with kernels"])
def test_a_result_is_laid_out_as_pytorchs_or_else_row_by_row(call, scale):
    values = np.random.default_rng(0).normal(size=scale * np.array([4, 3, 5, 6])).astype("float32")

    def layout(m, order):
        x = m.from_numpy(values.transpose(order).copy().transpose(np.argsort(order)))
        names = {"m": m, "F": m.nn.functional, "copy": copy, "x": x, "c": m.from_numpy(values)}
        y = eval(call, names).detach()
        strides = [stride for stride, size in zip(y.stride(), y.shape, strict=True) if size > 1]
        return strides, y.is_contiguous(), np.shares_memory(y.numpy(), x.detach().numpy())

    for order in ORDERS:
        (strides, is_contiguous, is_view), theirs = layout(mg, order), layout(torch, order)
        assert is_view == theirs[2]
        assert strides == theirs[0] or is_contiguous, order


@pytest.mark.parametrize("batch", [7, 8, 64])
@pytest.mark.parametrize(
    "flat", ["h.flatten()", "h.reshape(-1)", "h.contiguous()", "h.numpy().ravel()", "h.view(-1)"]
)
def test_a_write_after_a_convolution_is_kept(batch, flat):
    with mg.no_grad():
        h = nn.Conv2d(3, 8, 3)(mg.randn(batch, 3, 20, 20))
        eval(flat)[:] = 0
    assert not h.any()


def test_a_view_of_a_convolutions_result_follows_it():
    h, k = (nn.Conv2d(3, 8, 3)(mg.randn(8, 3, 20, 20)) for _ in range(2))
    v = h.view(-1, 324)
    h.relu_()
    F.relu(k.view(-1, 324), inplace=True)
    assert v.min() == k.min() == 0


# Each gives (8, 8, 12, 12), which is large enough for the kernels.
MAKERS = [
    "F.conv2d({a}, w, padding=1)",
    "F.max_pool2d(F.interpolate({a}, scale_factor=2) + 0.01 * x.repeat(1, 1, 2, 2), 2)",
    "F.batch_norm({a}, None, None, w[0, :, 0, 0], w[1, :, 0, 0], training=True)",
    "F.layer_norm({a}, (12,), x[0, 0, 0], x[0, 0, 1])",
    "F.linear({a}, x[0, 0], x[0, 1, 0])",
    "F.gelu({a})",
    "F.scaled_dot_product_attention({a}, {b}, {b}, is_causal=True)",
    "{a}.relu()",
    "{a} + {b}",
    "{a}.clone()",
    "{a}.softmax(1)",
    "{a}[:, [7, 6, 5, 4, 3, 2, 1, 0]].flatten().view(8, 8, 12, 12)",
    "{a}",
]
VIEWS = ["{}", "{}", "{}.mT", "{}.contiguous()", "{}.reshape(-1).view(8, 8, 12, 12)", "{}[:]"]
WRITES = [
    "{a}.flatten()[::3] = 0.25",
    "{a}.reshape(8, -1)[1:3] *= 0.5",
    "{a}.flatten(2).add_(1)",
    "{a}[:, 2] = {b}[:, 3] + 1",
    "{a}.mul_(0.5)",
    "{a}.mT.reshape(-1)[:99] = 0",
]


def random_program(rng):
    names, lines = ["h"], ["h = x + 0"]
    for number in range(6):
        a, b = (rng.choice(VIEWS).format(rng.choice(names[-2:])) for _ in range(2))
        if number % 2:
            lines.append(rng.choice(WRITES).format(a=a, b=b))
        else:
            names.append(f"v{number}")
            lines.append(f"{names[-1]} = " + rng.choice(MAKERS).format(a=a, b=b))
    return "\n".join([*lines, f"out = [{', '.join(names)}]"])


def outcome(m, code, arrays):
    """The values, and then the gradients unless a write has made them impossible."""
    x, w = (m.tensor(array, requires_grad=True) for array in arrays)
    names = {"F": m.nn.functional, "x": x, "w": w}
    exec(code, names)
    try:
        grads = m.autograd.grad(sum((y * y).sum() for y in names["out"]) + w.sum(), [x, w])
    except RuntimeError:
        grads = []
    return [y.detach().numpy() for y in (*names["out"], *grads)]


@pytest.mark.parametrize("first_seed", range(0, 200, 40))
def test_random_programs_that_write_in_place_agree_with_pytorch_in_float32(first_seed):
    with_gradients = 0
    for seed in range(first_seed, first_seed + 40):
        code, rng = random_program(random.Random(seed)), np.random.default_rng(seed)
        arrays = [
            rng.normal(size=shape).astype("float32") for shape in [(8, 8, 12, 12), (8, 8, 3, 3)]
        ]
        arrays[1] /= 8
        ours, theirs = outcome(mg, code, arrays), outcome(torch, code, arrays)
        # PyTorch's linear copies an input that is not contiguous, and so misses a write to it.
        assert len(ours) >= len(theirs) or ("F.linear" in code and ".mT" in code), code
        with_gradients += min(len(ours), len(theirs)) > 4
        for mine, expected in zip(ours, theirs, strict=False):
            tolerance = 2e-4 * np.abs(expected).max()
            np.testing.assert_allclose(mine, expected, rtol=0, atol=tolerance, err_msg=code)
    assert with_gradients >= 10
