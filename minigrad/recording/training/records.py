"""What is known about a training run: plain, bounded data that holds no tensor.

The loss and other curves are recorded at every step. Everything else comes in a `Sample`, a
snapshot of one step. A *size* is always the root mean square of an array's elements, which can be
compared between layers of different widths.
"""

from __future__ import annotations

import base64
import math
from dataclasses import dataclass, field
from typing import Any, Literal

from minigrad.recording.training.finding import Finding
from minigrad.recording.training.series import Series

MAX_SAMPLES = 120
MAX_BULKY_SAMPLES = 16  # that keep their pictures, or the gradients of a large graph
LARGE_GRAPH = 200  # nodes
MAX_EVENTS = 200
MAX_GRAPHS = 8
MAX_RULES = 32

LOSS = "loss"
RATE = "lr"
SPEED = "steps/s"

Status = Literal["ready", "running", "paused", "finished", "stopped", "interrupted", "failed"]


def is_rate_or_speed(name: str) -> bool:
    """Whether a curve is the speed or a learning rate: `lr`, or `lr[1]` for a second group."""
    return name in (RATE, SPEED) or name.startswith(f"{RATE}[")


@dataclass
class ParameterInfo:
    """A trained tensor."""

    name: str
    shape: list[int]


@dataclass
class Layer:
    """Parameters that work together, such as a `Linear`'s weight and bias."""

    name: str
    kind: str
    parameters: list[ParameterInfo]


@dataclass
class Sizes:
    """The sizes of a parameter, of its gradient (if it has one) and of its change in one step."""

    weight: float
    gradient: float | None
    update: float


@dataclass
class Histogram:
    """Counts in equal bins from `low` to `high`, and how many values were NaN or infinite."""

    low: float
    high: float
    counts: list[int]
    non_finite: int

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
class Picture:
    """Small images side by side. `pixels` is base64 of bytes in the given `shape`."""

    layer: str
    caption: str
    shape: list[int]  # tiles, height, width, colors
    pixels: str

    def __post_init__(self) -> None:
        if len(self.shape) != 4 or self.shape[3] not in (1, 3) or 0 in self.shape:
            raise ValueError(f"{self.shape} is not the shape of a picture")
        size = math.prod(self.shape)
        if len(base64.b64decode(self.pixels, validate=True)) != size:
            raise ValueError(f"a picture of shape {self.shape} needs {size} bytes")


@dataclass
class Line:
    """A line of an update rule. `formula` names earlier lines by `{key}`; an input has none."""

    key: str
    symbol: str
    name: str
    formula: str


@dataclass
class FollowedWeight:
    """One element of a parameter through one step. `terms` has a number for each `Line`."""

    index: list[int]
    before: float
    gradient: float | None
    after: float
    state: dict[str, float]
    terms: list[float]


@dataclass
class Update:
    """What the optimizer did to a parameter. `rule` is a position in `RunRecord.rules`."""

    state_sizes: dict[str, float]
    rule: int | None
    weights: list[FollowedWeight]


@dataclass
class GraphGradients:
    """The gradient's size at each node of the graph at position `graph` in `RunRecord.graphs`."""

    graph: int
    sizes: list[float | None]


@dataclass
class Sample:
    """A snapshot of one step. Each probe fills its own fields, by parameter or by layer name.

    `surprise` is 0 for an ordinary step, positive for a spike, and infinite for the first NaN.
    """

    step: int
    surprise: float = 0.0
    sizes: dict[str, Sizes] = field(default_factory=dict)
    through_time: dict[str, list[float]] = field(default_factory=dict)
    weights: dict[str, Histogram] = field(default_factory=dict)
    gradients: dict[str, Histogram] = field(default_factory=dict)
    activations: dict[str, Activations] = field(default_factory=dict)
    pictures: list[Picture] = field(default_factory=list)
    updates: dict[str, Update] = field(default_factory=dict)
    graph: GraphGradients | None = None

    @property
    def has_large_graph(self) -> bool:
        return self.graph is not None and len(self.graph.sizes) > LARGE_GRAPH


@dataclass
class Event:
    """A mark on the timeline."""

    step: int
    kind: str
    text: str


@dataclass
class RunRecord:
    """A whole run. `layers` are in the order of depth, and steps are counted from 1."""

    name: str
    optimizer: str | None = None
    status: Status = "ready"
    steps: int = 0
    seconds: float = 0.0
    layers: list[Layer] = field(default_factory=list)
    series: dict[str, Series] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    rules: list[list[Line]] = field(default_factory=list)
    graphs: list[dict[str, Any]] = field(default_factory=list)

    def add_point(self, name: str, step: int, value: float) -> None:
        """Extend the curve called `name`."""
        if name not in self.series:
            self.series[name] = Series()
        self.series[name].append(step, value)

    def add_event(self, kind: str, text: str, step: int | None = None) -> None:
        """Mark a step, by default the latest. Of too many marks, the first and last are kept."""
        self.events.append(Event(self.steps if step is None else step, kind, text))
        if len(self.events) > MAX_EVENTS:
            del self.events[MAX_EVENTS // 2]

    def add_sample(self, sample: Sample) -> None:
        """Add a sample, and make room by dropping the one that will be missed least."""
        self.samples.append(sample)
        if len(self.samples) > MAX_SAMPLES:
            del self.samples[least_missed(self.samples)]
        bulky = [each for each in self.samples if each.pictures or each.has_large_graph]
        if len(bulky) > MAX_BULKY_SAMPLES:
            chosen = bulky[least_missed(bulky)]
            chosen.pictures, chosen.graph = [], None if chosen.has_large_graph else chosen.graph

    def sample_near(self, step: int) -> Sample | None:
        """The sample that is closest to `step`."""
        return min(self.samples, key=lambda sample: abs(sample.step - step), default=None)


def least_missed(samples: list[Sample]) -> int:
    """The position of the sample that leaves the smallest gap.

    The first and the last are never chosen, nor are the most surprising third.
    """
    inner = range(1, len(samples) - 1)
    by_surprise = sorted(inner, key=lambda i: -samples[i].surprise)
    spikes = {i for i in by_surprise[: len(samples) // 3] if samples[i].surprise > 0}
    ordinary = (i for i in inner if i not in spikes)
    return min(ordinary, key=lambda i: samples[i + 1].step - samples[i - 1].step)
