"""`summary`: a model's layers, with their output shapes and their numbers of parameters."""

import copy
import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from minigrad.engine import Tensor
from minigrad.engine.graph import Version
from minigrad.nn import Module
from minigrad.ops.random import random_state_kept
from minigrad.runtime import backend
from minigrad.runtime.grad_mode import no_grad
from minigrad.runtime.observers import Observer, observed_only_by
from minigrad.views.common.table import Printable, ReportTable, as_bytes

MAX_SHAPES = 3  # in one cell of the table


class LayerRow(NamedTuple):
    """One row of a summary. `parameters` leaves out those of the layers inside it."""

    name: str
    kind: str
    depth: int
    outputs: list[Any]  # each different output, as a shape or as a list of several
    calls: int
    parameters: int


@dataclass(repr=False)
class Summary(Printable):
    """What `summary` found. A parameter that several layers share is counted once."""

    layers: list[LayerRow]
    parameters: int
    trainable: int
    bytes: int

    def _report(self) -> tuple[list[ReportTable], str]:
        has_run = any(layer.calls for layer in self.layers)
        rows = [
            [
                "  " * layer.depth + layer.name,
                layer.kind,
                *[_outputs_text(layer)] * has_run,
                f"{layer.parameters:,}" if layer.parameters else "",
            ]
            for layer in self.layers
        ]
        header = ["Layer", "Type", *["Output shape"] * has_run, "Parameters"]
        shares = [layer.parameters / max(1, self.parameters) for layer in self.layers]
        table = ReportTable(header, rows, shares, text_columns=len(header) - 1)
        frozen = self.parameters - self.trainable
        split = f", {self.trainable:,} trainable and {frozen:,} frozen" if frozen else ""
        return [table], f"{self.parameters:,} parameters ({as_bytes(self.bytes)}){split}"


def summary(model: Module, *inputs: Any, **keywords: Any) -> Summary:
    """A table of the layers, from one call `model(*inputs)`. Without inputs, it has no shapes.

    The call is made in evaluation mode, and leaves the model and the random numbers as they were.

    >>> model = nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
    >>> mg.summary(model, mg.zeros(64, 784))
    Layer  Type        Output shape  Parameters
    -----  ----------  ------------  ----------
    model  Sequential  (64, 10)
      0    Linear      (64, 128)        100,480
      1    ReLU        (64, 128)
      2    Linear      (64, 10)           1,290
    <BLANKLINE>
    101,770 parameters (397.5 KiB)
    """
    if not isinstance(model, Module):
        raise TypeError(f"summary takes an nn.Module, and got a {type(model).__name__}.")
    if keywords.keys() & {"input_size", "input_data"} or (inputs and _is_shape(inputs[0])):
        raise TypeError(
            "summary takes a batch of inputs rather than a shape, as in "
            "mg.summary(model, mg.zeros(1, 1, 28, 28))."
        )
    calls = _Calls()
    if inputs or keywords:
        try:
            with _dry_run(model, calls):
                model(*inputs, **keywords)
        except Exception as error:
            error.add_note(f"The layers that had run by then:\n{_summarize(model, calls)}")
            raise
    return _summarize(model, calls)


class _Calls(Observer):
    """The outputs' shapes of each module, by its id, in the order of the first calls."""

    def __init__(self) -> None:
        self.outputs: dict[int, list[Any]] = {}

    def on_module_start(self, module: Module, inputs: tuple[Any, ...]) -> None:
        self.outputs.setdefault(id(module), [])

    def on_module_end(self, module: Module, inputs: tuple[Any, ...], output: Any) -> None:
        self.outputs[id(module)].append(_shapes(output))


@contextmanager
def _dry_run(model: Module, observer: Observer) -> Iterator[None]:
    """What `forward` assigns or writes in the model is undone, and no other observer sees it."""
    with observed_only_by(observer), random_state_kept(), ExitStack() as undo, no_grad():
        tensors = {*model.parameters(), *model.buffers()}
        for module in list(model.modules()):
            attributes = vars(module)
            undo.callback(_restore, attributes, dict(attributes))
            tensors.update(x for x in attributes.values() if isinstance(x, Tensor))
            for name, value in attributes.items():
                if isinstance(value, list | dict | set):
                    attributes[name] = copy.copy(value)
            module.training = False
        for tensor in tensors:
            undo.callback(_restore, vars(tensor), dict(vars(tensor)))
            with backend.using(tensor.device):
                tensor.array, tensor._version = tensor.array.copy(), Version()
            tensor._node = tensor._view = None
        yield


def _restore(attributes: dict[str, Any], former: dict[str, Any]) -> None:
    attributes.clear()
    attributes.update(former)


def _summarize(model: Module, calls: _Calls) -> Summary:
    order = {key: place for place, key in enumerate(calls.outputs)}
    counted: set[Tensor] = set()
    listed: set[int] = set()
    layers = []

    def first_call(child: tuple[str, Module]) -> float:
        return min(order.get(id(module), math.inf) for module in child[1].modules())

    def visit(name: str, module: Module, depth: int) -> None:
        own = set(module.parameters(recurse=False)) - counted
        counted.update(own)
        listed.add(id(module))
        outputs = calls.outputs.get(id(module), [])
        different = list({repr(output): output for output in outputs}.values())
        size = sum(parameter.numel() for parameter in own)
        layers.append(LayerRow(name, type(module).__name__, depth, different, len(outputs), size))
        for child_name, child in sorted(module.named_children(), key=first_call):
            if id(child) not in listed:
                visit(f"{name}.{child_name}" if depth else child_name, child, depth + 1)

    visit("model", model, 0)
    return Summary(
        layers,
        parameters=sum(parameter.numel() for parameter in counted),
        trainable=sum(parameter.numel() for parameter in counted if parameter.requires_grad),
        bytes=sum(parameter.array.nbytes for parameter in counted),
    )


def _is_shape(thing: Any) -> bool:
    return isinstance(thing, tuple) and all(isinstance(size, int) for size in thing)


def _shapes(output: Any) -> Any:
    """A tuple for a tensor, a list for several, and None for anything else."""
    if isinstance(output, Tensor):
        return tuple(output.shape)
    if isinstance(output, Mapping):
        output = list(output.values())
    if isinstance(output, tuple | list):
        return [shapes for item in output if (shapes := _shapes(item)) is not None]
    return None


def _outputs_text(layer: LayerRow) -> str:
    text = " or ".join(_shortened([_shapes_text(output) for output in layer.outputs]))
    return f"{text}, {layer.calls:,} calls" if layer.calls > 1 else text


def _shapes_text(shapes: Any) -> str:
    if isinstance(shapes, list):
        return f"[{', '.join(_shortened([_shapes_text(item) for item in shapes]))}]"
    return "no tensor" if shapes is None else str(shapes)


def _shortened(texts: list[str]) -> list[str]:
    return texts if len(texts) <= MAX_SHAPES else [*texts[: MAX_SHAPES - 1], "..."]
