"""Small models and a plain training loop, for the tests of `mg.watch`."""

import linecache
import sys

import numpy as np

import minigrad as mg
from minigrad import nn, optim
from minigrad.nn import functional as F
from minigrad.runtime import provenance


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(5, 4)
        self.lstm = nn.LSTM(4, 6, batch_first=True)
        self.head = nn.Linear(6, 3)

    def forward(self, tokens):
        return self.head(self.lstm(self.embedding(tokens))[0][:, -1])


def mlp():
    layers = [nn.Linear(64, 8), nn.ReLU(), nn.Dropout(0.2), nn.Linear(8, 6), nn.Tanh()]
    return nn.Sequential(*layers, nn.Linear(6, 3)), mg.randn(12, 64)


def cnn():
    layers = [nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(36, 3)), mg.randn(12, 1, 6, 6)


def lstm():
    return Recurrent(), mg.randint(0, 5, (12, 7))


class Task:
    """A model with its data and optimizer, the same for the same arguments."""

    def __init__(self, make=mlp, optimizer=optim.Adam, device="cpu", **settings):
        mg.manual_seed(0)
        self.model, x = make()
        self.model.to(device)
        self.x, self.y = x.to(device), mg.tensor(np.arange(len(x)) % 3).to(device)
        self.optimizer = optimizer(self.model.parameters(), **{"lr": 0.01} | settings)

    def loss(self):
        return F.cross_entropy(self.model(self.x), self.y)

    def step(self, scale=1):
        loss = self.loss() * scale
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss

    def watch(self, **options):
        return mg.watch(self.model, self.optimizer, **{"show": False, "every": 1} | options)

    def run(self, steps, **options):
        with self.watch(**options) as run:
            for _ in range(steps):
                self.step()
        assert not [event for event in run.record.events if event.kind == "error"]
        return run

    def weights(self):
        return {name: host(tensor) for name, tensor in self.model.state_dict().items()}


class Interrupter:
    """Raises KeyboardInterrupt at the n-th line that runs, as the stop button might."""

    def __init__(self, at):
        self.at, self.lines = at, 0

    def __call__(self, frame, event, argument):
        # A tracer sees a `with` line again just before its exit, where no real interrupt lands.
        text = linecache.getline(frame.f_code.co_filename, frame.f_lineno).lstrip()
        if event == "line" and not text.startswith("with "):
            self.lines += 1
            if self.lines == self.at:
                raise KeyboardInterrupt
        return self if frame.f_code.co_filename.startswith(provenance.PACKAGE) else None

    def run(self, function):
        previous = sys.gettrace()
        sys.settrace(self)
        try:
            function()
        finally:
            sys.settrace(previous)


def host(tensor):
    return tensor.detach().cpu().numpy().copy()


def rms(array):
    return float(np.sqrt(np.mean(np.square(np.asarray(array, dtype=np.float64)))))


def run_with_two_rates():
    """Each parameter group's rate halves every 20 steps."""
    a, b = mg.ones(1, requires_grad=True), mg.ones(1, requires_grad=True)
    optimizer = optim.SGD([{"params": [a]}, {"params": [b], "lr": 0.02}], lr=0.01)
    scheduler = optim.lr_scheduler.StepLR(optimizer, 20, gamma=0.5)
    with mg.watch([a, b], optimizer, show=False) as run:
        for _ in range(70):
            optimizer.zero_grad()
            (a * a + b * b).sum().backward()
            optimizer.step()
            scheduler.step()
    return run
