"""Convolution filters, feature maps and image-shaped weights, as small pictures."""

import base64
import math

import numpy as np

from minigrad.recording.training.forward import ForwardGraph, Use
from minigrad.recording.training.model import WatchedLayer
from minigrad.recording.training.probes.base import Probe
from minigrad.recording.training.records import MAX_PICTURES, MAX_TILES, Picture
from minigrad.runtime import backend
from minigrad.runtime.backend import Array

MAX_SIDE = 32  # pixels; a larger image is shown with every second or third one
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
            self._add(layer, "Filters, on the first input channel", weights[:, :1])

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
                images = weights[:MAX_TILES].reshape(-1, colors, side, side)
                self._add(layer, "Each unit's weights, as an image", images)

    def _add(self, layer: WatchedLayer, caption: str, images: Array) -> None:
        """`images` has the axes tile, color, height and width."""
        if len(self.sample.pictures) < MAX_PICTURES and images.size:
            stride = math.ceil(max(images.shape[2:]) / MAX_SIDE)
            tiles = self.transfers.array(images[:MAX_TILES, :, ::stride, ::stride])
            self.sample.pictures.append(self.transfers.then(_picture, layer.name, caption, tiles))


def _picture(layer: str, caption: str, tiles: Array) -> Picture:
    """White is a tile's largest value. Zero is grey if any value is negative, and else black."""
    tiles = np.nan_to_num(tiles, posinf=0, neginf=0).transpose(0, 2, 3, 1)
    largest = np.abs(tiles).max(axis=(1, 2, 3), keepdims=True)
    shades = tiles / np.where(largest > 0, largest, 1)
    if shades.min() < 0:
        shades = (shades + 1) / 2
    pixels = np.rint(255 * shades).astype(np.uint8)
    return Picture(layer, caption, list(pixels.shape), base64.b64encode(pixels.tobytes()).decode())
