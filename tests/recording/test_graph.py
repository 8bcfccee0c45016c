import json
import random
import sys
import weakref
from pathlib import Path

import pytest

import minigrad as mg
from minigrad.recording.graph import record as graph_module
from minigrad.recording.graph.record import Graph, nodes_of, record_graph
from minigrad.views.graph.readings import numbers_on, read
from tests.support import graphs, needs


def recorded(root):
    _nodes = nodes_of(root)  # with another name, this list would give its name to the nodes
    graph = record_graph(_nodes)
    return graph, read(graph, numbers_on(graph, _nodes))


def numbers_by_name(graph, readings):
    def numbers(place):
        found = readings.summary(place)
        return found.get("rows") if isinstance(found, dict) else found

    return {
        node.name: (numbers(readings.values[i]), numbers(readings.grads[i]))
        for i, node in enumerate(graph.nodes)
    }


def test_scalars_before_and_after_backward():
    y, _ = graphs.expression()
    graph, before = recorded(y)
    assert [node.op for node in graph.nodes] == ["", "mul", "add", "mul", "mul"]
    assert numbers_by_name(graph, before)["h"] == (9, None)
    assert set(before.edge_grads) == {None}

    y.backward()
    _, after = recorded(y)
    assert numbers_by_name(graph, after)["x"] == (3, 228)
    assert [after.summary(flow) for flow in after.edge_grads] == [114, 114, 18, 20, 18, 10]


def test_tensors_show_every_gradient_after_a_plain_backward(device):
    loss, (_, w, _) = graphs.small_layer(device)
    loss.backward()
    w.grad = None  # as after zero_grad(): the graph still knows what flowed
    found = numbers_by_name(*recorded(loss))
    assert found["z"] == ([[4.6, 0.8], [-0.4, -4.2], [4.35, 1.3]], [[9.2, 1.6], [0, 0], [8.7, 2.6]])
    assert found["w"][1] == [[13.55, 2.9], [35.8, 8.4]]
    assert found["b"][1] == [[17.9, 4.2]]
    assert found["x"][1] is None


def test_recording_the_structure_never_waits_for_the_device(standin):
    loss, _ = graphs.time_loop(3, "cuda")
    standin.reset()
    record_graph(nodes_of(loss))
    assert standin.waits == standin.downloads == 0, standin.events


def test_names_and_kinds():
    weights = {"a": mg.ones(3, requires_grad=True)}
    data = mg.ones(2, 3)
    hidden = weights["a"] * data[0]
    hidden.label = "my label"
    cut = hidden.detach()
    total = (hidden * cut * mg.full((3,), 2.0)).sum()
    graph = record_graph(nodes_of(total))
    assert {(node.name, node.kind) for node in graph.nodes} == {
        ("weights['a']", "parameter"),
        ("data[…]", "input"),
        ("my label", "op"),
        ("cut", "detached"),
        ("mg.full((3,), 2.0)", "constant"),
        ("", "op"),
        ("total", "op"),
    }


def test_names_come_from_the_code_when_the_variables_are_gone():
    graph = record_graph(nodes_of(graphs.neuron()[0]))
    assert [node.name for node in graph.nodes if node.op] == ["", "", "", "n", "out"]
    site = graph.sites[graph.nodes[-1].site]
    assert (site.file, site.code, site.function) == ("graphs.py", "n.tanh()", "neuron")


def test_weights_are_found_inside_plain_classes():
    loss, (model, _) = graphs.scalar_mlp()
    nodes = nodes_of(loss)
    node = record_graph(nodes).nodes[nodes.index(model.layers[1].neurons[2].w[3])]
    assert (node.name, node.kind) == ("w[3]", "parameter")
    assert node.path == "model.layers[1].neurons[2].w[3]"


def test_parameters_have_their_state_dict_names():
    loss, (model, *_) = graphs.cnn()
    graph = record_graph(nodes_of(loss))
    assert {n.path for n in graph.nodes if n.kind == "parameter"} == set(model.state_dict())


def test_the_search_for_names_runs_none_of_the_users_code():
    class Touchy:
        def __getattribute__(self, name):
            raise AssertionError(name)

    touchy = Touchy()
    touchy.weight = weight = mg.Value(1.0)
    loop = [touchy]
    loop.append(loop)
    assert record_graph(nodes_of(weight * 2)).nodes[0].name == "touchy.weight"


def test_the_search_for_names_leaves_a_debugged_functions_variables_alone():
    def function():
        a = mg.Value(2.0)
        name = record_graph(nodes_of(a * 2)).nodes[0].name
        return name, a.data, locals()["a"].data

    def tracer(frame, event, argument):
        return tracer if frame.f_code is function.__code__ else None

    previous = sys.gettrace()
    sys.settrace(tracer)
    try:
        assert function() == ("a", 2, 2)
    finally:
        sys.settrace(previous)


def test_columns_count_letters_and_not_bytes():
    größe = mg.Value(2.0)
    result = größe + größe * 3
    graph = record_graph(nodes_of(result))
    assert [site.text[site.start : site.end] for site in graph.sites] == [
        "größe * 3",
        "größe + größe * 3",
    ]


def test_code_with_no_source_text():
    result = eval("a * 2", {"a": mg.Value(1.0)})
    assert str(record_graph(nodes_of(result)).sites[0]) == "<string>, line 1"


def test_records_hold_no_tensor():
    loss, kept = graphs.small_layer()
    _, readings = recorded(loss)
    references = [weakref.ref(thing) for thing in (*kept, *nodes_of(loss))]
    del loss, kept
    assert readings.summaries and not any(reference() is not None for reference in references)


def test_too_large_a_graph_is_refused():
    x = y = mg.Value(1.0)
    for _ in range(graph_module.MAX_NODES):
        y = y + x
    with pytest.raises(mg.GraphError, match="more than 50,000 nodes"):
        nodes_of(y)
    assert len(nodes_of(y.arguments[0])) == graph_module.MAX_NODES


@pytest.mark.parametrize(("version", "code"), [(1, ""), (2, "x * w")])
def test_each_version_stays_readable(version, code):
    saved = json.loads(Path(__file__).with_name(f"graph_version_{version}.json").read_bytes())
    graph = Graph.from_json(saved)
    assert saved["version"] == version and graph.to_json()["nodes"] == saved["nodes"]
    assert [node.name or node.op for node in graph.nodes] == ["x", "w", "mul", "y"]
    site = graph.sites[graph.nodes[2].site]
    assert (site.text[site.start : site.end], site.code) == ("x * w", code)


def test_json_round_trip_and_damage():
    graph = record_graph(nodes_of(graphs.time_loop(2)[0]))
    text = json.dumps(graph.to_json())
    again = Graph.from_json(json.loads(text))
    assert again.to_json() == json.loads(text) and again.edges == graph.edges
    assert (again.scopes, again.sites) == (graph.scopes, graph.sites)

    needs.module("pygraphviz")
    from minigrad.views.graph.drawing import Drawing

    rng, refused = random.Random(0), 0
    for _ in range(300):
        data = json.loads(text)
        row = rng.choice(data[rng.choice(["nodes", "scopes", "sites"])])
        row[rng.randrange(len(row))] = rng.choice([None, -1, 3, 10**9, "x", [], [99], {}, 1.5])
        try:
            damaged = Graph.from_json(data)
        except ValueError:
            refused += 1
        else:
            assert Drawing(damaged).to_json()["boxes"]
    assert refused > 150
