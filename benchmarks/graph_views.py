"""How long the graph views take on graphs of 10,000 ops.

    python benchmarks/graph_views.py

The first picture is the time from the call to the drawn view: recording, folding, every box's
layout, the notebook output with its PNG, and Chromium's loading and drawing of the same page.
The imports, which are paid once, are listed apart. A step is a key press, up to the finished
layout of the page. Needs Playwright, and `chromium` on PATH.
"""

import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import minigrad as mg
from minigrad.views.graph.layout import lay_out

OPS = 10_000
FIRST_PICTURE_TARGET, STEP_TARGET = 2.0, 0.050  # seconds

PRESS = """(keys) => keys.map((key) => {
  const view = document.querySelector(".mg-host").shadowRoot.querySelector(".debugger");
  const start = performance.now();
  view.dispatchEvent(new KeyboardEvent("keydown", { key }));
  view.getBoundingClientRect();
  return (performance.now() - start) / 1000;
})"""
KEYS = ["ArrowRight", "End", *["ArrowRight"] * 3, *["ArrowLeft"] * 3, *["ArrowDown"] * 100]


def scalar_mlp():
    """micrograd's demo: a 2-16-16-1 network of Values, on 16 examples."""

    def neuron(weights, x):
        return sum((w * xi for w, xi in zip(weights[1:], x, strict=True)), weights[0]).tanh()

    layers = [
        [[mg.Value(random.uniform(-1, 1)) for _ in range(inputs + 1)] for _ in range(outputs)]
        for inputs, outputs in [(2, 16), (16, 16), (16, 1)]
    ]
    predictions = []
    for _ in range(16):
        x = [random.random(), random.random()]
        for layer in layers:
            x = [neuron(weights, x) for weights in layer]
        predictions += x
    return sum((prediction - 1) ** 2 for prediction in predictions)


def recurrent_loop():
    """A hand-written RNN on tensors, with five ops to a time step."""
    xs = mg.randn(OPS // 5, 4, 8)
    w_in, w_rec = ((mg.randn(8, 8) / 3).requires_grad_() for _ in range(2))
    bias, h = mg.zeros(8, requires_grad=True), mg.zeros(4, 8)
    for x in xs:
        h = mg.tanh(x @ w_in + h @ w_rec + bias)
    return h.sum()


def irregular():
    """Random ops on recent Values: nothing repeats, so no layout is shared."""
    values = [mg.Value(random.random()) for _ in range(4)]
    for _ in range(OPS):
        a, b = values[-1], random.choice(values[-4:])
        values.append(random.choice([a.tanh, a.sigmoid, lambda a=a, b=b: a * b + b])())
        if values[-1].id - values[0].id > OPS:
            break
    return values[-1]


def measure(browser, show, make_loss, file):
    loss = make_loss()
    loss.backward()
    lay_out.cache_clear()
    start = time.perf_counter()
    view = show(loss)
    output = view._repr_mimebundle_()
    python = time.perf_counter() - start

    file.write_text(f"<meta charset=utf-8>{output['text/html']}", encoding="utf-8")
    page = browser.new_page()
    start = time.perf_counter()
    page.goto(file.as_uri())
    page.locator(".card").first.wait_for()
    chromium = time.perf_counter() - start
    ops = page.locator(".hint").inner_text().split()[0]
    steps = page.evaluate(PRESS, KEYS) if show is mg.explain else []
    page.close()

    line = (
        f"{show.__name__:8}{make_loss.__name__:16}{ops:>7}{python:8.2f}{chromium:10.2f}"
        f"{python + chromium:9.2f}{len(output['text/html']) / 1e6:7.1f}"
    )
    if steps:
        line += f"{statistics.median(steps) * 1000:10.1f}{max(steps) * 1000:10.1f}"
    print(line)
    return python + chromium < FIRST_PICTURE_TARGET and max(steps, default=0) < STEP_TARGET


def main():
    random.seed(0)
    mg.manual_seed(0)
    start = time.perf_counter()
    mg.explain(mg.Value(1.0) * 2)._repr_mimebundle_()
    print(f"imports and first use: {time.perf_counter() - start:.2f} s\n")
    print(f"{'':24}{'ops':>7}{'Python':>8}{'Chromium':>10}{'first, s':>9}{'MB':>7}", end="")
    print(f"{'step, ms':>10}{'slowest':>10}")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        browser.new_page().set_content("Fonts are loaded once.")
        met = [
            measure(browser, show, make_loss, Path(folder) / "view.html")
            for show in (mg.draw, mg.explain)
            for make_loss in (scalar_mlp, recurrent_loop, irregular)
        ]
    print("\ntargets (first picture under 2 s, step under 50 ms):", "met" if all(met) else "MISSED")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
