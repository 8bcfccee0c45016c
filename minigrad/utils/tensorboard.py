"""`SummaryWriter`, with minigrad's dashboard in the place of TensorBoard.

It has PyTorch's name and place, but it is a view: `minigrad.utils` does not import it.
"""

import atexit
import copy
import itertools
import os
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from minigrad.engine.tensor import Tensor
from minigrad.ops.random import random_state_kept
from minigrad.recording.training.logged import read_logged
from minigrad.recording.training.records import (
    MAX_LOGGED_NAMES,
    LoggedImages,
    LoggedText,
    RunRecord,
)
from minigrad.runtime import pytorch_names
from minigrad.runtime.grad_mode import enable_grad
from minigrad.runtime.observers import unobserved
from minigrad.views.common.live import in_notebook
from minigrad.views.graph.draw import draw
from minigrad.views.training.dashboard import Run

__all__ = ["SummaryWriter"]

Step = int | None
SAVING_SHARE = 0.05  # of the time, at most, goes to the saves that `flush` makes
QUICK_SAVE = 0.02  # seconds


class SummaryWriter:
    """Gathers scalars, images and text as `.run`, and saves that in `log_dir` as `run.json`.

    `close` also writes the dashboard as `run.html`, and shows it in a notebook. The program's end
    closes the writer. An earlier run in the folder stays: the next is `run-2`.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        *,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        folder = Path(log_dir or Path("runs", time.strftime("%b%d_%H-%M-%S") + comment))
        folder.mkdir(parents=True, exist_ok=True)
        self.log_dir, self.flush_secs = str(folder), flush_secs
        names = (f"run{f'-{n}' * (n > 1)}{filename_suffix}.json" for n in itertools.count(1))
        self._path = next(x for name in names if not (x := folder.resolve() / name).exists())
        self.run = Run(RunRecord(folder.resolve().name, status="finished"))
        self._latest: dict[str, tuple[int, int]] = {}  # each tag's step, and what is added to it
        self._started_at, self._is_open = time.perf_counter(), False
        self._save()

    def get_logdir(self) -> str:
        """The folder of the run."""
        return self.log_dir

    # Numbers, text and images

    def add_scalar(self, tag: str, scalar_value: Any, global_step: Step = None) -> None:
        """Add a point to a curve. A tag with "loss" in it is drawn on the loss chart."""
        if (number := _array(scalar_value)).size != 1:
            raise ValueError(f"{tag} has the shape {number.shape}, and a scalar is one number.")
        self._add(tag, float(number.item()), global_step)

    def add_scalars(
        self, main_tag: str, tag_scalar_dict: Mapping[str, Any], global_step: Step = None
    ) -> None:
        """Add a point to each of several curves, which are called `main_tag/key`."""
        for key, value in tag_scalar_dict.items():
            self.add_scalar(f"{main_tag}/{key}", value, global_step)

    def add_text(self, tag: str, text_string: str, global_step: Step = None) -> None:
        """Show a text in the Samples panel. It stays plain text."""
        self._add(tag, str(text_string), global_step)

    def add_hparams(
        self,
        hparam_dict: Mapping[str, Any],
        metric_dict: Mapping[str, Any],
        *,
        global_step: Step = None,
    ) -> None:
        """Show the settings as a text, and add the results to curves."""
        lines = (f"{name} = {value}" for name, value in hparam_dict.items())
        self.add_text("hparams", "\n".join(lines), global_step)
        for tag, value in metric_dict.items():
            self.add_scalar(tag, value, global_step)

    def add_image(
        self, tag: str, img_tensor: Any, global_step: Step = None, *, dataformats: str = "CHW"
    ) -> None:
        """Show an image in the Samples panel. `dataformats` names its axes."""
        self.add_images(tag, img_tensor, global_step, dataformats=dataformats)

    def add_images(
        self, tag: str, img_tensor: Any, global_step: Step = None, *, dataformats: str = "NCHW"
    ) -> None:
        """Show a batch of images. `dataformats` names its axes, out of N, C, H and W."""
        pixels, absent = _array(img_tensor), [x for x in "NC" if x not in dataformats.upper()]
        order = [*dataformats.upper(), *absent]
        if sorted(order) != sorted("NCHW") or pixels.ndim != len(dataformats):
            raise ValueError(f"{tag} has the shape {pixels.shape}, which is not {dataformats!r}.")
        images = pixels.reshape(pixels.shape + (1,) * len(absent))
        images = images.transpose([order.index(axis) for axis in "NCHW"])
        self._add(tag, images[:, :3] if images.shape[1] == 4 else images, global_step)

    # Charts, which are shown as images

    def add_figure(
        self, tag: str, figure: Any, global_step: Step = None, close: bool = True
    ) -> None:
        """Show a matplotlib figure, or a list of them."""
        from matplotlib import pyplot

        figures = figure if isinstance(figure, list) else [figure]
        self.add_images(tag, [*map(_pixels, figures)], global_step, dataformats="NHWC")
        for each in figures if close else ():
            pyplot.close(each)

    def add_histogram(
        self, tag: str, values: Any, global_step: Step = None, bins: Any = "tensorflow"
    ) -> None:
        """Show how the finite ones of these values are spread."""
        numbers = _array(values).astype(float).ravel()
        found = np.histogram(numbers[np.isfinite(numbers)], 32 if bins == "tensorflow" else bins)
        self._add_chart(tag, global_step, "value", "count", lambda x: x.stairs(*found, fill=True))

    def add_pr_curve(
        self,
        tag: str,
        labels: Any,
        predictions: Any,
        global_step: Step = None,
        num_thresholds: int = 127,
    ) -> None:
        """Show precision against recall, for yes-or-no labels and their predicted probabilities."""
        truth, scores = _array(labels).astype(bool).ravel(), _array(predictions).ravel()
        chosen = [truth[scores >= bar] for bar in np.linspace(0, 1, num_thresholds)]
        points = [(x.sum() / max(truth.sum(), 1), x.mean()) for x in chosen if x.size]

        def plot(axes: Axes) -> None:
            axes.plot(*zip(*points, strict=True), marker=".")
            axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))

        self._add_chart(tag, global_step, "recall", "precision", plot)

    def _add_chart(self, tag: str, step: Step, x: str, y: str, plot: Callable[[Axes], Any]) -> None:
        figure = Figure((2.8, 2.2), dpi=100, layout="constrained")
        plot(figure.add_subplot(xlabel=x, ylabel=y))
        self.add_image(tag, _pixels(figure), step, dataformats="HWC")

    def add_graph(self, model: Any, input_to_model: Any = None, verbose: bool = False) -> None:
        """Save `mg.draw` of the model's output beside the run, as `run-graph.html`."""
        inputs = input_to_model if isinstance(input_to_model, tuple | list) else [input_to_model]
        with random_state_kept(), unobserved(), enable_grad():
            twin = copy.deepcopy(model).eval()  # so that no running statistic changes
            output = twin(*inputs)
            picture = draw(output[0] if isinstance(output, tuple) else output)
            picture.save(self._path.with_name(f"{self._path.stem}-graph.html"))

    # Recording and saving

    def _add(self, tag: str, value: Any, step: Step) -> None:
        record = self.run.record
        if tag not in self._latest and len(self._latest) == MAX_LOGGED_NAMES:
            warnings.warn(
                f"a run has {MAX_LOGGED_NAMES} tags at most: {tag} is left out.", stacklevel=3
            )
            return
        latest, shift = self._latest.get(tag, (-1, 0))
        step = latest + 1 if step is None else int(step) + shift
        if step < max(latest, 0):
            warnings.warn(f"the steps of {tag} go back, so they are counted on.", stacklevel=3)
            step, shift = latest + 1, shift + latest + 1 - step
        logged = read_logged(tag, value, step)
        if isinstance(logged, LoggedImages | LoggedText):
            record.add_frame(tag, logged)
        else:
            record.add_point(tag, step, logged)
        self._latest[tag], record.steps = (step, shift), max(record.steps, step)
        record.seconds = time.perf_counter() - self._started_at
        if not self._is_open:
            self._is_open = True
            atexit.register(self.close)
        if time.perf_counter() - self._saved_at > self.flush_secs:
            self.flush()

    def _save(self) -> None:
        started_at = time.process_time()
        self.run.save(self._path)
        self._saved_at, self._cost = time.perf_counter(), time.process_time() - started_at

    def flush(self) -> None:
        """Save the run. A long one that was saved a moment ago waits for the next time."""
        waited = time.perf_counter() - self._saved_at
        if self._cost < max(QUICK_SAVE, waited * SAVING_SHARE):
            self._save()

    def close(self) -> None:
        """Save the run and its dashboard. More may be added afterwards."""
        if not self._is_open:
            return
        self._save()
        self.run.save(self._path.with_suffix(".html"))
        self._is_open = False
        atexit.unregister(self.close)
        if in_notebook():
            from IPython.display import display

            display(self.run)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getattr__(self, name: str) -> NoReturn:
        raise pytorch_names.lacking("torch.utils.tensorboard.SummaryWriter", name)


def _array(value: Any) -> Any:
    return value.numpy(force=True) if isinstance(value, Tensor) else np.asarray(value)


def _pixels(figure: Figure) -> Any:
    former, canvas = figure.canvas, FigureCanvasAgg(figure)
    canvas.draw()
    figure.set_canvas(former)
    return np.array(canvas.buffer_rgba())
