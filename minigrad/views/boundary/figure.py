"""A classifier's regions as a matplotlib figure."""

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from minigrad.views.boundary.regions import Plane, Regions
from minigrad.views.charts import style
from minigrad.views.common.colors import MUTED

MARKERS = "os^Dvp<>"  # classes differ in shape too, for those who cannot tell the colors apart


def boundary_figure(plane: Plane, regions: Regions, into: Figure | None = None) -> Figure:
    """The points over the model's regions, which are paler where it is less sure."""
    figure = style.new_figure(4.6, into)
    figure.set_figwidth(5.4)
    outcome = f"{regions.accuracy:.1%} right" if regions.is_finite else "the model gives NaN or ∞"
    axes = style.dress(figure.add_subplot(), f"Step {regions.step:,}: {outcome}", "x[:, 0]", None)
    if regions.threshold is not None:
        reading = f"split at output {regions.threshold:g}"
        axes.set_title(reading, loc="right", size=style.SMALL, color=MUTED)
    axes.set_ylabel("x[:, 1]", size=style.SMALL, color=MUTED)
    colors = np.array([to_rgb(color) for color in style.CLASS_HUES])[regions.classes]
    image = 1 - (1 - colors) * 0.32 * np.sqrt(regions.margins[..., None] / 255)
    extent = (*plane.xlim, *plane.ylim)
    axes.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="bilinear")
    for label in np.unique(plane.labels):
        x, y = plane.points[plane.labels == label].T
        color, marker = style.CLASS_HUES[label], MARKERS[label]
        axes.scatter(x, y, s=20, color=color, marker=marker, edgecolors="white", linewidths=0.5)
    return figure
