"""Several optimizers on one dashboard, against what the loop itself saw."""

import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.nn import functional as F
from tests.support.watched import host, rms


class Gan:
    def __init__(self, set_to_none=True):
        mg.manual_seed(0)
        self.g = nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 2))
        self.d = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1))
        self.optimizers = {
            "g": optim.Adam(self.g.parameters(), 0.01),
            "d": optim.SGD(self.d.parameters(), 0.1, momentum=0.5),
        }
        self.set_to_none, self.seen = set_to_none, {"g": [], "d": []}

    def turn(self, who):
        optimizer, weight = self.optimizers[who], getattr(self, who)[0].weight
        optimizer.zero_grad(self.set_to_none)
        fake = self.g(mg.randn(16, 3))
        if who == "g":
            losses = [F.softplus(-self.d(fake)).mean()]
        else:
            real = mg.randn(16, 2) + 2
            losses = [F.softplus(-self.d(real)).mean(), F.softplus(self.d(fake.detach())).mean()]
        for loss in losses:
            loss.backward()
        before, gradient = host(weight), rms(host(weight.grad))
        optimizer.step()
        self.seen[who].append((sum(x.item() for x in losses), gradient, rms(host(weight) - before)))

    def watch(self, **options):
        return mg.watch({"g": self.g, "d": self.d}, self.optimizers, show=False, **options)


@pytest.mark.parametrize("set_to_none", [True, False])
@pytest.mark.parametrize(
    ("order", "steps_of_g"),
    [("dg" * 7, [*range(1, 8)]), ("gd" * 7, [*range(1, 8)]), ("dddg" * 3, [3, 6, 9])],
)
def test_each_optimizer_has_its_own_numbers(order, steps_of_g, set_to_none):
    gan = Gan(set_to_none)
    with gan.watch(every=3) as run:
        for who in order:
            gan.turn(who)
    assert run.steps == steps_of_g[-1]
    assert run.history["loss[g]"].steps == steps_of_g
    assert {1, 3, 6, run.steps} <= {sample.step for sample in run.record.samples}
    assert not run.findings
    assert not run.record.events
    for who, seen in gan.seen.items():
        curve = run.history[f"loss[{who}]"]
        assert curve == pytest.approx([loss for loss, _, _ in seen])
        assert set(run.history[f"lr[{who}]"]) == {gan.optimizers[who].defaults["lr"]}
        at = dict(zip(curve.steps, seen, strict=True))
        for sample in (each for each in run.record.samples if each.step in at):
            _, gradient, update = at[sample.step]
            sizes = sample.sizes[f"{who}.0.weight"]
            assert sizes.gradient == pytest.approx(gradient, rel=1e-5)
            if not sample.is_partial:
                assert sizes.update == pytest.approx(update, rel=1e-5)
                assert f"{who}.0" in sample.activations
                weight = sample.updates[f"{who}.0.weight"].weights[0]
                assert weight.terms[-1] == pytest.approx(weight.after, rel=1e-5)


def test_watching_changes_no_number():
    watched, plain = Gan(), Gan()
    mg.manual_seed(1)
    with watched.watch():
        for who in "dg" * 20:
            watched.turn(who)
    mg.manual_seed(1)
    for who in "dg" * 20:
        plain.turn(who)
    assert watched.seen == plain.seen


def test_two_optimizers_share_one_loss_and_take_their_variables_names():
    encoder, decoder = nn.Linear(4, 2), nn.Linear(2, 4)
    first, second = (optim.SGD(each.parameters(), 0.1) for each in (encoder, decoder))
    x = mg.randn(8, 4)
    with mg.watch([encoder, decoder], [first, second], show=False, every=1) as run:
        for _ in range(3):
            first.zero_grad()
            second.zero_grad()
            F.mse_loss(decoder(encoder(x)), x).backward()
            first.step()
            second.step()
    assert len(run.history["loss[first]"]) == 3
    assert run.history["loss[first]"] == run.history["loss[second]"]
    assert all(sizes.update > 0 for each in run.record.samples for sizes in each.sizes.values())
    assert run.figure().axes
    assert mg.compare(run, run).figure().axes[0].get_title("left") == "loss[first]"


def test_one_optimizer_after_the_other_and_stop():
    gan = Gan()
    with gan.watch() as run:
        for turn in range(50):
            if turn == 10:
                run._recorder.controls.stop()
            gan.turn("d")
    assert run.status == "stopped"
    assert run.record.samples[-1].step == run.steps == len(gan.seen["d"]) <= 11
    assert run.history["loss[g]"] == []


def test_a_bad_list_of_optimizers_is_refused():
    gan = Gan()
    for optimizers in ([], [gan.optimizers["g"]] * 2):
        with pytest.raises(ValueError, match="each of them once"):
            mg.watch(gan.g, optimizers)
    with pytest.raises(TypeError, match="not a Sequential"):
        mg.watch(gan.g, [gan.optimizers["g"], gan.d])
