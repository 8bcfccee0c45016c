"""What is drawn and written about a run of 20,000 steps, against the run's own history."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

pytestmark = pytest.mark.browser

# As with small batches, most losses are far below their mean and a few are far above it.
SETUP = """
import json, pathlib, time
import numpy as np
import minigrad as mg

folder = pathlib.Path({folder!r})

def train(run, steps):
    noise = np.random.default_rng(0).exponential(size=steps) ** 2 + 0.01
    for step in range(1, steps + 1):
        optimizer.zero_grad()
        (w * float(noise[step - 1] / (1 + step / 500))).backward()
        optimizer.step()
        if step % 1875 == 0:
            run.log(val_loss=100 / step)

w = mg.tensor(1.0, requires_grad=True)
optimizer = mg.optim.SGD([w], lr=1e-6)
"""
LONG = """
with mg.watch([w], optimizer, name="the long one") as run:
    train(run, 20_000)
    (folder / "history.json").write_text(json.dumps(run.history))
    while not (folder / "go").exists():
        time.sleep(0.05)
run.save(folder / "run.json")
"""
COMPARED = """
w.data = mg.tensor(1.0)
with mg.watch([w], optimizer, show=False) as short:
    train(short, 5000)
mg.compare(long=run, short=short)
"""

AXES = """(plot) => {
  const read = (text) => Number(text.textContent.replaceAll(",", "").replace("−", "-"));
  const ticks = (selector, place) => [...plot.querySelectorAll(selector)].map(place);
  return [
    ticks("text.tick.middle", (text) => [Number(text.getAttribute("x")), read(text)]),
    ticks("line.grid", (line) => [Number(line.getAttribute("y1")), read(line.nextSibling)]),
  ];
}"""
WALK = """async (view, selector) => {
  const plot = view.querySelector("[role=slider]");
  const seen = [];
  for (let key = "Home"; ; key = "ArrowRight") {
    plot.dispatchEvent(new KeyboardEvent("keydown", { key }));
    await new Promise(requestAnimationFrame);
    const texts = [...view.querySelectorAll(selector)].map((each) => each.textContent);
    if (String(texts) === String(seen.at(-1))) return seen;
    seen.push(texts);
  }
}"""


def number(text):
    return float(text.replace(",", "").replace("−", "-"))


def drawn_average(view, index=0):
    """The steps and values of a strong line, read off the axes as a student would."""
    plot = view.get_by_role("slider", name="Time cursor")
    x_ticks, y_ticks = map(np.array, plot.evaluate(AXES))
    path = plot.locator("path.smooth").nth(index).get_attribute("d")
    x, y = np.array(re.findall(r"[ML]([\d.]+),([\d.]+)", path), dtype=float).T
    to_step = np.polyfit(*x_ticks.T, 1)
    to_log = np.polyfit(y_ticks[:, 0], np.log(y_ticks[:, 1]), 1)
    return np.polyval(to_step, x), np.exp(np.polyval(to_log, y))


def check_average(view, losses, index=0):
    steps, values = drawn_average(view, index)
    assert steps[-1] > 0.98 * len(losses)
    late = (steps > 2000) & (steps < 0.97 * len(losses))
    truth = [losses[int(0.978 * step) : int(1.022 * step)].mean() for step in steps[late]]
    ratios = values[late] / truth
    assert len(ratios) > 50 and np.median(np.abs(ratios - 1)) < 0.03
    assert ratios.mean() == pytest.approx(1, abs=0.015)


def check_logged(text, step):
    """`val_loss` is logged at every 1,875th step, and says so wherever else the cursor is."""
    logged_at = step - step % 1875
    if logged_at:
        value, _, remark = text.partition(" ")
        assert number(value) == pytest.approx(100 / logged_at, rel=5e-3)
        assert remark == ("" if logged_at == step else f"(step {logged_at:,})")


def check_dashboard(view, losses):
    check_average(view, losses)
    readouts = view.evaluate(WALK, ".loss-panel > .chart .readout")
    assert len(readouts) > 25
    for (text,) in readouts:
        step, loss, logged = re.fullmatch(r"at step (.*?)loss: (.*)val_loss:? ?(.*)", text).groups()
        step = int(number(step))
        assert number(loss) == pytest.approx(losses[step - 1], rel=5e-3), text
        check_logged(logged, step)
    assert step == len(losses)


def test_a_long_run_live_finished_compared_and_replayed(notebook, offline_page, expect, tmp_path):
    nb = notebook(SETUP.format(folder=str(tmp_path)), LONG, COMPARED).run_all(wait=False)
    view = nb.view()
    expect(view.locator(".figure.steps b")).to_have_text("20,000", timeout=120_000)
    expect(view.locator(".status")).to_have_text("running")
    losses = np.array(json.loads((tmp_path / "history.json").read_text())["loss"])
    assert len(losses) == 20_000
    check_dashboard(view, losses)
    _, live = drawn_average(view)

    (tmp_path / "go").touch()
    nb.wait_until_done()
    expect(view.locator(".status")).to_have_text("finished")
    expect(view.locator(".sampled")).to_have_text("at step 20,000")
    assert drawn_average(view)[1][-1] == pytest.approx(live[-1])
    check_dashboard(view, losses)

    runs = nb.view(1)
    expect(runs.locator(".runs tr")).to_have_count(3)
    check_average(runs, losses)
    check_average(runs, losses[:5000], index=1)
    long, short = (np.transpose(drawn_average(runs, i)) for i in (0, 1))
    np.testing.assert_array_equal(long[long[:, 0] < 4800], short[short[:, 0] < 4800])
    names = runs.locator('.runs th[scope="col"]').all_inner_texts()[1:]
    stops = runs.evaluate(WALK, ".runs td")
    assert len(stops) > 75
    for cells in stops:
        for row in (cells[: len(names)], cells[len(names) :]):
            shown = dict(zip(names, row, strict=True))
            step = int(number(shown["step"]))
            assert number(shown["loss"]) == pytest.approx(losses[step - 1], rel=5e-3), shown
            check_logged(shown["val_loss"], step)
    assert (stops[-1][0], stops[-1][len(names)]) == ("20,000", "5,000")

    replay = ["replay", tmp_path / "run.json", "-o", tmp_path / "run.html", "--no-browser"]
    subprocess.run([sys.executable, "-m", "minigrad", *replay], check=True)
    page = offline_page(tmp_path / "run.html").view()
    expect(page.get_by_role("heading")).to_have_text("the long one")
    check_dashboard(page, losses)
