"""The experiments behind the findings, against independent truths. They must change no number."""

import numpy as np
import pytest

import minigrad as mg
from gallery import kit
from minigrad import nn, optim
from minigrad.nn import functional as F
from minigrad.recording.training.evidence.examples import Examples


def evidence_of(run):
    return run._recorder.checkups.evidence


def leaky_transformer():
    mg.manual_seed(0)
    model = kit.Transformer()
    model.mask = None
    model.mlp.append(nn.Dropout(0.2))
    return model, optim.Adam(model.parameters()), kit.batches(kit.text(64), 4, steps=20)


def test_they_change_no_weight_and_draw_no_random_number():
    model, optimizer, data = leaky_transformer()
    run = kit.train(model, optimizer, data, kit.next_token_loss)
    next_draw = mg.rand(1).item()
    plain, optimizer, data = leaky_transformer()
    for x, y in data:
        kit.step(optimizer, kit.next_token_loss(plain(x), y))
    assert sum(bool(each.reaches) for each in evidence_of(run).checkups) == 3
    assert all(map(mg.equal, model.parameters(), plain.parameters()))
    assert mg.rand(1).item() == next_draw


def test_a_hook_runs_once_for_each_backward_pass():
    (model, optimizer, data), calls = leaky_transformer(), []
    model.norm2.register_full_backward_hook(lambda *_: calls.append(1))
    assert kit.train(model, optimizer, data, kit.next_token_loss).steps == len(calls)


def test_a_reach_is_the_gradient_of_the_first_prediction():
    model, optimizer, _ = leaky_transformer()
    model.eval()
    x = mg.arange(16).view(2, 8) % 12
    vectors = []
    hook = model.tokens.register_forward_hook(lambda _, inputs, out: vectors.append(out))
    first = (model(x)[0, 0] * mg.arange(12.0).cos()).sum()
    sizes = mg.autograd.grad(first, vectors)[0].abs().amax(-1)
    hook.remove()
    run = kit.train(model, optimizer, [(x, (x + 1) % 12)], kit.next_token_loss)
    (reach,) = evidence_of(run).checkups[0].reaches
    expected = (1, sizes[0, 0].item(), sizes[0, 1:].max().item(), 0)
    assert (reach.shift, reach.own, reach.later, reach.others) == pytest.approx(expected)


def test_each_term_has_its_sign_however_the_sum_is_written():
    w, y = mg.randn(4, 3, requires_grad=True), mg.tensor([0, 1, 2, 0])
    with kit.watch([w]) as run:
        scores = mg.randn(4, 4) @ w
        likelihood = scores.log_softmax(1)[mg.arange(4), y]
        inner = F.cross_entropy(scores, y) / -2 - (scores - 1).abs().mean() * -3
        policy = (scores.softmax(1).log() * mg.randn(4, 3)).sum()
        (1 - inner - likelihood.sum() + policy + (w**2).sum()).backward()
    terms = {(term.name, term.sign) for term in evidence_of(run).checkups[0].terms}
    logarithms = {("a log-probability", 1), ("a log-probability", 0)}
    assert terms == {("cross_entropy", 1), ("an error", -1), *logarithms}


def test_alignment_is_the_cosine_of_update_and_gradient():
    w = mg.tensor([3.0, 4.0], requires_grad=True)
    optimizer = optim.Adam([w])
    with kit.watch({"w": w}, optimizer) as run:
        kit.step(optimizer, (w**2).sum())  # Adam's first step is along (-1, -1)
    alignment = evidence_of(run).checkups[0].parameters["w"].alignment
    assert alignment == pytest.approx(-7 / (5 * 2**0.5), rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "rule",
    [lambda x: x[:, 0] > 0, lambda x: x[:, 0] * x[:, 1] > 0, lambda x: (x**2).sum(1) > 4],
)
def test_real_labels_are_told_from_shuffled_ones(rule, seed):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(300, 4)).astype(np.float32)
    real, shuffled = Examples(), Examples()
    for _ in range(2):  # a second epoch adds nothing
        real.add(x, rule(x))
        shuffled.add(x, generator.permutation(rule(x)))
    assert real.relation(are_classes=True).strength > 8
    relation, share = shuffled.relation(are_classes=True), rule(x).mean()
    assert relation.strength < 3 and relation.examples == 300
    assert relation.chance == pytest.approx(-share * np.log(share) - (1 - share) * np.log1p(-share))


def test_a_gpu_is_found_stuck_at_chance_too(cuda):
    mg.manual_seed(0)
    model, data = kit.mlp(4, 8, 2).to(cuda), (mg.randn(512, 4), mg.randint(0, 2, (512,)))
    on_gpu = ((x.to(cuda), y.to(cuda)) for x, y in kit.batches(data, steps=45))
    run = kit.train(model, optim.SGD(model.parameters(), lr=0.1), on_gpu)
    assert [finding.code for finding in run.findings] == ["stuck-at-chance"]


@pytest.mark.parametrize(
    ("has_optimizer", "reason"), [(False, "Nothing was recorded"), (True, "No loss is recorded")]
)
def test_a_loop_with_no_backward_says_why_it_shows_no_loss(has_optimizer, reason, capsys):
    w = mg.ones(3, requires_grad=True)
    optimizer = optim.SGD([w], lr=0.1)
    with mg.watch([w], optimizer if has_optimizer else None) as run:
        for _ in range(20):
            w.grad = 2 * w.detach()
            optimizer.step() if has_optimizer else w.data.sub_(0.1 * w.grad)
    assert reason in capsys.readouterr().err
    assert run._state()["run"]["why_no_loss"].startswith(reason) and not run.findings
