"""The GPU's kernels against their definitions. The stand-in runs their own CUDA source."""

import itertools
import warnings

import numpy as np
import pytest

import minigrad as mg
from benchmarks import workloads
from minigrad import nn, optim
from minigrad.cli import gpu_cases, gpu_check, main
from minigrad.cli.gpu_cases import CASES, IMAGES
from minigrad.engine.dispatch import kernels
from minigrad.kernels.cuda import gelu, program
from minigrad.nn import functional as F
from minigrad.runtime import backend
from tests.support.standin import Misuse, calls


def assert_agrees(name, function, shapes, dtype=mg.float64):
    with gpu_check.kernels_that_run() as names:
        error = gpu_check.relative_error((function, shapes), dtype)
    assert name in names
    assert error <= gpu_check.TOLERANCES[dtype]


def labels(x, ignored=-100):
    target = mg.randint(x.shape[1], (len(x),), device=x.device)
    target[1] = ignored
    return target


def loss(ignore_index=-100, **options):
    def run(x):
        return F.cross_entropy(x.T, labels(x.T, ignore_index), ignore_index=ignore_index, **options)

    return run, [(45, 9)]


def attention(scores, mask):
    def run(q, bias):
        hidden = (mg.rand(mask) < 0.6).to(q.device)  # which leaves some queries blind
        out = F.scaled_dot_product_attention(q, q, q, bias.masked_fill(hidden, -mg.inf))
        return out + bias.sum()  # or a bias for each query would have a gradient of only rounding

    return run, [(*scores, 3), mask]


def recurrent(kind, batch=(3,), **options):
    shapes = {name: x.shape for name, x in kind(4, 5, **options).named_parameters()}
    state = (options.get("num_layers", 1) * (1 + options.get("bidirectional", 0)), *batch, 5)

    def run(x, first, *weights):
        layer = kind(4, 5, **options)
        for name, weight in zip(shapes, weights, strict=True):
            delattr(layer, name)
            setattr(layer, name, weight)
        output, last = layer(x, tuple(first) if kind is nn.LSTM else first[0])
        return mg.cat([part.flatten() for part in (output, *last)])

    sequence = (*batch, 6, 4) if options.get("batch_first") else (6, *batch, 4)
    return run, [sequence, (2, *state), *shapes.values()]


STACKED = {"num_layers": 2, "bidirectional": True, "batch_first": True, "dropout": 0.3}
MORE_CASES = {
    "linear, transposed": (lambda x, w: F.linear(x.T, w), [(5, 7), (3, 5)]),
    "linear, a vector": (F.linear, [(5,), (3, 5), (3,)]),
    "unfold, a pool": (lambda x: F.avg_pool2d(x.mT, 3, 2, 1, ceil_mode=True), [IMAGES]),
    "unfold, one image": (lambda x, w: F.conv2d(x, w, padding="same"), [(2, 6, 7), (3, 2, 2, 3)]),
    "max_pool, ties": (lambda x: F.max_pool2d(x.round() + (x - x.detach()), 3, 1), [(2, 7, 9)]),
    "batch_norm, bare": (lambda x: F.batch_norm(x.mT, None, None, training=True), [(4, 300, 3)]),
    "batch_norm, many parts": (CASES["batch_norm"][0], [(9, 2, 64, 65), (2,), (2,)]),
    "layer_norm, bare": (lambda x: F.layer_norm(x.T, (5,), eps=0.1), [(5, 9)]),
    "layer_norm, two axes": (lambda x, w: F.layer_norm(x, (5, 9), w), [(5, 9), (5, 9)]),
    "softmax, a vocabulary": (lambda x: (9 * x).softmax(-1), [(50257,)]),
    "masked_softmax, padding": attention((4, 3, 2), (4, 1, 1, 2)),
    "masked_softmax, by head": attention((2, 3, 4), (3, 4, 4)),
    "masked_softmax, by query": attention((5,), (5, 1)),
    "cross_entropy, ignoring": loss(ignore_index=2),
    "cross_entropy, smoothed": loss(label_smoothing=0.2, reduction="sum"),
    "cross_entropy, each": loss(reduction="none"),
    "add_at, from the end": (lambda x: x[mg.randint(-4, 4, (7, 9))] * x[1], [(4, 2, 3)]),
    "hashed_mask, channels": (lambda x: F.dropout2d(x, 0.5), [IMAGES]),
    "lstm, stacked": recurrent(nn.LSTM, **STACKED),
    "lstm, no batch": recurrent(nn.LSTM, (), bias=False),
    "gru, stacked": recurrent(nn.GRU, **STACKED),
    "gru, no batch": recurrent(nn.GRU, (), bias=False),
}


def test_every_kernel_has_a_case():
    assert {gpu_check.name_of(key[0]) for key in kernels if key[1] == "cuda"} == CASES.keys()


@pytest.mark.parametrize("dtype", [mg.float32, mg.float64], ids=str)
@pytest.mark.parametrize("name", CASES | MORE_CASES)
def test_only_rounding_differs(name, dtype, cuda):
    assert_agrees(name.split(",")[0], *(CASES | MORE_CASES)[name], dtype)


@pytest.mark.parametrize("name", CASES)
def test_layout_and_repeated_passes_and_writes(name, cuda):
    """What a kernel saved survives a pass, and a write to its result or to an input."""
    function, shapes = CASES[name]

    def passes(written=None):
        mg.manual_seed(0)
        leaves = [mg.randn(shape, device=cuda, requires_grad=True) for shape in shapes]
        inputs = [0.3 * leaf for leaf in leaves]
        out = function(*inputs)
        total = (out * mg.rand(out.shape, device=cuda)).sum()
        if written is not None:
            [*inputs, out][written].data.mul_(-2)
        mg.autograd.grad(total, leaves, retain_graph=True)
        return out.stride(), mg.autograd.grad(total, leaves)

    with mg.no_fast_paths():
        strides, expected = passes()
    for written in [None, *range(len(shapes) + 1)]:
        try:
            our_strides, grads = passes(written)
        except mg.GraphError:
            assert written is not None
        else:
            assert our_strides == strides
            assert all(mg.allclose(*x, atol=1e-3) for x in zip(grads, expected, strict=True))


@pytest.mark.parametrize("seed", range(25))
def test_windows_of_any_geometry(seed, cuda):
    rng = np.random.default_rng(seed)
    kernel, stride, gaps = rng.integers(1, [[5], [4], [3]], (3, 2)).tolist()
    size = [int(rng.integers(1, 8)) + gap * (k - 1) for k, gap in zip(kernel, gaps, strict=True)]
    padding, groups = rng.integers(5, size=2).tolist(), int(rng.integers(1, 3))
    images, filters = (int(rng.integers(1, 4)), 2 * groups, *size), (3 * groups, 2, *kernel)

    def convolve(x, w, b):
        return F.conv2d(x, w, b, stride, padding, gaps, groups)

    def pool(x):
        return F.max_pool2d(x, kernel, stride, [k // 2 for k in kernel], gaps, bool(seed % 2))

    assert_agrees("correlate", convolve, [images, filters, (3 * groups,)])
    assert_agrees("max_pool", lambda x: pool(x).clamp(min=-9), [images])


OPTIONS = {
    optim.SGD: {"momentum": 0.9, "dampening": 0.3, "maximize": True},
    optim.Adagrad: {"lr_decay": 0.5, "maximize": True},
    optim.Adadelta: {"maximize": True},
    optim.Adam: {"amsgrad": True, "decoupled_weight_decay": True, "maximize": True},
    optim.RMSprop: {"centered": True, "momentum": 0.5, "maximize": True},
}


@pytest.mark.parametrize("kind", OPTIONS)
def test_every_branch_of_an_optimizer(kind, cuda):
    choices = [[{}, {name: value}] for name, value in OPTIONS[kind].items()]
    mixes = [{k: v for x in mix for k, v in x.items()} for mix in itertools.product(*choices)]
    for options in mixes + [{"momentum": 0.9, "nesterov": True}] * (kind is optim.SGD):
        assert_agrees(kind.__name__, *gpu_cases._steps(kind, **options))


def test_an_optimizer_takes_a_transposed_weight_and_float16(cuda):
    for w in (mg.ones(2, 3, device=cuda).T, mg.ones(3, 2, device=cuda).half()):
        w.grad = mg.arange(6).reshape(3, 2).to(cuda, w.dtype)
        optim.SGD([w], lr=0.5).step()
        assert w.tolist() == [[1, 0.5], [0, -0.5], [-1, -1.5]]


ODD = {
    "gelu": F.gelu,
    "gelu by tanh": lambda x: F.gelu(x, "tanh"),
    "softmax": lambda x: x.softmax(-1),
    "log_softmax": lambda x: x.log_softmax(-1),
    "max_pool": lambda x: F.max_pool2d(x[None], (1, 3), (1, 2), (0, 1)),
    "layer_norm": lambda x: F.layer_norm(x, (3,)),
    "cross_entropy": lambda x: F.cross_entropy(x, x.new_ones(len(x)).long(), reduction="none"),
    "all ignored": lambda x: F.cross_entropy(x, x.new_ones(len(x)).long(), ignore_index=1),
}


@pytest.mark.parametrize("name", ODD)
def test_infinities_and_nans_go_where_the_definition_sends_them(name, cuda):
    def run():
        rows = itertools.product([1.0, -200.0, mg.inf, -mg.inf, mg.nan], repeat=3)
        x = mg.tensor(list(rows), device=cuda, requires_grad=True)
        out = ODD[name](x)
        out.backward(mg.ones_like(out))
        return out.tolist(), x.grad.tolist()

    with mg.no_fast_paths():
        expected = run()
    for ours, theirs in zip(run(), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


def test_equal_numbers_normalize_to_exactly_zero(cuda):
    x = mg.full((50, 3, 77), 12345.678, device=cuda)
    assert not F.layer_norm(x, (77,)).any()
    assert not F.batch_norm(x, None, None, training=True).any()


def test_a_bad_id_writes_nowhere_else_and_is_reported(cuda):
    table = mg.zeros(4, 3, device=cuda, requires_grad=True)
    F.embedding(mg.tensor([10**12, -77], device=cuda), table).sum().backward()
    with pytest.raises(IndexError, match="the id -77"):
        table.grad.tolist()


def test_dropout_masks_repeat_and_are_independent(cuda):
    def masks():
        mg.manual_seed(1)
        return np.array([F.dropout(mg.ones(40_000, device=cuda), 0.2).tolist() for _ in range(2)])

    first, second = both = masks()
    np.testing.assert_array_equal(masks(), both)
    assert set(first) == {0, 1.25}
    assert (first == 0).mean() == pytest.approx(0.2, abs=0.008)  # 4 standard deviations
    correlations = np.corrcoef([first, second, np.roll(first, 1), np.roll(first, 256)])
    assert abs(correlations - np.eye(4)).max() < 0.02
    assert not F.dropout(mg.ones(99, device=cuda), 1.0).any()
    assert F.dropout(mg.ones(0, 3, device=cuda).half(), 0.5).dtype == mg.float16


def test_dropout_on_the_cpu_draws_as_rand_does():
    kept = F.dropout(mg.ones(100), 0.3) > 0
    assert kept.tolist() == (np.random.default_rng(0).random(100, np.float32) >= 0.3).tolist()


@pytest.mark.parametrize(
    ("work", "limit"), [("mlp", 35), ("cnn", 70), ("transformer", 120), ("lstm", 350)]
)
def test_a_step_of_the_benchmark_makes_few_calls(work, limit, standin):
    step = getattr(workloads, work)(mg, "cuda")
    step()
    standin.reset()
    step()
    assert 0 < standin.calls <= limit
    assert standin.events == []


def test_dropout_neither_uploads_nor_waits(standin):
    layer, x = nn.TransformerEncoderLayer(8, 2, 16).cuda(), mg.randn(5, 3, 8, device="cuda")
    standin.reset()
    F.dropout2d(layer(x)[None]).sum().backward()
    assert standin.calls > 0 and standin.events == []


@pytest.fixture
def edit(monkeypatch):
    """Put a mistake into GELU's source."""

    def replace(old, new):
        assert old in gelu.GELU.body
        monkeypatch.setattr(gelu.GELU, "body", gelu.GELU.body.replace(old, new))
        monkeypatch.setattr(gelu.GELU, "failure", None)
        program._compiled.cache_clear()

    yield replace
    program._compiled.cache_clear()


def test_a_program_that_does_not_compile_gives_way_with_one_warning(edit, cuda):
    edit("erf(", "no_such_function(")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for dtype in (mg.float32, mg.float32, mg.float64):
            x = mg.ones(3, device=cuda, dtype=dtype, requires_grad=True)
            F.gelu(x).sum().backward()
            assert x.grad.tolist() == pytest.approx([1.0833155] * 3)
    (warning,) = caught
    assert "gelu does not compile" in str(warning.message) and warning.filename == __file__


@pytest.fixture
def check(monkeypatch, capsys):
    small = {name: (model, (2, *shape[1:])) for name, (model, shape) in gpu_cases.models().items()}
    monkeypatch.setattr(gpu_cases, "models", lambda: small)
    monkeypatch.setattr(gpu_check, "TIMED_STEPS", 1)
    return lambda: (main(["info", "--check-gpu"]), capsys.readouterr().out)


def test_the_report_covers_every_kernel_and_both_devices(check, cuda):
    status, report = check()
    assert status == 0, report
    assert (report.count("agrees: off by"), report.count("ms on the GPU")) == (len(CASES), 4)


@pytest.mark.filterwarnings("ignore:the GPU program")
@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("0.044715", "0.044716", ["DIFFERS"]),
        ("out[i] =", "if (i) out[i] =", ["DIFFERS: off by nan"]),
        ("erf(", "no_such_function(", ["DID NOT RUN", "no_such_function"]),
        ("out[i] =", "out[i + 1] =", ["FAILED with Misuse", "writes outside"]),
    ],
)
def test_the_report_finds_a_faulty_program(old, new, shown, edit, check, standin, monkeypatch):
    monkeypatch.setattr(gpu_cases, "CASES", {name: CASES[name] for name in ("gelu", "linear")})
    edit(old, new)
    status, report = check()
    assert status == 1 and all(text in report for text in [*shown, "agrees", "checks FAILED"])


def test_the_report_says_when_there_is_no_gpu(check, standin):
    standin.simulate("no driver")
    status, report = check()
    assert status == 1 and "no NVIDIA driver" in report and "agrees" not in report


def test_the_standin_refuses_what_would_corrupt_a_gpu(standin, monkeypatch):
    monkeypatch.setattr(program, "programs", [])
    with backend.using(backend.resolve("cuda")) as cupy:
        x = cupy.zeros((2, 32), np.float32)
        summing = program.Program("sum", "T* x, Int n", "if (LANE < n) x[i] = warp_sum(1);", True)
        summing(2, x, 32)
        assert calls.unwrap(x)[0, :3].tolist() == [32, 32, 0]
        with pytest.raises(Misuse, match="only some lanes"):
            summing(2, x, 31)
        with pytest.raises(Misuse, match="contiguous"):
            summing(2, x.T, 32)
        raw = cupy.RawKernel(summing.source(x.dtype), "minigrad_sum")
        with pytest.raises(Misuse, match="needs int64"):
            raw((1,), (32,), (np.int64(1), x, np.int32(32)))
