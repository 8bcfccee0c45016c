"""Random programs leave the same graph, gradients and errors whether or not they are observed."""

import random
import re

import numpy as np
import pytest

import minigrad as mg
from minigrad.engine import freeing, graph
from minigrad.engine.gradients import raw
from minigrad.engine.graph import Node, backward_order
from minigrad.runtime.errors import GraphError
from minigrad.runtime.provenance import line_of


class Nosy(mg.Observer):
    def on_op(self, name, arguments, output):
        pass

    def on_edge(self, node, position, upstream, contribution, total):
        pass


def written_untracked(a, b):
    with mg.no_grad():
        a.mul_(0.5)
    return a


def given_other_data(a, b):
    a.data = mg.ones_like(a)
    return a


def retained(a, b):
    if a.requires_grad:
        a.retain_grad()
    return a


PURE = [
    lambda a, b: a * b,
    lambda a, b: a + b,
    lambda a, b: a - b[0],
    lambda a, b: a / (2 + b.tanh()),
    lambda a, b: (a @ b).sin(),
    lambda a, b: a.T,
    lambda a, b: a.flatten().reshape(a.shape),
    lambda a, b: a.softmax(1) ** 2,
    lambda a, b: a.sum(0, True) * b.relu(),
    lambda a, b: mg.maximum(a, b.detach()),
    lambda a, b: a[-1].expand(a.shape) + 1,
    retained,
]
WRITING = [lambda a, b: a.add_(b), lambda a, b: a[0].mul_(b[0]) is None or a, written_untracked]


def described(array):
    array = None if array is None else raw(array)
    return array if array is None else (np.shape(array), np.asarray(array).tobytes())


def snapshot(tensors):
    nodes = backward_order([x.node for x in tensors])
    return [described(x._grad) for x in tensors] + [
        (
            (node.op, node.shape, node.dtype, list(node.needed), node.released),
            node.source and line_of(node.source),
            [x.shape if isinstance(x, Node) else repr(x) for x in node.arguments],
            {name: repr(value) for name, value in getattr(node, "saved", {}).items()},
            {name: version.written_at > node.id for name, version in node.versions.items()},
            (described(node.array()), described(node.grad)),
            {position: described(flow) for position, flow in (node.edge_grads or {}).items()},
        )
        for node in nodes
    ]


def run(seed):
    """What can be seen after each of three backward passes."""
    rng, seen = random.Random(seed), []
    mg.manual_seed(seed)
    size, dtype = rng.choice([2, 5, 9]), rng.choice([mg.float32, mg.float64])
    tensors = [mg.randn(size, size, dtype=dtype, requires_grad=i > 0) for i in range(3)]
    moves = PURE + rng.choice([[], WRITING, [*WRITING, given_other_data]])
    for _ in range(3):
        for _ in range(8):
            try:
                tensors.append(rng.choice(moves)(*rng.choices(tensors[-6:], k=2)))
            except GraphError:
                seen.append("refused")
        try:
            (tensors[-1] * tensors[1]).sum().backward(retain_graph=rng.random() < 0.3)
        except GraphError as error:
            seen.append(re.split("needs its|: ", str(error))[0])  # either stale input may be named
        seen.append(snapshot(tensors))
        if rng.random() < 0.7:
            tensors += [x.detach().clone().requires_grad_() for x in tensors[-6:]]
    return seen


@pytest.mark.parametrize("limits", ["usual", "no budget", "few values kept"])
@pytest.mark.parametrize("first_seed", [0, 20])
def test_the_same_with_and_without_an_observer(first_seed, limits, monkeypatch):
    if limits == "no budget":
        monkeypatch.setattr(freeing, "BUDGET", 0)
    elif limits == "few values kept":
        monkeypatch.setattr(graph, "MAX_KEPT_VALUE", 400)
    for seed in range(first_seed, first_seed + 20):
        with Nosy():
            expected = run(seed)
        assert run(seed) == expected, f"seed {seed}"
