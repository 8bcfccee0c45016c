"""Take the README's pictures in JupyterLab: `python -m scripts.make_pictures`.

The dashboard is that of the README's own example, paused. It needs Chromium, the dev extra and
the full MNIST, and downloads ResNet-18.
"""

import io
import re
import tempfile
from contextlib import closing
from pathlib import Path

from PIL import Image, ImageOps
from playwright.sync_api import sync_playwright

from tests.support import needs
from tests.support.browser import Lab, Notebook

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "docs" / "pictures"
NEURON = """
import minigrad as mg

mg.manual_seed(0)
x, w, b = mg.Value(2.0), mg.Value(0.5), mg.Value(-0.25)
z = w * x + b
y = z.tanh()
loss = y * y
mg.explain(loss)
"""
RESNET = """
import minigrad as mg

weights = mg.models.ResNet18_Weights.DEFAULT
model, cat = mg.models.resnet18(weights, progress=False), mg.datasets.sample_photo("cat")
mg.explore(model, cat, labels=weights.meta["categories"], prepare=weights.transforms())
"""
CHANNEL, CELL = 10, {"x": 62, "y": 92}  # an edge detector, at the eye
STEPS_TO_TANH = 8
PAUSE_AFTER = re.compile(r"step\s*([2-9]\d\d|\d,\d{3})")


def save(view, name):
    picture = Image.open(io.BytesIO(view.screenshot())).convert("RGB")
    picture = ImageOps.expand(picture, border=18, fill="white")
    small = picture.quantize(255, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    small.save(FOLDER / name, optimize=True)


def take_pictures(notebook):
    notebook.run_all(wait=False)
    debugger, dashboard = notebook.view(0), notebook.view(1)
    dashboard.filter(has_text=PAUSE_AFTER).get_by_role("button", name="Pause").click()
    dashboard.get_by_role("button", name="Resume").blur()
    notebook.page.mouse.move(0, 0)
    notebook.page.wait_for_timeout(1000)  # for the panels to reach the paused step
    save(dashboard, "dashboard.png")
    dashboard.get_by_role("button", name="Stop").click()

    position = debugger.get_by_role("slider").first
    for _ in range(STEPS_TO_TANH):
        position.press("ArrowRight")
    position.blur()
    notebook.page.wait_for_timeout(1000)  # for the edge to light up
    save(debugger, "debugger.png")


def take_exploration(notebook):
    view = notebook.run_all().view()
    view.locator(".tile").nth(CHANNEL).click()
    view.locator(".large").click(position=CELL)
    view.locator(".large").blur()
    notebook.page.wait_for_timeout(1000)  # for the kernel's numbers
    save(view, "explore.png")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Lab(Path(folder))) as lab,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=needs.chromium())
        size = {"width": 980, "height": 2200, "device_scale_factor": 1.5}
        with closing(Notebook(browser, lab, lab.write(NEURON, example), **size)) as notebook:
            take_pictures(notebook)
        size["width"] = 1280
        with closing(Notebook(browser, lab, lab.write(RESNET), **size)) as notebook:
            take_exploration(notebook)
