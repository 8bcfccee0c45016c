"""Short trainings: the same numbers as on the CPU, with nothing in a step that stalls a GPU."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.nn import functional as F
from minigrad.utils.data import DataLoader, TensorDataset

CLASSES, TOKENS = 3, 7


def mlp():
    layers = [nn.Flatten(), nn.Linear(64, 16), nn.ReLU(), nn.Linear(16, CLASSES)]
    return nn.Sequential(*layers)


def cnn():
    return nn.Sequential(
        # BatchNorm cancels a bias, and Adam would blow its gradient of pure rounding error up.
        nn.Conv2d(1, 4, 3, padding=1, bias=False),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(4, 4, 3),
        nn.Flatten(),
        nn.Linear(16, CLASSES),
    )


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(TOKENS, 6)
        self.lstm = nn.LSTM(6, 8, batch_first=True)
        self.head = nn.Linear(8, CLASSES)

    def forward(self, tokens):
        states, _ = self.lstm(self.embedding(tokens))
        return self.head(states[:, -1])


MODELS = {"mlp": mlp, "cnn": cnn, "lstm": Reader}


class Training:
    """A model, and a task that it can learn, made from one seed on any device."""

    def __init__(self, kind, device, seed=0):
        mg.manual_seed(seed)
        if kind == "lstm":
            inputs = mg.randint(TOKENS, (48, 5))
            labels = inputs[:, -2] % CLASSES
        else:
            labels = mg.randint(CLASSES, (48,))
            inputs = mg.randn(CLASSES, 1, 8, 8)[labels] + mg.randn(48, 1, 8, 8)
        self.dataset = TensorDataset(inputs.to(device), labels.to(device))
        self.model = MODELS[kind]().to(device)
        self.optimizer = optim.Adam(self.model.parameters(), lr=0.02)

    def run(self, epochs):
        """The loss of each step, as tensors."""
        losses = []
        for _ in range(epochs):
            for inputs, labels in DataLoader(self.dataset, 16, shuffle=True):
                loss = F.cross_entropy(self.model(inputs), labels)
                self.optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
                self.optimizer.step()
                losses.append(loss.detach())
        return mg.stack(losses)

    def save(self, path):
        states = {"model": self.model.state_dict(), "optimizer": self.optimizer.state_dict()}
        mg.save(states | {"random": mg.get_rng_state()}, path)

    def load(self, path):
        states = mg.load(path, map_location="cpu")
        self.model.load_state_dict(states["model"])
        self.optimizer.load_state_dict(states["optimizer"])
        mg.set_rng_state(states["random"])


def assert_close(actual, expected):
    # A GPU adds in another order, and training feeds each rounding error into the next step.
    np.testing.assert_allclose(actual.tolist(), expected.tolist(), rtol=1e-3, atol=1e-3)


@pytest.fixture(params=MODELS)
def kind(request):
    return request.param


def check_matches_the_cpu(kind, device):
    on_cpu = Training(kind, "cpu")
    expected = on_cpu.run(epochs=12)
    on_gpu = Training(kind, device)
    losses = on_gpu.run(epochs=12)
    assert losses[-3:].mean() < 0.8 * losses[:3].mean()
    assert_close(losses, expected)
    for name, tensor in on_gpu.model.state_dict().items():
        assert tensor.device == mg.device(device)
        assert_close(tensor, on_cpu.model.state_dict()[name])


def test_learns_and_matches_the_cpu(kind, cuda):
    check_matches_the_cpu(kind, "cuda:0")


def test_learns_on_the_second_gpu(kind, standin):
    check_matches_the_cpu(kind, "cuda:1")


def test_steps_never_wait_and_make_no_float64(kind, standin):
    training = Training(kind, "cuda")
    standin.reset()
    losses = training.run(epochs=30)
    assert standin.calls > 0
    assert (standin.waits, standin.float64) == (0, 0), standin.events
    assert losses.dtype == mg.float32


@pytest.mark.parametrize("to_gpu", [True, False], ids=["cpu to gpu", "gpu to cpu"])
def test_training_goes_on_from_a_checkpoint_of_the_other_device(kind, cuda, to_gpu, tmp_path):
    source, target = ("cpu", cuda) if to_gpu else (cuda, "cpu")
    first = Training(kind, source)
    first.run(epochs=1)
    first.save(tmp_path / "checkpoint.safetensors")
    expected = first.run(epochs=2)

    second = Training(kind, target)
    second.load(tmp_path / "checkpoint.safetensors")
    losses = second.run(epochs=2)
    assert losses.device.type == target
    assert_close(losses, expected)


def test_watching_costs_one_transfer_for_each_sampled_step(kind, standin):
    training = Training(kind, "cuda")
    with mg.watch(training.model, training.optimizer, every=3, show=False) as run:
        standin.reset()
        losses = training.run(epochs=4)
        waits = standin.waits
    assert 0 < waits <= len(losses) // 3 + 1, standin.events  # the first step is sampled too
    assert run.history["loss"] == pytest.approx(losses.tolist(), rel=1e-3)
