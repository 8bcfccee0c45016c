"""The tour, as a student meets it."""

import re

import pytest

from minigrad.cli.lab import TOUR
from minigrad.cli.lessons import shipped_lessons
from tests.support import needs

pytestmark = pytest.mark.browser

# The page itself looks, so that each sight of the curve and of the cell's prompt is of one moment.
COUNT_CURVES_WHILE_RUNNING = """async (panel) => {
  const prompt = panel.getRootNode().host.closest(".jp-Cell").querySelector(".jp-InputPrompt");
  const curves = new Set();
  while (panel.isConnected && prompt.textContent.includes("*") && curves.size < 3) {
    const curve = panel.querySelector("path.smooth")?.getAttribute("d");
    if (curve) curves.add(curve);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  return curves.size;
}"""


def test_the_loss_curve_moves_while_the_cell_is_still_running(notebook, expect):
    needs.full_data()
    tour = notebook(shipped_lessons() / TOUR).run_all(wait=False)
    assert tour.page.locator(".loss-panel").first.evaluate(COUNT_CURVES_WHILE_RUNNING) == 3
    tour.wait_until_done()

    expect(tour.page.locator(".mg")).to_have_count(6)
    expect(tour.view(0)).to_contain_text("prediction")
    expect(tour.view(2)).to_contain_text("Linear")
    expect(tour.view(3)).to_contain_text("Gradient flow")
    expect(tour.view(4)).to_contain_text("vanishing-gradient")
    verdict = tour.page.locator(".jp-OutputArea").get_by_text("% right. Some of").inner_text()
    assert float(re.match(r"[\d.]+", verdict)[0]) > 96
    assert tour.evaluate("len(train)") == 60_000

    reader = tour.view(5)
    expect(reader.locator(".bar[aria-current=true] .label")).to_have_text("7")
    pad = reader.locator(".pad canvas")
    pad.drag_to(pad, source_position={"x": 50, "y": 20}, target_position={"x": 40, "y": 130})
    expect(reader.locator(".bar[aria-current=true] .label")).to_have_text("1")
