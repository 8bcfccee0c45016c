"""What the views of training share: charts, which matplotlib draws as a still."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from minigrad.views.common.view import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ChartedView(View):
    """A view whose figure can be saved as `.png`, `.svg` or `.pdf`."""

    _formats: tuple[str, ...] = (".html", ".png", ".svg", ".pdf")

    @abstractmethod
    def figure(self) -> Figure:
        """The view as a matplotlib figure."""

    def _contents(self, suffix: str) -> bytes:
        from minigrad.views.charts.style import picture

        return picture(self.figure(), suffix.removeprefix("."))
