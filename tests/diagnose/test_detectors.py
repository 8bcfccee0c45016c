"""The wording of findings, and the cases on either side of a detector's line."""

import contextlib

import numpy as np
import pytest

import minigrad as mg
from gallery import kit
from gallery.kit import Net
from minigrad import nn, optim
from minigrad.diagnose.graph.axes import axis_of, dim_of, follow, follow_back
from minigrad.diagnose.numbers.gradients import EXPLODED, gradient_paths
from minigrad.nn import functional as F
from minigrad.recording.graph.record import Graph, copy_nodes, nodes_of
from minigrad.recording.training.evidence.records import LossGraph

pytestmark = pytest.mark.filterwarnings("error::minigrad.recording.training.guard.ProbeWarning")


@pytest.fixture(autouse=True)
def seed():
    mg.manual_seed(0)


def findings(model, loss, steps=2):
    parameters = list(model.parameters()) if isinstance(model, nn.Module) else model
    optimizer = optim.SGD(parameters, lr=0.01)
    with kit.watch(model, optimizer) as run:
        for _ in range(steps):
            kit.step(optimizer, loss())
    return run.findings


def codes(*arguments, **options):
    return [finding.code for finding in findings(*arguments, **options)]


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        (lambda w: w.log().sum(), "log made an infinity: log(0) is -inf"),
        (lambda w: (w.log() * 0).sum(), "log made an infinity: log(0) is -inf"),
        (lambda w: (w - 2).log().sum(), "log made a NaN: its input goes down to -2"),
        (lambda w: (w * 100).exp().sum(), "exp made an infinity: exp(100) overflows"),
        (lambda w: (1 / w).sum(), "div made an infinity: it divides by zero"),
        (lambda w: w.sqrt().sum(), "The gradient of sqrt made an infinity: its slope at 0"),
        (lambda w: mg.where(w > 0, w.log(), w).sum(), "The gradient of log made a NaN: it is in"),
        (lambda w: w.masked_fill(w > -1, -mg.inf).softmax(0).sum(), "softmax made a NaN: a whole"),
        (lambda w: (w * mg.tensor([1.0, mg.nan])).sum(), "The data holds a NaN"),
        (lambda w: (w * 1e30 * 1e30).sum(), "mul made an infinity: it overflows"),
        (lambda w: w.masked_fill(w > 0, -mg.inf).softmax(0).log().sum(), "log made an infinity"),
    ],
)
def test_non_finite_names_the_first_op_and_the_reason(loss, words):
    w = mg.tensor([0.0, 1.0], requires_grad=True)
    (finding,) = findings([w], lambda: loss(w))
    assert (finding.code, finding.step) == ("non-finite", 1)
    assert finding.message.startswith(words) and "lambda w:" in finding.where


def test_a_nan_in_a_gradient_is_traced_between_checkups():
    w, shifts = mg.zeros(2, requires_grad=True), iter([1.0] * 49 + [0.0] * 5)
    (finding,) = findings([w], lambda: (w - w.detach() + next(shifts)).sqrt().sum(), steps=54)
    assert finding.step == 50 and finding.message.startswith("The gradient of sqrt")


@pytest.mark.parametrize("fused", [True, False])
def test_kernels_and_definitions_get_the_same_findings(fused):
    model = nn.Sequential(nn.Linear(256, 128), nn.Linear(128, 10), nn.Softmax(1))
    x, y = 100 * mg.randn(64, 256), mg.randint(0, 10, (64,))
    with contextlib.nullcontext() if fused else mg.no_fast_paths():
        found = {f.code: f.message for f in findings(model, lambda: F.cross_entropy(model(x), y))}
    size = x.square().mean().sqrt()
    assert found == {
        "double-softmax": "cross_entropy is given the output of a softmax, "
        "but it expects raw scores.",
        "no-nonlinearity": "There is no nonlinearity between layer 0 and layer 1.",
        "unscaled-input": f"The input is not scaled: its typical size is {size:.0f}.",
    }


def mlp_with_mistakes():
    layers = nn.Linear(256, 128), nn.Linear(128, 64), nn.LayerNorm(64), nn.GELU(), nn.Linear(64, 10)
    return nn.Sequential(*layers, nn.Softmax(1)), (256,), {"double-softmax", "no-nonlinearity"}


def cnn_with_mistakes():
    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()
    model = nn.Sequential(*layers, nn.Linear(8 * 7 * 7, 10), nn.Softmax(0))
    return model, (3, 16, 16), {"double-softmax", "softmax-over-batch"}


def lstm_with_mistakes():
    def forward(self, x):
        return self.head(self.lstm(x)[0][:, -1]).sigmoid()

    model = Net(forward, lstm=nn.LSTM(16, 32), head=nn.Linear(32, 10))
    return model, (12, 16), {"batch-mixing", "double-softmax"}


@pytest.mark.parametrize("make", [mlp_with_mistakes, cnn_with_mistakes, lstm_with_mistakes])
def test_findings_and_the_graph_depend_neither_on_the_batch_nor_on_kernels(make):
    def watched(batch):
        model, shape, planted = make()
        x, y = mg.randn(batch, *shape), mg.randint(0, 10, (batch,))
        optimizer = optim.SGD(model.parameters(), lr=0.01)
        with kit.watch(model, optimizer) as run:
            for _ in range(2):
                kit.step(optimizer, F.cross_entropy(model(x), y))
        assert {finding.code for finding in run.findings} == planted
        (graph,) = map(Graph.from_json, run.record.graphs)
        ops = [(node.op, node.is_fused) for node in graph.nodes if node.op]
        return [(f.code, f.step, f.where) for f in run.findings], ops

    small, large = watched(4), watched(64)
    with mg.no_fast_paths():
        assert small == large == watched(4) == watched(64)
    assert small[1][-1] == ("cross_entropy", True)


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_the_first_loss_is_judged_for_each_example(reduction):
    model, x, y = nn.Linear(3, 5), mg.randn(32, 3), mg.randint(0, 5, (32,))
    assert codes(model, lambda: F.cross_entropy(model(x), y, reduction=reduction)) == []


@pytest.mark.parametrize("lengths", [(4, 4), (4, 8), (8, 4), (3, 5)])
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize("data_is_batch_first", [True, False])
def test_a_recurrent_layer_is_blamed_only_if_it_misreads(
    lengths, kind, batch_first, data_is_batch_first
):
    def forward(self, x):
        states = self.rnn(x if data_is_batch_first else x.transpose(0, 1))[0]
        return self.head(states[:, -1] if data_is_batch_first else states.mean(0))

    model = Net(forward, rnn=kind(2, 4, batch_first=batch_first), head=nn.Linear(4, 1))
    x, y = mg.randn(*lengths, 2), mg.randn(lengths[0], 1)
    expected = [] if batch_first == data_is_batch_first else ["batch-mixing"]
    assert codes(model, lambda: F.mse_loss(model(x), y)) == expected


@pytest.mark.parametrize(
    ("rearrange", "mixes"),
    [
        (lambda h: h.reshape(4, 24), False),
        (lambda h: h.reshape(24, 4).tanh().reshape(4, 24), False),
        (lambda h: h.reshape(6, 4, 4).tanh().reshape(4, 24), False),
        (lambda h: h.transpose(0, 1).tanh().transpose(0, 1).reshape(4, 24), False),
        (lambda h: h.transpose(0, 1).reshape(4, 24), True),
        (lambda h: h.reshape(6, 4, 4).transpose(0, 1).reshape(4, 24), True),
        (lambda h: h.flatten(1).view(24, 4).T, True),
    ],
)
def test_reshapes(rearrange, mixes):
    by_example = mg.arange(4.0).reshape(4, 1, 1).expand(4, 6, 4).clone()
    assert bool(rearrange(by_example).std(1).max() > 1e-3) == mixes
    model = Net(lambda m, x: m.b(rearrange(m.a(x).relu())), a=nn.Linear(3, 4), b=nn.Linear(24, 2))
    x, y = mg.randn(4, 6, 3), mg.tensor([0, 1, 0, 1])
    assert codes(model, lambda: F.cross_entropy(model(x), y)) == ["batch-mixing"] * mixes


def test_an_axis_is_followed_as_its_values_really_move():
    random = np.random.default_rng(0)
    for _ in range(100):
        places = mg.arange(7.0).reshape(1, 7, 1, 1).expand(2, 7, 3, 5).clone().requires_grad_()
        result = places
        for _ in range(3):
            rank = result.ndim
            other = int(random.choice([d for d in range(rank) if result.shape[d] != 7]))
            result = [
                result.permute(*random.permutation(rank).tolist()),
                result.transpose(other, -1),
                result.amax(other, keepdim=bool(random.integers(2))),
                result.unsqueeze(other),
                result[(slice(None),) * other + (0, None)],
                mg.cat([result, result], other),
            ][random.integers(6)]
        graph = LossGraph(copy_nodes(nodes_of(result), {}))
        start, end = graph.nodes[0], graph.nodes[-1]
        assert (start.shape, end.shape) == (places.shape, result.shape)
        axis = follow(graph, start, axis_of(start.shape, 1))[end]
        assert dim_of(end.shape, axis) == result.shape.index(7)
        assert follow_back(graph, end, axis)[end] == axis


def test_softmax_over_time_before_flattening():
    model, x, y = nn.Linear(3, 5), mg.randn(4, 6, 3), mg.randint(0, 5, (24,))

    def loss(dim):
        return lambda: F.nll_loss(model(x).log_softmax(dim).view(24, 5), y)

    assert (codes(model, loss(1)), codes(model, loss(2))) == (["softmax-over-batch"], [])


def test_log_softmax_before_cross_entropy_is_harmless():
    model, x, y = nn.Linear(3, 5), mg.randn(8, 3), mg.randint(0, 5, (8,))
    assert codes(model, lambda: F.cross_entropy(model(x).log_softmax(1), y)) == []
    assert codes(model, lambda: F.nll_loss(model(x).softmax(1), y)) == ["double-softmax"]


def test_the_variable_that_keeps_graphs_is_named():
    w, history = mg.ones(3, requires_grad=True), {"loss": []}
    optimizer = optim.SGD([w], lr=0.01)
    with kit.watch([w], optimizer) as run:
        for _ in range(20):
            history["loss"].append((w * w).mean())
            kit.step(optimizer, history["loss"][-1] / 2)
    assert run.findings[0].message.startswith("The variable history keeps the graphs")


def test_a_hidden_state_that_makes_backward_raise_is_explained():
    rnn, state = nn.RNN(2, 4), None
    optimizer = optim.SGD(rnn.parameters(), lr=0.1)
    with pytest.raises(mg.GraphError), kit.watch(rnn, optimizer) as run:
        for _ in range(3):
            states, state = rnn(mg.randn(3, 8, 2), state)
            optimizer.zero_grad()
            states.sum().backward(retain_graph=True)
            optimizer.step()
    assert [finding.code for finding in run.findings] == ["graph-kept-alive"]


def test_gradients_that_only_pile_up_are_judged_at_the_end():
    model = nn.Linear(2, 1)
    with kit.watch(model, optim.SGD(model.parameters())) as run:
        for _ in range(40):
            model(mg.randn(4, 2)).sum().backward()
        assert run.findings == []
    assert [finding.code for finding in run.findings] == ["missing-step"]


def test_watching_the_old_model_while_a_new_one_is_trained():
    old, new = nn.Linear(2, 1), nn.Linear(2, 1)
    assert codes(old, lambda: new(mg.randn(4, 2)).sum(), steps=10) == ["stale-optimizer"]


def test_gradients_that_are_set_by_hand_are_fresh():
    w = mg.ones(2, requires_grad=True)
    optimizer = optim.SGD([w], lr=0.01)
    with kit.watch([w], optimizer) as run:
        for _ in range(30):
            (w.grad,) = mg.autograd.grad((w * w).sum(), [w])
            optimizer.step()
    assert run.findings == []


@pytest.mark.parametrize("switches", [True, False])
def test_validating_at_every_step(switches):
    model = nn.Sequential(nn.Dropout(0.1), nn.Linear(2, 1))

    def validate(run):
        model.train(not switches)
        run.log(valLoss=model(mg.ones(4, 2)).mean())
        model.train()

    data = kit.batches(kit.plane(features=2), steps=10)
    run = kit.train(model, optim.SGD(model.parameters()), data, F.mse_loss, validate)
    assert [finding.code for finding in run.findings] == ([] if switches else ["wrong-mode"])


def batch_norm_stack(inputs, depth, activation):
    layers = []
    for width in (inputs, *[12] * (depth - 1)):
        layers += [nn.Linear(width, 12), nn.BatchNorm1d(12), activation()]
        nn.init.normal_(layers[-3].weight, std=0.05)
    return nn.Sequential(*layers, nn.Linear(12, 1))


def test_a_stack_of_batch_norms_that_learns_may_start_with_a_growing_gradient():
    model, x = batch_norm_stack(1, 10, nn.Tanh), mg.linspace(-2, 2, 64)[:, None]
    optimizer = optim.Adam(model.parameters(), lr=0.03)
    run = kit.train(model, optimizer, [(x, 10 * x**2)] * 70, F.mse_loss)
    (path,) = gradient_paths(run._recorder.checkups.evidence.checkups[0])
    assert path.factor > EXPLODED and run.findings == []


def test_a_stack_of_batch_norms_that_stalls_is_not_told_to_add_normalization():
    model = batch_norm_stack(5, 40, nn.ReLU)
    data = [(x, x.sum(1, keepdim=True)) for x in mg.randn(45, 64, 5)]
    (finding,) = kit.train(model, optim.Adam(model.parameters()), data, F.mse_loss).findings
    assert finding.code == "exploding-gradient" and "residual" in finding.fix
