"""A tensor as a Python object, and the errors that it teaches with."""

import copy
import pickle
import warnings

import numpy as np
import pytest

import minigrad as mg
from tests.support import needs


def leaf(data, **options):
    return mg.tensor(data, requires_grad=True, **options)


@pytest.mark.parametrize("other", [np.ones(3) * 2, np.float32(2), np.float64(2), np.array(2.0)])
def test_numpy_on_either_side_gives_a_tensor_in_the_graph(other):
    t = leaf([1.0, 2.0, 3.0])
    (other * t + t * other - (other - t)).sum().backward()
    assert t.grad.tolist() == [5, 5, 5]
    assert isinstance(other < t, mg.Tensor)
    assert isinstance(np.ones((2, 3), np.float32) @ t, mg.Tensor)


@pytest.mark.parametrize(
    "number", [2, 2.0, np.sqrt(2), np.int64(2), np.array(2.0), mg.tensor(2.0).double()], ids=repr
)
def test_float32_stays_float32(number):
    t = leaf([1.0, 2.0])
    y = (number * t + number) ** number / number + number**t + t.clamp(max=number)
    y = y * mg.tensor([1, 2])
    y.sum().backward()
    assert y.dtype == t.grad.dtype == mg.float32


def test_python_protocols(device):
    t = mg.tensor([[1.5, 2.5], [3.5, 4.5]], device=device)
    assert (len(t), t.size(), t.size(-1), t.dim(), t.numel(), t.shape.numel()) == (
        2,
        (2, 2),
        2,
        2,
        4,
        4,
    )
    assert [row.tolist() for row in t] == t.tolist() == [[1.5, 2.5], [3.5, 4.5]]
    assert (float(t[0, 0]), int(t[0, 1]), bool(t[0, 0]), t[1, 1].item()) == (1.5, 2, True, 4.5)
    assert f"{t[0, 0]:.2f} {t[0, 0]} {t[:1, 0]:.0e}" == "1.50 1.5 2e+00"
    assert "abc"[t[0, 0].long()] == "b"
    assert 2.5 in t
    assert t[::-1, 0].tolist() == reversed(t)[:, 0].tolist() == [3.5, 1.5]
    assert t != None  # noqa: E711
    assert {t: 1}[t] == 1


def test_a_uint8_index_that_cannot_be_a_mask_holds_integers():
    assert mg.tensor([10, 20, 30])[mg.tensor([2, 0], dtype=mg.uint8)].tolist() == [30, 10]


def test_numpy_shares_memory_and_tensor_copies():
    array = np.zeros(2, np.float32)
    shared, copied = mg.from_numpy(array), mg.tensor(array)
    shared.numpy()[0] = 1
    np.asarray(mg.as_tensor(array))[1] = 2
    assert (array.tolist(), shared.tolist(), copied.tolist()) == ([1, 2], [1, 2], [0, 0])


@pytest.mark.parametrize(
    ("dtype", "ours"),
    [("uint16", "int32"), ("uint32", "int64"), (">f8", "f8")],
)
def test_other_numpy_dtypes_are_widened(dtype, ours):
    t = mg.from_numpy(np.array([1, 2], dtype))
    assert (t.dtype, t.tolist()) == (np.dtype(ours), [1, 2])


def test_matplotlib_plots_tensors():
    axes = needs.module("matplotlib.figure").Figure().subplots()
    x = mg.linspace(0, 1, 3)
    (line,) = axes.plot(x, x * 2)
    (of_list,) = axes.plot([x.sum(), x.mean()])
    axes.scatter(x, x, c=mg.arange(3))
    axes.imshow(mg.eye(3))
    assert line.get_xydata()[:, 1].tolist() == [0, 1, 2]
    assert of_list.get_xydata()[:, 1].tolist() == [1.5, 0.5]
    assert axes.hist(x, bins=2)[0].tolist() == [1, 2]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))])
def test_a_copy_is_whole_and_independent(duplicate):
    t = leaf([1.0, 2.0], label="t")
    t.register_hook(lambda g: g * 2)
    t.sum().backward()
    twin = duplicate(t)
    twin.data.zero_()
    twin.sum().backward()
    assert (twin.label, twin.tolist(), twin.grad.tolist()) == ("t", [0, 0], [3, 3])
    assert (t.tolist(), t.grad.tolist()) == ([1, 2], [2, 2])


def test_data_can_be_replaced_by_another_shape_and_dtype():
    w = leaf([1.0], label="w")
    w.data = mg.ones(2, 2).double()
    (w * 3).sum().backward()
    assert (w.label, w.grad.dtype, w.grad.tolist()) == ("w", mg.float64, [[3, 3], [3, 3]])


def test_a_view_can_become_a_leaf():
    x = mg.arange(4.0).view(2, 2).requires_grad_()
    x.sum().backward()
    assert x.grad.shape == (2, 2)


def test_repr_tells_device_dtype_and_graph(device):
    where = ", device='cuda:0'" * (device == "cuda")
    x = leaf([1.0], dtype=mg.float64, device=device)
    assert repr(x * 2) == f"tensor([2.]{where}, dtype=float64, grad_fn=<MulBackward>)"
    assert len(repr(mg.rand(500, 500, device=device))) < 500


def test_show_counts_what_is_not_finite(capsys):
    logits = mg.tensor([1.0, mg.nan, mg.inf, 3.0, 2.0, 2.0])
    logits.show()
    assert capsys.readouterr().out == (
        "logits: (6,) float32 on cpu, mean 2, std 0.816, min 1, max 3, 1 NaN, 1 infinite, "
        "[1, nan, inf, 3, 2, ...]\n"
    )


def test_map_is_cut_from_the_graph(device):
    y = leaf([[0.1, 4.0]], dtype=mg.float64, device=device).map(lambda x: x * 2)
    assert (y.tolist(), y.requires_grad, y.device.type) == ([[0.2, 8]], False, device)


MISTAKES = [
    ("x + y", mg.ShapeError, r"add cannot broadcast x \(2, 3\) and y \(2,\).*3 and 2 must match"),
    ("x @ x", mg.ShapeError, r"x \(2, 3\) by x \(2, 3\): 3 and 2 must match.*transpose the second"),
    ("x @ x.T.double()", mg.DTypeError, r"float32.*float64.*\.float\(\)"),
    ("x.view(4, -1)", mg.ShapeError, r"x \(2, 3\) to \(4, -1\): its 6 elements"),
    ("x.view(6 / 2, 2)", mg.DTypeError, "//"),
    ("x.sum(2)", IndexError, "use -2 to 1"),
    ("x[2]", IndexError, "index 2 is out of bounds for dim 0"),
    ("x[:, [0, -4]]", IndexError, "index -4 is out of bounds for dim 1"),
    ("x[y]", IndexError, r"\.long\(\)"),
    ("x[0, 0, 0]", IndexError, "too many"),
    ("x[x.T > 0]", IndexError, r"mask \(3, 2\)"),
    ("x.gather(1, mg.tensor([[-1]]))", IndexError, "index -1"),
    ("x.gather(1, y.long())", mg.ShapeError, "unsqueeze"),
    ("mg.cat([x, x.T])", mg.ShapeError, "other sizes must match"),
    ("mg.cat(x, x)", mg.DTypeError, "one list"),
    ("mg.stack([x, y])", mg.ShapeError, r"x \(2, 3\) and y \(2,\)"),
    ("x.long().mean()", mg.DTypeError, r"mean needs floats.*\.float\(\)"),
    ("x - 0.1 * y.grad", TypeError, "NoneType"),
    ("x - y.grad", mg.DTypeError, "no backward"),
    ("x + [1, 2, 3]", mg.DTypeError, r"mg\.tensor"),
    ("mg.sum([1, 2])", mg.DTypeError, r"sum takes.*list"),
    ("mg.exp([1, 2])", mg.DTypeError, r"exp takes.*list"),
    ("x > 0 & x", mg.DTypeError, "brackets"),
    ("x.masked_fill(x, 0)", mg.DTypeError, r"\.bool\(\)"),
    ("bool(x)", mg.ShapeError, r"6 elements.*\.any\(\)"),
    ("x.requires_grad_().numpy()", mg.GraphError, r"\.detach\(\)"),
    ("mg.tensor([1], requires_grad=True)", mg.DTypeError, r"1\.0 rather than 1"),
    ("mg.tensor([[1], [2, 3]])", mg.ShapeError, "same length"),
    ("mg.tensor(['cat'])", mg.DTypeError, "only numbers"),
    ("mg.zeros(2, dtype='complex64')", mg.DTypeError, "mg.float32"),
    ("mg.zeros(2, layout=1)", TypeError, "layout"),
    ("x.to('mps')", mg.DeviceError, "best_device"),
    ("x[:0].max()", mg.ShapeError, "empty"),
    ("x.softmax(None)", TypeError, "dim=-1"),
    ("x.long() // 0", ZeroDivisionError, "zero"),
    ("mg.einsum('ij,jk', x, x)", mg.ShapeError, "'j' is both 3 and 2"),
    ("setattr(x, 'grad', y)", mg.ShapeError, r"\(2, 3\).*\(2,\)"),
    ("mg.multinomial(-x, 1)", ValueError, "softmax"),
    ("mg.fft", AttributeError, "torch.fft is a part of PyTorch that minigrad does not have"),
    ("x.svd", AttributeError, "torch.Tensor.svd is a part of PyTorch"),
    ("x.shpae", AttributeError, "has no attribute 'shpae'"),
]


@pytest.mark.parametrize(("code", "error", "message"), MISTAKES, ids=[m[0] for m in MISTAKES])
def test_a_mistake_is_explained(code, error, message):
    with pytest.raises(error, match=message):
        eval(code, {"mg": mg, "x": mg.ones(2, 3), "y": mg.ones(2)})


def gradient(function, data, device):
    x = leaf(data, device=device)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        y = function(x)
        y.sum().backward()
    assert y.isfinite().all()
    return x.grad.tolist()


@pytest.mark.parametrize(
    ("function", "data", "expected"),
    [
        (lambda x: x**0, [0.0, 3.0], [0, 0]),
        (lambda x: 0**x, [0.0, 3.0], [0, 0]),
        (lambda x: x.norm(), [0.0, 0.0], [0, 0]),
        (lambda x: x.norm(3), [0.0, 0.0], [0, 0]),
        (lambda x: x.std(), [2.0, 2.0], [0, 0]),
        (lambda x: x.prod(), [0.0, 2.0, 3.0], [6, 0, 0]),
        (lambda x: x.relu().sqrt(), [-1.0, 4.0], [0, 0.25]),
        (mg.tanh, [800.0, -800.0], [0, 0]),
        (mg.sigmoid, [800.0, -800.0], [0, 0]),
        (lambda x: x.log_softmax(0), [800.0, -800.0], [-1, 1]),
        (lambda x: x.logsumexp(0), [800.0, -mg.inf], [1, 0]),
        (lambda x: x.max(), [2.0, 1.0, 2.0], [0.5, 0, 0.5]),
        (lambda x: x.max(dim=0).values, [2.0, 1.0, 2.0], [1, 0, 0]),
        (lambda x: mg.maximum(x[0], x[1]), [1.0, 1.0], [0.5, 0.5]),
        (lambda x: x.clamp(0, 1), [0.0, 1.0, 2.0], [1, 1, 0]),
        (lambda x: x[[2, 2, 0, 2]], [1.0, 1.0, 1.0], [1, 0, 3]),
        (lambda x: x.gather(0, mg.tensor([2, 2, 0, 2]).to(x.device)), [1.0] * 3, [1, 0, 3]),
        (lambda x: x * x.new_ones(3, 4), [1.0], [12]),
    ],
)
def test_derivatives_at_awkward_points(function, data, expected, device):
    assert gradient(function, data, device) == expected
