"""Convolution filters, feature maps and image-shaped weights, as small pictures."""

import base64
import math
from typing import Any

import numpy as np

from minigrad.recording.training.forward import ForwardGraph, Use
from minigrad.recording.training.model import WatchedLayer
from minigrad.recording.training.probes.base import Probe
from minigrad.recording.training.records import MAX_PICTURES, MAX_TILES, Picture
from minigrad.runtime import backend
from minigrad.runtime.backend import Array

MAX_SIDE = 32  # pixels
MAX_VALUES = 2**16  # of a picture; many tiles are reduced further
SMALLEST_IMAGE_SIDE = 8


class PictureProbe(Probe):
    """Pictures of the layers nearest the input, where they mean the most."""

    def before_backward(self, forward: ForwardGraph) -> None:
        for layer in self.model.detailed_layers:
            weights, use = layer.parameters[0].weights(), forward.uses.get(layer)
            with backend.using(backend.device_of(weights)):
                if weights.ndim == 4:
                    self._add_filters(layer, weights)
                    self._add_feature_maps(layer, forward.value_of(use.output) if use else None)
                elif weights.ndim == 2 and use:
                    self._add_templates(layer, weights, use)

    def _add_filters(self, layer: WatchedLayer, weights: Array) -> None:
        if weights.shape[1] in (1, 3):
            self._add(layer, "Filters", weights)
        else:
            caption = f"Filters, each with its {weights.shape[1]} input channels side by side"
            self._add(layer, caption, weights, is_mosaic=True)

    def _add_feature_maps(self, layer: WatchedLayer, output: Array | None) -> None:
        if output is not None and output.ndim == 4 and output.size:
            self._add(layer, "Feature maps of the batch's first example", output[0][:, None])

    def _add_templates(self, layer: WatchedLayer, weights: Array, use: Use) -> None:
        """A unit that reads a flattened image has one weight for each pixel."""
        if not use.reads_input or layer.kind not in ("Linear", "tensor"):
            return
        if layer.kind == "tensor" and weights.shape[1] == use.output.shape[-1]:
            weights = weights.T  # written as x @ W
        for colors in (1, 3):
            side = math.isqrt(weights.shape[1] // colors)
            if side >= SMALLEST_IMAGE_SIDE and colors * side * side == weights.shape[1]:
                images = weights.reshape(-1, colors, side, side)
                self._add(layer, "Each unit's weights, as an image", images)

    def _add(
        self, layer: WatchedLayer, caption: str, images: Array, is_mosaic: bool = False
    ) -> None:
        """`images` has the axes tile, channel, height and width."""
        if len(self.sample.pictures) >= MAX_PICTURES or not images.size:
            return
        tiles = images[:: math.ceil(len(images) / MAX_TILES)]
        if len(tiles) < len(images):
            caption += f" ({len(tiles)} of {len(images):,}, evenly spread)"
        tiles = self.transfers.array(reduced(_mosaic(tiles) if is_mosaic else tiles))
        self.sample.pictures.append(self.transfers.then(_picture, layer.name, caption, tiles))


def _mosaic(images: Array) -> Array:
    """Lay each image's channels out in a grid, as one grey image."""
    count, channels, height, width = images.shape
    rows = max(n for n in range(1, math.isqrt(channels) + 1) if channels % n == 0)
    grid = images.reshape(count, rows, channels // rows, height, width).swapaxes(2, 3)
    return grid.reshape(count, 1, rows * height, -1)


def reduced(images: Array, side: int = MAX_SIDE, values: int = MAX_VALUES) -> Array:
    """Shrink images to the limits. Each new pixel is the mean of the area that it covers."""
    height, width = images.shape[2:]
    scale = min(side / max(height, width), math.sqrt(values / images.size))
    if scale >= 1:
        return images
    down, across = (_shares(backend.xp(images), n, max(1, int(n * scale))) for n in (height, width))
    return down @ images @ across.T


def _shares(xp: Any, old: int, new: int) -> Array:
    """For each of `new` pixels in a line, the share of it that each of `old` pixels covers."""
    starts, pixels = xp.arange(new)[:, None] * old, xp.arange(old) * new
    overlaps = xp.minimum(starts + old, pixels + new) - xp.maximum(starts, pixels)
    return xp.maximum(overlaps, 0).astype(np.float32) / old


def _picture(layer: str, caption: str, tiles: Array) -> Picture:
    """White is a tile's largest value. Zero is grey if any value is negative, and else black."""
    if not np.isfinite(tiles).all():
        tiles, caption = np.nan_to_num(tiles, posinf=0, neginf=0), f"{caption} (NaN and ∞ as 0)"
    tiles = tiles.transpose(0, 2, 3, 1)
    largest = np.abs(tiles).max(axis=(1, 2, 3), keepdims=True)
    shades = tiles / np.where(largest > 0, largest, 1)
    if shades.min() < 0:
        shades = (shades + 1) / 2
    pixels = np.rint(255 * shades).astype(np.uint8)
    return Picture(list(pixels.shape), base64.b64encode(pixels.tobytes()).decode(), layer, caption)
