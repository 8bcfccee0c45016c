"""The dashboard in real JupyterLab, and as an offline page."""

import math
import re
from functools import partial

import pytest

import minigrad as mg
from minigrad import nn
from tests.support.watched import Task, cnn, host, lstm, rms, run_with_two_rates

pytestmark = pytest.mark.browser

# The loss is -w, so every step of SGD adds exactly the rate to w.
SETUP = """
import pathlib, time
import minigrad as mg

w = mg.zeros(1, dtype=mg.float64, requires_grad=True)
optimizer = mg.optim.SGD([w], lr=0.001)

def step():
    optimizer.zero_grad()
    (-w).sum().backward()
    optimizer.step()
"""
ENDLESS = """
with mg.watch([w], optimizer) as run:
    while True:
        step()
        time.sleep(0.005)
"""


def steps_shown(view):
    return int(view.locator(".figure.steps b").inner_text().replace(",", ""))


def button(view, name):
    return view.get_by_role("button", name=name, exact=True)


def test_steering_a_running_cell_and_reopening_it(notebook, expect):
    nb = notebook(SETUP, ENDLESS, "print('after', run.status)").run_all(wait=False)
    view = nb.view()
    status, steps = view.locator(".status"), view.locator(".figure.steps b")
    expect(view.locator(".flow-row")).to_have_count(1)
    curve = view.locator(".smooth").first
    expect(curve).not_to_have_attribute("d", curve.get_attribute("d"))
    expect(steps).to_have_text(re.compile(r"\d\d\d"))

    button(view, "Pause").click()
    expect(status).to_have_text("paused")
    paused_at = steps_shown(view)
    view.get_by_label("Learning rate").first.fill("0")  # the slider is logarithmic
    expect(button(view, "Release")).to_be_visible()
    view.get_by_role("tab", name="Optimizer").click()
    other_weight = view.get_by_label("Index of another weight")
    other_weight.fill("5")
    other_weight.press("Enter")
    expect(view.get_by_role("alert")).to_contain_text("has no element [5]")
    button(view, "Step").click()
    expect(steps).to_have_text(f"{paused_at + 1:,}")
    expect(view.locator('.event[data-kind="rate"]')).to_contain_text("rate 1")
    expect(view.locator(".taken .result")).to_have_text("Δ 1")

    view.get_by_role("slider", name="Time cursor").press("Home")
    expect(view.locator(".sampled")).to_have_text("at step 1")
    expect(view.locator(".taken .result")).to_have_text("Δ 0.001")
    button(view, "Latest").click()
    button(view, "Resume").click()
    expect(steps).not_to_have_text(f"{paused_at + 1:,}")
    assert nb.is_busy() and nb.output(2).inner_text() == ""
    button(view, "Stop").click()

    nb.wait_until_done()
    expect(nb.output(2)).to_have_text("after stopped")
    total, moved = nb.evaluate("[run.steps, w.item()]")
    assert moved == pytest.approx(0.001 * paused_at + (total - paused_at))
    expect(status).to_have_text("stopped")
    expect(view.get_by_role("tab", name="Optimizer")).to_have_attribute("aria-selected", "true")

    (output,) = nb.save()["cells"][1]["outputs"]
    assert set(output["data"]) == {"text/html", "image/png", "text/plain"}
    nb.reopen()
    expect(nb.output(1).locator(".flow-row, img").first).to_be_visible()
    assert "model not found" not in nb.page.inner_text("body")


IN_A_LAYOUT = """
import ipywidgets
run = mg.watch([w], optimizer, show=False)
display(ipywidgets.VBox([ipywidgets.Label("mine"), run.widget]))
with run:
    while True:
        step()
"""


def test_interrupting_a_paused_run_in_a_layout_keeps_it(notebook, expect):
    nb = notebook(SETUP, IN_A_LAYOUT).run_all(wait=False)
    button(nb.view(), "Pause").click()
    expect(nb.view().locator(".status")).to_have_text("paused")
    nb.command("notebook:interrupt-kernel")
    expect(nb.view().locator(".status")).to_have_text("interrupted")
    expect(nb.output(1)).to_contain_text("KeyboardInterrupt")
    assert nb.evaluate("len(run.history['loss'])") == steps_shown(nb.view()) > 0


BURST = """
from minigrad_widgets import busy_kernel
busy_kernel._usual_receiver = lambda kernel: None  # a kernel of some other make

with mg.watch([w], optimizer) as run:
    for _ in range(3000):
        step()
    run.log(score=float("nan"))
    while not pathlib.Path({flag!r}).exists():
        time.sleep(0.05)
"""


def test_a_burst_of_steps_arrives_whole_even_without_controls(notebook, expect, tmp_path):
    nb = notebook(SETUP, BURST.format(flag=str(tmp_path / "go"))).run_all(wait=False)
    view = nb.view()
    expect(view.locator(".figure.steps b")).to_have_text("3,000")
    expect(view.locator(".not-finite")).to_have_count(1)
    expect(button(view, "Pause")).to_be_disabled()
    expect(view).to_contain_text("cannot hear controls")
    view.get_by_role("slider", name="Time cursor").press("Home")
    expect(view.locator(".loss-panel .readout").first).to_have_text("at step 1loss: 0")
    assert nb.is_busy()
    (tmp_path / "go").touch()
    nb.wait_until_done()


AGAIN = """
import gc, threading, weakref
from IPython.display import clear_output
from ipywidgets.widgets import widget

records = []
for _ in range(5):
    clear_output()
    with mg.watch([w], optimizer) as run:
        step()
    records.append(weakref.ref(run.record))
gc.collect()
left = {
    "records": sum(record() is not None for record in records),
    "widgets": len(widget._instances),
    "observers": len(mg.runtime.observers.state.observers),
    "threads": sum(thread.name == "minigrad" for thread in threading.enumerate()),
}
"""

OTHER_VIEWS = """
x, y = mg.tensor([[-1.0, 0.0], [1.0, 0.0]]), mg.tensor([0, 1])
with mg.decision_boundary(lambda points: points[:, 0] * (w.item() - 0.3), x, y):
    while not pathlib.Path({flag!r}).exists():
        step()
        time.sleep(0.005)
"""
RACE = """
def bowl(x, y):
    if x > 1000:
        raise ValueError("off the map")
    return x**2 + y**2

race = mg.landscape(bowl, [lambda p: mg.optim.SGD(p, lr=0.01)], start=(4, 0), steps=3)
race
"""


def test_old_runs_are_freed(notebook):
    nb = notebook(SETUP, AGAIN).run_all()
    assert nb.evaluate("left") == {"records": 1, "widgets": 0, "observers": 0, "threads": 0}


def test_the_boundary_is_live_and_the_race_has_sliders(notebook, expect, tmp_path):
    nb = notebook(SETUP, OTHER_VIEWS.format(flag=str(tmp_path / "go")), RACE).run_all(wait=False)
    boundary = nb.view()
    expect(boundary.locator(".readout").first).to_contain_text("100% right")
    assert nb.is_busy()
    (tmp_path / "go").touch()
    nb.wait_until_done()
    boundary.get_by_label("Frame").fill("0")
    expect(boundary.locator(".readout").first).to_have_text("step 0 · 0% right")

    race = nb.view(1)
    race.get_by_label("SGD lr").fill("-1")
    expect(race.locator(".keys")).to_have_text("SGD: 4.19")  # (4 * 0.8**3) ** 2
    race.get_by_label("SGD lr").fill("1")
    expect(race.get_by_role("alert")).to_have_text("ValueError: off the map")
    nb.reopen()
    expect(nb.output(2).locator(".path, img").first).to_be_attached()


@pytest.mark.parametrize("rate", [2, 0.49], ids=["runaway", "winner"])
def test_a_height_beyond_the_chart_is_not_drawn_along_its_edge(
    rate, offline_page, expect, tmp_path
):
    descent = partial(mg.optim.SGD, lr=rate)
    race = mg.landscape(lambda a, b: a * a + b * b, descent, (4, 0), steps=20)
    race.save(tmp_path / "race.html")
    chart = offline_page(tmp_path / "race.html").view().locator(".chart", has_text="Height")
    line = chart.locator("path.line").bounding_box()
    assert line["width"] < 0.3 * chart.bounding_box()["width"] and line["height"] > 150
    expect(chart.locator(".dot")).to_have_count(0)


def test_clicking_a_spike_shows_that_step_in_every_panel(offline_page, expect, tmp_path):
    task = Task(cnn, lr=1e-4)
    with task.watch(every=50) as run:
        for step in range(1, 301):
            task.step(scale=30 if step == 203 else 1)
    run.save(tmp_path / "run.html")
    view = offline_page(tmp_path / "run.html").view()
    chart = view.get_by_role("slider", name="Time cursor")
    plot_width = chart.bounding_box()["width"] - 52 - 14
    chart.click(position={"x": 52 + plot_width * 201.4 / 300, "y": 60})  # nearer to sample 200

    sample = run.record.sample_near(203)
    expect(view.locator(".sampled")).to_have_text("at step 203")
    shown = float(view.locator(".flow-row text.muted").first.text_content())
    assert shown == pytest.approx(sample.sizes["0.weight"].gradient, rel=0.01)
    view.get_by_role("tab", name="Layers").click()
    expect(view.locator(".tiles canvas")).to_have_count(8)
    expect(view.locator(".pictures .readout").first).to_have_text("at step 203")
    view.get_by_role("tab", name="Optimizer").click()
    shown = view.locator(".given b.gradient").inner_text().replace("−", "-")
    assert float(shown) == pytest.approx(sample.updates["0.weight"].weights[0].gradient, rel=1e-3)
    view.get_by_role("tab", name="Graph").click()
    expect(view.locator('.link[data-flow="some"]').first).to_be_attached()
    expect(view.locator(".card .gradient").nth(-2)).to_contain_text("30")


def test_the_last_step_and_what_is_shown_first(offline_page, expect, tmp_path):
    task = Task()
    task.model[0].requires_grad_(False)
    with task.watch(every=10) as run:
        for step in range(1, 34):
            if step == 2:  # the first weight that is followed in this layer dies
                row, column = run.record.samples[0].updates["3.weight"].weights[0].index
                mask = mg.ones(6, 8)
                mask[row, column] = 0
                task.model[3].weight.register_hook(mask.mul)
            task.step()
    run.save(tmp_path / "run.html")
    view = offline_page(tmp_path / "run.html").view()
    gradient = host(task.model[3].weight.grad)

    expect(view.locator(".sampled")).to_have_text("at step 33")
    shown = float(view.locator(".flow-row text.muted").nth(2).text_content())
    assert shown == pytest.approx(rms(gradient), rel=0.01)
    expect(view.locator("figure", has_text="Update ÷ weight")).to_contain_text("(step 30)")
    view.get_by_role("tab", name="Layers").click()
    expect(view.get_by_label("Layer", exact=False).first).to_have_value("3")
    expect(view.locator(".distribution figcaption:visible")).to_have_text(
        ["Activations (step 30)", "Weights", "Gradients"]
    )
    view.get_by_role("tab", name="Optimizer").click()
    expect(view.locator(".optimizer .note")).to_contain_text("at step 30")
    parameter, weight = (each.input_value() for each in view.locator(".optimizer select").all())
    index = tuple(map(int, weight.split(",")))
    assert parameter == "3.weight" and gradient[index] != 0
    shown = view.locator(".optimizer .readout").nth(1).inner_text().replace("−", "-")
    assert float(shown) == pytest.approx(gradient[index], rel=0.01)


def test_odd_names_and_numbers_are_shown_as_they_are(offline_page, expect, tmp_path):
    name = "</script><img src=x onerror=alert(1)> {a|b} ∂L/∂w \\"

    def make():
        model, x = lstm()
        wrapper = nn.Sequential()
        wrapper.add_module(name, model)
        return wrapper, x

    task = Task(make)
    with task.watch(name=name) as run:
        for scale in (1, 0, 1e30, math.inf, 1):
            task.step(scale)
            run.log(**{name: scale, "NaN": 1, "constructor": 1e308})
    run.save(tmp_path / "run.html")
    mg.compare(run, Task().run(0)).save(tmp_path / "runs.html")

    view = offline_page(tmp_path / "run.html", width=700).view()
    expect(view.locator(".figure.loss")).to_have_text("loss NaN")
    expect(view.locator(".title", has_text=name).first).to_be_visible()
    expect(view.locator(".through-time")).to_have_count(1)
    for tab in ("Layers", "Optimizer", "Graph", "Gradient flow"):
        view.get_by_role("tab", name=tab).click()
        for step, key in enumerate(["Home", *["ArrowRight"] * 4], start=1):
            view.get_by_role("slider", name="Time cursor").press(key)
            expect(view.locator(".sampled")).to_have_text(f"at step {step}")
        expect(view.get_by_role("tabpanel")).to_contain_text("NaN")
        assert view.evaluate("root => root.scrollWidth <= root.clientWidth")
    expect(view.locator("img")).to_have_count(0)

    runs = offline_page(tmp_path / "runs.html").view()
    expect(runs.locator(".runs .key")).to_have_text([name, "Adam, lr 0.01"])


def test_the_rate_of_a_second_group_is_not_smoothed(offline_page, expect, tmp_path):
    run = run_with_two_rates()
    for name, view in {"run.html": run, "runs.html": mg.compare(run)}.items():
        view.save(tmp_path / name)
        chart = offline_page(tmp_path / name).view().locator("figure.chart", has_text="lr[1]")
        expect(chart.locator("path.line")).to_have_count(1)  # a smoothed curve has a raw twin
