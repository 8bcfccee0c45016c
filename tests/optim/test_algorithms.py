"""Every optimizer against PyTorch's, and the dashboard's terms against the real update."""

import itertools

import numpy as np
import pytest

import minigrad as mg
from minigrad import optim
from minigrad.optim.terms import explain_step
from tests.support import needs

SHARED = {"lr": [0.03], "weight_decay": [0, 0.1], "maximize": [False, True]}
ADAM = {"betas": [(0.9, 0.999), (0.0, 0.5)], "eps": [1e-8, 0.1], "amsgrad": [False, True]}
CHOICES = {
    "SGD": {"momentum": [0, 0.9], "dampening": [0, 0.3], "nesterov": [False, True]},
    "Adagrad": {"lr_decay": [0, 0.2], "initial_accumulator_value": [0, 0.5], "eps": [1e-10, 0.1]},
    "RMSprop": {"alpha": [0.99, 0.6], "momentum": [0, 0.9], "centered": [False, True]},
    "Adadelta": {"rho": [0.9, 0.0, 1.0], "eps": [1e-6, 0.1]},
    "Adam": ADAM | {"decoupled_weight_decay": [False, True]},
    "AdamW": ADAM,
}
SHAPES = [(3, 4), (), (0, 2), (5,)]

each_optimizer = pytest.mark.parametrize("name", CHOICES)


def combinations(name):
    choices = SHARED | CHOICES[name]
    yield {}
    for values in itertools.product(*choices.values()):
        options = dict(zip(choices, values, strict=True))
        if not options.get("nesterov") or (options["momentum"] and not options["dampening"]):
            yield options


def fullest(name):
    return {option: values[-1] for option, values in (SHARED | CHOICES[name]).items()} | (
        {"dampening": 0} if name == "SGD" else {"rho": 0.9} if name == "Adadelta" else {}
    )


def build(library, name, options, device="cpu", dtype="float64"):
    """Two groups, with a transposed, a 0-d and an empty parameter."""
    rng = np.random.default_rng(0)
    weights = [library.tensor(np.array(rng.normal(size=s), dtype)).to(device) for s in SHAPES]
    weights[0] = weights[0].T.contiguous().T
    weights = [weight.detach().requires_grad_() for weight in weights]
    groups = [{"params": weights[:3]}, {"params": weights[3], "lr": 0.2}]
    return weights, getattr(library.optim, name)(groups, **options)


def give_gradients(library, weights, step):
    rng = np.random.default_rng(step)
    for i, weight in enumerate(weights):
        gradient = library.tensor(np.array(rng.normal(size=weight.shape) / (1 + step)))
        is_unused = i == 3 and step in (0, 2)
        weight.grad = None if is_unused else gradient.to(weight.device, weight.dtype)


def train(library, weights, optimizer, steps):
    for step in steps:
        give_gradients(library, weights, step)
        optimizer.step()


def host(tensor):
    return tensor.detach().cpu().numpy()


def assert_same(ours, theirs, options):
    (our_weights, our_optimizer), (their_weights, their_optimizer) = ours, theirs
    for a, b in zip(our_weights, their_weights, strict=True):
        our_state, their_state = our_optimizer.state[a], their_optimizer.state[b]
        assert our_state.keys() == their_state.keys(), options
        for x, y in [(a, b), *((our_state[key], their_state[key]) for key in our_state)]:
            np.testing.assert_allclose(
                host(x), host(y), rtol=1e-9, atol=1e-12, strict=True, err_msg=str(options)
            )


def test_every_optimizer_is_tested():
    in_its_own_file = "LBFGS"
    assert set(optim.__all__) == {*CHOICES, in_its_own_file, "Optimizer", "lr_scheduler"}


@each_optimizer
def test_weights_and_state_follow_pytorch(name, device):
    torch = needs.module("torch")
    for options in combinations(name):
        ours, theirs = build(mg, name, options, device), build(torch, name, options)
        assert_same(ours, theirs, options)
        train(mg, *ours, range(6))
        train(torch, *theirs, range(6))
        assert_same(ours, theirs, options)


@each_optimizer
def test_defaults_are_those_of_pytorch(name):
    ours, theirs = build(mg, name, {})[1], build(needs.module("torch"), name, {})[1]
    hints = {"foreach", "fused", "capturable", "differentiable"}
    assert ours.defaults == {key: x for key, x in theirs.defaults.items() if key not in hints}


@each_optimizer
def test_goes_on_from_the_state_dict_of_pytorch_and_back(name):
    torch = needs.module("torch")
    for source, target in ((torch, mg), (mg, torch)):
        first, second = build(source, name, fullest(name)), build(target, name, {})
        train(source, *first, range(3))
        saved = first[1].state_dict()
        saved["state"] = {
            number: {key: target.tensor(host(x)) for key, x in kept.items()}
            for number, kept in saved["state"].items()
        }
        second[1].load_state_dict(saved)
        for old, new in zip(first[0], second[0], strict=True):
            new.data = target.tensor(host(old))
        train(source, *first, range(3, 6))
        train(target, *second, range(3, 6))
        assert_same(first, second, name)


@pytest.mark.parametrize("name", ["SGD", "RMSprop"])
def test_momentum_switched_on_later(name):
    torch = needs.module("torch")
    ours, theirs = build(mg, name, {}), build(torch, name, {})
    for library, (weights, optimizer) in ((mg, ours), (torch, theirs)):
        train(library, weights, optimizer, range(2))
        for group in optimizer.param_groups:
            group.update(momentum=0.9, dampening=0.5)
        for weight in weights if name == "RMSprop" and library is torch else ():
            optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
        train(library, weights, optimizer, range(2, 5))
    assert_same(ours, theirs, name)


@each_optimizer
def test_a_step_never_waits_and_makes_no_float64(name, standin):
    options = {key: np.float64(x) if type(x) is float else x for key, x in fullest(name).items()}
    weights, optimizer = build(mg, name, options, "cuda:1", "float32")
    for step in range(3):
        give_gradients(mg, weights, step)
        standin.reset()
        explain_step(optimizer, weights[0], slice(0, 2))
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)
        assert (standin.waits, standin.uploads, standin.float64) == (0, 0, 0), standin.events
    kept = [x for state in optimizer.state.values() for x in state.values()]
    assert {x.dtype for x in weights + kept} == {mg.float32}


@each_optimizer
def test_a_step_leaves_the_gradient_alone_and_shares_no_memory_with_it(name):
    for options in combinations(name):
        weights, optimizer = build(mg, name, options)
        give_gradients(mg, weights, 1)
        before = weights[0].grad.clone()
        optimizer.step()
        optimizer.step()
        assert mg.equal(weights[0].grad, before), options


@each_optimizer
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_terms_are_the_real_update(name, dtype, device):
    for options in combinations(name):
        weights, optimizer = build(mg, name, options, device, dtype)
        for step in range(3):
            give_gradients(mg, weights, step)
            terms = explain_step(optimizer, weights[0], [7, 1])
            optimizer.step()
            shown = host(mg.tensor(terms[-1].value))
            np.testing.assert_array_equal(shown, host(weights[0]).ravel()[[7, 1]], strict=True)


@each_optimizer
def test_each_formula_gives_its_value(name):
    for options in combinations(name):
        weights, optimizer = build(mg, name, options)
        train(mg, weights, optimizer, range(2))
        terms = explain_step(optimizer, weights[1], slice(0, 1))
        numbers = {}
        for term in terms:
            value = np.asarray(term.value).item()
            assert term.name and term.key not in numbers
            if term.formula:
                filled = term.formula.format(**numbers)
                assert eval(filled, {"sqrt": np.sqrt, "maximum": max}) == pytest.approx(value)
            numbers[term.key] = f"({value!r})"
        assert [term.name for term in terms[:2]] == ["weight", "gradient"]
        assert (terms[-2].key, terms[-1].name) == ("step", "new weight")
        assert len({term.symbol for term in terms}) == len(terms)


def test_the_first_adam_step_by_hand():
    w = mg.tensor([1.0], dtype=mg.float64, requires_grad=True)
    w.grad = mg.tensor([4.0], dtype=mg.float64)
    optimizer = optim.Adam([w], lr=0.1, eps=0)
    lines = {t.symbol: t.value.item() for t in explain_step(optimizer, w, [0]) if t.formula}
    by_hand = {"m′": 0.4, "v′": 0.016, "m̂": 4, "v̂": 16, "rate": 0.025, "step": 0.1, "w′": 0.9}
    assert lines == pytest.approx(by_hand)
    assert not optimizer.state and w.item() == 1


def test_no_terms_where_they_might_lie():
    class Halved(optim.SGD):
        def step(self):
            self.param_groups[0]["params"][0].grad /= 2
            super().step()

    class Rewritten(optim.SGD):
        @staticmethod
        def _update(w, g, t):
            w -= g

    class Renamed(optim.SGD):
        pass

    w, stranger = mg.ones(2, requires_grad=True), mg.ones(2, requires_grad=True)
    assert explain_step(optim.SGD([w]), w, [0]) == []
    (w + stranger).sum().backward()
    assert explain_step(optim.SGD([w]), stranger, [0]) == []
    for optimizer in (Halved([w]), Rewritten([w]), optim.Optimizer([w], {})):
        assert explain_step(optimizer, w, [0]) == []
    assert explain_step(Renamed([w]), w, [0])
