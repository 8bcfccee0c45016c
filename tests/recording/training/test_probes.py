"""What the probes measure, against numbers worked out by hand or by PyTorch."""

import base64
import math

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.nn import functional as F
from minigrad.recording.training import model as watched
from minigrad.recording.training.measure import TransferBatch, thin_out
from tests.support import needs
from tests.support.watched import Task, cnn, host, lstm, mlp, rms


def one_step(model, loss_of):
    with mg.watch(model, show=False) as run:
        loss_of().backward()
    assert not run.record.events
    return run.record, run.record.samples[0]


@pytest.mark.parametrize("make", [mlp, cnn, lstm])
def test_sizes_and_histograms_of_parameters(make, device):
    task = Task(make, device=device)
    before = task.weights()
    sample = task.run(1).record.samples[0]
    for name, parameter in task.model.named_parameters():
        sizes, gradient = sample.sizes[name], host(parameter.grad)
        expected = (rms(before[name]), rms(gradient), rms(host(parameter) - before[name]))
        assert (sizes.weight, sizes.gradient, sizes.update) == pytest.approx(expected, rel=1e-4)
        assert sum(sample.weights[name].counts) == gradient.size
        if np.ptp(gradient):
            assert (
                sample.gradients[name].counts
                == np.histogram(gradient.astype(float), 32)[0].tolist()
            )


@pytest.mark.parametrize("scale", [1e-30, 1e-12, 1, 1e30, 0, math.inf, math.nan])
def test_a_size_survives_vanishing_and_exploding(scale, device):
    transfers, array = TransferBatch(), (mg.tensor([[3.0, -4.0]] * 3, device=device) * scale).array
    with np.errstate(all="ignore"):
        size, histogram = transfers.size(array.T), transfers.histogram(array)
    transfers.fetch()
    size, histogram = transfers.resolve((size, histogram))
    assert size == pytest.approx(math.sqrt(12.5) * scale, rel=1e-5, abs=0, nan_ok=True)
    assert histogram.non_finite == (0 if math.isfinite(scale) else 6)


def test_a_large_array_is_thinned_across_all_its_columns():
    columns = np.tile(np.arange(64), (4096, 1))
    assert set(thin_out(columns)) == set(range(64)) and thin_out(columns).size <= 2048


def test_layers_come_in_the_order_of_depth_and_frozen_ones_stay():
    model = nn.ModuleDict({name: nn.Linear(2, 2) for name in ("frozen", "last", "first", "idle")})
    model["frozen"].requires_grad_(False)
    chain = nn.Sequential(model["frozen"], model["first"], model["last"])
    record, sample = one_step(model, lambda: chain(mg.ones(3, 2)).sum())
    assert [layer.name for layer in record.layers] == ["frozen", "first", "last", "idle"]
    assert sample.sizes["frozen.weight"].gradient is sample.sizes["idle.bias"].gradient is None


def test_a_very_deep_model_is_watched_in_part():
    model = nn.Sequential(*[nn.Linear(1, 1) for _ in range(300)])
    record, sample = one_step(model, lambda: model(mg.ones(2, 1)).sum())
    assert len(record.layers) == watched.MAX_LAYERS
    assert (record.layers[0].name, record.layers[-1].name) == ("0", "299")
    assert len(sample.activations) == watched.MAX_DETAILED_LAYERS


@pytest.mark.parametrize("relu", [nn.ReLU(), F.relu, mg.Tensor.relu])
def test_dead_units(relu, device):
    layer = nn.Linear(1, 4).to(device)
    layer.weight.data = mg.tensor([[1.0], [-1.0], [0.0], [0.0]], device=device)
    layer.bias.data = mg.tensor([0.0, 0.0, -1.0, 1.0], device=device)
    x = mg.tensor([[2.0], [-3.0]], device=device)
    _, sample = one_step(layer, lambda: relu(layer(x)).sum() + layer.weight.square().sum())
    found = sample.activations["Linear"]
    assert (found.function, found.dead, found.saturated) == ("relu", 0.25, None)
    assert (found.histogram.low, found.histogram.high, found.histogram.counts[0]) == (0, 3, 4)


def test_dead_channels_in_an_output_too_large_for_the_graph_to_keep():
    conv = nn.Conv2d(1, 4, 1)
    conv.weight.data, conv.bias.data = mg.zeros(4, 1, 1, 1), mg.tensor([1.0, -1, -1, -1])
    _, sample = one_step(conv, lambda: F.avg_pool2d(conv(mg.ones(5, 1, 256, 256)).relu(), 2).mean())
    assert sample.activations["Conv2d"].dead == 0.75


@pytest.mark.parametrize(("function", "share"), [("tanh", 0.75), ("sigmoid", 0.5)])
def test_saturated_units_of_loose_tensors(function, share, device):
    w = mg.tensor([[0.1, 3.0, -9.0, 9.0]], device=device, requires_grad=True)
    b = mg.zeros(4, device=device, requires_grad=True)
    x = mg.ones(2, 1, device=device)
    record, sample = one_step({"w": w, "b": b}, lambda: getattr(mg, function)(x @ w + b).sum())
    assert [[p.name for p in layer.parameters] for layer in record.layers] == [["w", "b"]]
    assert sample.activations["w"].saturated == share


@pytest.mark.parametrize("name", ["gelu", "silu", "elu", "leaky_relu", "softplus"])
def test_activations_are_taken_after_the_whole_nonlinearity(name):
    layer, x = nn.Linear(3, 5), mg.randn(4, 3)
    _, sample = one_step(layer, lambda: (getattr(F, name)(layer(x)) * 7).sum())
    found, expected = sample.activations["Linear"], host(getattr(F, name)(layer(x)))
    assert found.function == name
    assert (found.histogram.low, found.histogram.high) == (expected.min(), expected.max())


def pixels(picture):
    return np.frombuffer(base64.b64decode(picture.pixels), np.uint8).reshape(picture.shape)


def test_filters_and_feature_maps(device):
    conv = nn.Conv2d(1, 2, 2, bias=False).to(device)
    conv.weight.data = mg.tensor([[[[2.0, 0], [0, -2]]], [[[0, 0], [0, 1]]]], device=device)
    image = mg.tensor([[[[0.0, 0, 0], [0, 5, 0], [0, 0, 1]]]], device=device)
    filters, maps = one_step(conv, lambda: conv(image).relu().sum())[1].pictures
    assert pixels(filters)[..., 0].tolist() == [[[255, 128], [128, 0]], [[128, 128], [128, 255]]]
    assert pixels(maps)[..., 0].tolist() == [[[0, 0], [0, 255]], [[255, 0], [0, 51]]]


def test_a_large_image_is_reduced_to_the_means_of_its_areas(device):
    conv = nn.Conv2d(1, 1, 1, bias=False).to(device)
    conv.weight.data.fill_(1)
    image = np.random.default_rng(0).random((48, 24), dtype=np.float32)
    x = mg.tensor(image[None, None], device=device)
    _, maps = one_step(conv, lambda: conv(x).sum())[1].pictures
    means = image.repeat(2, 0).repeat(2, 1).reshape(32, 3, 16, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(pixels(maps)[0, ..., 0], 255 * means / means.max(), atol=0.51)


def test_every_filter_and_every_input_channel_is_in_the_picture(device):
    conv = nn.Conv2d(6, 40, 2, bias=False).to(device)
    conv.weight.data.zero_()[39, 5, 1, 0] = 1
    x = mg.ones(1, 6, 3, 3, device=device)
    filters, maps = one_step(conv, lambda: conv(x).sum())[1].pictures
    assert (filters.shape, maps.shape) == ([40, 4, 6, 1], [40, 2, 2, 1])
    assert np.argwhere(pixels(filters)).tolist() == [[39, 3, 4, 0]]


def test_a_picture_is_bounded_and_says_what_it_leaves_out():
    layer = nn.Linear(784, 2000)
    layer.weight.data[0, 0] = math.nan
    (picture,) = one_step(layer, lambda: layer(mg.ones(1, 784))[0, 1])[1].pictures
    assert picture.shape == [500, 11, 11, 1]
    assert picture.caption.endswith("(500 of 2,000, evenly spread) (NaN and ∞ as 0)")


@pytest.mark.parametrize("is_module", [True, False])
def test_only_weights_that_read_the_input_are_images(is_module):
    model = nn.Sequential(nn.Linear(81, 64, bias=False), nn.Linear(64, 2))
    model[0].weight.data.zero_()[3, 9 * 2 + 5] = 1
    w = model[0].weight.detach().T.clone().requires_grad_()
    x = mg.ones(2, 81)
    loss_of = (lambda: model(x).sum()) if is_module else (lambda: (x @ w).sum())
    (picture,) = one_step(model if is_module else [w], loss_of)[1].pictures
    assert picture.shape == [64, 9, 9, 1]
    assert np.argwhere(pixels(picture)).tolist() == [[3, 2, 5, 0]]


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
@pytest.mark.parametrize("whole_sequence", [True, False])
def test_gradient_through_time_matches_pytorch(kind, whole_sequence, device):
    torch = needs.module("torch")
    mg.manual_seed(1)
    layer = getattr(nn, kind if whole_sequence else f"{kind}Cell")(3, 4).to(device)
    x = mg.randn(6, 2, 3).to(device)
    cell = getattr(torch.nn, f"{kind}Cell")(3, 4)
    weights = {k.removesuffix("_l0"): torch.tensor(host(v)) for k, v in layer.state_dict().items()}
    cell.load_state_dict(weights)

    def unroll(cell, x):
        state, hidden = None, []
        for t in range(6):
            state = cell(x[t], state)
            hidden.append(state[0] if kind == "LSTM" else state)
        return hidden

    hidden = unroll(cell, torch.tensor(host(x)))
    expected = [rms(g) for g in torch.autograd.grad(hidden[-1].square().sum(), hidden)]
    outputs = (lambda: layer(x)[0]) if whole_sequence else (lambda: unroll(layer, x))
    (sizes,) = one_step(layer, lambda: outputs()[-1].square().sum())[1].through_time.values()
    assert sizes == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("batch", [2, 512])  # the larger takes the fused path
def test_each_layer_and_direction_has_its_own_gradient_through_time(batch):
    torch = needs.module("torch")
    mg.manual_seed(1)
    layer, x = nn.LSTM(3, 16, num_layers=2, bidirectional=True), mg.randn(5, batch, 3)
    found = one_step(layer, lambda: layer(x)[0][2].square().sum())[1].through_time

    sequence, states = list(torch.tensor(host(x))), {}
    for depth in ("_l0", "_l1"):
        for suffix, order in ((depth, range(5)), (f"{depth}_reverse", range(4, -1, -1))):
            cell, state = torch.nn.LSTMCell(sequence[0].shape[1], 16), None
            weights = {k: host(getattr(layer, k + suffix)) for k in cell.state_dict()}
            cell.load_state_dict({k: torch.tensor(array) for k, array in weights.items()})
            states[suffix] = [None] * 5
            for t in order:
                state = cell(sequence[t], state)
                states[suffix][t] = state[0]
                state[0].retain_grad()
        pairs = zip(states[depth], states[f"{depth}_reverse"], strict=True)
        sequence = [torch.cat(pair, 1) for pair in pairs]
    sequence[2].square().sum().backward()
    assert found == {
        f"weight_hh{suffix}": pytest.approx(
            [0 if h.grad is None else rms(h.grad) for h in hs], 1e-4
        )
        for suffix, hs in states.items()
    }


def test_gradient_through_time_of_a_hand_written_recurrence():
    wx, wh = mg.ones(1, 1, requires_grad=True), mg.full((1, 1), 0.5, requires_grad=True)

    def loss_of():
        h = mg.zeros(1, 1)
        for _ in range(4):
            h = mg.ones(1, 1) @ wx + h @ wh
        return h.sum()

    assert one_step({"wx": wx, "wh": wh}, loss_of)[1].through_time == {
        "wh": [1 / 8, 1 / 4, 1 / 2, 1]
    }


def test_an_embedding_is_a_layer_of_its_own():
    sample = Task(lstm).run(1).record.samples[0]
    assert list(sample.activations) == ["embedding", "lstm", "head"]
    assert list(sample.through_time) == ["lstm"]


def test_a_tied_head_does_not_pass_for_the_embedding():
    model = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5, bias=False))
    model[1].weight = model[0].weight
    _, sample = one_step(model, lambda: model(mg.tensor([0, 1])).sum())
    assert sum(sample.activations["0"].histogram.counts) == 2 * 3


def test_the_first_step_has_the_same_graph_as_the_others():
    assert len(Task(cnn).run(3).record.graphs) == 1


def test_the_graph_is_recorded_once_and_its_gradients_each_time(device):
    w = mg.tensor([1.0, 1.0], device=device, requires_grad=True)
    optimizer = optim.SGD([w], lr=1 / 36)
    with mg.watch([w], optimizer, show=False, every=1) as run:
        for _ in range(2):
            optimizer.zero_grad()
            ((w * 3) ** 2).sum().backward()
            optimizer.step()
    assert len(run.record.graphs) == 1
    first, second = (sample.graph.sizes for sample in run.record.samples)
    assert (first, second) == (pytest.approx([18, 6, 1, 1]), pytest.approx([9, 3, 1, 1]))


def test_the_graph_has_the_names_of_the_loop():
    model, x, y = nn.Linear(4, 3), mg.randn(5, 4), mg.randint(3, (5,))
    with mg.watch(model, show=False) as run:
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
    names = [name for _, name, *_ in run.record.graphs[0]["nodes"]]
    assert names == ["x", "weight", "bias", "Linear.out", "y", "loss"]
