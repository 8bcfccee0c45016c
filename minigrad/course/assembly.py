"""Build a digit classifier from a student's answers, and from our parts where there are none."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

import minigrad as mg
from minigrad import Tensor, nn
from minigrad.course import style
from minigrad.course.parts import SLOTS
from minigrad.course.registry import is_marking, known
from minigrad.utils.data import DataLoader, TensorDataset

if TYPE_CHECKING:
    from minigrad.views.explain.view import Explanation
    from minigrad.views.training.dashboard import Run

ALWAYS = ("linear", "activation", "loss", "optimizer", "loop")
WIDTH = 64
STRIPS = 7  # a sequence model reads a digit as this many strips of four rows
STRIP = 28 * 28 // STRIPS
TEST_DIGITS = 1000


class Part(NamedTuple):
    thing: Callable[..., Any]
    name: str
    is_yours: bool = False
    note: str = ""


def assemble(answers: Mapping[str, Any], unfinished: bool = False) -> Assembly:
    """Put together a classifier from the answers in `globals()` that pass their checks.

    minigrad's own parts fill the other places. With `unfinished=True`, an answer that runs but is
    wrong is used too, so that you can see what its mistake does to training.
    """
    parts = {slot: _ours(slot) for slot in ALWAYS}
    for exercise in () if is_marking() else known().values():
        name = exercise.answer_name
        if not exercise.adapters or name not in answers:
            continue
        result = exercise.check(answers[name], seed=0)
        for slot, adapt in exercise.adapters.items():
            if result.passed or (unfinished and result.status == "failed"):
                note = "" if result.passed else "it does not pass its check"
                parts[slot] = Part(adapt(answers[name]), name, True, note)
            elif slot not in parts or not parts[slot].is_yours:
                why = "is not written yet" if result.status == "untouched" else "does not pass yet"
                parts[slot] = _ours(slot)._replace(note=f"your {name} {why}")
    if parts.keys() & {"conv", "pool"}:
        parts = {"conv": _ours("conv"), "pool": _ours("pool")} | parts
    return Assembly({slot: parts[slot] for slot in SLOTS if slot in parts})


def _ours(slot: str) -> Part:
    return Part(SLOTS[slot].ours, SLOTS[slot].our_name)


class Classifier(nn.Module):
    """A hidden layer over the pixels, or over what a convolution, cell or attention finds."""

    def __init__(self, parts: Mapping[str, Callable[..., Any]]) -> None:
        super().__init__()
        self.parts = dict(parts)
        features = 0
        if "conv" in parts:
            self.conv = parts["conv"](1, 4, 5)
            features += 4 * 12 * 12
        if "cell" in parts:
            self.cell = parts["cell"](STRIP, WIDTH)
            features += WIDTH
        if "attention" in parts:
            self.qkv = parts["linear"](STRIP, 3 * 16)
            self.position = nn.Parameter(mg.randn(STRIPS, 3 * 16))
            features += STRIPS * 16
        self.hidden = parts["linear"](features or 28 * 28, WIDTH)
        self.norm = parts["norm"](WIDTH) if "norm" in parts else None
        self.dropout = parts["dropout"](0.2) if "dropout" in parts else None
        self.scores = parts["linear"](WIDTH, 10)
        if "init" in parts:
            with mg.no_grad():
                for weight in (*self.hidden.parameters(), *self.scores.parameters()):
                    if weight.ndim == 2:
                        parts["init"](weight)

    def forward(self, images: Tensor) -> Tensor:
        x = self.hidden(self.features(images))
        x = self.parts["activation"](x if self.norm is None else self.norm(x))
        return self.scores(x if self.dropout is None else self.dropout(x))

    def features(self, images: Tensor) -> Tensor:
        found, strips = [], images.reshape(-1, STRIPS, STRIP)
        if "conv" in self.parts:
            found.append(self.parts["pool"](self.parts["activation"](self.conv(images))))
        if "cell" in self.parts:
            state = None
            for strip in strips.unbind(1):
                state = self.cell(strip, state)
            found.append(state[0] if isinstance(state, tuple | list) else state)
        if "attention" in self.parts:
            qkv = self.qkv(strips.reshape(-1, STRIP)).reshape(len(images), STRIPS, -1)
            found.append(self.parts["attention"](*(qkv + self.position).chunk(3, dim=2)))
        flat = [part.flatten(1) for part in found or [images]]
        return flat[0] if len(flat) == 1 else mg.cat(flat, dim=1)


class Assembly:
    """A classifier for MNIST. Shown in a notebook, it says whose each part is."""

    def __init__(self, parts: dict[str, Part]) -> None:
        self.parts = parts
        self.model = Classifier({slot: part.thing for slot, part in parts.items()})
        self.optimizer = parts["optimizer"].thing(list(self.model.parameters()))
        self.accuracy: float | None = None
        self._digits: tuple[TensorDataset, TensorDataset] | None = None

    @property
    def yours(self) -> dict[str, str]:
        """The name of your answer in each place that has one."""
        return {slot: part.name for slot, part in self.parts.items() if part.is_yours}

    def _splits(self) -> tuple[TensorDataset, TensorDataset]:
        self._digits = self._digits or mg.datasets.mnist(fallback=True)
        return self._digits

    def train(self, steps: int = 150, batch_size: int = 64, show: bool = True) -> Run | None:
        """Train under `mg.watch`, going on from where the model is, and then test it."""
        if is_marking():
            return None
        if not (0 < steps * batch_size <= 200_000 and steps > 0):
            raise ValueError(
                "steps times batch_size must be from 1 to 200,000. Train again for more."
            )
        train, test = self._splits()
        rounds = -(-steps * batch_size // len(train))
        chosen = mg.cat([mg.randperm(len(train)) for _ in range(rounds)])[: steps * batch_size]
        batches = DataLoader(TensorDataset(*(x[chosen] for x in train.tensors)), batch_size)
        self.model.train()
        with mg.watch(self.model, self.optimizer, show=show) as run:
            self.parts["loop"].thing(self.model, self.parts["loss"].thing, self.optimizer, batches)
        images, labels = (x[:TEST_DIGITS] for x in test.tensors)
        self.accuracy = accuracy_of(self.model, images, labels)
        if show:
            mine = ", ".join(dict.fromkeys(self.yours.values()))
            whose = f"your {mine}" if mine else "none of your parts yet"
            print(
                f"With {whose}, it reads {self.accuracy:.1%} of {len(labels):,} test digits right."
            )
        return run

    def explain(self) -> Explanation | None:
        """Step through the backward pass of the loss on four digits."""
        if is_marking():
            return None
        images, labels = (x[:4] for x in self._splits()[0].tensors)
        self.model.train()
        loss = self.parts["loss"].thing(self.model(images), labels)
        loss.label = "loss"
        return mg.explain(loss)

    def _heading(self) -> str:
        return f"Parts that are yours: {len(self.yours)} of {len(self.parts)}"

    def __repr__(self) -> str:
        lines = [self._heading()]
        for slot, part in self.parts.items():
            whose = "yours" if part.is_yours else "ours"
            note = f" ({part.note})" if part.note else ""
            lines.append(f"  {SLOTS[slot].label:16} {whose:6} {part.name}{note}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        rows = [
            [
                SLOTS[slot].label,
                style.chip("yours", style.GREEN) if part.is_yours else style.chip("ours"),
                f'<span style="{style.MONO}">{escape(part.name)}</span>',
                style.quiet(part.note),
            ]
            for slot, part in self.parts.items()
        ]
        return style.card(style.BLUE, self._heading(), "", style.table(rows))


@mg.no_grad()
def accuracy_of(model: nn.Module, images: Tensor, labels: Tensor) -> float:
    model.eval()
    guesses = mg.cat([model(batch).argmax(1) for batch in images.split(100)])
    return float((guesses == labels).sum()) / len(labels)
