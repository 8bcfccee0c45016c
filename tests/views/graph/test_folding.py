import itertools
import random

import pytest

import minigrad as mg
from minigrad.recording.graph.record import nodes_of, record_graph
from minigrad.views.graph import boxes
from minigrad.views.graph.boxes import Box, fold
from minigrad.views.graph.loops import find_loops
from minigrad.views.graph.naming import names_of
from minigrad.views.graph.opening import open_fused
from minigrad.views.graph.scenes import SceneBuilder
from tests.support import graphs, needs


def folded(loss):
    graph = record_graph(open_fused(nodes_of(loss)))
    return graph, fold(graph)


def outline(graph, box):
    return [
        f"{child.title} {child.note}".strip() if isinstance(child, Box) else graph.nodes[child].op
        for child in box.children
    ]


def every_box(box):
    return [box, *(b for child in box.children if isinstance(child, Box) for b in every_box(child))]


def random_graph(seed):
    rng = random.Random(seed)
    values = [mg.Value(1.0) for _ in range(3)]
    for _ in range(rng.choice([5, 30, 300])):
        a, b = values[-1], rng.choice(values[-rng.choice([2, 12]) :])
        ops = [a.tanh, a.relu, lambda a=a, b=b: a * b, lambda a=a, b=b: b - a * mg.Value(2.0)]
        values.append(rng.choice(ops)())
    return values[-1], None


BUILDS = [
    graphs.expression,
    graphs.scalar_mlp,
    lambda: graphs.scalar_mlp((30, 5, 3), examples=3),
    graphs.time_loop,
    graphs.mlp,
    graphs.cnn,
    lambda: graphs.lstm(layers=2),
    graphs.transformer,
    *(lambda seed=seed: random_graph(seed) for seed in range(12)),
]


@pytest.mark.parametrize(
    ("places", "turns"),
    [
        ("xabcabcabcyz", [["abc", "abc", "abc"]]),
        ("ababtababtababt", [["ababt"] * 3]),  # the outer of two loops
        ("abcdabcdabcdabcx", [["abcd", "abcd", "abcd", "abc"]]),  # a last turn that ends early
        ("abcabxcabcabc", [["abc", "abxc", "abc", "abc"]]),  # an `if` inside
        ("aaaaaaaaaxbcbcbcbcbc", [["a"] * 9, ["bc"] * 5]),
        ("ababab", []),  # too short to be worth a box
        ("abcdefghijkab", []),
    ],
)
def test_loops(places, turns):
    found = [[places[turn.start : turn.stop] for turn in loop] for loop in find_loops(places)]
    assert found == turns


def test_a_small_expression_is_not_folded():
    graph, root = folded(graphs.neuron()[0])
    assert outline(graph, root) == ["mul", "mul", "add", "add", "tanh"]


def test_a_scalar_mlp_folds_into_its_layers():
    graph, root = folded(graphs.scalar_mlp((3, 8, 5, 1))[0])
    assert outline(graph, root) == ["Neuron ×8", "Neuron ×5", "Neuron", "sub", "pow", "add"]
    assert outline(graph, root.children[1].children[0]) == ["mul, add ×8", "tanh"]


def test_each_example_is_one_pass_through_the_scalar_mlp():
    graph, root = folded(graphs.scalar_mlp(examples=5)[0])
    assert outline(graph, root) == ["pass ×5", "sub, pow, add ×5"]
    for one_pass in root.children[0].children:
        assert outline(graph, one_pass) == ["Neuron ×4", "Neuron ×4", "Neuron"]


def test_a_loop_over_time_folds_into_steps():
    graph, root = folded(graphs.time_loop(50)[0])
    assert outline(graph, root) == ["step ×50", "pow", "sum"]
    assert outline(graph, root.children[0].children[7]) == ["matmul", "matmul", "add", "tanh"]


def test_the_first_picture_of_a_model_shows_its_layers():
    loss, _kept = graphs.cnn()
    graph, root = folded(loss)
    layers = [title.split()[0] for title in outline(graph, root)]
    assert layers[:6] == ["conv1", "relu", "pool", "conv2", "relu", "pool"]
    assert layers[-2:] == ["fc", "cross_entropy"]


def test_each_layer_of_an_lstm_is_one_repeat():
    loss, _kept = graphs.lstm(steps=17, layers=2)
    graph, root = folded(loss)
    assert outline(graph, root) == [
        "embed Embedding",
        "lstm LSTM",
        "index",
        "head Linear",
        "cross_entropy",
    ]
    assert outline(graph, root.children[1]) == ["transpose", "layer ×2", "transpose"]
    for layer in root.children[1].children[1].children:
        assert outline(graph, layer) == ["linear", "unbind ×17", "lstm_cell ×17", "stack", "index"]


def test_transformer_blocks_are_one_repeat():
    loss, _kept = graphs.transformer(blocks=6)
    graph, root = folded(loss)
    assert outline(graph, root)[1] == "Block ×6"
    block = [title.split()[0] for title in outline(graph, root.children[1].children[0])]
    assert block == ["norm1", "attention", "add", "norm2", "mlp", "add"]


@pytest.mark.parametrize("build", BUILDS)
def test_every_op_is_in_one_small_box_and_every_edge_has_its_arrow(build):
    graph, root = folded(build()[0])
    builder, ops, edges = SceneBuilder(graph, names_of(graph, root)), [], []
    for box in every_box(root):
        if box.kind == "repeat":
            continue
        assert len(box.children) <= boxes.MAX_CHILDREN
        ops += [child for child in box.children if isinstance(child, int)]
        cards, links = builder.scene(box)
        for link in links:
            start, end = cards[link.source], cards[link.target]
            for source, target, _ in (graph.edges[edge] for edge in link.edges):
                for card, node in ((start, source), (end, target)):
                    assert (
                        card.box.first <= node <= card.box.last if card.box else node in card.nodes
                    )
            edges += [] if end.box else link.edges
    assert sorted(ops) == [i for i, node in enumerate(graph.nodes) if node.op]
    assert sorted(edges) == list(range(len(graph.edges)))


def points_along(path):
    for p0, p1, p2, p3 in zip(path[::3], path[1::3], path[2::3], path[3::3], strict=False):
        for t in (0.1, 0.3, 0.5, 0.7, 0.9):
            weights = ((1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3)
            yield [
                sum(w * p[k] for w, p in zip(weights, (p0, p1, p2, p3), strict=True))
                for k in (0, 1)
            ]


@pytest.mark.parametrize("build", BUILDS)
def test_layouts_fit_a_notebook_and_nothing_overlaps(build):
    needs.module("pygraphviz")
    from minigrad.views.graph.drawing import Drawing

    scenes = Drawing(record_graph(open_fused(nodes_of(build()[0])))).to_json()["layouts"]
    for layout in itertools.chain(*scenes):
        assert layout["width"] <= 700 * 12 / 9  # at 700 pixels, 12-pixel text stays above 9
        rectangles = [(x, y, x + w, y + h) for x, y, w, h in layout["cards"]]
        for a, b in itertools.combinations(rectangles, 2):
            assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]
        for x, y in (point for path in layout["paths"] for point in points_along(path)):
            assert 0 <= x <= layout["width"] and 0 <= y <= layout["height"]
            assert not any(r[0] + 1 < x < r[2] - 1 and r[1] < y < r[3] for r in rectangles)
