"""The graph views in real JupyterLab, with the numbers on the page checked against the engine."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from tests.support import needs
from tests.support.graph_page import GraphPage, read_number

pytestmark = pytest.mark.browser

SET_UP = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
import numpy as np
import minigrad as mg
from tests.support import graphs
"""

# Steps to the end with the keyboard, going into every box, and notes what each edge shows.
WALK = """(root) => {
  const view = root.querySelector(".debugger");
  const text = (selector) => view.querySelector(selector)?.textContent ?? null;
  const seen = [];
  for (let presses = 0; presses < 2000 && !text(".order")?.includes("Done"); presses++) {
    view.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown" }));
    const step = /^backward, step (\\d+) /.exec(text(".position"));
    if (!step) continue;
    seen[step[1] - 1] = {
      lit: view.querySelectorAll('.link[data-lit="backward"]').length,
      line: text(".source .current code").trim(),
      element: text(".element"),
      tiles: Object.fromEntries(["upstream", "contribution", "total"].map((role) => {
        const tile = view.querySelector(`[data-role="${role}"]`);
        const cells = [...(tile?.querySelectorAll("td, .single") ?? [])];
        return [role, tile && {
          label: tile.querySelector(".label").textContent,
          cells: cells.map((cell) => cell.textContent),
          limit: tile.querySelector(".scale")?.lastChild.data,
        }];
      })),
    };
  }
  return seen;
}"""

STEPS = """[
    {"source": s.source} | {k: np.asarray(getattr(s, k)).tolist() for k in
    ("upstream", "contribution", "total")} for s in views[%d].steps]"""

BUILDS = ["expression()", "mlp()", "cnn()", "lstm(steps=4)"]


def assert_shown(text, number):
    assert read_number(text) == pytest.approx(number, rel=6e-3, abs=1e-12)


def assert_tile_shows(tile, array):
    if array.size > 1:
        assert tile["label"].endswith(str(array.shape))
    if tile["limit"]:
        sizes = np.abs(array)
        limit = tile["limit"].removeprefix("≥ ")
        if limit == tile["limit"]:
            assert_shown(limit, sizes.max())
        else:  # a picture, in which the largest 2% of the cells are beyond the scale
            assert np.quantile(sizes[sizes > 0], 0.97) <= read_number(limit) * 1.006
            assert read_number(limit) <= sizes.max() * 1.006
    else:
        for text, number in zip(tile["cells"], array.flat, strict=True):
            assert_shown(text, number)


def test_every_backward_step_shows_the_engines_numbers(notebook, expect):
    cell = "loss, kept = graphs.{}\nviews.append(mg.explain(loss))\nviews[-1]"
    book = notebook(SET_UP + "views = []", *map(cell.format, BUILDS)).run_all()
    for k, build in enumerate(BUILDS):
        page = GraphPage(book.view(k))
        page.press("End")
        expect(page.position).to_have_text("backward, start")
        seen, steps = page.root.evaluate(WALK), book.evaluate(STEPS % k)
        assert len(seen) == len(steps) > 5, build

        for shown, step in zip(seen, steps, strict=True):
            assert shown["lit"] == 1 and step["source"].endswith(shown["line"])
            assert shown["tiles"]["upstream"] and shown["tiles"]["contribution"]
            for role, tile in shown["tiles"].items():
                if tile:
                    assert_tile_shows(tile, np.array(step[role]))
            if shown["element"]:
                index, result = re.fullmatch(r"at (\[.*?\]):.* = (\S+)", shown["element"]).groups()
                assert_shown(result, np.array(step["contribution"])[tuple(json.loads(index))])

        page.action("check").click()
        expect(page.find(".verdict")).to_contain_text("They agree")


def test_check_it_finds_a_wrong_rule_and_keys_stay_out_of_the_notebook(notebook, expect):
    book = notebook(
        SET_UP,
        """
@mg.op(x=mg.Rule(lambda g, x: g * 2 * x**2, "{g} * 2 * {x} ** 2"))
def cube(x):
    return x**3

v = mg.tensor([1.0, 2.0], requires_grad=True)
c = cube(v)
loss = c.sum()
mg.explain(loss)""",
    ).run_all()
    page = GraphPage(book.view())
    page.press("End", "ArrowRight", "ArrowRight", "d", "d", "x", "c")
    expect(page.find(".symbols")).to_have_text("∂loss/∂v += ∂loss/∂c · 2 · v²")
    expect(page.find(".source mark")).to_have_text("cube(v)")
    expect(page.find(".verdict")).to_contain_text("They differ")
    assert page.numbers(".slope, .claimed") == [12, 8]
    assert book.page.locator(".jp-Cell").count() == 2


def test_the_playground_follows_its_sliders(notebook, expect):
    book = notebook(
        SET_UP,
        """
def f(a, b):
    if a.data == 4:
        raise ValueError("<b>four</b> is unlucky")
    return a * b if a.data > 0 else (a * b).log()

mg.playground(f, a=2.0, b=-3.0)""",
    ).run_all()
    page = GraphPage(book.view())
    slider = page.find('input[type="range"]').first
    expect(page.find(".slope")).to_have_text(["∂f/∂a = −3", "∂f/∂b = 2"])

    slider.evaluate("""(slider) => {
      for (let k = 1; k <= 3000; k++) {
        slider.value = k / 1000;
        slider.dispatchEvent(new Event("input"));
      }
    }""")
    expect(page.find(".slope").last).to_have_text("∂f/∂b = 3")
    expect(page.card("f").locator(".value")).to_have_text("−9")

    slider.fill("4")
    expect(page.find(".error")).to_have_text("ValueError: <b>four</b> is unlucky")
    slider.fill("0")  # another branch, and log(0)
    expect(page.card("f").locator(".value")).to_have_text("−∞")
    slider.fill("-2")
    expect(page.find(".slope").first).to_have_text("∂f/∂a = −0.5")
    expect(page.find(".error")).to_be_hidden()


def test_views_work_inside_an_ipywidgets_layout(notebook, expect):
    book = notebook(
        SET_UP,
        """
import ipywidgets
loss, kept = graphs.small_layer()
views = mg.draw(loss), mg.explain(loss), mg.playground(lambda a: a * a, a=2.0)
first, second, third = (view.widget for view in views)
ipywidgets.VBox([ipywidgets.HBox([first, third]), ipywidgets.Tab([ipywidgets.Label(), second])])""",
    ).run_all()
    picture, sliders = GraphPage(book.view(0)), GraphPage(book.view(1))
    picture.card("z").click()
    expect(picture.find(".source mark")).to_have_text("x @ w + b")
    sliders.find('input[type="range"]').fill("3")
    expect(sliders.find(".slope")).to_have_text("∂f/∂a = 6")
    assert min(page.root.bounding_box()["width"] for page in (picture, sliders)) > 350

    book.page.locator(".jupyter-widget-TabPanel .lm-TabBar-tab").last.click()
    debugger = GraphPage(book.view(2))
    debugger.press("End", "ArrowRight", "c")
    expect(debugger.find(".verdict")).to_contain_text("They agree")
    debugger.card("z").click()  # it was laid out while hidden
    expect(debugger.find(".inspector")).to_be_visible()


def test_a_notebook_keeps_its_views_when_reopened_exported_or_untrusted(
    notebook, offline_page, expect, tmp_path
):
    cells = ("mg.draw(y)", "mg.explain(y)", "mg.playground(lambda a: a * a, a=2.0)")
    book = notebook(SET_UP + "y, x = graphs.expression()", *cells).run_all()
    book.reopen()
    expect(GraphPage(book.view(0)).card("h")).to_be_visible()
    debugger = GraphPage(book.view(1))
    debugger.press("End", "ArrowRight", "c")
    expect(debugger.find(".verdict")).to_contain_text("They agree")
    sliders = GraphPage(book.view(2))
    sliders.find('input[type="range"]').fill("3")
    expect(sliders.find(".error")).to_contain_text("Run the cell again")

    strangers = book.save()
    html, _ = needs.module("nbconvert").HTMLExporter(template_name="basic").from_filename(book.path)
    (tmp_path / "exported.html").write_text(f"<meta charset=utf-8>{html}", encoding="utf-8")
    exported = GraphPage(offline_page(tmp_path / "exported.html").view(1))
    exported.press("End")
    expect(exported.position).to_have_text("backward, start")

    for cell in strangers["cells"]:
        cell["metadata"] = {}
    strangers["cells"][0]["source"] = "# changed, so that its signature no longer holds"
    (tmp_path / "strangers.ipynb").write_text(json.dumps(strangers))
    untrusted = notebook(tmp_path / "strangers.ipynb")
    for cell in (1, 2, 3):
        assert untrusted.output(cell).locator("img").evaluate("img => img.naturalWidth") > 100


def test_running_a_cell_100_times_frees_the_old_views(notebook):
    book = notebook(
        SET_UP + "import gc, ipywidgets\nfrom minigrad.views.explain.view import Explanation",
        "mg.explain(graphs.small_layer()[0])",
    ).run_all()
    book.page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex = 1")
    book.page.evaluate("""async () => {
      const { content, sessionContext } = jupyterapp.shell.currentWidget;
      const { id, sharedModel } = content.activeCell.model;
      const request = { code: sharedModel.getSource() };
      const { kernel } = sessionContext.session;
      for (let k = 0; k < 98; k++) await kernel.requestExecute(request, true, { cellId: id }).done;
    }""")
    book.command("notebook:run-cell")
    assert book.evaluate("get_ipython().execution_count") > 100
    count = "gc.collect() * 0 + sum(isinstance(x, {}) for x in gc.get_objects())"
    assert book.evaluate(count.format("Explanation")) <= 3  # IPython's _, __ and ___
    assert book.evaluate(count.format("ipywidgets.Widget")) <= 2  # the link, and its layout
    assert book.page.evaluate("minigradLinks.size") == 1
