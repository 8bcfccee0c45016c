"""What the programs share: their list, small data sets, small models and a correct loop."""

import functools
import itertools
import warnings
from collections.abc import Callable
from typing import NamedTuple

import minigrad as mg
from minigrad import nn
from minigrad.datasets import digits as mnist_files
from minigrad.nn import functional as F

STEPS = 300


class Program(NamedTuple):
    name: str
    file: str
    code: str | None  # of its mistake
    function: Callable

    def run(self, seed):
        mg.manual_seed(seed)
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)  # a detector that fails must not hide
            return self.function()


PROGRAMS: dict[str, Program] = {}


def broken(code):
    """List a program that has this mistake. A program returns its run."""

    def register(function):
        assert function.__name__ not in PROGRAMS
        file = function.__module__.rpartition(".")[2]
        PROGRAMS[function.__name__] = Program(function.__name__, file, code, function)
        return function

    return register


healthy = broken(None)
watch = functools.partial(mg.watch, show=False)


# Data, as (inputs, targets)


@functools.cache
def digits():
    """Real handwritten digits, (N, 1, 28, 28)."""
    return mg.datasets.mnist(mnist_files.SAMPLE_FOLDER)[0].tensors


@functools.cache
def small_digits():
    """The same at a quarter of the width, (N, 1, 7, 7)."""
    images, labels = digits()
    return F.avg_pool2d(images, 4), labels


def flat(data):
    return data[0].flatten(1), data[1]


def blobs(count=512, features=8, classes=4, spread=1.0):
    labels = mg.randint(0, classes, (count,))
    return mg.randn(classes, features)[labels] + spread * mg.randn(count, features), labels


def rings(count=512):
    """Is a point outside the circle? The answer is a column of floats."""
    points = mg.randn(count, 2)
    return points, (points.norm(dim=1, keepdim=True) > 1.2).float()


def wave(count=256):
    x = 4 * mg.rand(count, 1) - 2
    return x, (2 * x).sin() + 0.1 * mg.randn(count, 1)


def plane(count=256, features=5):
    x = mg.randn(count, features)
    return x, x @ mg.randn(features, 1) + 0.5 + 0.1 * mg.randn(count, 1)


def signals(count=512, length=6, features=3):
    """Sequences (N, length, features). Is the sum of the first feature positive?"""
    x = mg.randn(count, length, features)
    return x, (x[:, :, 0].sum(1) > 0).long()


def text(count=512, length=8, letters=12):
    """Tokens (N, length) from a random chain, and the tokens that follow them."""
    chances = (3 * mg.randn(letters, letters)).softmax(1)
    columns = [mg.randint(0, letters, (count,))]
    for _ in range(length):
        columns.append(mg.multinomial(chances[columns[-1]], 1)[:, 0])
    tokens = mg.stack(columns, 1)
    return tokens[:, :-1], tokens[:, 1:]


def batches(data, size=32, steps=None):
    for _ in range(steps or STEPS):
        chosen = mg.randint(0, len(data[0]), (size,))
        yield tuple(part[chosen] for part in data)


def in_order(data, size=32):
    epoch = zip(*(part.split(size) for part in data), strict=True)
    return itertools.islice(itertools.cycle(epoch), STEPS)


# Models


def mlp(*widths, activation=nn.ReLU):
    pairs = itertools.pairwise(widths)
    return nn.Sequential(*[x for pair in pairs for x in (nn.Linear(*pair), activation())][:-1])


def cnn(*middle):
    """For `small_digits`."""
    first = [nn.Conv2d(1, 4, 3, padding=1), *middle, nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*first, nn.Flatten(), nn.Linear(4 * 3 * 3, 10))


class Net(nn.Module):
    """A model from its layers and a function `forward(self, x)`."""

    def __init__(self, forward, **layers):
        super().__init__()
        self.compute = forward
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, x):
        return self.compute(self, x)


def sequence_classifier(recurrent, classes=2):
    head = nn.Linear(recurrent.hidden_size * (1 + recurrent.bidirectional), classes)
    return Net(lambda m, x: m.head(m.rnn(x)[0][:, -1]), rnn=recurrent, head=head)


def language_model(recurrent, letters=12):
    return Net(
        lambda m, x: m.head(m.rnn(m.embedding(x))[0]),
        embedding=nn.Embedding(letters, recurrent.input_size),
        rnn=recurrent,
        head=nn.Linear(recurrent.hidden_size * (1 + recurrent.bidirectional), letters),
    )


class Transformer(nn.Module):
    """One causal block, for `text`."""

    def __init__(self, width=16, length=8, letters=12):
        super().__init__()
        self.tokens = nn.Embedding(letters, width)
        self.places = nn.Parameter(0.02 * mg.randn(length, width))
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, 2, batch_first=True)
        self.mlp = mlp(width, 2 * width, width, activation=nn.GELU)
        self.head = nn.Linear(width, letters)
        self.mask = mg.full((length, length), -mg.inf).triu(1)

    def forward(self, tokens):
        x = self.tokens(tokens) + self.places
        seen = self.norm1(x)
        x = x + self.attention(seen, seen, seen, attn_mask=self.mask)[0]
        return self.head(x + self.mlp(self.norm2(x)))


def initialized(model, initialize):
    """The model, with `initialize` applied to each of its matrices."""
    for parameter in model.parameters():
        if parameter.ndim > 1:
            initialize(parameter)
    return model


# Training


def next_token_loss(logits, targets):
    return F.cross_entropy(logits.flatten(0, 1), targets.flatten())


def step(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def descend(parameters, rate):
    """An update by hand, which also clears the gradients."""
    with mg.no_grad():
        for parameter in parameters:
            parameter -= rate * parameter.grad
            parameter.grad = None


def train(model, optimizer, batches, loss=F.cross_entropy, after_step=lambda run: None):
    with watch(model, optimizer) as run:
        for x, y in batches:
            step(optimizer, loss(model(x), y))
            after_step(run)
    return run


def train_vae(kl_term):
    encoder, decoder = mlp(49, 16, 4), mlp(2, 16, 49)
    optimizer = mg.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=0.003)
    with watch([encoder, decoder], optimizer) as run:
        for x, _ in batches(flat(small_digits())):
            mu, logvar = encoder(x).chunk(2, 1)
            made = decoder(mu + (logvar / 2).exp() * mg.randn_like(mu))
            error = F.binary_cross_entropy_with_logits(made, x, reduction="sum")
            step(optimizer, error + kl_term(mu, logvar))
    return run


def validation(model, data, loss=F.cross_entropy, every=10, name="val_loss"):
    """An `after_step` that evaluates as one should."""

    def validate(run):
        if run.steps % every == 0:
            model.eval()
            with mg.no_grad():
                run.log(**{name: loss(model(data[0]), data[1])})
            model.train()

    return validate


def split(data, count):
    return tuple(part[:count] for part in data), tuple(part[count : count + 256] for part in data)
