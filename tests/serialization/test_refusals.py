"""Files and objects that cannot be loaded or saved get an error with the name and the cause."""

import gzip
import io
import json
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.serialization import json_format, safetensors_format
from tests.support import needs

FILES = sorted((Path(__file__).parent / "files").iterdir())


def document(content, version=1):
    return json.dumps({"format": "minigrad", "version": version, "content": content}).encode()


def tensor(values, shape=(1,), dtype="float32", **more):
    return document({"w": {"$tensor": dtype, "shape": shape, "values": values, **more}})


def safetensors(dtype="F32", shape=(1,), size=4, **metadata):
    entry = {"dtype": dtype, "shape": shape, "data_offsets": [0, size]}
    header = json.dumps({"w": entry, "__metadata__": metadata}).encode()
    return len(header).to_bytes(8, "little") + header + bytes(min(size, 8))


def written_by(save):
    save(file := io.BytesIO(), np.ones(2))
    return file.getvalue()


DAMAGED = {
    "empty": (b"", "empty"),
    "web page": (b"<!DOCTYPE html><title>404</title>", "neither safetensors nor JSON.*DOCTYPE"),
    "other JSON": (b'{"lr": 0.1}', "json.load"),
    "cut short": (document([1, 2, 3])[:-4], "cut short.*line 1"),
    "no text": (b'{"\x81\xff": 1}', "line 1 is not UTF-8"),
    "Windows-1252": ('{\n"größe": 1}'.encode("cp1252"), r"line 2 .*Save it as UTF-8\.$"),
    "UTF-16 with no mark": ("{}".encode("utf-16-be"), "Save it as UTF-8"),
    "UTF-32": ("{}".encode("utf-32"), "Save it as UTF-8"),
    "npy": (written_by(np.save), "a NumPy file.*np.load"),
    "npz": (written_by(np.savez), "a NumPy file.*np.load"),
    "compressed npz": (written_by(np.savez_compressed), "a NumPy file.*np.load"),
    "gzip": (gzip.compress(b"{}", mtime=0), "Unpack it"),
    "HDF5": (b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
    "newer": (document(1, version=2), "version 2.*Update"),
    "no version": (document(1, version="one"), "lacks its version"),
    "repeated key": (b'{"format": 1, "format": 2}', "'format' is repeated"),
    "deep": (document(json.loads("[" * 200 + "]" * 200)), "nested"),
    "deeper": (b"[" * 200_000, "nested"),
    "long integer": (b"[" + b"9" * 100_000 + b"]", "damaged"),
    "unknown tag": (document({"a": [{"$set": []}]}), r"\['a'\]\[0\].*\$set"),
    "list as key": (document({"$dict": [[[1], 2]]}), "key"),
    "no pair": (document({"$dict": [1]}), "no pair"),
    "huge claim": (tensor([1], shape=[10**12, 10**12]), r"\['w'\].*shape"),
    "huge and empty": (tensor([], shape=[0, 10**30]), "damaged"),
    "many axes": (tensor([], shape=[0] * 100), "damaged"),
    "negative size": (tensor([1], shape=[-1]), "no shape"),
    "ragged": (tensor([[1, 2], [3]], shape=[2, 2]), "shape"),
    "text element": (tensor(["1,5"]), "'1,5' is no float32"),
    "null element": (tensor([None]), "None is no float32"),
    "fraction": (tensor([1.5], dtype="int64"), "1.5 is no int64"),
    "overflow": (tensor([300], dtype="uint8"), "too large for uint8"),
    "float overflow": (tensor([1e300]), "too large for float32"),
    "objects": (tensor([1], dtype="object"), "'object' is none of"),
    "device": (tensor([1], device="tpu"), "no device"),
    "integer with grad": (tensor([1], dtype="int64", requires_grad=True), "requires_grad"),
    "huge header": ((2**31).to_bytes(8, "little") + b"{}", "64 MiB"),
    "huge array": (safetensors(shape=[2**40], size=2**42), "damaged"),
    "many stored axes": (safetensors(shape=[1] * 100), "impossible shape"),
    "unknown type": (safetensors("U64", size=8), "'w' holds U64"),
    "broken metadata": (safetensors(minigrad="{"), "damaged"),
    "left out": (safetensors(minigrad=document(None).decode()), "leaves out.*'w'"),
    "missing": (safetensors(minigrad=tensor(None, name="b").decode()), "missing"),
    "changed": (safetensors(minigrad=tensor(None, name="w", crc32=1).decode()), "changed"),
}


@pytest.mark.parametrize("kind", DAMAGED)
def test_a_damaged_file_is_named_and_explained(kind, tmp_path):
    data, cause = DAMAGED[kind]
    (tmp_path / "model.bin").write_bytes(data)
    with pytest.raises(ValueError, match=rf"cannot load .*model\.bin: .*{cause}") as error:
        mg.load(tmp_path / "model.bin")
    assert len(str(error.value)) < len(str(tmp_path)) + 300


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_file_that_is_cut_anywhere_is_refused(path):
    data = path.read_bytes().rstrip(b"\r\n") if path.suffix == ".json" else path.read_bytes()
    for size in range(len(data)):
        with pytest.raises(ValueError, match="cannot load the file"):
            mg.load(io.BytesIO(data[:size]))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_random_damage_gives_no_other_error(path):
    rng, refused = random.Random(0), 0
    for _ in range(1500):
        data = bytearray(path.read_bytes())
        data[rng.randrange(len(data))] = rng.choice([*b'019-e.,[]{}"$', rng.randrange(256)])
        try:
            mg.load(io.BytesIO(data))
        except ValueError as error:
            assert str(error).startswith("cannot load the file: ")
            refused += 1
    assert refused > 1000


@pytest.mark.parametrize("as_zip", [True, False])
def test_a_pytorch_pickle_is_refused_with_a_line_that_converts_it(as_zip, tmp_path):
    torch = needs.module("torch")
    weight, path = torch.arange(6.0).reshape(2, 3), tmp_path / "it's.pt"
    torch.save({"a": weight, "tied": weight.T}, path, _use_new_zipfile_serialization=as_zip)
    with pytest.raises(ValueError, match="pickle") as error:
        mg.load(path)
    exec(str(error.value).splitlines()[-1].strip(), {})
    assert mg.load(path.with_suffix(".safetensors"))["tied"].tolist() == weight.T.tolist()


def test_a_pickle_runs_no_code(tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        with pytest.raises(ValueError, match="cannot load"):
            mg.load(io.BytesIO(pickle.dumps(Touches(), protocol)), weights_only=False)
    assert not (tmp_path / "touched").exists()


def containing_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize("name", ["old.json", "old.pt"])
@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda: {"model": nn.Linear(1, 1)}, TypeError, r"\['model'\] is a Linear.*state_dict"),
        (lambda: nn.Linear(1, 1).state_dict, TypeError, "parentheses"),
        (lambda: optim.Adagrad([mg.ones(1)]).state, TypeError, "tensors as its keys"),
        (lambda: [{1, 2}], TypeError, r"\[0\] is a set"),
        (lambda: np.array(["a"]), TypeError, "tolist"),
        (containing_itself, ValueError, "contains itself"),
        (lambda: mg.ones(1).expand(10**6, 10**6), ValueError, "at most"),
    ],
)
def test_what_cannot_be_saved_leaves_the_old_file(make, error, cause, name, tmp_path):
    mg.save("old", tmp_path / name)
    with pytest.raises(error, match=f"cannot save .*{name}: .*{cause}"):
        mg.save(make(), tmp_path / name)
    assert mg.load(tmp_path / name) == "old"


@pytest.mark.parametrize(
    ("form", "limit", "name"),
    [
        (json_format, "LARGEST", "big.json"),
        (safetensors_format, "LARGEST", "big.pt"),
        (safetensors_format, "MAX_HEADER", "big.pt"),
    ],
)
def test_size_limits_hold_both_ways(form, limit, name, tmp_path, monkeypatch):
    path, thing = tmp_path / name, list(range(1000))
    mg.save(thing, path)
    monkeypatch.setattr(form, limit, 1000)
    with pytest.raises(ValueError, match=f"{name}.*iB"):
        mg.save(thing, path)
    with pytest.raises(ValueError, match=f"{name}.*iB"):
        mg.load(path)
    with pytest.raises(ValueError, match="iB"):
        mg.load(io.BytesIO(path.read_bytes()))


def test_wrong_paths(tmp_path):
    with pytest.raises(TypeError, match="object first"):
        mg.save(tmp_path / "a.pt", {})
    with pytest.raises(FileNotFoundError, match="no folder"):
        mg.save({}, tmp_path / "absent" / "a.pt")
    with pytest.raises(FileNotFoundError, match=r"a\.pt"):
        mg.load(tmp_path / "a.pt")
    with FILES[1].open(encoding="utf-8") as file, pytest.raises(ValueError, match="'rb'"):
        mg.load(file)
