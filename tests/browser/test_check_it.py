""" "Check it" agrees with every layer's gradients, and with no wrong ones."""

import json

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from minigrad.datasets import digits
from minigrad.nn import functional as F
from minigrad_widgets import bundle

pytestmark = pytest.mark.browser

ROWS, SEQUENCES, IMAGES = (6, 4), (3, 4, 4), (3, 4, 6, 6)
CONTAINERS = {"Module", "ModuleDict", "ModuleList", "ParameterList", "Sequential"}
LAYERS = {  # the arguments of each, and the shape of its input
    **dict.fromkeys(["AdaptiveAvgPool1d", "AvgPool1d", "MaxPool1d"], ([2], SEQUENCES)),
    **dict.fromkeys(["AdaptiveAvgPool2d", "AvgPool2d", "MaxPool2d"], ([2], IMAGES)),
    **dict.fromkeys(["Conv2d", "ConvTranspose2d"], ([4, 2, 3], IMAGES)),
    **dict.fromkeys(["GRU", "LSTM", "RNN"], ([4, 3], SEQUENCES)),
    **dict.fromkeys(["GRUCell", "LSTMCell", "RNNCell", "Linear"], ([4, 3], ROWS)),
    **dict.fromkeys(["BatchNorm1d", "LayerNorm"], ([4], ROWS)),
    **dict.fromkeys(["Softmax", "LogSoftmax"], ([1], ROWS)),
    **dict.fromkeys(["Dropout2d", "Flatten"], ([], IMAGES)),
    **dict.fromkeys(["BatchNorm2d", "InstanceNorm2d"], ([4], IMAGES)),
    **dict.fromkeys(["AdaptiveMaxPool2d", "PixelShuffle"], ([2], IMAGES)),
    **dict.fromkeys(["ReflectionPad2d", "ReplicationPad2d", "ZeroPad2d"], ([1], IMAGES)),
    **dict.fromkeys(["GroupNorm", "LazyConv2d", "LazyConvTranspose2d"], ([2, 4], IMAGES)),
    "AdaptiveMaxPool1d": ([2], SEQUENCES),
    "DataParallel": ([nn.Linear(4, 3)], ROWS),
    "InstanceNorm1d": ([4], SEQUENCES),
    "LazyBatchNorm2d": ([], IMAGES),
    "LazyConv1d": ([2, 3], SEQUENCES),
    "LazyLinear": ([3], ROWS),
    "Transformer": ([4, 2, 1, 1, 8], SEQUENCES),
    "TransformerDecoderLayer": ([4, 2, 8], SEQUENCES),
    "TransformerDecoder": ([nn.TransformerDecoderLayer(4, 2, 8), 1], SEQUENCES),
    "Conv1d": ([4, 2, 3], SEQUENCES),
    "Embedding": ([4, 3, 0], ROWS),
    "MultiheadAttention": ([4, 2], SEQUENCES),
    "TransformerEncoderLayer": ([4, 2, 8], SEQUENCES),
    "TransformerEncoder": ([nn.TransformerEncoderLayer(4, 2, 8), 1], SEQUENCES),
    "Unflatten": ([1, (2, 2)], ROWS),
    "Upsample": ([None, 2, "bilinear"], IMAGES),
}
NAMES = [
    name
    for name in dir(nn)
    if isinstance(kind := getattr(nn, name), type) and issubclass(kind, nn.Module)
    if name not in CONTAINERS
]


@pytest.fixture(scope="module")
def verdicts(browser):
    """What the view says about each node of a graph, at the element that it picks."""
    page = browser.new_page()
    page.route(
        "http://localhost/**",
        lambda route: route.fulfill(path=bundle.FOLDER / route.request.url.split("/", 3)[3]),
    )
    page.goto("http://localhost/common/theme.css")
    script = """async (answers) => {
      const { verdict } = await import("/explain/check.js");
      return JSON.parse(answers).map((answer) => verdict("", "", answer)[0].textContent);
    }"""

    def of(loss, only_leaves=False):
        view, answers = mg.explain(loss), {}
        for i, gradient in enumerate(view._replay.gradients):
            if gradient is not None and not (only_leaves and view._graph.nodes[i].op):
                element = np.unravel_index(np.abs(gradient).argmax(), np.shape(gradient))
                name = f"{view._drawing.names[i].text} #{i}"
                answers[name] = view._answer({"node": i, "element": element})
        return dict(
            zip(answers, page.evaluate(script, json.dumps([*answers.values()])), strict=True)
        )

    yield of
    page.close()


def disputed(verdicts):
    assert verdicts
    return {name: text for name, text in verdicts.items() if "They agree" not in text}


@pytest.mark.parametrize("name", NAMES)
def test_every_node_of_every_layer(name, verdicts):
    mg.manual_seed(0)
    arguments, shape = LAYERS.get(name, ([], ROWS))
    layer, x = getattr(nn, name)(*arguments), mg.randn(shape, requires_grad=True)
    if name.endswith("Loss"):
        takes_labels = name in ("CrossEntropyLoss", "NLLLoss")
        loss = layer(x.sigmoid(), mg.arange(6) % 4 if takes_labels else mg.rand(shape))
    else:
        inputs = {"Embedding": [mg.randint(1, 4, shape)], "MultiheadAttention": [x, x, x]}
        has_memory = name == "Transformer" or "Decoder" in name
        out = layer(*inputs.get(name, [x, x.flip(0)] if has_memory else [x]))
        out = out[0] if isinstance(out, tuple) else out
        loss = (out * mg.randn_like(out)).sum()
    assert not disputed(verdicts(loss))


def test_a_cnn_with_batch_norm_on_real_digits(verdicts):
    mg.manual_seed(0)
    sample = mg.datasets.MNIST(digits.SAMPLE_FOLDER)
    images, labels = sample.data[:32, None] / 255, sample.targets[:32]
    layers = nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(8 * 14 * 14, 10))
    found = verdicts(F.cross_entropy(model(images), labels), only_leaves=True)
    assert len(found) == 6 and not disputed(found)
    [bias] = [text for name, text in found.items() if name.startswith("0.bias")]
    assert "both are zero, but for rounding" in bias


def test_a_small_number_gets_a_small_nudge(verdicts):
    p = mg.tensor(1e-7, requires_grad=True)
    assert not disputed(verdicts(-p.log() + p))


@pytest.mark.parametrize("scale", [1, 1e-4, 1e4])
@pytest.mark.parametrize("factor", [1.01, -1, 0])
def test_a_wrong_rule_is_caught(verdicts, scale, factor):
    @mg.op(x=mg.Rule(lambda g, x: g * 3 * x**2 * factor))
    def cube(x):
        return x**3

    v = mg.tensor([1.0, 2.0], requires_grad=True)
    [text] = disputed(verdicts((cube(v) * scale).sum() + 1)).values()
    assert "They differ" in text


def test_a_hook_that_changes_the_gradient_is_caught(verdicts):
    v = mg.tensor([1.0, 2.0], requires_grad=True)
    v.register_hook(lambda gradient: gradient * 2)
    [text] = disputed(verdicts((v * v).sum())).values()
    assert "does a hook change" in text
