"""What a saved view gives away, and that it is well formed whatever the names in it."""

import json
import linecache
import runpy
import sys
from collections import OrderedDict
from pathlib import Path
from xml.etree import ElementTree

import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.recording.graph.record import nodes_of, record_graph
from tests.support import needs
from tests.support.watched import Task

needs.module("pygraphviz")
picture = needs.module("minigrad.views.charts.style").picture

TRAINING = """
import minigrad as mg
model = mg.nn.Sequential(mg.nn.Linear(2, 3), mg.nn.Softmax(1))
optimizer = mg.optim.SGD(model.parameters(), lr=0.1)
with mg.watch(model, optimizer, show=False, every=1) as run:
    for _ in range(12):
        optimizer.step()  # private
        NOTE = "private words"
        # private comment
        key = "private"; scores = model(mg.randn(4, 2)); other = "private"  # private
        loss = mg.nn.functional.cross_entropy(  # private
            # private
            scores, mg.tensor([0, 1, 2, 0])
        ); last = "private"
        loss.backward(retain_graph=True); key = "private"
"""


@pytest.fixture
def execute(tmp_path):
    def run(code):
        (tmp_path / "train.py").write_text(code, encoding="utf-8")
        return runpy.run_path(str(tmp_path / "train.py"), {"w": mg.ones(2, requires_grad=True)})

    return run


def test_no_saved_form_quotes_a_bystander(execute, tmp_path):
    variables = execute(TRAINING)
    run, loss = variables["run"], variables["loss"]
    assert "line 15: loss.backward(retain_graph=True)" in str(run.findings)
    run.save(tmp_path / "run.json")
    texts = [(tmp_path / "run.json").read_text(encoding="utf-8")]
    for view in (run, mg.draw(loss), mg.explain(loss)):
        view.save(tmp_path / "view.html")
        texts.append((tmp_path / "view.html").read_text(encoding="utf-8"))
        texts.append(json.dumps(view._state()))  # what a notebook's output holds
    for text in texts:
        assert "scores = model(mg.randn(4, 2))" in text
        assert "private" not in text


@pytest.mark.parametrize(
    ("code", "lines", "expression"),
    [
        ("a = 1\ny = w * 2\nb = 2", ["y = w * 2"], "w * 2"),
        ("é = 'ü'; y = w * 2; b = 2  # c", ["y = w * 2"], "w * 2"),
        ("y = w * len('#;')  # c", ["y = w * len('#;')"], "w * len('#;')"),
        ("y = (  # c\n    w\n    .exp()\n); b = 2", ["y = (", "w", ".exp()", ")"], "exp()"),
        ("if (y := w.sum()) > 0: b = 2\nelse: b = 3", ["if (y := w.sum()) > 0"], "w.sum()"),
        ("if 'a': y = w * 2", ["y = w * 2"], "w * 2"),
        ("for y in w[:1]:\n    b = 2", ["for y in w[:1]"], None),
        ("def f(key='a'): return w * 2\ny = f()", ["return w * 2"], "w * 2"),
        ("y = w + 1; b = 2\ny *= 2; b = 3", ["y *= 2"], "y *= 2"),
        ("@(y := w * 2, id)[1]\ndef f(): b = 2", ["@(y := w * 2, id)[1]"], "w * 2"),
    ],
    ids=range(10),
)
def test_a_site_holds_its_statement_alone(execute, code, lines, expression):
    graph = record_graph(nodes_of(execute(code)["y"]))
    site = graph.sites[graph.nodes[-1].site]
    assert [line.strip() for line in site.lines] == lines
    assert expression in (None, site.text[site.start : site.end])


@pytest.mark.parametrize("edited", ["password = 'private'", "y = (", ""])
def test_a_file_that_has_changed_since_it_ran_is_not_quoted(execute, tmp_path, edited):
    y = execute("y = w * 2")["y"]
    (tmp_path / "train.py").write_text(edited, encoding="utf-8")
    linecache.checkcache()
    assert [site.lines for site in record_graph(nodes_of(y)).sites] == [[]]


def test_a_run_from_an_earlier_release_keeps_the_lines_that_it_has(tmp_path):
    old = Path(__file__).parents[1] / "recording" / "training" / "run_version_1.json"
    mg.load_run(old).save(tmp_path / "again.json")
    again = mg.load_run(tmp_path / "again.json").record
    assert again == mg.load_run(old).record
    assert "optimizer.zero_grad()" in str(again.graphs)


@pytest.mark.parametrize("name", ["\x1b[32mrun", "a\0\x0c\ufffe--\ud800"], ids=range(2))
def test_control_characters_in_names_give_well_formed_svg(tmp_path, name):
    def named():
        kind = type(name.replace("\0", "").replace("\ud800", ""), (nn.Sequential,), {})
        blocks = {f"{name}{i}": kind(nn.Linear(4, 4), nn.Tanh()) for i in range(12)}
        layers = OrderedDict(blocks | {"head": nn.Linear(4, 3)})
        return nn.Sequential(layers), mg.randn(6, 4)

    task = Task(named)
    with task.watch(name=name) as run:
        for _ in range(3):
            task.step()
            run.log(**{name: 1.0})
    loss = task.loss()
    loss.label = name
    views = [run, mg.compare(**{name: run}), mg.draw(loss), mg.explain(loss)]
    views.append(mg.playground(lambda **inputs: inputs[name] * 2, **{name: 1.0}))
    views.append(mg.landscape(lambda p: (p * p).sum(), {name: optim.Adam}, (1, 1), steps=3))
    for view in views:
        view.save(tmp_path / "view.svg")
        assert ElementTree.parse(tmp_path / "view.svg").getroot().tag.endswith("svg")
    for panel in ("gradient flow", "layers", "optimizer"):
        assert ElementTree.fromstring(picture(run.figure(panel), "svg")).tag.endswith("svg")


def test_without_pygraphviz_only_the_graphs_are_missing(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    task = Task()
    run = task.run(3)
    for name in ("run.html", "run.png"):
        run.save(tmp_path / name)
    with pytest.raises(ModuleNotFoundError, match=r"pip install pygraphviz.*Windows on ARM"):
        mg.draw(task.loss()).save(tmp_path / "graph.svg")
