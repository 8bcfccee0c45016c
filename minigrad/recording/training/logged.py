"""Read what is given to `run.log`: a number, a text, or one or more images."""

import base64
import math
from numbers import Real
from typing import Any

import numpy as np

from minigrad.engine import Tensor
from minigrad.recording.training.measure import number_in
from minigrad.recording.training.probes.pictures import reduced
from minigrad.recording.training.records import (
    MAX_FRAME_IMAGES,
    MAX_FRAME_VALUES,
    MAX_TEXT_LENGTH,
    LoggedImages,
    LoggedText,
)
from minigrad.runtime import backend
from minigrad.runtime.backend import Array
from minigrad.scalar import Value
from minigrad.transforms.pictures import is_pillow

MAX_SIDE = 512  # pixels


def read_logged(name: str, value: Any, step: int) -> LoggedText | LoggedImages | Array | float:
    """A number on a GPU stays there. Images are fetched at once."""
    if isinstance(value, Value) or (isinstance(value, Tensor) and value.numel() == 1):
        return number_in(value)
    if isinstance(value, Real):
        return float(value)
    if isinstance(value, np.ndarray | np.bool_) and value.size == 1:
        return float(value.item())
    parts = list(value) if isinstance(value, list | tuple) else [value]
    if parts and all(isinstance(part, str) for part in parts):
        text = "\n".join(parts).encode(errors="replace").decode()
        is_short = len(text) <= MAX_TEXT_LENGTH
        return LoggedText(text if is_short else text[: MAX_TEXT_LENGTH - 1] + "…", step)
    batches = [_as_batch(name, part) for part in parts]
    if len({batch.shape[1:] for batch in batches}) != 1:
        raise ValueError(f"run.log needs one or more images of one size, which {name} is not.")
    return _frame(np.concatenate(batches), step)


def _as_batch(name: str, value: Any) -> Array:
    """An array with the axes image, color, height and width."""
    if is_pillow(value):
        return np.atleast_3d(value.convert("RGB")).transpose(2, 0, 1)[None]
    if not isinstance(value, Tensor | np.ndarray):
        raise TypeError(
            f"run.log takes a number, a string or images, but {name} has a {type(value).__name__}."
        )
    array = backend.to_host(value.array) if isinstance(value, Tensor) else value
    if array.ndim == 2:
        array = array[None]
    if array.ndim == 3:  # one image in color, or else several in grey
        array = array[None] if 3 in (array.shape[0], array.shape[2]) else array[:, None]
    if array.ndim == 4 and array.shape[1] not in (1, 3) and array.shape[3] in (1, 3):
        array = array.transpose(0, 3, 1, 2)
    if array.ndim != 4 or array.shape[1] not in (1, 3) or not array.size:
        raise TypeError(
            f"run.log cannot show {name}, of shape {tuple(value.shape)}. Reduce it to one number, "
            "for example with .mean(), or make it images of shape (N, 1 or 3, height, width)."
        )
    return array


def _frame(images: Array, step: int) -> LoggedImages:
    """All images share one scale, which stays the same from step to step where it can."""
    count, is_bytes = len(images), images.dtype == np.uint8
    images = images[:MAX_FRAME_IMAGES].astype(np.float64)
    finite = images[np.isfinite(images)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    usual = [(0.0, 255.0)] if is_bytes else [(0.0, 1.0), (-1.0, 1.0)]
    low, high = next(((a, b) for a, b in usual if a <= low and high <= b), (low, high))
    with np.errstate(all="ignore"):
        shades = np.nan_to_num((images - low) / (high - low), posinf=0, neginf=0)
    small = reduced(shades, MAX_SIDE, MAX_FRAME_VALUES).transpose(0, 2, 3, 1)
    pixels = base64.b64encode(np.rint(255 * small).astype(np.uint8).tobytes()).decode()
    remarks = [f"black is {low:.3g}, white {high:.3g}"]
    if count > len(images):
        remarks.append(f"the first {len(images)} of {count:,}")
    if small.size < images.size:
        remarks.append(f"reduced from {images.shape[2]} × {images.shape[3]}")
    if finite.size < math.prod(images.shape):
        remarks.append("NaN and ∞ are black")
    return LoggedImages(list(small.shape), pixels, step, "; ".join(remarks))
