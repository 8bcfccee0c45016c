"""A figure of the images and texts that were logged."""

import base64
import math
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minigrad.recording.training.records import LoggedImages, LoggedText, RunRecord
from minigrad.views.charts import style
from minigrad.views.common.colors import INK

_MAX_LINES, _LINE_LENGTH, _LINE_INCHES = 24, 110, 0.15


def samples_figure(record: RunRecord, step: int, into: Figure | None = None) -> Figure:
    """For each name, the latest that was logged up to `step`, or else the first."""
    shown = {
        name: next((frame for frame in reversed(frames) if frame.step <= step), frames[0])
        for name, frames in record.frames.items()
        if frames
    }
    if not shown:
        raise ValueError("this run has no images or text. Record some with run.log(name=...).")
    heights = [0.4 + _inches(frame) for frame in shown.values()]
    figure = style.new_figure(sum(heights), into)
    column = figure.subplots(len(shown), height_ratios=heights, squeeze=False)[:, 0]
    for axes, (name, frame) in zip(column, shown.items(), strict=True):
        style.dress(axes, f"{name}, at step {frame.step:,}").set_axis_off()
        if isinstance(frame, LoggedText):
            text = "\n".join(map(style.literal, _lines(frame)))
            axes.text(0, 1, text, va="top", family="monospace", size=style.SMALL, color=INK)
        else:
            _draw_images(axes, frame)
    return figure


def _lines(frame: LoggedText) -> list[str]:
    wrapped = (textwrap.wrap(line, _LINE_LENGTH) or [""] for line in frame.text.splitlines())
    lines = [line for paragraph in wrapped for line in paragraph]
    return lines if len(lines) <= _MAX_LINES else [*lines[: _MAX_LINES - 1], "…"]


def _grid(frame: LoggedImages) -> tuple[int, int]:
    columns = min(frame.shape[0], 16 if frame.shape[0] > 16 else 8)
    return math.ceil(frame.shape[0] / columns), columns


def _inches(frame: LoggedImages | LoggedText) -> float:
    if isinstance(frame, LoggedText):
        return _LINE_INCHES * len(_lines(frame))
    rows, columns = _grid(frame)
    return min(3, style.WIDTH * rows * frame.shape[1] / (columns * frame.shape[2]))


def _draw_images(axes: Axes, frame: LoggedImages) -> None:
    images = np.frombuffer(base64.b64decode(frame.pixels), np.uint8).reshape(frame.shape)
    (rows, columns), (height, width) = _grid(frame), frame.shape[1:3]
    gap = 1 + width // 16
    sheet = np.full((rows, height + gap, columns, width + gap, 3), 255, np.uint8)
    for i, image in enumerate(images):
        sheet[i // columns, :height, i % columns, :width] = image
    axes.imshow(sheet.reshape(rows * (height + gap), -1, 3), interpolation="nearest")
    axes.set_anchor("W")
