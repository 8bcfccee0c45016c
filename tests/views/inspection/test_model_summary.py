import pytest

import minigrad as mg
from minigrad import nn


class Language(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(4, 10)
        self.spare = nn.Linear(1, 1).requires_grad_(False)
        self.blocks = nn.ModuleList([nn.LSTM(4, 4, batch_first=True), nn.Tanh()])
        self.embed = nn.Embedding(10, 4)
        self.head.weight = self.embed.weight

    def forward(self, tokens, last=False):
        states, _ = self.blocks[0](self.embed(tokens))
        self.blocks[1](states)
        return self.head(self.blocks[1](states[:, -1] if last else states))


def test_layers_in_the_order_of_their_calls_with_shared_weights_counted_once(device):
    tokens = mg.zeros(2, 5, dtype=mg.int64, device=device)
    summary = mg.summary(Language().to(device), tokens, last=True)
    assert str(summary).splitlines()[2:] == [
        "model         Language    (2, 10)",
        "  embed       Embedding   (2, 5, 4)                                    40",
        "  blocks      ModuleList",
        "    blocks.0  LSTM        [(2, 5, 4), [(1, 2, 4), (1, 2, 4)]]         160",
        "    blocks.1  Tanh        (2, 5, 4) or (2, 4), 2 calls",
        "  head        Linear      (2, 10)                                      10",
        "  spare       Linear                                                    2",
        "",
        "212 parameters (848 B), 210 trainable and 2 frozen",
    ]


def test_without_an_input_there_are_only_counts():
    summary = mg.summary(nn.Linear(3, 2))
    assert (summary.parameters, summary.trainable, summary.bytes) == (8, 8, 32)
    assert "Output" not in str(summary)


class Restless(nn.Module):
    """Changes all that it can in `forward`, whatever the mode."""

    def __init__(self):
        super().__init__()
        self.norm, self.frozen = nn.BatchNorm1d(2), nn.Dropout().eval()
        self.register_buffer("count", mg.zeros(()))
        self.register_buffer("last", mg.zeros(2))
        self.total, self.seen = mg.zeros(()), []

    def forward(self, x):
        self.count += 1
        self.total += 1
        self.last, self.hidden = x[0], x
        self.seen.append(x)
        self.norm.weight.data.mul_(2)
        return self.norm.train()(x + mg.randn(1, device=x.device))


@pytest.mark.parametrize("width", [2, 3])
def test_nothing_changes_even_if_forward_fails(width):
    model = Restless()
    pending = (model.norm.weight**2).sum()

    def snapshot():
        modes = [module.training for module in model.modules()]
        extras = model.total, model.seen, hasattr(model, "hidden")
        return repr([model.state_dict(), modes, extras, mg.get_rng_state()])

    before = snapshot()
    with mg.profile() as outer:
        if width == 2:
            mg.summary(model, mg.ones(4, width))
        else:
            with pytest.raises(mg.ShapeError):
                mg.summary(model, mg.ones(4, width))
    assert snapshot() == before and not outer.by_op
    pending.backward()
    assert model.norm.weight.grad.tolist() == [2, 2]


def test_a_batch_of_one_passes_batch_norm():
    assert mg.summary(nn.BatchNorm1d(2), mg.ones(1, 2)).layers[0].outputs == [(1, 2)]


def test_a_failure_shows_the_layers_up_to_it():
    model = nn.Sequential(nn.Flatten(), nn.Linear(5, 2))
    with pytest.raises(mg.ShapeError, match=r"Flatten +\(1, 6\)"):
        mg.summary(model, mg.ones(1, 2, 3))
    for call in (lambda: mg.summary(model, (1, 5)), lambda: mg.summary(model, input_size=(1, 5))):
        with pytest.raises(TypeError, match="rather than a shape"):
            call()


def test_names_stay_text():
    html = mg.summary(nn.ModuleDict({"<img src=x>": nn.ReLU()}))._repr_html_()
    assert "&lt;img src=x&gt;" in html and "<img" not in html
