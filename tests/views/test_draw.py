import gc
import json
import os
import subprocess
import sys
import weakref
from xml.etree import ElementTree

import pytest

import minigrad as mg
from minigrad.recording.graph.record import nodes_of
from minigrad.views.graph import opening
from minigrad.views.graph.opening import open_fused
from tests.support import graphs, needs

pygraphviz = needs.module("pygraphviz")
needs.module("graphviz")


def texts_in(svg):
    elements = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return [element.text.replace("\xa0", " ").strip() for element in elements if element.text]


def test_the_picture_has_names_ops_values_and_gradients():
    y, _ = graphs.expression()
    assert not any("∇" in text for text in texts_in(mg.draw(y).svg))
    y.backward()
    assert {"x", "3", "∇ 228", "h", "= x * x", "9", "∇ 38"} <= set(texts_in(mg.draw(y).svg))


def test_large_tensors_are_summarized():
    big = mg.tensor([[1.0, 7.0]] * 500, requires_grad=True)
    total = (big * big).sum()
    total.backward()
    assert {"big", "(500, 2)", "4 ± 3", "∇ rms 10", "∇ all 1", "25000"} <= set(
        texts_in(mg.draw(total).svg)
    )


@pytest.mark.parametrize("label", graphs.ODD_LABELS)
@pytest.mark.parametrize("make", [mg.Value, lambda x: mg.tensor(x, requires_grad=True)])
def test_labels_are_shown_literally(label, make):
    leaf = make(2.0)
    leaf.label = label
    view = mg.draw(leaf * 2)
    assert label in texts_in(view.svg)
    laid_out_afresh = pygraphviz.AGraph(string=view.dot).draw(format="svg", prog="dot")
    assert label in texts_in(laid_out_afresh)
    assert label in repr(view)


@pytest.mark.parametrize("label", ["a\nb\x00\x1b", "\ud800", "w" * 5000, 7])
def test_unprintable_labels_do_no_harm(label, tmp_path):
    view = mg.draw(mg.Value(1.0, label=label) * 2)
    view.save(tmp_path / "graph.html")
    assert max(map(len, texts_in(view.svg))) <= 40


def test_nan_zero_and_detach_stand_out():
    a, off = mg.tensor(0.0, requires_grad=True), mg.tensor(-1.0, requires_grad=True)
    loss = a.sqrt() * a.detach() + off.relu()
    loss.backward()
    view = mg.draw(loss)
    assert {"∇ NaN", "∇ 0", "a.detach()", "✂"} <= set(texts_in(view.svg))
    graph = pygraphviz.AGraph(string=view.dot)
    edges = graph.edges()
    assert "#c2185b" in {edge.attr["color"] for edge in edges}
    assert "dashed" in {edge.attr["style"] for edge in edges}


def test_a_larger_gradient_has_a_wider_arrow():
    small, large = mg.Value(1.0), mg.Value(1.0)
    loss = small * 0.001 + large * 10
    loss.backward()
    graph = pygraphviz.AGraph(string=mg.draw(loss).dot)
    widths = {edge[0]: float(edge.attr["penwidth"]) for edge in graph.edges()}
    assert widths["n0"] < widths["n2"] < widths["n1"]


def test_thousands_of_nodes_fold_and_the_picture_says_so():
    x = y = mg.Value(1.0)
    for _ in range(5000):
        y = y + x
    y.backward()
    texts = texts_in(mg.draw(y).svg)
    assert "5,000 ops, all folded into 1 box (repeats: add ×5,000)" in texts
    assert "∇ 5001" in texts and len(texts) < 15


def test_a_tensor_with_no_graph_says_why():
    assert "nothing that it came from requires grad" in repr(mg.draw(mg.ones(3) * 2))


@pytest.mark.parametrize("wrong", [2.0, None, [mg.Value(1.0)]])
def test_other_things_are_refused(wrong):
    with pytest.raises(TypeError, match="Value or a Tensor"):
        mg.draw(wrong)


def test_saving(tmp_path):
    view = mg.draw(graphs.mlp()[0])
    starts = {"a.svg": b"<?xml", "a.PNG": b"\x89PNG", "a.dot": b"digraph", "é.html": b"<!doctype"}
    for name, start in starts.items():
        view.save(str(tmp_path / name))
        assert (tmp_path / name).read_bytes().startswith(start)
    with pytest.raises(ValueError, match=r"must end in \.html, \.svg, \.png, \.dot"):
        view.save(tmp_path / "a.jpg")
    assert len(list(tmp_path.iterdir())) == 4


def test_it_draws_quietly_with_no_graphviz_program_and_prints_in_ascii(tmp_path):
    script = (
        "import minigrad as mg; view = mg.draw(mg.arange(30.0).requires_grad_().mean() - 2); "
        "view.save('graph.png'); print(view)"
    )
    environment = os.environ | {"PATH": str(tmp_path), "PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "14.5 +/- 8.66" in done.stdout and (tmp_path / "graph.png").stat().st_size > 1000


def test_the_notebook_output_is_self_contained_and_modest():
    needs.module("anywidget")
    loss, _ = graphs.mlp()
    loss.backward()
    output = mg.draw(loss)._repr_mimebundle_()
    assert set(output) == {"text/html", "image/png", "text/plain"}
    assert len(json.dumps(output)) < 300_000


@pytest.mark.parametrize("show", ["draw", "explain"])
def test_a_view_keeps_no_graph_alive(show):
    loss, kept = graphs.small_layer()
    view = getattr(mg, show)(loss)
    references = [weakref.ref(thing) for tensor in (loss, *kept) for thing in (tensor, tensor.node)]
    del loss, kept
    assert gc.isenabled() and view.svg
    assert all(reference() is None for reference in references)


def test_a_widget_that_a_rerun_has_closed_is_not_handed_out_again():
    needs.module("anywidget")
    view = mg.draw(mg.Value(2.0) * 3)
    view.widget.close()
    widget = view.widget
    assert widget.comm is not None
    widget.close()


def test_a_label_that_utf8_cannot_hold_still_saves(tmp_path):
    mg.draw(mg.Value(2.0, label="x\udc80")).save(tmp_path / "a.html")
    assert "<title>x?</title>" in (tmp_path / "a.html").read_text(encoding="utf-8")


def opened(loss, **options):
    return {node.op.name: node for node in open_fused(nodes_of(loss), **options) if node.op}


def test_a_layer_opened_after_the_step_shows_no_number_from_the_new_weights():
    layer, x = mg.nn.Linear(3, 2), mg.ones(4, 3)
    product = (x @ layer.weight.T).tolist()
    loss = layer(x).sum()
    loss.backward()
    assert opened(loss)["matmul"].array().tolist() == product

    mg.optim.SGD(layer.parameters(), lr=1).step()
    after = opened(loss)
    assert after["matmul"].array() is None
    assert after["add"].array().sum() == pytest.approx(loss.item())
    assert after["transpose"].edge_grads[0].tolist() == [[4, 4, 4]] * 2
    with pytest.raises(mg.GraphError, match="before step"):
        mg.explain(loss)


def test_a_layer_stays_closed_where_the_graph_would_grow_too_large(monkeypatch):
    loss = mg.nn.LSTM(2, 3)(mg.ones(20, 2))[0].sum()
    assert "lstm" not in opened(loss)
    monkeypatch.setattr(opening, "MAX_NODES", 100)
    assert "lstm" in opened(loss)
    with pytest.raises(mg.GraphError, match="fewer time steps"):
        opened(loss, strict=True)
