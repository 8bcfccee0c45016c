"""Turn what the user gave, typed, chose or drew into the model's inputs."""

import base64
import io
import math
from collections.abc import Callable, Sequence
from typing import Any

from PIL import Image

from minigrad.datasets.photos import sample_photo
from minigrad.engine import Tensor
from minigrad.engine.tensor import not_a_tensor
from minigrad.nn import Module
from minigrad.ops.creation import tensor
from minigrad.runtime.errors import ShapeError
from minigrad.views.explore.trace import leaves

MAX_TOKENS = 256


class Inputs:
    """The call's own inputs, and the means to make others in place of the first."""

    def __init__(
        self, model: Module, given: Sequence[Any], tokens: Any, prepare: Callable[..., Any] | None
    ) -> None:
        if prepare is not None and not callable(prepare):
            raise TypeError("prepare is a function from a Pillow image to the model's input.")
        self.prepare = prepare
        self.tokenizer = tokens if hasattr(tokens, "encode") and hasattr(tokens, "decode") else None
        self._device = next((x.device for x in model.parameters()), None)
        self._like: Tensor | None = None
        first = given[0] if given else None
        if isinstance(first, str):
            first = self._from_text(first)
        elif isinstance(first, Image.Image):
            first = self._from_picture(first)
        self._like = next(leaves(first, Tensor), None)
        if self._like is None:
            raise not_a_tensor("explore", "a model and then its input", first)
        _require_one(self._like)
        self.given = [copied(x) for x in (first, *given[1:])]
        self._tokens = None if tokens is None or self.tokenizer is not None else [*map(str, tokens)]

    def chosen(self, source: dict[str, str] | None) -> list[Any]:
        """The inputs for what the browser sent: a text, a picture or a sample photo's name."""
        if source is None:
            return self.given
        if "text" in source:
            return [self._from_text(source["text"]), *self.given[1:]]
        if "photo" in source:
            picture = sample_photo(source["photo"])
        else:
            file = io.BytesIO(base64.b64decode(source["picture"].partition(",")[2]))
            picture = Image.open(file, formats=["PNG"])
        assert self._like is not None
        is_color = self._like.ndim > 2 and self._like.shape[-3] >= 3
        return [self._from_picture(picture.convert("RGB" if is_color else "L")), *self.given[1:]]

    def tokens_of(self, inputs: Sequence[Any]) -> list[str] | None:
        """The text of each token, if the input is a sequence of them."""
        x = next(leaves(inputs, Tensor))
        are_ids = x.dtype.kind in "iu" and x.numel() == max(x.shape, default=1)
        count = x.numel() if are_ids else math.prod(x.shape[:-1])
        if not are_ids and self._tokens is None:
            return None
        if count > MAX_TOKENS:
            raise ShapeError(
                f"explore shows at most {MAX_TOKENS} tokens, and got {count:,}. Use a shorter text."
            )
        if self._tokens is None:
            ids = x.flatten().tolist()
            return [str(i) if self.tokenizer is None else self.tokenizer.decode([i]) for i in ids]
        if len(self._tokens) != count:
            raise ValueError(
                f"tokens has {len(self._tokens)} strings, and the input {x.shape} has {count} "
                "tokens. Give one for each, or give the tokenizer."
            )
        return self._tokens

    def _from_text(self, text: str) -> Tensor:
        if self.tokenizer is None:
            raise TypeError("to explore a text, pass its tokenizer: tokens=tokenizer.")
        encoded = self.tokenizer.encode(text)
        encoded = getattr(encoded, "ids", encoded)
        if not len(encoded):
            raise ValueError("the text has no tokens. Type at least one character.")
        ids = (encoded if isinstance(encoded, Tensor) else tensor(encoded)).to(self._device)
        like = (1, 1) if self._like is None else self._like.shape
        is_time_first = len(like) == 2 and like[0] > 1
        return ids.reshape(-1 if len(like) < 2 else (-1, 1) if is_time_first else (1, -1))

    def _from_picture(self, picture: Image.Image) -> Tensor:
        if self.prepare is None:
            raise TypeError(
                "to explore a picture, pass prepare=, the function that made the model's inputs "
                "in training, such as transforms.ToTensor() with any resizing and normalization."
            )
        x = self.prepare(picture)
        if not isinstance(x, Tensor):
            raise not_a_tensor("the model", "a tensor from prepare", x)
        lacks_batch = x.ndim in (1, 3) if self._like is None else x.ndim < self._like.ndim
        return (x.unsqueeze(0) if lacks_batch else x).to(self._device)


def _require_one(x: Tensor) -> None:
    is_batch_of_ids = x.ndim == 2 and x.dtype.kind in "iu" and min(x.shape) > 1
    if not x.numel() or is_batch_of_ids or (x.ndim == 4 and len(x) > 1):
        raise ShapeError(
            f"explore follows one input, and got a batch {x.shape}. Take one, and keep the "
            "batch's axis: x[:1]."
        )


def copied(thing: Any, tracked: bool = False) -> Any:
    """A copy that is no part of the user's graph. A `tracked` one starts a graph of its own."""
    if type(thing) in (tuple, list):
        return type(thing)(copied(part, tracked) for part in thing)
    if not isinstance(thing, Tensor):
        return thing
    return thing.detach().requires_grad_(tracked and thing.is_floating_point()).clone()
