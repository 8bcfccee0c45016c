"""Tests generated from each primitive's declaration: a new op is tested by listing its samples."""

import math
import sys

import numpy as np
import pytest

import minigrad as mg
import minigrad.linalg  # its ops are declared on import
from minigrad.engine.apply import all_ops
from minigrad.engine.backward import differentiate
from minigrad.engine.samples import Uniform
from minigrad.runtime import backend

OPS = [op for path, op in all_ops.items() if path.startswith("minigrad.")]
CASES = [
    pytest.param(op, sample, id=f"{op.name}-{number}")
    for op in OPS
    for number, sample in enumerate(op.samples)
]
DIFFERENTIABLE = [case for case in CASES if case.values[0].rules]


def arrays_for(op, sample, dtype=np.float64):
    """The sample's tensors as arrays, by position."""
    rng = np.random.default_rng(0)
    arrays = {}
    for position, item in enumerate(sample.inputs):
        if isinstance(item, Uniform):
            arrays[position] = np.asarray(rng.uniform(item.low, item.high, item.shape), dtype)
        elif isinstance(item, list) and op.parameter(position) != "ends":
            array = np.array(item)
            arrays[position] = array.astype(dtype) if array.dtype.kind == "f" else array
    return arrays


def call(function, op, sample, tensors):
    given = dict(zip(arrays_for(op, sample), tensors, strict=True))
    inputs = [given.get(position, item) for position, item in enumerate(sample.inputs)]
    options = dict(sample.options)
    if isinstance(tensors[0], mg.Tensor) and "key" in options:
        options["key"] = tuple(
            backend.move(np.array(item), tensors[0].device) if isinstance(item, list) else item
            for item in options["key"]
        )
    if op.name == "move":
        options = dict.fromkeys(options, tensors[0].device)
    return function(*inputs, **options)


def leaves(op, sample, dtype=np.float64, device="cpu"):
    arrays = arrays_for(op, sample, dtype).values()
    return [mg.tensor(a, device=device, requires_grad=a.dtype.kind == "f") for a in arrays]


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
def test_declares_samples(op):
    assert op.samples


@pytest.mark.parametrize(("op", "sample"), CASES)
def test_agrees_with_pytorch_to_second_order(op, sample, device):
    from tests.ops.twins import twin
    from tests.support import parity

    def run(library, *tensors):
        return call(op.function if library is mg else twin(op.name), op, sample, tensors)

    parity.check(run, *arrays_for(op, sample).values(), device=device)


@pytest.mark.parametrize(("op", "sample"), DIFFERENTIABLE)
def test_agrees_with_finite_differences(op, sample):
    inputs = leaves(op, sample)
    if sum(x.numel() for x in inputs) == 0:
        inputs.append(mg.ones(1))
    count = len(arrays_for(op, sample))
    verdict = mg.check_gradients(
        lambda *xs: call(op.function, op, sample, xs[:count]).double(), *inputs
    )
    assert verdict.passed, verdict


@pytest.mark.parametrize(
    ("op", "sample"), [c for c in DIFFERENTIABLE if c.values[0].name != "cast"]
)
def test_float32_makes_no_float64_and_never_waits(op, sample, standin):
    inputs = leaves(op, sample, np.float32, "cuda")
    standin.reset()
    result = call(op.function, op, sample, inputs)
    result.sum().backward()
    assert result.dtype == mg.float32
    assert all(x.grad.dtype == mg.float32 for x in inputs if x.requires_grad)
    assert standin.float64 == 0, standin.events
    assert standin.waits == 0, standin.events


@pytest.mark.parametrize(("op", "sample"), CASES)
def test_reads_any_memory_layout_and_changes_no_input(op, sample):
    def run(inputs):
        before = [x.array.copy() for x in inputs]
        result = call(op.function, op, sample, inputs)
        if result.requires_grad:
            (result * result).sum().backward()
        for x, array in zip(inputs, before, strict=True):
            np.testing.assert_array_equal(x.array, array)
        return [result, *(x.grad for x in inputs if x.grad is not None)]

    def scattered(x):
        spaced = np.stack([x.array.T, x.array.T], axis=-1)[..., 0].T
        return mg.from_numpy(spaced).requires_grad_(x.requires_grad)

    plain = leaves(op, sample)
    for ours, expected in zip(run([scattered(x) for x in plain]), run(plain), strict=True):
        np.testing.assert_allclose(ours.array, expected.array, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(("op", "sample"), DIFFERENTIABLE)
def test_formula_says_what_the_rule_does(op, sample):
    seen = []

    class Spy(mg.Observer):
        def on_op(self, called, arguments, output):
            seen.append(arguments)

    with Spy():
        out = call(op.function, op, sample, leaves(op, sample))
    if not out.requires_grad:
        return  # a cast to integers
    module = next(path for path, known in all_ops.items() if known is op).rpartition(".")[0]
    names = {**vars(mg), **vars(sys.modules[module]), "pi": math.pi, "out": out}
    names |= {"sum": mg.sum, "softmax": lambda a, dim: mg.softmax(a, *dim)}
    for name, value in zip(op.parameters, seen[0], strict=False):
        names |= {name: value, f"{name}_shape": getattr(value, "shape", None)}
    names["g"] = mg.randn_like(out)
    for position, expected in differentiate(out.node, names["g"], out.node.needed).items():
        text = op.rule_at[position].formula.replace("{", "").replace("}", "")
        said = eval(text, names | {"position": position})
        np.testing.assert_allclose(said.array, getattr(expected, "array", expected), atol=1e-12)
