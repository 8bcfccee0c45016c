"""What is saved comes back: every kind of value, in both formats, on every device."""

import io
import json
import math
import os
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import minigrad as mg
from minigrad import nn, optim
from minigrad.nn import functional as F
from minigrad.runtime import dtypes
from tests.support import needs

SUFFIXES = [".json", ".safetensors"]


@pytest.fixture(params=SUFFIXES)
def path(request, tmp_path):
    return tmp_path / f"checkpoint{request.param}"


def round_trip(thing, path, **options):
    mg.save(thing, path)
    return mg.load(path, **options)


def exact(thing):
    """A form in which `==` tells apart types, orders, signs of zero and every bit but a NaN's."""
    if isinstance(thing, mg.Tensor):
        return "tensor", thing.requires_grad, str(thing.device), exact(thing.numpy(force=True))
    if isinstance(thing, np.ndarray):
        return "array", thing.dtype, thing.shape, repr(thing.tolist())
    if isinstance(thing, dict):
        return "dict", [(exact(key), exact(value)) for key, value in thing.items()]
    if isinstance(thing, list | tuple):
        return type(thing), [exact(item) for item in thing]
    return type(thing), repr(thing)


def everything():
    return {
        "weights": mg.tensor([[0.1, -2.0, 3e-9], [4.0, 5.5, 6.0]], requires_grad=True),
        "odd": mg.tensor([math.nan, math.inf, -math.inf, -0.0], dtype=mg.float64),
        "labels": mg.tensor([3, 2**62 + 1]),
        "mask": mg.tensor([True, False]),
        "step": mg.tensor(7.0),
        "empty": mg.zeros(2, 0, dtype=mg.uint8),
        "history": np.array([1, 2], np.int32),
        "state": {0: {"betas": (0.9, 0.999)}, "$float": None},
        "plain": [1, 2.5, "Größe ∂", True, None, math.inf],
    }


plain = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=4)
)
awkward = st.sampled_from(["$tensor", "$dict", "a", "a.a", "0", 0, "__metadata__", "", "\ud800"])
keys = awkward | st.integers() | st.text(max_size=3) | st.tuples(st.integers(), awkward) | st.none()
shapes = arrays.array_shapes(min_dims=0, min_side=0, max_side=3)
numpy_arrays = arrays.arrays(st.sampled_from(dtypes.ALL), shapes)
things = st.recursive(
    plain | awkward | numpy_arrays | numpy_arrays.map(mg.tensor),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(keys, inner),
    max_leaves=12,
)


@pytest.mark.parametrize("kind", [io.StringIO, io.BytesIO])
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(thing=things)
def test_anything_comes_back(kind, thing):
    file = kind()
    mg.save(thing, file)
    file.seek(0)
    assert exact(mg.load(file)) == exact(thing)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_files_of_version_1_still_load(suffix):
    loaded = mg.load(Path(__file__).parent / "files" / f"version-1{suffix}")
    assert exact(loaded) == exact(everything())


def test_json_is_strict_and_readable(tmp_path):
    mg.save(everything(), tmp_path / "A.JSON")
    text = (tmp_path / "A.JSON").read_text(encoding="utf-8")
    json.loads(text, parse_constant=pytest.fail)
    assert "[0.1, -2.0, 3e-09]," in map(str.strip, text.splitlines())
    assert "Größe ∂" in text


def test_every_bit_of_a_float32_survives(path):
    bits = np.random.default_rng(0).integers(2**32, size=20_000, dtype=np.uint32)
    # The shortest digits of this one round to its neighbour by way of float64.
    bits[0] = 0x15AE43FD
    values = bits.view(np.float32)[~np.isnan(bits.view(np.float32))]
    assert round_trip(mg.tensor(values), path).numpy().tobytes() == values.tobytes()


def test_views_and_shared_tensors_come_back_as_separate_writable_tensors(path):
    x = mg.arange(6.0).reshape(2, 3)
    views = [x, x, x.T, x[:, ::2], x[::-1], x[0].expand(2, 3), x[1, 1]]
    loaded = round_trip(views, path)
    assert exact(loaded) == exact(views)
    for tensor in loaded:
        tensor += 1
    assert [tensor.tolist() for tensor in loaded] == [(view + 1).tolist() for view in views]


def test_names_that_collide_keep_their_own_tensors(path):
    thing = {"a.0": mg.tensor(1), "a": {0: mg.tensor(2), "0": mg.tensor(3)}}
    thing["__metadata__"] = mg.tensor(4)
    assert exact(round_trip(thing, path)) == exact(thing)


def test_subclasses_and_numpy_scalars_come_back_plain(path):
    w = nn.Parameter(mg.ones(1))
    thing = OrderedDict(loss=(w * 2).sum(), shape=w.shape, best=np.float32(0.5), n=np.int64(3))
    plain = {"loss": mg.tensor(2.0, requires_grad=True), "shape": (1,), "best": 0.5, "n": 3}
    assert exact(round_trip(thing, path)) == exact(plain)


def test_paths_and_open_files(path):
    mg.save(obj=mg.ones(1), f=str(path))
    assert mg.load(f=path, weights_only=True).tolist() == [1]
    with path.open("wb") as file:
        mg.save(mg.zeros(1), file)
    assert path.read_bytes().startswith(b"{") == (path.suffix == ".json")
    with path.open("rb") as file:
        assert mg.load(file, weights_only=False).tolist() == [0]
    assert mg.load(path.rename(path.with_name("renamed é.pt"))).tolist() == [0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_that_another_program_saved_again(encoding, tmp_path):
    path = tmp_path / "edited.json"
    thing = {"größe": mg.tensor([1.0, math.nan]), "n": mg.tensor([2])}
    mg.save(thing, path)
    text = path.read_text(encoding="utf-8").replace("1.0", "1").replace('"NaN"', "NaN")
    text = "\n " + text.replace("[2]", "[2.0]")
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert exact(mg.load(path)) == exact(thing)


@pytest.mark.parametrize("failing", ["fsync", "replace"])
def test_an_interrupted_save_leaves_the_old_file_whole(failing, path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    mg.save("old", path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, failing, interrupt)
        mg.save("new", path)
    assert mg.load(path) == "old" and list(path.parent.iterdir()) == [path]


def test_devices(path, cuda):
    thing = [mg.ones(2, 3, device=cuda).T.requires_grad_(), mg.ones(1)]
    assert exact(round_trip(thing, path)) == exact(thing)
    for map_location, expected in [
        ("cpu", ["cpu", "cpu"]),
        (mg.device(cuda), ["cuda", "cuda"]),
        ({"cuda:0": "cpu", "cpu": "cuda"}, ["cpu", "cuda"]),
        (lambda tensor, location: tensor, ["cpu", "cpu"]),
        (lambda tensor, location: None, ["cuda", "cpu"]),
    ]:
        loaded = mg.load(path, map_location)
        assert [tensor.device.type for tensor in loaded] == expected
        assert loaded[0].is_leaf and loaded[0].requires_grad


def test_a_gpu_checkpoint_loads_without_a_gpu_and_says_so(path, standin, recwarn):
    mg.save(mg.ones(2, device="cuda:1"), path)
    standin.simulate("no driver")
    mg.runtime.backend.gpu_problem.cache_clear()
    assert mg.load(path, "cpu").tolist() == [1, 1] and not recwarn
    with pytest.warns(UserWarning, match="checkpoint.*cuda:1.*map_location='cpu'"):
        assert mg.load(path).device.type == "cpu"
    with pytest.raises(mg.DeviceError, match="driver"):
        mg.load(path, "cuda")


def network(layers):
    return layers.Sequential(
        layers.Linear(4, 8), layers.BatchNorm1d(8), layers.Dropout(), layers.Linear(8, 3)
    )


def training(device):
    model = network(nn).to(device)
    optimizer = optim.AdamW(model.parameters(), amsgrad=True)
    return model, optimizer, optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=10)


def train(model, optimizer, scheduler, device):
    for _ in range(5):
        optimizer.zero_grad()
        x, y = mg.randn(6, 4, device=device), mg.randn(6, 3, device=device)
        F.mse_loss(model(x), y).backward()
        optimizer.step()
        scheduler.step()
    return [part.state_dict() for part in (model, optimizer, scheduler)]


def resume(path, device, map_location):
    parts = training(device)
    *states, random_state = mg.load(path, map_location)
    for part, state in zip(parts, states, strict=True):
        part.load_state_dict(state)
    mg.set_rng_state(random_state)
    return train(*parts, device)


def test_training_resumes_bit_for_bit(path, device):
    parts = training(device)
    mg.save([*train(*parts, device), mg.get_rng_state()], path)
    unbroken = exact(train(*parts, device))
    for map_location in (None, "cpu", device):
        assert exact(resume(path, device, map_location)) == unbroken


def test_training_resumes_on_the_other_device(path, cuda, monkeypatch):
    monkeypatch.setattr(nn.Dropout, "forward", lambda self, x: x)  # a GPU has masks of its own
    for first, second in (("cpu", cuda), (cuda, "cpu")):
        parts = training(first)
        mg.save([*train(*parts, first), mg.get_rng_state()], path)
        unbroken, moved = (
            run[0]["3.weight"] for run in (train(*parts, first), resume(path, second, None))
        )
        assert moved.device.type == second and mg.allclose(moved.cpu(), unbroken.cpu(), atol=1e-4)


def test_a_state_dict_goes_to_pytorch_and_back(tmp_path):
    torch, library = needs.module("torch"), needs.module("safetensors.torch")
    model, twin, path = network(nn), network(torch.nn), tmp_path / "model.safetensors"
    x = mg.randn(5, 4)
    model(x)
    mg.save(model.state_dict(), path)
    twin.load_state_dict(library.load_file(path))
    expected = twin.eval()(torch.tensor(x.numpy())).detach()
    np.testing.assert_allclose(model.eval()(x).detach(), expected, atol=1e-6)

    library.save_file(twin.state_dict(), tmp_path / "twin.safetensors", {"format": "pt"})
    returned = network(nn)
    returned.load_state_dict(mg.load(tmp_path / "twin.safetensors"))
    assert exact(returned.state_dict()) == exact(model.state_dict())


def test_types_that_we_lack_are_widened():
    torch, library = needs.module("torch"), needs.module("safetensors.torch")
    wider = {"bfloat16": "float32", "uint16": "int32", "uint32": "int64"}
    saved = {name: torch.tensor([1.5, 100]).to(getattr(torch, name)) for name in wider}
    loaded = mg.load(io.BytesIO(library.save(saved)))
    for name, tensor in saved.items():
        assert (loaded[name].dtype, loaded[name].tolist()) == (wider[name], tensor.tolist())
