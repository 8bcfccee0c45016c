"""The rarer layers and options against PyTorch in float64, to second order."""

import copy
import warnings

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from tests.nn.pairs import check, check_layer, generate, torch
from tests.ops.test_against_pytorch import expressions
from tests.support import parity

CALLS = """
    F.kl_div(x, y.softmax(1), reduction="batchmean"); F.kl_div(x, y, log_target=True, reduce=False)
    nn.KLDivLoss(reduction="batchmean")(x, y.detach().relu()); nn.KLDivLoss(False)(x, y.exp())
    F.mse_loss(x, y, False); F.l1_loss(x, y, None, False); F.smooth_l1_loss(x, y, True, True, "sum")
    nn.MSELoss(size_average=False)(x, y); nn.L1Loss(reduce=False)(x, y)
    nn.SmoothL1Loss(None, None, "sum", 0.5)(x, y); F.huber_loss(x, y, weight=y.detach().abs())
    F.nll_loss(x, y.argmax(1), None, False, 1); F.cross_entropy(x, y.argmax(1), reduce=False)
    nn.CrossEntropyLoss(None, False, 2)(x, y.argmax(1)); nn.NLLLoss(None, False)(x, y.argmax(1))
    F.binary_cross_entropy(x.sigmoid(), (y > 0).double(), size_average=False)
    nn.BCEWithLogitsLoss(None, False)(x, (y > 0).double()); F.cosine_similarity(x, y[:1], dim=0)
    nn.DataParallel(nn.Flatten())(x); F.instance_norm(x); F.prelu(x, y[0, :, 0])
"""


@pytest.mark.parametrize("code", expressions(CALLS))
def test_calls(code, device):
    def function(m, x, y):
        return eval(code, {"F": m.nn.functional, "nn": m.nn, "x": x, "y": y})

    check(function, *np.random.default_rng(0).normal(size=(2, 2, 3, 4)), device=device)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[(name, ()) for name in ("ReLU6", "PReLU", "SELU", "Mish", "Softsign", "Tanhshrink")],
        *[("Hardtanh", (-2, 0.5)), ("Hardshrink", (1,)), ("Softshrink", (1,)), ("PReLU", (4,))],
        *[("ZeroPad2d", (1,)), ("ReflectionPad2d", ((1, 0, 2, 1),)), ("ReplicationPad2d", (2,))],
        ("PixelShuffle", (2,)),
    ],
    ids=str,
)
def test_simple_layers(name, options, device):
    x = 4 * np.random.default_rng(0).normal(size=(2, 4, 3, 2))
    x.flat[:4] = -2, 0.5, 6, 1
    check_layer(name, *options, inputs=[x], device=device)


def test_group_norm(device):
    def case(dice):
        groups = dice.randint(1, 3)
        channels = groups * dice.randint(2, 3)
        x = dice.array(2, channels, *dice.pick((), (3,), (2, 3)))
        check_layer("GroupNorm", groups, channels, 1e-3, dice.flip(), inputs=[x], device=device)

    generate(case, device, 12)


def test_instance_norm(device):
    def case(dice):
        rank = dice.randint(1, 2)
        options = (2, 1e-3, dice.pick(0.3, None), dice.flip(), dice.flip())
        x = dice.array(*dice.batch(), 2, *[3] * rank)
        name = f"InstanceNorm{rank}d"
        check_layer(name, *options, inputs=[x], training=dice.flip(), device=device)

    generate(case, device, 24)


def test_adaptive_max_pooling(device):
    def case(dice):
        rank = dice.randint(1, 2)
        x = dice.array(*dice.batch(), 2, *[dice.randint(1, 7) for _ in range(rank)])
        inputs, options = [x.round() if dice.flip() else x], (dice.sizes(rank, 1, 5), dice.flip())
        check_layer(f"AdaptiveMaxPool{rank}d", *options, inputs=inputs, device=device)

    generate(case, device, 24)


def test_every_option_of_interpolate(device):
    def case(dice):
        mode = dice.pick("nearest-exact", "area", "bilinear", "bicubic", "bicubic", "trilinear")
        rank = 3 if mode == "trilinear" else 2
        options = {"size": dice.sizes(rank, 1, 9)}
        if dice.flip():
            options = {
                "scale_factor": dice.pick(0.6, 1.7, 2),
                "recompute_scale_factor": dice.flip(),
            }
        if mode.startswith(("bi", "tri")):
            options |= {"align_corners": dice.flip(), "antialias": rank == 2 and dice.flip()}
        x = dice.array(1, 2, *[dice.randint(4, 7) for _ in range(rank)])
        if options.get("antialias") and "size" in options:
            options["size"] = dice.sizes(2, 2, 9)  # at a width of 1, PyTorch repeats the first row
        check(lambda m, x: m.nn.functional.interpolate(x, mode=mode, **options), x, device=device)

    generate(case, device, 100)


@pytest.mark.parametrize("is_modern", [False, True])
def test_transformer(is_modern, device):
    def call(model, source, target):
        causal = model.generate_square_subsequent_mask(3, source.device, source.dtype)
        padded = (source[..., 0] > 9).clone()
        padded[-1, -1] = True
        masks = {"src_key_padding_mask": padded, "memory_key_padding_mask": padded}
        return model(source, target, tgt_mask=causal, **masks)

    rng = np.random.default_rng(0)
    inputs = [rng.normal(size=(3, 3, 4)) for _ in range(2)]
    options = {"batch_first": is_modern, "norm_first": is_modern, "activation": "gelu"}
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        sizes = (4, 2, 1, 2, 5, 0.0)
        check_layer("Transformer", *sizes, inputs=inputs, call=call, device=device, **options)


LAZY = [
    ("LazyLinear", (3,), {}, (2, 5)),
    ("LazyConv1d", (4, 2), {"bias": False}, (3, 5)),
    ("LazyConv2d", (4, 2), {"groups": 2}, (2, 6, 3, 3)),
    ("LazyConvTranspose2d", (4, 2, 2), {}, (2, 3, 3, 3)),
    ("LazyBatchNorm1d", (), {"affine": False}, (4, 3)),
    ("LazyBatchNorm2d", (), {}, (2, 3, 2, 2)),
]


@pytest.mark.parametrize(("name", "options", "keywords", "shape"), LAZY)
def test_a_lazy_layer_takes_its_size_from_an_input_or_a_file(
    name, options, keywords, shape, device
):
    ours, theirs = (getattr(m.nn, name)(*options, **keywords).double() for m in (mg, torch))
    assert repr(ours) == repr(theirs)
    called, x = copy.deepcopy(ours).to(device), np.random.default_rng(0).normal(size=shape)
    called(mg.tensor(x, device=device))
    with warnings.catch_warnings(action="ignore"):
        expected = theirs(torch.tensor(x))
    ours.load_state_dict({key: mg.tensor(x.numpy()) for key, x in theirs.state_dict().items()})
    assert repr(called) == repr(ours) == repr(theirs)
    parity.assert_same(ours(mg.tensor(x)), expected)


def test_an_optimizer_made_before_the_first_call_trains_a_lazy_model():
    model = nn.Sequential(nn.LazyLinear(4), nn.LazyBatchNorm1d(), nn.Tanh(), nn.LazyLinear(1))
    model[0].bias.requires_grad = False
    optimizer, x = mg.optim.Adam(model.parameters(), 0.05), mg.randn(32, 3)
    for attempt in (lambda: nn.init.xavier_uniform_(model[0].weight), lambda: model[0].weight * 2):
        with pytest.raises(mg.ShapeError, match="Call the model on one batch first"):
            attempt()
    for _ in range(100):
        optimizer.zero_grad()
        (loss := nn.functional.mse_loss(model(x), x[:, :1])).backward()
        optimizer.step()
    assert loss < 0.05 and model[0].bias.grad is None


def test_the_default_device_serves_a_whole_training(standin):
    mg.set_default_device("cuda")
    try:
        model = nn.Sequential(nn.LazyLinear(4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 2))
        optimizer = mg.optim.Adam(model.parameters())
        data = mg.utils.data.TensorDataset(mg.randn(8, 3), mg.tensor([0, 1] * 4))
        for x, y in mg.utils.data.DataLoader(data, 4, shuffle=True):
            nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
        assert model[0].weight.grad.is_cuda and mg.zeros(1, device="cpu").is_cpu
    finally:
        mg.set_default_device(None)
    assert mg.zeros(1).is_cpu
