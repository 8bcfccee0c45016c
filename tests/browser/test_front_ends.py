"""Views outside JupyterLab in Chromium: a smoke test for each other front end."""

import json
from contextlib import closing
from functools import partial

import pytest

import minigrad as mg
from tests.browser.test_watch import ENDLESS, SETUP, button, steps_shown
from tests.support import needs
from tests.support.browser import KERNEL_IS_READY, Tab
from tests.support.front_ends import Frames, Notebook7, Notebook7Server, VSCode
from tests.support.watched import Task
from tests.views.test_busy_kernel import client  # noqa: F401

pytestmark = pytest.mark.browser

GRAPH = "mg.draw(w * 3)"
RACE = (
    "mg.landscape(lambda a, b: a * a + b * b, lambda p: mg.optim.SGD(p, lr=0.01), (4, 0), steps=3)"
)
CELLS = SETUP, GRAPH, RACE, ENDLESS
AT_RATE_01 = "4.19"  # (4 * 0.8**3) ** 2


def race():
    descent = partial(mg.optim.SGD, lr=0.1)
    return mg.landscape(lambda a, b: a * a + b * b, descent, (4, 0), steps=3)


def scrub(view, expect):
    """A race that is alive shows the height at the step that is chosen."""
    expect(view.locator(".keys b")).to_have_text(AT_RATE_01)
    view.get_by_label("Step", exact=True).fill("0")
    expect(view.locator(".keys b")).to_have_text("16")


def test_jupyter_notebook_7(browser, expect, tmp_path):
    needs.module("notebook")
    with (
        closing(Notebook7Server(tmp_path)) as server,
        closing(Notebook7(browser, server, server.write(*CELLS))) as nb,
    ):
        assert nb.page.evaluate("jupyterapp.name") == "Jupyter Notebook"
        nb.errors.clear()  # it logs one of its own as it starts
        nb.run_all(wait=False)
        expect(nb.view(0).locator(".card").first).to_be_visible()
        dashboard = nb.view(2)
        button(dashboard, "Pause").click()
        expect(dashboard.locator(".status")).to_have_text("paused")
        paused_at = steps_shown(dashboard)
        button(dashboard, "Stop").click()
        nb.wait_until_done()
        assert nb.evaluate("run.steps") == paused_at
        nb.view(1).get_by_label("SGD lr").fill("-1")
        expect(nb.view(1).locator(".keys b")).to_have_text(AT_RATE_01)


def test_firefox(lab, tmp_path):
    from tests.support.firefox import Firefox

    path = lab.write(*CELLS)
    with closing(Firefox(needs.program("firefox-esr", "firefox"), tmp_path)) as firefox:
        firefox.goto(f"{lab.url}lab/workspaces/firefox/tree/{path.name}?token={lab.token}")
        firefox.wait_for(f"({KERNEL_IS_READY})()")
        firefox.evaluate('void jupyterapp.commands.execute("notebook:run-all-cells")')
        firefox.wait_for_text(".card", "w")
        firefox.wait_for("findAll('.flow-row').length")
        firefox.click("button", "Pause")
        firefox.wait_for_text(".status", "paused")
        firefox.click("button", "Stop")
        firefox.wait_for_text(".status", "stopped")
        firefox.click('[aria-label="SGD lr"]', across=0.01)  # so slow that it stays at the start
        firefox.wait_for_text(".keys b", "16")
    lab.end_sessions(path.name)


def test_vs_code_shows_saved_views(browser, expect, tmp_path):
    views = [race(), Task().run(5)]
    outputs = [
        {"output_type": "display_data", "metadata": {}, "data": view._repr_mimebundle_()}
        for view in views
    ]
    cell = {"cell_type": "code", "metadata": {}, "source": "", "execution_count": 1}
    saved = {"cells": [cell | {"outputs": outputs}], "metadata": {}}
    path = tmp_path / "saved.ipynb"
    path.write_text(json.dumps(saved | {"nbformat": 4, "nbformat_minor": 4}))
    with closing(VSCode(browser, needs.program("code-server"), path)) as code:
        code.open()
        scrub(code.view_with(".race"), expect)
        dashboard = code.view_with(".status")
        dashboard.get_by_role("slider", name="Time cursor").press("Home")
        expect(dashboard.locator(".sampled")).to_have_text("at step 1")


AS_COLAB = """
import sys, types
colab = sys.modules["google.colab"] = sys.modules["google"] = types.ModuleType("google.colab")
colab.output = sys.modules["google.colab.output"] = types.ModuleType("google.colab.output")
colab.output.enable_custom_widget_manager = lambda: None
colab.output._widgets = types.SimpleNamespace(_installed_url="the manager of custom widgets")
"""


def test_each_output_in_a_frame_of_its_own_as_in_colab(browser, client):  # noqa: F811
    for cell in (AS_COLAB, *CELLS):
        client.execute(cell)
    with closing(Frames(browser, client, height=2400)) as frames:
        frames.wait_for(0, ".card", "w")
        frames.wait_for(2, ".status", "running")
        button(frames.view(2), "Pause").click()
        frames.wait_for(2, ".status", "paused")
        button(frames.view(2), "Stop").click()
        frames.wait_for(2, ".status", "stopped")
        frames.view(1).get_by_label("SGD lr").fill("-1")
        frames.wait_for(1, ".keys b", AT_RATE_01)


def test_an_output_that_is_on_the_page_twice_runs_twice(offline_page, expect, tmp_path):
    html = race()._repr_mimebundle_()["text/html"]
    (tmp_path / "twice.html").write_text(f'<meta charset="utf-8">{html}{html}', encoding="utf-8")
    page = offline_page(tmp_path / "twice.html")
    for index in range(2):
        scrub(page.view(index), expect)


def test_a_saved_page_is_a_picture_until_lab_trusts_it(browser, lab, expect):
    race().save(lab.root / "race.html")
    with closing(Tab(browser)) as tab:
        tab.page.goto(f"{lab.url}lab/workspaces/page/tree/race.html?token={lab.token}")
        page = tab.page.frame_locator(".jp-HTMLViewer iframe")
        page.locator("img").wait_for()
        assert page.locator("img").evaluate("image => image.naturalWidth") > 500
        expect(page.locator("noscript b")).to_be_visible()
        trust = page.locator("noscript b").text_content()
        tab.page.get_by_role("button", name=trust).click()
        scrub(page.locator(".mg"), expect)
        tab.errors[:] = [error for error in tab.errors if "Blocked script" not in error]
