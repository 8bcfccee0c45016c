"""How long `explore`, `draw` and `explain` take on real models, and how much memory.

    python benchmarks/explore.py

Each row runs in a new process, after its model is loaded. The time is from the call to the finished
notebook output, with the view's imports. Chromium then loads and draws that output.
Memory is the process's peak, beside its peak after one backward pass. It downloads the weights, and
needs Playwright and `chromium` on PATH.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import peak_megabytes

import minigrad as mg
from minigrad import nn

EXPLORE_TARGETS = {"cnn": 1, "resnet18": 3, "distilgpt2": 5}  # seconds
GRAPH_TARGET, MEMORY_TARGET, PAGE_TARGET = 5, 2, 10  # seconds, times, MB
TEXT = "The cat sat on the mat because it was tired, and the dog sat on"  # 16 tokens


def cnn():
    """The network of lesson 8."""
    stages = [
        nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU(), nn.MaxPool2d(2))
        for a, b in [(1, 16), (16, 32)]
    ]
    head = [nn.Flatten(), nn.Linear(1568, 128), nn.ReLU(), nn.Dropout(0.25), nn.Linear(128, 10)]
    return nn.Sequential(*stages, *head), mg.rand(1, 1, 28, 28), {}


def resnet18():
    weights = mg.models.ResNet18_Weights.DEFAULT
    x = weights.transforms()(mg.datasets.sample_photo("cat"))[None]
    return mg.models.resnet18(weights).eval(), x, {"labels": weights.meta["categories"]}


def distilgpt2():
    tokenizer = mg.models.Tokenizer.from_pretrained("distilgpt2")
    model = mg.models.GPT2.from_pretrained("distilgpt2")
    return model, mg.tensor([tokenizer.encode(TEXT)]), {"tokens": tokenizer}


def work(view, name, file):
    import IPython  # noqa: F401  A notebook has this loaded.

    model, x, options = globals()[name]()
    if sys.platform == "linux":  # forget the peak of loading
        Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")
    if view != "explore":
        scores = model(x).flatten(0, -2)
        loss = nn.functional.cross_entropy(scores, mg.zeros(len(scores)).long())
        loss.backward()
    before, start, cpu = peak_megabytes(), time.perf_counter(), time.process_time()
    shown = mg.explore(model, x, **options) if view == "explore" else getattr(mg, view)(loss)
    html = shown._repr_mimebundle_()["text/html"]
    times = time.perf_counter() - start, time.process_time() - cpu
    Path(file).write_text(f"<meta charset=utf-8>{html}", encoding="utf-8")
    print(json.dumps([*times, before, peak_megabytes()]))


def measure(browser, view, name, file):
    command = [sys.executable, __file__, view, name, str(file)]
    seconds, cpu, before, after = json.loads(subprocess.check_output(command))
    page, start = browser.new_page(), time.perf_counter()
    page.goto(file.as_uri())
    page.locator(".card").first.wait_for()
    chromium, size = time.perf_counter() - start, file.stat().st_size / 1e6
    page.close()
    print(
        f"{view:9}{name:12}{seconds:8.2f}{cpu:8.2f}{chromium:10.2f}{size:7.1f}"
        f"{before:9.0f}{after:8.0f}",
        flush=True,
    )
    if view == "explore":
        return seconds + chromium <= EXPLORE_TARGETS[name] and size < PAGE_TARGET
    return seconds + chromium <= GRAPH_TARGET and not after > MEMORY_TARGET * before


def main():
    from playwright.sync_api import sync_playwright

    rows = [("explore", name) for name in EXPLORE_TARGETS]
    rows += [(view, name) for view in ("draw", "explain") for name in ("resnet18", "distilgpt2")]
    print(f"{'':21}{'Python':>8}{'its CPU':>8}{'Chromium':>10}{'MB':>7}{'peak MB':>9}{'then':>8}")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        browser.new_page().set_content("Fonts are loaded once.")
        missed = [row for row in rows if not measure(browser, *row, Path(folder) / "view.html")]
    print("\ntargets:", f"MISSED by {missed}" if missed else "met")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(work(*sys.argv[1:]) if sys.argv[1:] else main())
