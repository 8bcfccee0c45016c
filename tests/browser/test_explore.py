"""The numbers that `explore` shows, against PyTorch, and trying another input in JupyterLab."""

import re

import pytest

import minigrad as mg
from minigrad import nn
from tests.support import needs

torch = needs.module("torch")
F = torch.nn.functional

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)></script>"


def numbers(text):
    return [float(x) for x in re.findall(r"-?\d+\.?\d*(?:e-?\d+)?", text.replace("−", "-"))]


def shown(locator):
    return pytest.approx(numbers(locator.inner_text())[-1], rel=6e-3, abs=1e-6)


def click_cell(large, row, column, height, width):
    box = large.bounding_box()
    place = {"x": (column + 0.5) * box["width"] / width, "y": (row + 0.5) * box["height"] / height}
    large.click(position=place)


def twin(tensor):
    return torch.tensor(tensor.detach().numpy())


@pytest.fixture
def opened(offline_page, tmp_path):
    def open_view(view):
        view.save(tmp_path / "view.html")
        return offline_page(tmp_path / "view.html").view()

    return open_view


def test_a_cells_arithmetic_field_and_gradient_are_pytorchs(opened, expect):
    model = nn.Sequential(
        nn.Conv2d(3, 6, 3, stride=2, padding=1),
        nn.BatchNorm2d(6),
        nn.MaxPool2d(2),
        nn.Conv2d(6, 4, (2, 3), padding=(0, 2), dilation=2, groups=2),
        nn.AvgPool2d(2, padding=1, count_include_pad=False),
        nn.Flatten(),
        nn.Linear(4 * 3 * 4, 3),
    )
    for tensor in (*model[1].parameters(), model[1].running_mean, model[1].running_var):
        nn.init.uniform_(tensor, 0.5, 2)
    x = mg.randn(1, 3, 24, 28)
    view = opened(mg.explore(model, x, labels=["cat", MARKUP, "dog"], target=1))

    w = {name: twin(tensor) for name, tensor in model.state_dict().items()}
    norm = [w[f"1.{name}"] for name in ("running_mean", "running_var", "weight", "bias")]
    layers = [
        lambda x: F.conv2d(x, w["0.weight"], w["0.bias"], 2, 1),
        lambda x: F.batch_norm(x, *norm),
        lambda x: F.max_pool2d(x, 2),
        lambda x: F.conv2d(x, w["3.weight"], w["3.bias"], 1, (0, 2), 2, 2),
        lambda x: F.avg_pool2d(x, 2, padding=1, count_include_pad=False),
    ]
    maps = [twin(x).requires_grad_()]
    for layer in layers:
        maps.append(layer(maps[-1]))
    scores = F.linear(maps[-1].flatten(1), w["6.weight"], w["6.bias"])
    gradients = torch.autograd.grad(scores[0, 1], maps)

    for layer, channel, row, column in [
        (1, 2, 3, 4),
        (2, 5, 1, 6),
        (3, 3, 2, 0),
        (4, 1, 0, 3),
        (0, 4, 0, 5),
    ]:
        view.locator(".card").nth(layer).click()
        view.locator(".tile").nth(channel).click()
        click_cell(view.locator(".large"), row, column, *maps[layer + 1].shape[2:])
        expect(view.locator(".cell")).to_contain_text(f"channel {channel}, at ({row}, {column})")
        at = (0, channel, row, column)
        assert maps[layer + 1][at].item() == shown(view.locator(".result"))
        assert gradients[layer + 1][at].item() == shown(view.locator(".cell .slope"))

    # The first row of that last window is padding.
    window, filter_ = (numbers(view.locator(".matrix").nth(i).inner_text()) for i in (0, 1))
    assert window == pytest.approx([0, 0, 0, *x[0, 0, :2, 9:12].flatten().tolist()], rel=6e-3)
    assert filter_ == pytest.approx(w["0.weight"][4, 0].flatten().tolist(), rel=6e-3)

    # Pool rows 1 and 3 are convolution rows 2 to 7, which see pixels 3 to 15. Likewise across.
    view.locator(".card").nth(3).click()
    click_cell(view.locator(".large"), 1, 1, 4, 7)
    photo, field = (view.locator(f".input {x}").bounding_box() for x in (".frame", ".field"))
    edges = [field["y"] - photo["y"], field["height"], field["x"] - photo["x"], field["width"]]
    assert [round(edge * 28 / photo["width"]) for edge in edges] == [3, 13, 3, 13]

    view.get_by_role("button", name="Gradients").click()
    cam = (gradients[4].mean((2, 3), keepdim=True) * maps[4]).sum(1).relu().flatten()
    opacity = view.locator(".cam canvas").last.evaluate(
        "c => [...c.getContext('2d').getImageData(0, 0, 7, 4).data].filter((_, i) => i % 4 == 3)"
    )
    assert cam.max() > 0
    assert opacity == pytest.approx((255 * cam / cam.max()).tolist(), abs=1)

    view.locator(".card").last.click()
    view.locator(".large").press("ArrowRight")
    assert scores[0, 1].item() == shown(view.locator(".result"))
    expect(view.locator(".bar .label")).to_have_text(["cat", MARKUP, "dog"])
    assert 100 * scores.softmax(1)[0, 2].item() == shown(view.locator(".share").last)
    view.locator(".bar").first.click()
    expect(view.get_by_role("alert")).to_contain_text("needs the running notebook")


def test_attention_and_the_temperature_are_pytorchs(opened, expect):
    model = mg.models.GPT2(vocab_size=7, n_positions=4, n_embd=8, n_layer=1, n_head=2).eval()
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.6)
    ids, tokens = mg.tensor([[3, 1, 4, 6]]), ["a", MARKUP, " c", "\n"]
    view = opened(mg.explore(model, ids, tokens=tokens))
    expect(view.locator(".text .token")).to_have_text(["a", MARKUP, " c", "↵"])

    w = {name: twin(tensor) for name, tensor in model.state_dict().items()}
    x = w["wte.weight"][twin(ids)[0]] + w["wpe.weight"]
    normal = F.layer_norm(x, [8], w["h.0.ln_1.weight"], w["h.0.ln_1.bias"])
    q, k, _ = F.linear(normal, w["h.0.attn.c_attn.weight"], w["h.0.attn.c_attn.bias"]).chunk(3, -1)
    weights = (k[:3, 4:] @ q[2, 4:] / 2).softmax(0)  # of head 1, for the third token
    view.locator(".tile").nth(1).click()
    click_cell(view.locator(".large"), 2, 1, 4, 4)
    expect(view.locator(".cell")).to_contain_text(f"attention to “{MARKUP}” (1)")
    assert 100 * weights[1].item() == shown(view.locator(".cell strong"))

    view.get_by_role("slider").fill("2.5")
    probabilities = (twin(model(ids))[0, -1] / 2.5).softmax(0)
    assert 100 * probabilities[6].item() == shown(view.locator(".share").last)

    view.locator(".card", has_text="ln_1").click()
    click_cell(view.locator(".large"), 1, 5, 4, 8)
    assert normal[1, 5].item() == shown(view.locator(".result"))
    view.locator(".card", has_text="add").first.click()
    assert numbers(view.locator(".formula").inner_text()) == pytest.approx(
        [t[1, 5].item() for t in (w["wte.weight"], w["wpe.weight"], x)], rel=6e-3
    )


def test_a_failed_pass_opens_at_its_layer(opened, expect):
    inner = nn.Sequential(*[nn.ReLU() for _ in range(20)], nn.Linear(5, 2))
    view = opened(mg.explore(nn.Sequential(nn.Linear(3, 4), inner), mg.ones(1, 3)))
    expect(view.locator(".crumb")).to_have_text(["Sequential", "Sequential[1]"])
    expect(view.locator(".failed .card")).to_have_attribute("aria-pressed", "true")
    expect(view.locator(".panel")).to_contain_text(
        re.compile(r"\(1, 4\).*\(2, 5\).*Linear\(4, 2\)", re.S)
    )


PICTURES = """
import minigrad as mg
from minigrad import nn

def prepare(picture):
    global x
    x = mg.transforms.ToTensor()(picture.resize((28, 28)))
    return x

model = nn.Sequential(nn.Flatten(), nn.Linear(784, 900), nn.ReLU(), nn.Linear(900, 3))
mg.explore(model, mg.zeros(1, 1, 28, 28), prepare=prepare)
"""
WORDS = """
vocabulary = mg.datasets.CharVocabulary("abc")
words = nn.Sequential(nn.Embedding(3, 4), nn.LSTM(4, 3, batch_first=True))
mg.explore(words, "ab", tokens=vocabulary)
"""


def test_the_view_follows_a_drawing_a_photo_and_a_text(notebook, expect, tmp_path):
    lab = notebook(PICTURES, WORDS).run_all()
    pictures, words = lab.view(0), lab.view(1)
    lab.page.wait_for_function("globalThis.minigradLinks?.size === 2")

    def after(view, act):
        view.evaluate("view => view.removeAttribute('aria-busy')")
        act()
        expect(view).to_have_attribute("aria-busy", "false")

    def has_the_kernels_answer():
        expected = lab.evaluate("100 * model(x[None]).softmax(1)[0, 2].item()")
        return expected == shown(pictures.locator(".share").last)

    pad = pictures.locator(".pad canvas")
    ends = {"source_position": {"x": 30, "y": 20}, "target_position": {"x": 30, "y": 150}}
    after(pictures, lambda: pad.drag_to(pad, **ends))
    assert lab.evaluate("[x[0, 14, 5].item() > 0.5, x[0, :, 10:].sum().item()]") == [True, 0]
    assert has_the_kernels_answer()

    mg.datasets.sample_photo("rocket").save(file := tmp_path / "rocket.jpg")
    after(pictures, lambda: pictures.locator("[type=file]").set_input_files(file))
    assert lab.evaluate("x[0, :, 10:].mean().item()") > 0.1 and has_the_kernels_answer()

    # These weights are too large for the page, so they come on demand.
    pictures.locator(".card").nth(1).click()
    assert lab.evaluate("model[1](x.flatten())[0].item()") == shown(pictures.locator(".result"))
    other = lab.evaluate("model(x[None]).argmin().item()")
    after(pictures, pictures.locator(".bar").nth(other).click)
    pictures.locator(".card").nth(2).click()
    assert lab.evaluate(f"model[3].weight[{other}, 0].item()") == shown(pictures.locator(".slope"))

    words.get_by_role("textbox").fill("cabc")
    after(words, lambda: words.get_by_role("textbox").press("Enter"))
    expect(words.locator(".text .token")).to_have_text(list("cabc"))
    state = lab.evaluate("words(vocabulary.encode('cabc')[None])[1][1][0, 0, 0].item()")
    assert state == shown(words.locator(".gate", has_text="cell state").locator("span.value"))
    after(words, words.locator(".text .token").nth(1).click)
    state = lab.evaluate("words(vocabulary.encode('ca')[None])[1][1][0, 0, 0].item()")
    assert state == shown(words.locator(".gate", has_text="cell state").locator("span.value"))
    words.get_by_role("textbox").fill("z")
    words.get_by_role("textbox").press("Enter")
    expect(words.get_by_role("alert")).to_contain_text("not in the vocabulary")

    lab.reopen()
    lab.view(0).locator(".card").last.click()
    expect(lab.view(0).locator(".result")).to_be_visible()
    lab.view(0).get_by_role("combobox", name="Sample photo").select_option("cat")
    expect(lab.view(0).get_by_role("alert")).to_contain_text("Run the cell again")
