"""What `explore` records, against PyTorch, and that it leaves the model alone."""

import base64
import json

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F
from tests.support import needs

torch = needs.module("torch")
trace = needs.module("minigrad.views.explore.trace")


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs.detach(), rtol=1e-4, atol=1e-6)


def twins(build):
    """The same model in both libraries, and only ours is frozen and in training mode."""
    ours, theirs = build(nn), build(torch.nn)
    theirs.load_state_dict({k: torch.tensor(v.numpy()) for k, v in ours.state_dict().items()})
    return ours.requires_grad_(False), theirs.eval()


def residual(nn):
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv2d(2, 2, 3, padding=1), nn.BatchNorm2d(2)
            self.relu = nn.ReLU(inplace=True)

        def forward(self, x):
            out = self.norm(self.conv(x))
            out += x
            return self.relu(out)

    return nn.Sequential(Block(), nn.MaxPool2d(2), nn.Flatten(), nn.Dropout(), nn.Linear(18, 4))


@pytest.mark.parametrize("target", [None, 2, lambda scores: scores.softmax(1)[0, 1]])
def test_values_and_gradients_are_pytorchs(target, device):
    ours, theirs = twins(residual)
    x, seen = mg.randn(1, 2, 6, 6), {}
    with mg.no_grad():
        view = mg.explore(ours.to(device), x.to(device), target=target)
    for name, layer in theirs.named_modules():

        def keep(_, inputs, output, name=name):
            seen[name] = [output.detach().clone()]
            output.register_hook(seen[name].append)

        layer.register_forward_hook(keep)
    scores = theirs(torch.tensor(x.numpy()))
    (target(scores) if callable(target) else scores[0, target or scores.argmax()]).backward()
    assert view.values.keys() == view.gradients.keys() == seen.keys()
    for name, (value, gradient) in seen.items():
        close(view.values[name], value)
        close(view.gradients[name], gradient)


class Untidy(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.norm = nn.Embedding(5, 4), nn.BatchNorm1d(3)
        self.calls = 0

    def forward(self, ids):
        self.calls += 1
        self.last = x = self.norm(self.embedding(ids))
        ids.zero_()
        return {"scores": x + mg.randn(4)}


def test_nothing_changes():
    model, ids = Untidy().requires_grad_(False), mg.tensor([[1, 2, 3]])
    before = {name: x.tolist() for name, x in model.state_dict().items()}
    mg.manual_seed(1)
    expected = mg.rand(2).tolist()
    mg.manual_seed(1)
    view = mg.explore(model, ids)
    assert view.error is None and view.gradients["embedding"].any()
    assert mg.rand(2).tolist() == expected
    assert {name: x.tolist() for name, x in model.state_dict().items()} == before
    assert ids.tolist() == [[1, 2, 3]] and model.calls == 0 and not hasattr(model, "last")
    assert all(module.training for module in model.modules())
    assert not any(x.requires_grad or x.grad is not None for x in model.parameters())


class Attends(nn.Module):
    def __init__(self, how):
        super().__init__()
        self.how = how

    def forward(self, x):
        return self.how(x, x @ x.mT / 2).sum(-2).softmax(-1)  # a softmax that is no attention


@pytest.mark.parametrize(
    "how",
    [
        lambda x, scores: F.dropout(scores.softmax(-1), 0.0) @ x,
        lambda x, scores: mg.einsum("bqk,bkd->bqd", F.softmax(scores, dim=2), x),
        lambda x, scores: scores.exp() / scores.exp().sum(-1, keepdim=True) @ x,
        lambda x, scores: (scores.softmax(-1).unsqueeze(-1) * x.unsqueeze(1)).sum(2),
        lambda x, scores: F.scaled_dot_product_attention(x, x, x),
        lambda x, scores: F.scaled_dot_product_attention(x, x, x, mg.zeros(3, 3)),
    ],
)
def test_attention_is_found_however_it_is_written(how):
    x = torch.tensor(mg.randn(1, 3, 4).numpy())
    (weights,) = mg.explore(Attends(how), mg.tensor(x.numpy())).attention
    close(weights, (x @ x.mT / 2).softmax(-1))


def test_each_head_of_the_librarys_attention_is_found():
    ours, theirs = twins(lambda nn: nn.MultiheadAttention(8, 2, batch_first=True))
    x = torch.tensor(mg.randn(1, 5, 8).numpy())
    (weights,) = mg.explore(ours, *[mg.tensor(x.numpy())] * 3).attention
    close(weights, theirs(x, x, x, average_attn_weights=False)[1])


def series_of(view):
    state = view._state()

    def array(picture, shape):
        text = view._answer(
            {"stamp": state["stamp"], "key": picture["key"], "shape": [-1], "box": []}
        )
        return np.frombuffer(base64.b64decode(text), "<f4").reshape(shape).T

    return {
        (each["name"], label, kind): array(record[kind], record["shape"])
        for each in state["recurrences"]
        for label, place in each["series"]
        for record in [state["activations"][place]]
        for kind in ("value", "gradient")
    }


@pytest.mark.parametrize("suffix", ["l0", "l0_reverse"])
def test_an_lstms_gates_are_those_worked_by_hand(suffix):
    ours, theirs = twins(lambda nn: nn.LSTM(3, 2, bidirectional=True))
    x = torch.tensor(mg.randn(4, 3).numpy())
    series = series_of(mg.explore(ours, mg.tensor(x.numpy()), target=lambda out: out[0].sum()))
    ih, hh, *biases = (
        getattr(theirs, f"{a}_{b}_{suffix}") for a in ("weight", "bias") for b in ("ih", "hh")
    )
    h = c = torch.zeros(2)
    forgets, cells, total = {}, {}, 0
    for t in range(4) if suffix == "l0" else range(3, -1, -1):
        i, f, g, o = (ih @ x[t] + hh @ h + sum(biases)).chunk(4)
        forgets[t] = f.sigmoid()
        cells[t] = c = forgets[t] * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        total = total + h.sum()
    cells = [cells[t] for t in range(4)]
    close(series[suffix, "forget gate", "value"], torch.stack([forgets[t] for t in range(4)]))
    close(series[suffix, "cell state", "value"], torch.stack(cells))
    close(series[suffix, "cell state", "gradient"], torch.stack(torch.autograd.grad(total, cells)))


@pytest.mark.parametrize("kind", ["GRU", "RNN"])
def test_a_recurrent_layers_states_are_its_output(kind):
    ours, theirs = twins(lambda nn: getattr(nn, kind)(3, 2))
    x = torch.tensor(mg.randn(4, 1, 3).numpy())
    series = series_of(mg.explore(ours, mg.tensor(x.numpy())))
    close(series["l0", "hidden state", "value"], theirs(x)[0][:, 0])
    assert (("l0", "update gate", "value") in series) == (kind == "GRU")


class Applies(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def random_layer(draw):
    """One of the ops that a receptive field is followed through, with keywords for its options."""
    k, s, d = (int(draw.integers(1, top)) for top in (4, 3, 3))
    p, weight = int(draw.integers(0, k // 2 + 1)), mg.ones(1, 1, k, 1 + k % 2)
    return draw.choice([
        lambda x: F.conv2d(x, weight, dilation=d, padding=p, stride=s),
        lambda x: F.conv2d(x, weight, padding="same") + x,
        lambda x: F.avg_pool2d(x, k, stride=s, padding=p, ceil_mode=True),
        lambda x: F.conv_transpose2d(x, weight, stride=s, dilation=d),
        lambda x: F.interpolate(x, scale_factor=1.5, mode="bilinear"),
        lambda x: F.adaptive_avg_pool2d(x, (5, 6)),
        lambda x: F.pad(x, (1, 2, 0, 3), value=1.0),
    ])  # fmt: skip


@pytest.mark.parametrize("seed", range(25))
def test_a_receptive_field_is_where_a_cells_gradient_reaches(seed):
    draw = np.random.default_rng(seed)
    model = nn.Sequential(*(Applies(random_layer(draw)) for _ in range(2)))
    x = mg.rand(1, 1, 13, 16, requires_grad=True)
    state, output = mg.explore(model, x)._state(), model(x)
    rows, columns = state["activations"][state["output"]]["field"]
    for i, j in draw.integers(output.shape[2:], size=(6, 2)).tolist():
        (gradient,) = mg.autograd.grad(output[0, 0, i, j], x, retain_graph=True)
        down, across = gradient[0, 0].numpy().nonzero()
        box = [rows[0][i], rows[1][i], columns[0][j], columns[1][j]]
        if len(down):
            assert box == [down.min(), down.max() + 1, across.min(), across.max() + 1]
        else:
            assert 0 in box[1::2]


def test_no_field_is_claimed_past_an_op_that_moves_cells():
    state = mg.explore(Applies(lambda x: x.flip(3).relu()), mg.rand(1, 1, 8, 8))._state()
    assert "field" not in state["activations"][state["output"]]


def test_a_failed_pass_shows_what_ran_both_shapes_and_the_fix(tmp_path):
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(50, 3), nn.ReLU())
    view = mg.explore(model, mg.rand(1, 1, 8, 8))
    assert isinstance(view.error, mg.ShapeError) and list(view.values) == ["0", "1"]
    assert all(part in repr(view) for part in ("(1, 72)", "(3, 50)", "Linear(72, 3)", "failed"))
    view.save(tmp_path / "failed.png")
    assert isinstance(mg.explore(Applies(lambda x: x.typo), mg.ones(1, 2)).error, AttributeError)


def test_numbers_that_are_not_finite_still_make_a_page():
    view = mg.explore(Applies(lambda x: (x - 0.5).log() / 0), mg.rand(1, 2, 600, 600))
    assert '"NaN"' in json.dumps(view._state(), allow_nan=False)
    assert len(view._page()) < 10**7


def test_weights_that_have_changed_are_not_mixed_with_an_old_pass():
    model = nn.Linear(3, 2)
    view = mg.explore(model, mg.ones(1, 3))
    state = view._state()
    key = state["activations"][state["output"]]["recipe"]["weight"]["key"]
    nn.init.zeros_(model.weight)
    with pytest.raises(mg.GraphError, match="weights have changed"):
        view._answer({"stamp": state["stamp"], "key": key, "shape": [-1], "box": []})


def test_bad_input_is_refused_with_the_fix(monkeypatch):
    words = nn.Sequential(nn.Embedding(5, 2), nn.Linear(2, 3))
    ids = mg.tensor([[1, 2]])
    for inputs, options, message in [
        ([mg.ones(4, 1, 8, 8)], {}, r"x\[:1\]"),
        ([np.ones(3)], {}, "mg.tensor"),
        (["text"], {}, "tokens=tokenizer"),
        ([mg.datasets.sample_photo()], {}, "prepare="),
        ([ids], {"tokens": ["one"]}, "1 strings"),
        ([ids], {"labels": ["a", "b"]}, "2 names"),
        ([ids], {"target": 3}, "from 0 to 2"),
        ([ids], {"target": lambda scores: scores}, "one number"),
        ([mg.zeros(1, 257).long()], {}, "at most 256 tokens"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            mg.explore(words, *inputs, **options)
    with pytest.raises(TypeError, match=r"mg\.explore\(model, x\)"):
        mg.draw(words)
    monkeypatch.setattr(trace, "MAX_ACTIVATIONS", 2)
    with pytest.raises(mg.GraphError, match="at most 2 results"):
        mg.explore(words, ids)
