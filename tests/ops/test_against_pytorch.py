"""Every public op beside PyTorch's, on tensors of every rank, 0-d and empty ones too.

An expression that PyTorch refuses for some shape is not compared there.
"""

import itertools
import warnings

import numpy as np
import pytest

import minigrad as mg
from tests.support import parity
from tests.support.parity import torch

SHAPES = [(), (0,), (1,), (4,), (3, 4), (0, 3), (3, 1), (2, 3, 4), (3, 0, 4), (2, 1, 3, 2)]

# `x` has each shape, `y` too, `p` is positive, and `d` is each axis, negative ones included.
ELEMENTWISE = """
    x + y; x - y; x * y; x / p; p ** y; -x; +x; abs(x); x % p; x.detach() // 0.7
    2 + x; 2 - x; 2 * x; 2 / p; 2 ** x; 2 % p.detach(); x ** 2; x ** 3; p ** -1.5; x ** 1
    x.add(y, alpha=2); m.sub(x, y, alpha=0.5); m.mul(x, 3); m.div(x, other=p); m.neg(input=x)
    x.detach().div(0.3, rounding_mode="floor"); x.detach().div(-0.3, rounding_mode="trunc")
    x.square(); p.sqrt(); p.rsqrt(); p.reciprocal(); x.exp(); x.expm1(); p.log(); p.log1p()
    p.log2(); p.log10(); x.sin(); x.cos(); x.tanh(); x.sigmoid(); x.erf(); x.relu()
    x.sign(); x.round(); x.round(decimals=1); x.floor(); x.ceil(); x.clamp(-0.5, 0.5)
    x.clamp(min=0); m.clip(x, max=y); x.clamp(1, -1); m.maximum(x, y); m.minimum(x, y)
    m.max(x, y); x.min(y); m.where(x > 0, x, y); m.where(x > 0, 1.0, y); m.where(x > 0, 1, 0)
    m.where(x > 0, 0.5, 2); x.where(y > 0, p); x.masked_fill(y > 0, 3); m.where(p.flatten() > 1)
    x == y; x != 0; x < y; x <= 0; 0 > x; x >= y; x.eq(x); (x > 0) & (y > 0); (x > 0) | (y > 0)
    ~(x > 0); (x > 0) ^ True; x.log().isnan(); (x / 0).isfinite(); (x / 0).isinf()
    m.logical_and(x, y > 0); m.logical_or(x > 0, y > 0); m.logical_not(x.relu())
    m.allclose(x, x + 1e-9); m.allclose(x, y); x.isclose(y, atol=0.5); m.equal(x, x); x.equal(y)
    x.tan(); x.clone().exp_(); p.clone().sqrt_(); x.clone().sigmoid_(); x.masked_select(y > 0)
    m.add(x.detach(), 1, out=m.zeros_like(x)); m.exp(x.detach(), out=m.zeros_like(x))
    x.double(); x.long(); x.bool(); x.to(m.int32); x.type(m.int64); x.long().type_as(y)
    x.sinh(); x.cosh(); x.tanh().asin(); x.tanh().arccos(); x.atan(); x.atan2(y); x.asinh()
    (p + 1).acosh(); (p / 3).atanh(); x.deg2rad(); x.rad2deg(); x.exp2(); (p / 3).logit()
    x.detach().logit(0.1); x.logaddexp(y.sum()); x.trunc(); x.frac(); (9 * x).fmod(-p)
    x.lerp(y, 0.3); x.clone().lerp_(y, p); x.addcmul(y, p, value=2); x.clone().addcdiv_(y, p)
    (x.detach().log() / y.detach().round()).nan_to_num(1, 2); m.multiply(x, y); x.divide(p)
    x.subtract(y); m.less(x, y); m.logical_xor(x.relu(), y > 0); m.bitwise_or(x.long(), 6)
    (9 * x).long() << 2; 64 >> p.long(); x.to(m.float32, False, True).detach(); x.max(other=y)
    x.new_tensor([1, 2]); x.new_full((2,), 3); x.is_xpu; x.bernoulli(1.0).detach()
    x.clone().add_(-0.5, y)
"""
REDUCING = """
    x.sum(); x.sum(d); x.sum(d, True); x.sum((0, -1)); x.sum(axis=d, keepdims=True); x.mean()
    x.mean(d); x.mean((0, -1), keepdim=True); x.var(); x.var(d); x.var(d, False); x.var(False)
    x.var((0, -1), correction=2); x.std(); x.std(d, keepdim=True); x.std(d, unbiased=False)
    x.prod(); x.prod(d); x.prod(d, True); x.max(); x.min(); x.max(d); x.min(d, keepdim=True)
    x.amax(); x.amax(d); x.amin((0, -1), True); x.argmax(); x.argmax(d); x.argmin(d, True)
    x.argmin(keepdim=True); x.logsumexp(d); x.logsumexp((0, -1), True); x.norm(); x.norm(dim=d)
    x.norm(1, d); x.norm(3, (0, -1), True); x.norm(m.inf, d); x.norm(-m.inf); x.norm(0)
    x.norm(0.5, d); x.cumsum(d); (x > 0).cumsum(d); (x > 0).any(); (x > 0).any(d); x.all(d, True)
    (x > -1).all(); (x > 0).sum(d); x.sort(); x.sort(d, True); x.argsort(d)
    x.round().argsort(dim=d, descending=True, stable=True); x.topk(1, d); x.topk(2, d, False)
    x.median(); x.median(d); x.detach().log().median(d, True).values; m.std_mean(x, d)
    x.relu().count_nonzero(d); (x * x).long().bincount(minlength=3)
    m.histogram(x.detach().cpu(), 4, density=True)[0].to(x.device)
    x.softmax(d); x.log_softmax(d); x.detach().round().unique()
    x.detach().round().unique(return_inverse=True, return_counts=True)
    x.detach().sign().unique(dim=d, return_counts=True); x.round().amax(d); x.round().max(d)
    x.cumprod(d); x.round().cumprod(d); (x > 0).cumprod(d); x.diff(dim=d); x.diff(2, d, y, p)
    x.quantile(0.3); x.quantile(x.new_tensor([0.2, 1]), d, True); m.var_mean(x, d)
    x.quantile(0.4, d, interpolation="midpoint"); x.quantile(0.6, interpolation="nearest")
    m.bucketize(x.round(), x.new_tensor([-1, 0, 0.5]), right=True); x.detach().histc(3, -1, 1)
    p[1:].long().bincount(y.detach()[1:] + x.detach()[1], 3); m.cosine_similarity(x, y, d)
    m.histogram(x.detach().cpu(), 3, weight=p.detach().cpu())[0].to(x.device)
"""
REARRANGING = """
    x.reshape(-1); x.reshape((1, -1)); x.view(-1, 2); x.view(x.shape); x.view_as(y.flatten())
    x.flatten(); x.flatten(d); x.flatten(0, d); x.transpose(0, d); x.t(); x.mT; x.T
    x.permute([*range(x.ndim)][1:] + [0]); x.permute(-1, 0, 1); x.squeeze(); x.squeeze(d)
    x.squeeze((0, -1)); x.unsqueeze(d); x.unsqueeze(x.ndim); x.expand(2, *x.shape)
    x.expand(-1, 5); x.sum().expand_as(y); x.repeat(2, 1, 2, 3); x.repeat(2); x.repeat((0, 2))
    x.repeat_interleave(2); x.repeat_interleave(3, d); x.flip(d); m.flip(x, (0, -1)); x.roll(1)
    x.roll(-5, d); x.roll((1, 2), (0, -1)); m.cat([x, y, x], d); m.concat((x,), axis=d)
    m.cat([m.tensor([]).to(x), x], d); m.stack([x, y], d); m.stack((x, y), x.ndim); x.split(2, d)
    m.vstack([x, y]); m.hstack([x, y]); x.narrow(d, -1, 1); x.narrow(d, 1, 2); x.new(2, 3).zero_()
    x.split([1, 0, 2], d); x.chunk(3, d); x.chunk(2); x.unbind(d); list(x); x.tril(); x.triu()
    x.tril(-1); x.triu(2); (x > 0).tril(); x.diag(); x.diag(-1); x.diag(2); x.clone()
    x.transpose(0, d).contiguous(); m.meshgrid(x, y[:2], indexing="xy"); (x > 0).nonzero()
    m.swapaxes(x, 0, d); x.movedim(d, -1); x.moveaxis((0, -1), (1, 0)); x.ravel(); x.tile(2)
    x.unflatten(d, (2, -1)); x.broadcast_to((2, *x.shape)); m.column_stack([x, y]); x.rot90()
    x.rot90(-1, (-1, 0)); x.diagonal(); x.diagonal(-1, -1, d); x.unfold(d, 2, 1); x.unfold(d, 1, 3)
    x.reshape_as(y.flatten()); x.clone().unsqueeze_(d); x.clone().squeeze_(); x.clone().t_()
    x.clone().transpose_(0, d).mul_(2); x.mT[:2, :2].mm(y[:2, :2]).fill_diagonal_(2)
    x.index_add(d, (y > 0).long().sum(-1).flatten()[:1] * 0, p.narrow(d, 0, 1), alpha=2)
    x[None].contiguous(memory_format=m.channels_last).stride()[1:] if x.numel() else ()
    x.mT.clone(memory_format=m.contiguous_format).is_contiguous()
    m.ones_like(x.mT, memory_format=m.contiguous_format).is_contiguous()
"""
INDEXING = """
    x[0]; x[-1]; x[...]; x[()]; x[None]; x[1:]; x[::2]; x[:, 0]; x[..., -1]; x[None, ..., None]
    x[1, 2]; x[:, None, 1:3]; x[[2, 2, 0, 2]]; x[range(2)]; x[[]]; x[:, [-1, 0]]; x[x > 0]
    x[[0, 1], [1, 2]]; x[0, :, [1, 2]]; x[[0, 1], :, [1, 2]]; x[..., [0, 0]]; x[True]; x[False]
    x[np.array([[0], [1]]), np.array([0, 2])]; x[m.tensor(1)]; x[m.tensor([[1, 0]])]
    x[m.tensor(0) : m.tensor(2)]; x[y.sum(-1) > 0]; x[..., y.sum(0) > 0]; x[[True, False, True]]
    x[[0, 1], None, 1:]; x[np.int64(0)]; x[None, [0]]; x.index_select(d, (y > 0).long().flatten())
    x.gather(d, y.argsort(d)); x.gather(d, (y > 0).long()); x.gather(d, y.argmax(d, True)[:1])
    x.scatter(d, y.argsort(d), p); x.scatter(d, y.argmax(d, True), 5.0)
    x.scatter_add(d, (y > 0).long(), p); x.long().scatter_add(d, y.argsort(d), p.long())
"""
MULTIPLYING = """
    x @ y; x @ y.mT; x.mT @ y; x @ y.flatten()[: x.shape[-1]]; y.flatten()[: x.shape[-2]] @ x
    x @ y[0].mT; x[0].mT @ y; x @ y[:1].mT; x.mm(y.T); x.bmm(y.mT); x.dot(y); m.outer(x, y[1:])
    x.mv(y[0]); x.trace(); x[..., :3].det(); (x[..., :3] + 4 * m.eye(3).to(x)).inverse()
    m.einsum("...", x); m.einsum("...->", x); m.einsum("...i,...i", x, y); m.einsum("ji", x)
    m.einsum("ii", x[:, :3]); m.einsum("ii->i", x[:, :3]); m.einsum("ij,kj->ik", x, y)
    m.einsum("bij,bkj->bki", [x, y]); m.einsum("i,j", x, y); m.einsum("ij,kj,kl->li", x, y, p)
    m.einsum("...ij,...kj->...ik", x, y[:1]); m.einsum("ij,ij->i", x, y[:, :1])
    m.einsum("iji->j", x[..., :2]); m.einsum(",->", x, y); m.einsum("b...,c...->bc", x, y)
    m.addmm(p[:, :1], x, y.T, beta=2, alpha=3); m.cross(x, y); x.cross(y, d); m.tensordot(x, y, 0)
    m.tensordot(x, y, ([d], [d])); m.tensordot(x, y); m.cdist(x.detach(), y.detach()[..., 1:, :], 1)
"""


def expressions(*groups):
    return [part.strip() for part in ";".join(groups).replace("\n", ";").split(";") if part.strip()]


def evaluator(expression, d):
    code = compile(expression, "<expression>", "eval")
    return lambda m, x, y, p: eval(code, {"m": m, "x": x, "y": y, "p": p, "d": d, "np": np})


def cases(expression, shapes):
    """The inputs and axes for which PyTorch has an answer."""
    rng = np.random.default_rng(0)
    uses_axis = "d" in compile(expression, "", "eval").co_names
    for shape in shapes:
        arrays = [rng.normal(size=shape), rng.normal(size=shape), rng.uniform(0.5, 2, shape)]
        rank = max(len(shape), 1)
        for d in sorted({0, 1 % rank, -1, -rank}) if uses_axis else [0]:
            function = evaluator(expression, d)
            try:
                function(torch, *map(torch.tensor, arrays))
            except (RuntimeError, IndexError, TypeError):
                continue
            yield function, arrays, f"shape {shape}, d={d}"


@pytest.fixture(autouse=True)
def quiet_pytorch():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("error", RuntimeWarning)
        yield


@pytest.mark.parametrize(
    "expression", expressions(ELEMENTWISE, REDUCING, REARRANGING, INDEXING, MULTIPLYING)
)
def test_values_and_gradients(expression, device):
    shapes = SHAPES if device == "cpu" else [(), (0, 3), (4,), (3, 4), (3, 1), (2, 3, 4)]
    compared = 0
    for function, arrays, case in cases(expression, shapes):
        try:
            parity.check(function, *arrays, device=device)
        except Exception as error:
            error.add_note(case)
            raise
        compared += 1
    assert compared


DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
MIXING = """
    x + y; x * y; x / y; x * y[0]; x[0] + y[0]; x * 2; x * 2.5; x + True; x / 2; 2.5 ** x; x ** 2
    x < y; x.maximum(y); m.where(x > 1, x, y); m.where(x > 1, x, 0.5); m.cat([x, y]); x.sum()
    x.prod(); x.cumsum(0); x.exp(); x.sqrt(); x.sigmoid(); x.clamp(0, 1); x.clamp(max=1.5)
    x.abs(); x.sign(); x.floor(); x.relu(); x.max(); x.masked_fill(x > 1, 0); x @ x; x // y; x % y
    x.logsumexp(0); x.clone().add_(y); x.clone().copy_(y); x.sum(dtype=m.float64)
"""


@pytest.mark.parametrize("expression", expressions(MIXING))
def test_result_dtype(expression):
    function = evaluator(expression, 0)
    compared = 0
    for pair in itertools.product(DTYPES, repeat=2):
        arrays = [np.array([1, 2, 3], dtype) for dtype in pair]
        try:
            expected = function(torch, *map(torch.tensor, arrays), None)
        except (RuntimeError, NotImplementedError):
            continue
        parity.assert_same(
            function(mg, *map(mg.tensor, arrays), None),
            expected,
            1e-3 if "float16" in pair else 1e-6,
        )
        compared += 1
    assert compared


MAKING = """
    m.tensor(1); m.tensor(1.5); m.tensor([True]); m.tensor([[1, 2.5]]); m.tensor([]); m.tensor([[]])
    m.tensor(np.ones(2)); m.tensor(range(3)); m.tensor([np.ones(2), np.zeros(2)])
    m.tensor([m.tensor(1.0), m.tensor(2.0)]); m.tensor([1.9], dtype=m.long); m.tensor(np.float32(2))
    m.tensor(np.float64(2)); m.tensor([np.float64(2)]); m.tensor([np.int32(2)])
    m.tensor([0.1], dtype=m.double); m.tensor([1], dtype=float); m.as_tensor([1, 2])
    m.as_tensor(np.ones(2), dtype=m.float32); m.from_numpy(np.eye(2, dtype="uint8")); m.Tensor()
    m.Tensor([1, 2]); m.Tensor(np.ones(2)); m.Tensor(2, 3).zero_(); m.FloatTensor([1]); m.zeros(())
    m.LongTensor([[1, 2]]); m.LongTensor(3).fill_(2); m.ones(2).type(m.LongTensor); m.zeros(2, 0)
    m.ones((2, 3), dtype=m.bool); m.zeros(size=(2,)); m.full((2,), 7); m.full([1], 0.5); m.eye(2, 3)
    m.full((1,), True); m.ones_like(m.eye(2), dtype=m.int); m.full_like(m.arange(2), 2.7)
    m.arange(5); m.arange(2, 5); m.arange(1, 0, -0.3); m.arange(3.0); m.arange(0); m.arange(end=2)
    m.arange(0, 1, 0.1); m.arange(m.tensor(3)); m.linspace(-1, 1, 5); m.linspace(0, 1, steps=1)
    m.eye(2).new_zeros(3); m.arange(2).new_ones((1, 2)); m.rand(2, 3) * 0; m.rand(()) * 0
    m.randn_like(m.eye(2).double()) * 0; m.randint(1, (2,)); m.randint(4, 5, size=(1, 2))
    m.randint(low=1, high=2, size=()); m.randperm(4).sum(); m.normal(m.ones(2), 0.0)
    m.tensor([m.ones(1), m.zeros(1)]); m.ones(1).type('torch.DoubleTensor'); m.BoolTensor([1, 0])
    m.rand(2, dtype=m.half) * 0; m.randn(2, dtype=m.half).abs() * 0; m.ones(70000).half().mean()
    isinstance(m.ones(1), m.FloatTensor); isinstance(m.ones(1), m.LongTensor)
    m.range(0, 10); m.range(1, 2, 0.3); m.logspace(-1, 2, 4, 2); m.randint_like(m.eye(2), 3, 4)
    m.randint_like(m.eye(2), high=1); m.eye(2).random_(1); m.eye(2).bernoulli_(1)
"""


@pytest.mark.parametrize("expression", expressions(MAKING))
def test_making(expression):
    function = evaluator(expression, 0)
    parity.assert_same(function(mg, None, None, None), function(torch, None, None, None), 1e-6)


@pytest.mark.parametrize(
    "data",
    [1.0, 3, [0.5, -1.25], [1.0, -20.0], [1e-5, 1], [[1, 20], [3, 4]], [True, False], [], [1e9]],
    ids=str,
)
def test_repr(data):
    assert repr(mg.tensor(data)) == repr(torch.tensor(data))


@pytest.mark.parametrize(
    "code",
    [
        "m.std_mean(x, True)",
        "m.std_mean(x, False)",
        "m.std_mean(x, 1, False)",
        "x.std(False), x.var(True)",
        "x[:1, :1].squeeze(())",
        "(x > 0).any(()), (x > 0).all(())",
        "x.sum(()), x.mean(()), x.amax(()), x.flip(()), x.count_nonzero(())",
    ],
)
def test_an_argument_by_position_means_what_it_does_in_pytorch(code):
    parity.check(lambda m, x: eval(code), np.random.default_rng(0).normal(size=(2, 3)))


@pytest.mark.parametrize("name", ["sum", "mean", "argmax", "max", "squeeze", "softmax"])
def test_true_is_no_dim(name):
    with pytest.raises(TypeError, match="keepdim=True"):
        getattr(mg.ones(2, 3), name)(True)


def test_a_uint8_index_that_could_be_a_mask_is_refused():
    x, bytes_ = mg.tensor([10, 20, 30]), mg.tensor([1, 0, 1]).byte()
    for attempt in (
        lambda: x[bytes_],
        lambda: x[None][..., bytes_],
        lambda: x.__setitem__(bytes_, 0),
    ):
        with pytest.raises(IndexError, match=r"\.bool\(\) or \.long\(\)"):
            attempt()
    assert (x[bytes_.bool()].tolist(), x[bytes_.long()].tolist()) == ([10, 30], [20, 10, 20])


def test_a_singular_matrix_is_the_same_error_on_every_device(device):
    singular = mg.tensor([[1.0, 2.0], [2.0, 4.0]], device=device, requires_grad=True)
    with pytest.raises(mg.ShapeError, match="singular"):
        singular.inverse()
    with pytest.raises(mg.ShapeError, match="singular"):
        mg.autograd.grad(singular.det(), singular)[0].tolist()
    assert mg.full((1, 1), mg.nan, device=device).inverse().isnan()


def test_views_taken_before_a_change_of_shape_follow_later_writes():
    def function(m, x, y):
        whole = x * 1
        row, part = whole[1], whole[:, 1:]
        whole.unsqueeze_(0).transpose_(1, 2).mul_(y.T)
        part.t_()[0].add_(y[:, 0])
        return whole, row, part

    parity.check(function, *np.random.default_rng(0).normal(size=(2, 2, 3)))


def test_a_write_that_would_not_reach_its_source_is_refused():
    x, leaf = mg.ones(2, 2), mg.ones(2, requires_grad=True)
    for attempt in (x.diagonal().zero_, x.unfold(0, 1, 1).zero_, lambda: leaf.unsqueeze_(0)):
        with pytest.raises(mg.GraphError, match="in place"):
            attempt()


@pytest.mark.parametrize(
    "options", [{"precision": 2}, {"sci_mode": True}, {"threshold": 4, "edgeitems": 1}], ids=str
)
def test_print_options(options):
    printed = []
    for library in (mg, torch):
        library.set_printoptions(**options)
        printed.append(repr(library.arange(1, 7) / 7).replace(" ", ""))
        library.set_printoptions(profile="default")
    assert printed[0] == printed[1]
