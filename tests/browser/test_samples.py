"""Logged images and text, and a GAN's two losses, on an offline page."""

import numpy as np
import pytest

import minigrad as mg
from tests.recording.training.test_turns import Gan

pytestmark = pytest.mark.browser

FIRST_SHADE = "canvas => canvas.getContext('2d').getImageData(0, 0, 1, 1).data[0]"


def test_the_cursor_plays_what_a_saved_gan_made(offline_page, expect, tmp_path):
    gan = Gan()
    with gan.watch(every=100) as run:
        for step in range(1, 31):
            gan.turn("d")
            gan.turn("g")
            if step % 10 == 0:
                run.log(made=np.full((4, 1, 5, 5), step, np.uint8), poem=f"<b>{step}</b>")
    run.save(tmp_path / "run.json")
    mg.load_run(tmp_path / "run.json").save(tmp_path / "run.html")
    view = offline_page(tmp_path / "run.html").view()
    shown = [float(x) for x in view.locator(".figure.loss b").all_inner_texts()]
    assert shown == pytest.approx([gan.seen[who][-1][0] for who in "gd"], rel=0.01)
    text, tiles = view.locator(".written"), view.locator(".made canvas")
    expect(text).to_have_text("<b>30</b>")
    expect(tiles).to_have_count(4)

    cursor = view.get_by_role("slider", name="Time cursor")
    cursor.press("Home")
    cursor.press("ArrowRight")
    expect(view.locator(".moment")).to_have_text("at step 10")
    expect(text).to_have_text("<b>10</b>")
    assert tiles.first.evaluate(FIRST_SHADE) == 10
    view.get_by_role("button", name="Play").click()
    expect(text).to_have_text("<b>30</b>")
    assert tiles.first.evaluate(FIRST_SHADE) == 30
