import base64
import html
import io
import re

import numpy as np
import pytest

import minigrad as mg
from minigrad.runtime import dtypes
from minigrad.views.common.pictures import COLORS, NOT_FINITE
from minigrad.views.tensor.stats import MAX_READ, stats_of
from tests.support import needs

pytestmark = pytest.mark.filterwarnings("error")


def text_of(tensor):
    return html.unescape(re.sub("<[^>]*>", "", tensor._repr_html_()))


def heat_maps(tensor):
    found = re.findall(r'alt="heat map[^>]*base64,([^"]*)"', tensor._repr_html_())
    image = needs.module("PIL.Image")
    return [
        np.array(image.open(io.BytesIO(base64.b64decode(data))).convert("RGBA")) for data in found
    ]


def test_tiny_tensors_keep_their_repr():
    for tensor in (
        mg.tensor(mg.nan),
        mg.ones(4, 4),
        mg.zeros(0, 50),
        mg.ones(2).requires_grad_() * 2,
    ):
        assert tensor._repr_html_() is None
    x = mg.tensor([1.0, 0.0], requires_grad=True)
    x.log().sum().backward()
    assert text_of(x) == f"{x!r}.grad = {x.grad!r}1 infinite among 2 gradients"


def test_statistics_of_the_values_and_of_the_gradient(device):
    x = mg.arange(20.0, device=device).reshape(4, 5).requires_grad_()
    (x * -2).sum().backward()
    text = text_of(x)
    assert text.startswith(repr(x)) and f"Tensor (4, 5) float32 · {x.device} · requires" in text
    assert "values mean 9.5 · std 5.92 · 5% zeromin 0  max 19" in text
    assert "gradients mean −2 · std 0" in text


def test_the_heat_map_shows_sign_size_and_nan():
    x = mg.zeros(5, 5)
    x[0, 0], x[0, 4], x[4, 0], x[4, 4] = 3, -1, mg.nan, mg.inf
    (pixels,) = heat_maps(x)
    positive, negative = COLORS["value"]
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]].tolist()
    assert corners == [[*positive, 255], [*negative, 85], [*NOT_FINITE, 255], [*NOT_FINITE, 255]]
    assert "1 NaN and 1 infinite among 25 values" in text_of(x)


def test_a_batch_shows_all_its_images():
    batch = mg.zeros(64, 1, 28, 28)
    batch[-1, 0, -1, -1] = 1
    (pixels,) = heat_maps(batch)
    assert (pixels[..., 3] == 255).sum() == 1 and "64 images" in text_of(batch)


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
@pytest.mark.parametrize(
    "shape", [(17,), (1, 3000), (3000, 1), (2, 3, 4, 5, 6), (600, 600)], ids=str
)
def test_any_dtype_and_shape_gives_a_small_display(dtype, shape, device):
    x = (mg.rand(shape) * 3).to(device, dtype)
    assert f"{shape} {dtype}" in text_of(x) and len(x._repr_html_()) < 60_000


@pytest.mark.parametrize("value", [0, 1e308, -1e-320, mg.nan, -mg.inf])
@pytest.mark.parametrize("size", [20, MAX_READ + 1])
def test_extreme_values(value, size):
    text = text_of(mg.full((size,), value, dtype=mg.float64))
    assert ("none is finite" in text) == (not np.isfinite(value))


def test_a_huge_tensor_is_sampled_but_no_nan_or_extreme_is_missed(device):
    x = mg.randn(1000, 1000) + mg.tensor([0.0, 4.0]).repeat(500)
    x[1, 2], x[3, 4], x[5, 6] = mg.nan, -99, 99
    random_state = mg.get_rng_state()
    seen = stats_of(x.to(device).expand(10**6, 1000, 1000).array)
    assert (seen.nans, seen.infinities, seen.low, seen.high) == (10**6, 0, -99, 99)
    assert (seen.mean, seen.std) == pytest.approx((2, 5**0.5), rel=0.03)
    assert "mean ≈ " in text_of(x) and mg.equal(random_state, mg.get_rng_state())


def test_a_label_stays_text():
    x = mg.ones(20)
    x.label = "<img src=x onerror=alert(1)>"
    assert x.label in text_of(x) and x.label not in x._repr_html_()
