"""What is known about a training run: plain, bounded data that holds no tensor.

The loss and other curves are recorded at every step. Everything else comes in a `StepSample`, a
snapshot of one step. A *size* is always the root mean square of an array's elements, which can be
compared between layers of different widths. The annotations are also the rules of the saved
format: a file with a wrong type, or with more than a run can hold, is refused.
"""

import base64
import math
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta

from minigrad.recording.training.series import Count, Series

MAX_SAMPLES = 120
MAX_BULKY_SAMPLES = 16  # that keep their pictures, or the gradients of a large graph
LARGE_GRAPH, MAX_GRAPH_NODES = 200, 4000
MAX_CURVES = 64
MAX_EVENTS = MAX_FINDINGS = 200
MAX_GRAPHS = 8
MAX_RULES, MAX_RULE_LINES = 32, 100
MAX_STATES = 9  # that an optimizer keeps for one parameter
MAX_PICTURES, MAX_TILES = 8, 512
MAX_OPTIMIZERS = 8
MAX_RATES = 8  # parameter groups whose rate is recorded
MAX_LOGGED_NAMES, MAX_FRAMES, MAX_TEXT_LENGTH = 32, 64, 10_000
MAX_FRAME_IMAGES, MAX_FRAME_VALUES = 64, 200_000
MAX_LOGGED_CHARACTERS = 12 * 2**20  # of all images in a run, as base64
MAX_RECURRENCES, MAX_TIME_STEPS = 8, 1024
HISTOGRAM_BINS = 32
PRINTED_WIDTH = 72  # a notebook breaks a longer line wherever it meets the edge, even in a word

LOSS = "loss"
RATE = "lr"
SPEED = "steps/s"

Status = Literal["ready", "running", "paused", "finished", "stopped", "interrupted", "failed"]
TimeSteps = Annotated[list[float], Meta(max_length=MAX_TIME_STEPS)]
ThroughTime = Annotated[dict[str, TimeSteps], Meta(max_length=MAX_RECURRENCES)]


def is_training_loss(name: str) -> bool:
    """Whether a curve is `loss`, or one of several optimizers', such as `loss[critic]`."""
    return name == LOSS or name.startswith(f"{LOSS}[")


def is_rate_or_speed(name: str) -> bool:
    """Whether a curve is the speed or a learning rate: `lr`, or `lr[1]` for a second group."""
    return name in (RATE, SPEED) or name.startswith(f"{RATE}[")


@dataclass
class ParameterInfo:
    """A trained tensor."""

    name: str
    shape: list[Count]


@dataclass
class LayerInfo:
    """Parameters that work together, such as a `Linear`'s weight and bias."""

    name: str
    kind: str
    parameters: Annotated[list[ParameterInfo], Meta(min_length=1)]


@dataclass
class OptimizerInfo:
    """An optimizer of the class `kind`, with the names of its parameters and of its curves."""

    kind: str
    parameters: list[str]
    loss: str
    rates: list[str]


@dataclass
class Sizes:
    """The sizes of a parameter, of its gradient (if it has one) and of its change in one step."""

    weight: float | None  # only a partial sample lacks this, or the update
    gradient: float | None
    update: float | None


@dataclass
class Histogram:
    """Counts in equal bins from `low` to `high`, and how many values were NaN or infinite."""

    low: float
    high: float
    counts: Annotated[list[Count], Meta(max_length=HISTOGRAM_BINS)]
    non_finite: Count

    def __post_init__(self) -> None:
        if not (self.counts and -math.inf < self.low < self.high < math.inf):
            raise ValueError("a histogram needs bins and a finite range")


@dataclass
class Activations:
    """A layer's output after its nonlinearity, with the shares of dead or saturated units."""

    function: str | None
    histogram: Histogram
    dead: float | None
    saturated: float | None


@dataclass
class Tiles:
    """Small images of one size. `pixels` is base64 of bytes in the given `shape`."""

    shape: list[Count]  # tiles, height, width, colors
    pixels: str

    def __post_init__(self) -> None:
        if len(self.shape) != 4 or self.shape[3] not in (1, 3) or 0 in self.shape:
            raise ValueError(f"{self.shape} is not the shape of a picture")
        if self.shape[0] > MAX_TILES:
            raise ValueError(f"a picture has at most {MAX_TILES} tiles, not {self.shape[0]:,}")
        size = math.prod(self.shape)
        if len(base64.b64decode(self.pixels, validate=True)) != size:
            raise ValueError(f"a picture of shape {self.shape} needs {size} bytes")


@dataclass
class Picture(Tiles):
    """A layer's filters, feature maps or image-shaped weights."""

    layer: str
    caption: str


@dataclass
class LoggedImages(Tiles):
    """Images that the model made at a step. `remark` gives the scale, and what was left out."""

    step: Count
    remark: Annotated[str, Meta(max_length=200)] = ""


@dataclass
class LoggedText:
    """Text that the model made at a step."""

    text: Annotated[str, Meta(max_length=MAX_TEXT_LENGTH)]
    step: Count


ImageFrames = Annotated[list[LoggedImages], Meta(max_length=MAX_FRAMES)]
TextFrames = Annotated[list[LoggedText], Meta(max_length=MAX_FRAMES)]


@dataclass
class RuleLine:
    """A line of an update rule. `formula` names earlier lines by `{key}`; an input has none."""

    key: str
    symbol: str
    name: str
    formula: str


@dataclass
class FollowedWeight:
    """One element of a parameter through one step. `terms` has a number for each `RuleLine`."""

    index: list[Count]
    before: float | None  # a partial sample lacks it
    gradient: float | None
    after: float
    state: dict[str, float]
    terms: list[float]
    is_chosen: bool  # by the user


@dataclass
class Update:
    """What the optimizer did to a parameter. `rule` is a position in `RunRecord.rules`."""

    state_sizes: Annotated[dict[str, float], Meta(max_length=MAX_STATES)]
    rule: Count | None
    weights: list[FollowedWeight]


@dataclass
class GraphGradients:
    """The gradient's size at each node of the graph at position `graph` in `RunRecord.graphs`."""

    graph: Count
    sizes: list[float | None]


@dataclass
class StepSample:
    """A snapshot of one step. Each probe fills its own fields, by parameter or by layer name.

    `surprise` is 0 for an ordinary step, positive for a spike, and infinite for the first NaN.
    A *partial* sample is of a last step, and was taken when the loop had ended. It has that step's
    gradients, and the weights and the optimizer's state that it left.
    """

    step: Count
    surprise: float = 0.0
    is_partial: bool = False
    sizes: dict[str, Sizes] = field(default_factory=dict)
    through_time: ThroughTime = field(default_factory=dict)
    weights: dict[str, Histogram] = field(default_factory=dict)
    gradients: dict[str, Histogram] = field(default_factory=dict)
    activations: dict[str, Activations] = field(default_factory=dict)
    pictures: Annotated[list[Picture], Meta(max_length=MAX_PICTURES)] = field(default_factory=list)
    updates: dict[str, Update] = field(default_factory=dict)
    graph: GraphGradients | None = None

    @property
    def has_large_graph(self) -> bool:
        return self.graph is not None and len(self.graph.sizes) > LARGE_GRAPH


@dataclass
class Event:
    """A mark on the timeline."""

    step: Count
    kind: str
    text: str


@dataclass(frozen=True)
class Finding:
    """What was seen (`message`), in which layer or line (`where`), why it matters, and the fix.

    `code` names the kind of mistake, and `step` is the step at which it was seen.
    """

    code: str
    message: str
    where: str
    why: str
    fix: str
    step: Count

    def __str__(self) -> str:
        wrapper = textwrap.TextWrapper(
            PRINTED_WIDTH, break_long_words=False, break_on_hyphens=False
        )
        wrapper.subsequent_indent = "  "
        lines = wrapper.wrap(f"! {self.code} at step {self.step:,}: {self.message}")
        wrapper.subsequent_indent = " " * 9
        for label, text in {"Where:": self.where, "Why:": self.why, "Fix:": self.fix}.items():
            lines += wrapper.wrap(f"  {label:6} {text}")
        return "\n".join(lines)


@dataclass
class RunRecord:
    """A whole run. `layers` are in the order of depth, and steps are counted from 1."""

    name: str
    optimizers: Annotated[list[OptimizerInfo], Meta(max_length=MAX_OPTIMIZERS)] = field(
        default_factory=list
    )
    status: Status = "ready"
    steps: Count = 0
    seconds: Annotated[float, Meta(ge=0, lt=1e12)] = 0.0
    layers: list[LayerInfo] = field(default_factory=list)
    series: Annotated[dict[str, Series], Meta(max_length=MAX_CURVES)] = field(default_factory=dict)
    images: Annotated[dict[str, ImageFrames], Meta(max_length=MAX_LOGGED_NAMES)] = field(
        default_factory=dict
    )
    texts: Annotated[dict[str, TextFrames], Meta(max_length=MAX_LOGGED_NAMES)] = field(
        default_factory=dict
    )
    events: Annotated[list[Event], Meta(max_length=MAX_EVENTS)] = field(default_factory=list)
    findings: Annotated[list[Finding], Meta(max_length=MAX_FINDINGS)] = field(default_factory=list)
    samples: Annotated[list[StepSample], Meta(max_length=MAX_SAMPLES)] = field(default_factory=list)
    rules: list[Annotated[list[RuleLine], Meta(max_length=MAX_RULE_LINES)]] = field(
        default_factory=list
    )
    graphs: Annotated[list[dict[str, Any]], Meta(max_length=MAX_GRAPHS)] = field(
        default_factory=list
    )

    def __post_init__(self) -> None:
        self._pin_sampled_steps()

    def add_point(self, name: str, step: int, value: float) -> None:
        """Extend the curve called `name`."""
        if name not in self.series:
            self.series[name] = Series()
            self._pin_sampled_steps()
        self.series[name].append(step, value)

    def add_event(self, kind: str, text: str, step: int | None = None) -> None:
        """Mark a step, by default the latest. Of too many marks, the first and last are kept."""
        if len(self.events) >= MAX_EVENTS:
            del self.events[MAX_EVENTS // 2]
        self.events.append(Event(self.steps if step is None else step, kind, text))

    @property
    def frames(self) -> dict[str, Sequence[LoggedImages | LoggedText]]:
        """The images and the texts, by name."""
        return {**self.images, **self.texts}

    def add_frame(self, name: str, frame: LoggedImages | LoggedText) -> None:
        """Add images or a text, in place of any of the same name and step. Thin out too many."""
        kind: dict[str, Any] = self.texts if isinstance(frame, LoggedText) else self.images
        frames = [*(each for each in kind.get(name, ()) if each.step < frame.step), frame]
        if len(frames) > MAX_FRAMES:
            del frames[least_missed(frames)]
        kind[name] = frames
        while sum(map(_characters, self.images.values())) > MAX_LOGGED_CHARACTERS:
            if not (long := [each for each in self.images.values() if len(each) > 2]):
                break
            largest = max(long, key=_characters)
            del largest[least_missed(largest)]
        self._pin_sampled_steps()

    def add_sample(self, sample: StepSample) -> None:
        """Add a sample, and make room by dropping the one that will be missed least."""
        samples = [*self.samples, sample]  # a copy, so that no interrupt leaves one too many
        if len(samples) > MAX_SAMPLES:
            del samples[least_missed(samples, _spikes(samples))]
        self.samples = samples
        self._pin_sampled_steps()
        bulky = [each for each in self.samples if each.pictures or each.has_large_graph]
        if len(bulky) > MAX_BULKY_SAMPLES:
            chosen = bulky[least_missed(bulky, _spikes(bulky))]
            chosen.pictures, chosen.graph = [], None if chosen.has_large_graph else chosen.graph

    def sample_near(self, step: int) -> StepSample | None:
        """The sample that is closest to `step`."""
        return min(self.samples, key=lambda sample: abs(sample.step - step), default=None)

    def full_sample_near(self, step: int) -> StepSample:
        """Of one or more samples, the closest that is not partial, if there is any such."""
        return min(self.samples, key=lambda sample: (sample.is_partial, abs(sample.step - step)))

    def _pin_sampled_steps(self) -> None:
        """The cursor stops at samples and frames, so every curve keeps its value there."""
        steps = [each.step for kept in (self.samples, *self.frames.values()) for each in kept]
        for series in self.series.values():
            series.pinned = steps


def least_missed(
    kept: Sequence[StepSample | LoggedImages | LoggedText], spared: Collection[int] = ()
) -> int:
    """The position of the one that leaves the smallest gap. Never the first or the last."""
    candidates = (i for i in range(1, len(kept) - 1) if i not in spared)
    return min(candidates, key=lambda i: kept[i + 1].step - kept[i - 1].step)


def _spikes(samples: list[StepSample]) -> set[int]:
    """The positions of the most surprising third."""
    by_surprise = sorted(range(1, len(samples) - 1), key=lambda i: -samples[i].surprise)
    return {i for i in by_surprise[: len(samples) // 3] if samples[i].surprise > 0}


def _characters(frames: list[LoggedImages]) -> int:
    return sum(len(frame.pixels) for frame in frames)
