"""Saved pages: no kernel, no network."""

import itertools
import math
import random
import sys

import pytest

import minigrad as mg
from tests.support import graphs, needs
from tests.support.graph_page import GraphPage
from tests.support.watched import Task

pytestmark = pytest.mark.browser


@pytest.fixture
def saved(offline_page, tmp_path):
    needs.module("pygraphviz")

    def open_saved(view, **options):
        view.save(tmp_path / "view.html")
        return GraphPage(offline_page(tmp_path / "view.html", **options).view())

    return open_saved


def test_boxes_open_and_close_and_turns_page(saved, expect):
    loss, _ = graphs.time_loop(12)
    loss.backward()
    page = saved(mg.draw(loss))
    expect(page.find(".hint")).to_contain_text("50 ops, 48 folded into 1 box")
    page.card("step").locator(".open").click()
    expect(page.find(".pager")).to_contain_text("1 of 12")
    first = page.gradient_on("h₁")
    page.find(".turn-bars g").last.click()
    expect(page.find(".pager")).to_contain_text("12 of 12")
    assert page.gradient_on("h") != first
    page.press("[")
    expect(page.find(".pager")).to_contain_text("11 of 12")
    page.press("Escape")
    page.card("step").focus()
    page.press("Enter")
    page.find(".crumb").first.click()
    expect(page.card("step")).to_be_visible()


def test_a_click_shows_values_gradient_and_source(saved, expect):
    loss, _ = graphs.small_layer()
    loss.backward()
    page = saved(mg.draw(loss))
    page.card("z").click()
    assert page.numbers(".of-value td") == [4.6, 0.8, -0.4, -4.2, 4.35, 1.3]
    assert page.numbers(".of-gradient td") == [9.2, 1.6, 0, 0, 8.7, 2.6]
    expect(page.find(".source mark")).to_have_text("x @ w + b")


def test_search_opens_the_box_and_large_arrays_get_heat_maps_and_histograms(saved, expect):
    loss, _kept = graphs.cnn()
    loss.backward()
    page = saved(mg.draw(loss))
    page.find(".search input").fill("fc.weight")
    expect(page.find(".card.selected")).to_have_attribute("data-title", "fc.weight")
    expect(page.find(".trail")).to_contain_text("fc")
    expect(page.find(".inspector .heatmap img")).to_have_count(2)
    expect(page.find(".inspector .histogram")).to_have_count(2)
    page.find(".search input").fill("no such thing")
    expect(page.find(".tally")).to_have_text("no match")


def test_the_page_and_the_still_picture_write_numbers_alike(saved):
    from minigrad.views.graph.captions import number

    rng = random.Random(0)
    numbers = [0.0, 999.6, 99999.0, 0.00099996, 1234.4, 1e-300, math.nan, -math.inf]
    numbers += [rng.uniform(-1, 1) * 10 ** rng.randint(-6, 7) for _ in range(4)]
    for group in (numbers[:6], numbers[6:]):
        page = saved(mg.draw(sum(map(mg.Value, group))))
        shown = page.find(".card.input .value").all_text_contents()
        assert sorted(shown) == sorted(map(number, group))


def test_long_numbers_in_a_row_stay_apart(saved):
    page = saved(mg.draw(mg.tensor([-1.23e-15, -0.00123, -1.23e12], requires_grad=True)))
    boxes = [cell.bounding_box() for cell in page.find(".card .value .cell").all()]
    assert len(boxes) == 3
    assert all(a["x"] + a["width"] < b["x"] for a, b in itertools.pairwise(boxes))


def test_pan_zoom_and_fit(saved):
    page = saved(mg.draw(graphs.neuron()[0]))
    start = page.card("b").bounding_box()
    page.button("+").click()
    assert page.card("b").bounding_box()["width"] == pytest.approx(start["width"] * 1.25, abs=1)
    before = page.card("b").bounding_box()
    mouse = page.root.page.mouse
    mouse.move(before["x"] + 9, before["y"] + 9)
    mouse.down()
    mouse.move(before["x"] - 41, before["y"] + 9, steps=5)
    mouse.up()
    assert page.card("b").bounding_box()["x"] == pytest.approx(before["x"] - 50, abs=1)
    assert page.find(".inspector").count() == 0  # a drag is not a click
    page.button("Fit").click()
    assert page.card("b").bounding_box() == pytest.approx(start, abs=1)


@pytest.mark.parametrize("build", [graphs.neuron, graphs.scalar_mlp, graphs.cnn, graphs.lstm])
@pytest.mark.parametrize("width", [700, 570])  # the second is Lab at 1,024, with its sidebar
def test_the_first_picture_is_whole_and_legible(saved, build, width):
    loss, _kept = build()
    loss.backward()
    page = saved(mg.draw(loss), width=width + 32)
    page.root.evaluate("() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    window = page.find(".viewport").bounding_box()
    for card in page.find(".card").all():
        face = card.locator(".face").bounding_box()
        assert face["width"] / float(card.locator(".face").get_attribute("width")) > 0.83
        for axis, length in (("x", "width"), ("y", "height")):
            assert window[axis] <= face[axis] <= window[axis] + window[length] - face[length]
    overflows = """(texts) => texts.filter((text) => {
      const { x, width } = text.getBBox();
      return x + width > text.closest(".card").querySelector(".face").getBBox().width;
    }).map((text) => text.textContent)"""
    assert page.find(".card text").evaluate_all(overflows) == []


def test_labels_are_shown_literally(saved):
    leaves = [mg.Value(2.0, label=label) for label in graphs.ODD_LABELS]
    for group in (leaves[:7], leaves[7:]):
        loss = sum(group)
        page = saved(mg.explain(loss))
        assert sorted(page.find(".card.input .name").all_text_contents()) == sorted(
            leaf.label for leaf in group
        )
        page.press("End")
        shown = ""
        for _ in range(2 * len(group)):
            page.press("ArrowRight")
            shown += page.find(".step").text_content()
        assert all(leaf.label in shown for leaf in group)
        assert page.find("img, w").count() == 0


def test_nan_zero_and_detach_stand_out(saved, expect):
    a, off = mg.tensor(0.0, requires_grad=True), mg.tensor(-1.0, requires_grad=True)
    loss = a.sqrt() * a.detach() + off.relu()
    loss.backward()
    page = saved(mg.draw(loss))
    expect(page.find(".card.broken")).to_have_attribute("data-title", "a")
    assert page.gradient_on("a") == "NaN"
    expect(page.card("off").locator(".badge")).to_have_text("no gradient")
    expect(page.find(".card.detached")).to_have_count(1)
    expect(page.find('.link[data-flow="broken"]')).to_have_count(1)
    expect(page.find('.link[data-flow="zero"]')).to_have_count(2)


def test_the_order_of_the_backward_pass(saved, expect):
    page = saved(mg.explain(graphs.expression()[0]))
    page.press("End", *["ArrowRight"] * 3)
    expect(page.find(".order .ready")).to_have_text("Ready h + 1")
    expect(page.find(".order .waiting")).to_have_text("Waiting h (has 1 of 2), x (has 0 of 2)")
    assert page.gradient_on("h") == "20"
    page.press("ArrowRight")
    expect(page.find(".order .ready")).to_have_text("Ready h")
    assert page.gradient_on("h") == "38"
    page.press("ArrowLeft")
    assert page.gradient_on("h") == "20"


def test_play_scrub_and_run_to_a_node(saved, expect):
    page = saved(mg.explain(graphs.expression()[0]))
    page.action("play").click()
    expect(page.position).to_have_text("forward, step 2 of 4")
    page.action("play").click()
    page.find(".controls input").fill("7")
    expect(page.position).to_have_text("backward, step 2 of 6")
    page.card("h").click()
    page.button("Run to here").click()
    expect(page.position).to_have_text("backward, step 4 of 6")
    page.press("Home")
    expect(page.position).to_have_text("backward, start")


def test_over_into_and_out(saved, expect):
    page = saved(mg.explain(graphs.time_loop(3)[0]))
    page.press("ArrowRight")
    expect(page.position).to_have_text("forward, steps 1–12 of 14")
    page.action("into").click()
    expect(page.position).to_have_text("forward, step 1 of 14")
    page.press(*["ArrowRight"] * 4)
    expect(page.find(".pager")).to_contain_text("2 of 3")
    page.action("out").click()
    expect(page.position).to_have_text("forward, steps 1–12 of 14")
    page.press("ArrowRight")
    expect(page.position).to_have_text("forward, step 13 of 14")


def test_a_broadcast_and_a_transpose_are_explained(saved, expect):
    page = saved(mg.explain(graphs.small_layer()[0]))
    page.press("End", *["ArrowRight"] * 5)
    expect(page.find(".step")).to_contain_text("b was broadcast from (2,) to (3, 2)")
    expect(page.find(".element")).to_have_text("at [0]: 9.2 · 1 + 0 · 1 + 8.7 · 1 = 17.9")
    page.press("ArrowRight")
    expect(page.find(".step")).to_contain_text("Why the transpose?")
    page.find('[data-role="contribution"] td').nth(1).click()
    expect(page.find(".element")).to_have_text("at [0, 1]: 1 · 1.6 + 3 · 0 + 0.5 · 2.6 = 2.9")
    page.action("check").click()
    expect(page.find(".verdict")).to_contain_text("Run the cell again")


def test_check_it_on_every_scalar_op(saved, expect):
    a, b = mg.Value(0.7), mg.Value(1.3)
    loss = (-((a**b / 2 - a * b).exp() + 3).log()).tanh() * (a - 0.2).relu().sigmoid()
    view = mg.explain(loss)
    page = saved(view)
    page.press("End", *["ArrowRight"] * (len(view.steps) - 1))
    for _ in range(2):
        page.press("ArrowRight", "c")
        expect(page.find(".verdict")).to_contain_text("They agree")
    loss.backward()
    assert page.numbers(".slope") == pytest.approx([b.grad], rel=1e-4)


def test_check_it_tells_a_kink(saved, expect):
    page = saved(mg.explain(mg.Value(0.0).relu()))
    page.press("End", "ArrowRight", "c")
    expect(page.find(".verdict")).to_contain_text("kink: the slope is 0 on the left and 1 on the")


def test_the_view_follows_the_step_through_a_tall_box(saved):
    loss, _kept = graphs.lstm()
    page = saved(mg.explain(loss), height=700)
    page.find(".search input").fill("sigmoid")
    page.card("chunk").focus()
    window = page.find(".viewport").bounding_box()
    for _ in range(12):
        page.press("ArrowRight")
        lit = page.find('.card[data-state="computing"] .face').bounding_box()
        top = page.find(".viewport").bounding_box()["y"]
        assert top <= lit["y"] <= top + window["height"] - lit["height"]


def test_the_quiz_hides_the_number_until_it_is_typed(saved, expect):
    page = saved(mg.explain(graphs.expression()[0]))
    page.press("End", *["ArrowRight"] * 4, "q")
    assert "114" not in page.find(".step").text_content() + page.card("x").text_content()
    page.action("next").click()
    expect(page.position).to_have_text("backward, step 5 of 6")
    for wrong in ("", "110", "a lot"):
        page.find(".quiz input").fill(wrong)
        page.press("Enter")
        expect(page.find(".quiz")).to_contain_text("Not yet")
    page.find(".quiz input").fill("228/2")
    page.press("Enter")
    expect(page.find(".verdict")).to_contain_text("Right")
    assert page.gradient_on("x") == "114"
    page.press("ArrowRight")
    page.button("Show me").click()
    assert page.numbers('[data-role="total"] .single') == [228]


@pytest.mark.parametrize("show", ["draw", "explain"])
def test_a_graph_of_one_leaf(saved, show):
    page = saved(getattr(mg, show)(mg.Value(4.0, label="alone")))
    page.press("End", "ArrowDown", "q", "c")
    page.card("alone").click()
    assert page.numbers(".of-value .single") == [4]


def test_a_dashboard_says_that_its_graph_needs_pygraphviz(
    offline_page, tmp_path, expect, monkeypatch
):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    Task().run(3).save(tmp_path / "run.html")
    view = offline_page(tmp_path / "run.html").view()
    view.get_by_text("Graph", exact=True).click()
    expect(view).to_contain_text("Drawing a graph needs pygraphviz")


def answer(page, text):
    page.find(".quiz input").fill(text)
    page.press("Enter")


def test_the_quiz_shows_enough_digits_and_accepts_their_result(saved, expect):
    w, x = mg.Value(2.0), mg.Value(2.0)
    h = (w * x).tanh()
    page = saved(mg.explain(h * x))
    page.press("End", "ArrowRight", "ArrowRight", "q")
    expect(page.find(".numbers")).to_have_text("= 2 · (1 − 0.99933²) = ?")
    answer(page, "0.004")
    expect(page.find(".quiz")).to_contain_text("Not yet")
    answer(page, str(2 * (1 - 0.99933**2)))
    expect(page.find(".verdict")).to_contain_text("Right")

    for start in (mg.Value(9.906), mg.tensor([9.906, 1.0], requires_grad=True)):
        difference = start - 10
        page = saved(mg.explain(difference if isinstance(start, mg.Value) else difference.sum()))
        page.press("q")
        expect(page.find(".step")).to_contain_text("9.906 − 10 = ?")
        answer(page, "-0.094")
        expect(page.find(".verdict")).to_contain_text("Right")


@pytest.mark.parametrize("key", ["q", "Escape"])
def test_a_question_can_be_left_and_the_legend_does_not_answer_it(saved, expect, key):
    page = saved(mg.explain(graphs.expression()[0]))
    page.press("q")
    expect(page.find(".quiz input")).to_be_focused()
    assert not any(letter.isdigit() for letter in page.find(".legend").text_content())
    page.press(key)
    expect(page.find(".quiz")).to_have_count(0)
    page.press("End", "End")
    expect(page.find(".legend")).to_contain_text("114")


def test_an_input_says_truly_why_it_has_no_gradient(saved, expect):
    page = saved(mg.explain(graphs.expression()[0]))
    page.card("x").click()
    expect(page.find(".of-gradient")).to_contain_text("None has arrived yet")
    page = saved(mg.draw(graphs.small_layer()[0]))
    page.card("x").click()
    expect(page.find(".of-gradient")).to_contain_text("does not require grad")


def test_keys_work_after_a_click_on_the_inspector(saved, expect):
    page = saved(mg.draw(graphs.small_layer()[0]))
    page.card("z").click()
    page.find(".of-value td").first.click()
    page.press("Escape")
    expect(page.find(".inspector")).to_have_count(0)
    expect(page.find(".inspectable")).to_be_focused()


def test_check_it_on_a_tiny_value(saved, expect):
    p = mg.Value(1e-7)
    page = saved(mg.explain(-p.log() + p))
    page.card("p").click()
    page.press("c")
    expect(page.find(".verdict")).to_contain_text("They agree")
    assert page.numbers(".slope") == pytest.approx([-1e7], rel=1e-4)
