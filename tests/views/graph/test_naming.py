"""Cards and formulas use the student's own words, and one name for each node."""

import pytest

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F
from minigrad.recording.graph.record import nodes_of, record_graph
from tests.support import graphs, needs

needs.module("pygraphviz")


def cards(view):
    return [" ".join(card.words).strip() for card in view._drawing.scene.cards]


def inputs(view):
    drawing = view._drawing
    found = [card for card in drawing.scene.cards if card.kind == "input"]
    return {card.words.title: drawing.graph.nodes[card.nodes[0]].shape for card in found}


def test_brackets_stand_wherever_they_are_needed():
    x = mg.Value(3.0)
    steps = mg.explain(((x+1)*(x-1)) / (x+2)**2).steps  # fmt: skip
    assert [(step.input, step.formula) for step in steps[:3]] == [
        ("(x + 1) * (x - 1)", "dresult/dresult * (1 / (x + 2) ** 2)"),
        ("(x + 2) ** 2", "dresult/dresult * (-result / (x + 2) ** 2)"),
        ("x + 2", "dresult/d((x + 2) ** 2) * (2 * (x + 2) ** (2 - 1))"),
    ]


def test_each_card_of_a_statement_on_several_lines_names_its_own_expression():
    x = mg.Value(2.0)
    y = (x * x
         + 3 * x
         - 1)  # fmt: skip
    assert cards(mg.draw(y)) == ["x", "x * x", "3 * x", "x * x + 3 * x", "y = x * x + 3 * x - 1"]


def test_a_functions_own_variables_never_pass_for_the_cards_of_that_name():
    def difference(x, y):
        return (x - y).exp() * 1

    x, y = mg.Value(1.0), mg.Value(2.0)
    assert cards(mg.draw(difference(y, x)))[2:4] == ["y - x", "(y - x).exp()"]


def test_namesakes_keep_their_numbers_in_every_step():
    x = mg.Value(2.0)
    s = x * 2
    s += x
    s *= s
    assert cards(mg.draw(s)) == ["x", "s₁ = x * 2", "s₂ = s₁ + x", "s = s₂ * s₂"]
    steps = mg.explain(s).steps
    assert [step.output for step in steps] == ["s", "s", "s₂", "s₂", "s₁"]
    assert "ds/ds_1 += ds/ds_2 * 1" in repr(mg.explain(s))


def test_labels_stay_one_thing_in_a_formula():
    odd = mg.Value(2.0, label="a+b")
    y = odd * odd
    assert mg.explain(y).steps[0].formula == "dy/dy * (a+b)"


def test_a_dot_in_a_key_does_not_cut_the_name():
    weights = {"fc.w": mg.Value(2.0)}
    assert cards(mg.draw(weights["fc.w"] * 3))[0] == "weights['fc.w']"


def test_an_unnamed_loss_is_called_what_was_called():
    scores = mg.zeros(2, 3, requires_grad=True)
    step = mg.explain(F.cross_entropy(scores, mg.tensor([0, 1]))).steps[0]
    assert step.output == "cross_entropy" and step.formula.startswith("dcross_entropy/")


@pytest.mark.parametrize(
    "formula", ["{g} · 3{x}²", "3 {x}^2 e^{-0} {g}", "{g} * 3 * {x", "{x} ^ 2"]
)
def test_a_formula_that_is_not_python_keeps_its_terms_whole(formula):
    @mg.op(x=mg.Rule(lambda g, x: g * 3 * x**2, formula))
    def cube(x):
        return x**3

    v = mg.tensor(1.0, requires_grad=True)
    y = cube(v + 1)
    expected = formula.replace("{x}", "(v + 1)").replace("{g}", "dy/dy")
    assert mg.explain(y).steps[0].formula == (formula if formula.endswith("{x") else expected)


class Neuron:
    def __init__(self):
        self.weights, self.bias = [mg.Value(0.5), mg.Value(0.2)], mg.Value(0.0)

    def __call__(self, xs):
        total = self.bias
        for w, x in zip(self.weights, xs, strict=True):
            total = total + w * x
        return total


class Affine:
    def __init__(self):
        self.weight, self.bias = (mg.ones(n, 2, requires_grad=True) for n in (2, 1))

    def __call__(self, x):
        return x @ self.weight + self.bias


class Norm:
    def __call__(self, x):
        return (x - x.mean(0)) / (x.var(0) + 1e-5).sqrt()


class Squash:
    def __call__(self, x):
        return x.tanh()


def test_a_loop_is_named_after_the_students_classes():
    neurons = [Neuron() for _ in range(8)]
    assert "Neuron ×8" in cards(mg.draw(mg.Value(0.0) + sum([n([1, 2]).tanh() for n in neurons])))

    x = mg.rand(4, 2)
    for layer in [kind() for _ in range(3) for kind in (Affine, Norm, Squash)]:
        x = layer(x)
    assert "Affine, Norm, Squash ×3" in cards(mg.draw(x.sum()))


def test_plain_classes_that_make_no_loop_get_a_box_each():
    x = mg.rand(4, 2)
    for layer in [kind() for kind in (Affine, Norm, Squash) * 2 + (Affine,)]:
        x = layer(x)
    boxes = [card.words for card in mg.draw(x.sum())._drawing.scene.cards if card.box]
    assert [box.title for box in boxes] == ["Affine", "Norm", "Affine", "Norm", "Affine"]
    assert boxes[-1].note == "→ x"


@pytest.mark.parametrize("build", [graphs.mlp, graphs.cnn, graphs.lstm])
def test_the_graph_starts_at_the_students_inputs(build, device):
    loss, (_model, data, labels) = build(device=device)
    assert inputs(mg.draw(loss)) == {"data": data.shape, "labels": labels.shape}


def test_inputs_that_no_variable_holds_are_named_as_in_the_code():
    model, table = nn.Linear(4, 3), mg.rand(5, 4, requires_grad=True)
    x, ids = mg.rand(2, 4), mg.tensor([[1, 2], [2, 0]])
    loss = F.cross_entropy(model(x / 255), ids[:, 0] * 1)
    assert inputs(mg.draw(loss)) == {"x / 255": (2, 4), "ids[:, 0] * 1": (2,)}
    assert inputs(mg.draw(table[ids].sum())) == {"ids": (2, 2)}


@pytest.mark.parametrize("loss", [F.cross_entropy, F.mse_loss, F.l1_loss, F.huber_loss])
def test_a_target_is_an_input_in_the_dashboards_graph_too(loss):
    w, rows = mg.rand(2, 3, requires_grad=True), mg.tensor([0, 2])
    y = mg.arange(3) if loss is F.cross_entropy else mg.rand(3, 3)
    nodes = record_graph(nodes_of(loss(w, y[rows]))).nodes
    assert [node.name for node in nodes if node.kind == "input"] == ["y[rows]"]


def test_a_box_speaks_only_of_its_own_cards():
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.mlp = nn.Sequential(nn.Linear(2, 2), nn.Tanh())

        def forward(self, x):
            x = x * 2
            return x + self.mlp(x)

    model = nn.Sequential(Block(), Block())
    drawing = mg.draw(model(mg.rand(1, 2, requires_grad=True)))._drawing
    first, *_, last = drawing._builder.scene(drawing.root.children[1]).cards
    assert (first.words, last.words) == (("Block[0].out", ""), ("Block[1].out", "= x + mlp.out"))


def test_loose_layers_are_called_by_their_variables():
    from_input, from_state = nn.Linear(2, 2), nn.Linear(2, 2, bias=False)
    x, h = mg.ones(1, 2), mg.zeros(1, 2)
    for _ in range(4):
        h = (from_input(x) + from_state(h)).tanh()
    view = mg.explain(h.sum())
    names = {name.text for name in view._drawing.names}
    assert {"from_input.weight", "from_state.weight", "from_state.out", "h₁", "h₃", "h"} <= names


def test_an_index_in_a_loop_does_not_give_two_cards_one_name():
    p = mg.tensor([1.0, 2.0], requires_grad=True)
    found = cards(mg.draw(mg.stack([p[k] for k in range(2)])))
    assert found[1:3] == ["p[k]₁ index", "p[k]₂ index"]
