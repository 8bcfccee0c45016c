"""Nested Python values as JSON's types, and back.

What JSON lacks becomes an object with a tag:

    {"$tuple": [0.9, 0.999]}
    {"$float": "NaN"}
    {"$dict": [[0, "zero"]]}                         for keys that are no text, or start with "$"
    {"$tensor": "float32", "shape": [2, 3], ...}     "$array" for NumPy's; the format adds the rest
"""

import math
import re
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from minigrad.engine import Tensor
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array, Shape
from minigrad.runtime.dtypes import DType

VERSION = 1
DEEPEST = 100  # levels of lists and dicts
NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}

Place: TypeAlias = tuple[Any, ...]  # the keys and indices that lead to a value
Entry: TypeAlias = dict[str, Any]  # the object that stands for a tensor
Store: TypeAlias = Callable[[Array, Place], Entry]  # keeps the elements, and says where
Fetch: TypeAlias = Callable[[Entry, DType, Shape], Array]
Locate: TypeAlias = Callable[[Tensor, str], Tensor]  # moves a tensor, given its former device

_DTYPES = {dtype.name: dtype for dtype in dtypes.ALL}


class Unfit(ValueError):
    """What is wrong with a file or an object. `save` and `load` add the file's name."""


def float_name(number: float) -> str:
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def encode(thing: Any, store: Store) -> dict[str, Any]:
    return {"format": "minigrad", "version": VERSION, "content": _encode(thing, store, ())}


def _encode(thing: Any, store: Store, place: Place) -> Any:
    if len(place) > DEEPEST:
        raise Unfit(f"it contains itself, or is nested more than {DEEPEST} levels deep.")
    if isinstance(thing, np.number | np.bool_):
        thing = thing.item()
    if isinstance(thing, float) and not math.isfinite(thing):
        return {"$float": float_name(thing)}
    if thing is None or isinstance(thing, int | float | str):
        return thing
    if isinstance(thing, Tensor):
        array = backend.to_host(thing.array)
        entry = {"$tensor": array.dtype.name, "shape": list(array.shape)}
        entry |= {"device": str(thing.device)} if thing.is_cuda else {}
        entry |= {"requires_grad": True} if thing.requires_grad else {}
        return entry | store(array, place)
    if isinstance(thing, np.ndarray) and thing.dtype in dtypes.ALL:
        entry = {"$array": thing.dtype.name, "shape": list(thing.shape)}
        return entry | store(np.asarray(thing), place)
    if isinstance(thing, list | tuple):
        items = [_encode(item, store, (*place, i)) for i, item in enumerate(thing)]
        return items if isinstance(thing, list) else {"$tuple": items}
    if isinstance(thing, Mapping):
        values = [_encode(value, store, (*place, key)) for key, value in thing.items()]
        if all(isinstance(key, str) and not key.startswith("$") for key in thing):
            return dict(zip(thing, values, strict=True))
        keys = [_encode(key, _refuse_as_key, (*place, key)) for key in thing]
        return {"$dict": [list(pair) for pair in zip(keys, values, strict=True)]}
    raise TypeError(f"{_spell(place)} is a {type(thing).__name__}. {_advice(thing)}")


def _refuse_as_key(array: Array, place: Place) -> Entry:
    raise TypeError("a dict has tensors as its keys. For an optimizer, save its state_dict().")


def _advice(thing: Any) -> str:
    if hasattr(thing, "state_dict"):
        return "Files hold no code, so save its .state_dict(), and restore it with load_state_dict."
    if getattr(thing, "__name__", None) == "state_dict":
        return "Call it: state_dict(), with the parentheses."
    if isinstance(thing, np.ndarray):
        return f"Convert its {thing.dtype} elements first, with .astype('float32') or .tolist()."
    if type(thing).__module__.startswith("torch"):
        return "That is PyTorch's: convert a tensor with mg.tensor(x.detach().numpy())."
    return "A file holds tensors, NumPy arrays, numbers, text and None, in dicts, lists and tuples."


def decode(document: Any, fetch: Fetch, locate: Locate) -> Any:
    if not isinstance(document, dict) or document.get("format") != "minigrad":
        raise Unfit(
            'it is JSON without the "format": "minigrad" that mg.save writes. '
            "Read other JSON with json.load."
        )
    version = document.get("version")
    if not isinstance(version, int | float) or version < 1 or "content" not in document:
        raise Unfit("it is damaged: it lacks its version or its content.")
    if version != VERSION:
        raise Unfit(
            f"it has version {version}, and this minigrad reads {VERSION}. Update minigrad."
        )
    return _Decoder(fetch, locate).decode(document["content"], ())


class _Decoder:
    def __init__(self, fetch: Fetch, locate: Locate) -> None:
        self.fetch, self.locate = fetch, locate

    def decode(self, node: Any, place: Place) -> Any:
        if len(place) > DEEPEST:
            raise Unfit(f"it is nested more than {DEEPEST} levels deep.")
        if isinstance(node, list):
            return [self.decode(item, (*place, i)) for i, item in enumerate(node)]
        if not isinstance(node, dict):
            return node
        if not any(key.startswith("$") for key in node):
            return {key: self.decode(value, (*place, key)) for key, value in node.items()}
        match node:
            case {"$float": str(name), **rest} if name in NOT_FINITE and not rest:
                return NOT_FINITE[name]
            case {"$tuple": list(items), **rest} if not rest:
                return tuple(self.decode(items, place))
            case {"$dict": list(pairs), **rest} if not rest:
                return self.mapping(pairs, place)
            case {"$array": str(dtype)}:
                return self.array(node, dtype, place)
            case {"$tensor": str(dtype)}:
                return self.tensor(node, dtype, place)
        raise _damaged(place, f"{reprlib.repr(node)} is nothing that mg.save writes")

    def mapping(self, pairs: list[Any], place: Place) -> dict[Any, Any]:
        result = {}
        for pair in pairs:
            if not isinstance(pair, list) or len(pair) != 2:
                raise _damaged(place, f"{reprlib.repr(pair)} is no pair of a key and a value")
            key = self.decode(pair[0], (*place, ...))
            if not _is_key(key) or key in result:
                raise _damaged(place, f"the key {reprlib.repr(key)} is repeated, or can be no key")
            result[key] = self.decode(pair[1], (*place, key))
        return result

    def array(self, entry: Entry, dtype: str, place: Place) -> Array:
        shape = entry.get("shape")
        if dtype not in _DTYPES:
            raise _damaged(place, f"{reprlib.repr(dtype)} is none of {', '.join(_DTYPES)}")
        if not isinstance(shape, list) or not all(map(_is_size, shape)):
            raise _damaged(place, f"{reprlib.repr(shape)} is no shape")
        try:
            return self.fetch(entry, _DTYPES[dtype], tuple(map(int, shape)))
        except ValueError as error:
            raise _damaged(place, str(error).rstrip(".")) from None

    def tensor(self, entry: Entry, dtype: str, place: Place) -> Tensor:
        array = self.array(entry, dtype, place)
        device, requires_grad = entry.get("device", "cpu"), entry.get("requires_grad", False)
        if not isinstance(device, str) or not re.fullmatch(r"cpu|cuda:[0-9]{1,4}", device):
            raise _damaged(place, f"{reprlib.repr(device)} is no device")
        if type(requires_grad) is not bool or (requires_grad and array.dtype.kind != "f"):
            raise _damaged(place, f"requires_grad of {dtype} is {reprlib.repr(requires_grad)}")
        return self.locate(Tensor._wrap(array), device).requires_grad_(requires_grad)


def _is_size(size: Any) -> bool:
    return type(size) in (int, float) and size >= 0 and size % 1 == 0  # some programs write 2.0


def _is_key(key: Any) -> bool:
    if isinstance(key, tuple):
        return all(map(_is_key, key))
    return key is None or isinstance(key, int | float | str)


def _damaged(place: Place, cause: str) -> Unfit:
    return Unfit(f"it is damaged at {_spell(place)}: {cause}.")


def _spell(place: Place) -> str:
    return "the object" + "".join(f"[{reprlib.repr(key)}]" for key in place)
