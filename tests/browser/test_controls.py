"""The dashboard's controls tell the truth: in a slow step, after a reload, and with no kernel."""

import pytest

from tests.browser.test_watch import ENDLESS, SETUP, button, steps_shown

pytestmark = pytest.mark.browser

SLOW = """
def wait_for(flag):
    while not pathlib.Path({folder!r}, flag).exists():
        time.sleep(0.02)

with mg.watch([w], optimizer) as run:
    step()
    for flag in ("second", "third"):
        wait_for(flag)
        step()
"""
RACE = "mg.landscape(lambda a, b: a * a + b * b, mg.optim.Adam, (1, 1), steps=3)"


def test_a_click_shows_at_once_in_a_slow_step_and_release_gives_the_rate_back(
    notebook, expect, tmp_path
):
    nb = notebook(SETUP, SLOW.format(folder=str(tmp_path))).run_all(wait=False)
    view = nb.view()
    status, rate = view.locator(".status"), view.locator(".rate-value")
    expect(view.locator(".figure.steps b")).to_have_text("1")
    view.get_by_label("Learning rate").first.fill("0")
    button(view, "Pause").click()
    expect(status).to_have_text("pausing")
    button(view, "Resume").click()
    expect(status).to_have_text("running")
    button(view, "Pause").click()
    expect(button(view, "Release")).to_be_visible()
    (tmp_path / "second").touch()
    expect(status).to_have_text("paused")
    expect(rate).to_have_text("1")

    button(view, "Release").click()
    expect(rate).to_have_text("0.001")
    button(view, "Step").click()
    expect(status).to_have_text("pausing")
    button(view, "Stop").click()
    expect(status).to_have_text("stopping")
    (tmp_path / "third").touch()
    nb.wait_until_done()
    assert nb.evaluate("[run.history['lr'], w.item()]") == [[0.001, 1, 0.001], pytest.approx(1.002)]


def test_the_dashboard_comes_back_after_a_reload_saved_or_not(notebook, expect):
    nb = notebook(SETUP, ENDLESS).run_all(wait=False)
    expect(nb.view().locator(".flow-row")).to_have_count(1)
    nb.reload()  # running, and with no output in the file
    view = nb.output(1).locator(".mg")
    button(view, "Pause").click()
    expect(view.locator(".status")).to_have_text("paused")
    paused_at = steps_shown(view)

    nb.save()
    nb.reload()
    expect(view.locator(".status")).to_have_text("paused")
    button(view, "Step").click()
    expect(view.locator(".figure.steps b")).to_have_text(f"{paused_at + 1:,}")
    button(view, "Stop").click()
    expect(view.locator(".status")).to_have_text("stopped")
    assert nb.evaluate("run.steps") == steps_shown(view) == paused_at + 1

    expect(nb.output(1).locator(".jp-RenderedHTML .mg")).to_be_visible()
    (output,) = nb.save()["cells"][1]["outputs"]
    assert set(output["data"]) == {"text/html", "image/png", "text/plain"}


def test_views_say_that_their_kernel_is_gone(notebook, expect):
    # A restart begins with an interrupt, on which the run might still end in good order.
    deaf = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"
    nb = notebook(SETUP, RACE, f"{deaf}\n{ENDLESS}").run_all(wait=False)
    race, view = nb.view(0), nb.view(1)
    expect(view.locator(".flow-row")).to_have_count(1)
    nb.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(view.locator(".status")).to_have_text("disconnected")
    expect(view).to_contain_text("restarted or shut down")
    expect(button(view, "Pause")).to_be_hidden()
    race.get_by_label("Adam lr").fill("-1")
    expect(race.get_by_role("alert")).to_contain_text("Run the cell again")
