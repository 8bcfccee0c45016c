"""`minigrad run --watch`: notice each training that a script starts, and put a `watch` on it.

A backward pass that nobody watches yet shows what is being trained: the leaves that it reaches,
the models that own those, and the optimizers that hold them.
"""

import sys
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from minigrad.engine import Tensor
from minigrad.nn import Module
from minigrad.optim import optimizer as optimizers
from minigrad.optim.optimizer import Optimizer
from minigrad.recording.graph.nodes import walk
from minigrad.recording.training.records import MAX_OPTIMIZERS
from minigrad.runtime.observers import Observer, state
from minigrad.views.training.dashboard import Run, watch
from minigrad.views.training.progress import ProgressLine

MAX_TRAININGS = 16
MAX_AT_ONCE = 8  # each one that is watched slows down every step, also of the others


class Training(NamedTuple):
    run: Run
    parameters: set[Tensor]
    line: ProgressLine
    path: Path


class ScriptWatcher(Observer):
    """Saves the first training to `path`, and later ones beside it, with `-2`, `-3` and so on."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".html", ".json"):
            raise ValueError(
                f"--watch takes the file to save the run in, as .html or .json, and got {path}. "
                "Write: minigrad run --watch run.html SCRIPT"
            )
        if not path.parent.is_dir():
            raise FileNotFoundError(f"there is no folder {path.parent} to save the run in.")
        self._path = path.resolve()  # the script may change the working folder
        self._models = weakref.WeakValueDictionary[int, Module]()  # in the order of first calls
        self._known = weakref.WeakSet(x for x in optimizers.alive.values() if x._has_stepped)
        self._seen_once = weakref.WeakValueDictionary[int, Tensor]()
        self._active: list[Training] = []
        self._count = 0

    def __exit__(self, *exception: Any) -> None:
        super().__exit__()
        is_clean_exit = isinstance(exception[1], SystemExit) and not exception[1].code
        while self._active:
            self._finish(self._active[0], (None,) * 3 if is_clean_exit else exception)
        if not self._count:
            _say("No training was seen, so no run was saved.")
        elif self._count > MAX_TRAININGS:
            _say(f"Only the first {MAX_TRAININGS} trainings were watched.")

    def on_module_start(self, module: Module, inputs: tuple[Any, ...]) -> None:
        if state.scope.parent is None:
            self._models[id(module)] = module

    def on_backward_start(self, roots: Sequence[Any]) -> None:
        for training in self._active:
            training.line.refresh()
        if state.in_backward or self._count > MAX_TRAININGS:
            return
        new = [each for each in optimizers.alive.values() if each not in self._known]
        if not new and any(map(self._is_watched, _leaves(roots))):
            return
        leaves = sorted(_leaves(roots), key=lambda leaf: leaf.node.id)
        reached = set(leaves)
        if chosen := [each for each in new if reached & _held(each)]:
            # Of two for the same parameters, the older was most likely only shown and set aside.
            self._known.update(chosen)
            chosen = list({frozenset(_held(each)): each for each in chosen}.values())
            loose = [x for each in chosen for x in each._parameters()]
            self._start(roots, reached, loose, chosen[:MAX_OPTIMIZERS])
        elif not any(map(self._is_watched, leaves)):
            # Updates by hand. One pass alone may be no more than a derivative that is worked out.
            again = [leaf for leaf in leaves if id(leaf) in self._seen_once]
            astray = [each for each in new if each._has_stepped][-1:]  # the loss misses its weights
            if again or astray:
                self._known.update(astray)
                self._start(roots, reached, again or list(astray[0]._parameters()), astray)
            self._seen_once.update({id(leaf): leaf for leaf in leaves})

    def _is_watched(self, leaf: Tensor) -> bool:
        return any(leaf in training.parameters for training in self._active)

    def _start(
        self, roots: Sequence[Any], reached: set[Tensor], own: list[Tensor], chosen: list[Optimizer]
    ) -> None:
        self._count += 1
        if self._count > MAX_TRAININGS:
            return
        # A GAN's loss goes through a model that another optimizer trains.
        others = {x for each in optimizers.alive.values() for x in _held(each)} - set(own)
        wanted = set(own) | (reached - others)
        models = [x for x in self._models.values() if not wanted.isdisjoint(x.parameters())]
        inner = {id(x) for model in models for x in model.modules() if x is not model}
        models = [model for model in models if id(model) not in inner]
        in_models = {x for model in models for x in model.parameters()}
        members = [*models, *(x for x in own if x not in in_models)]
        parameters = in_models | set(own)
        for training in [each for each in self._active if each.parameters == parameters]:
            self._finish(training)  # it goes on with another optimizer
        if len(self._active) == MAX_AT_ONCE:
            self._finish(self._active[0])
        is_one_model = len(members) == len(models) == 1
        run = watch(members[0] if is_one_model else members, chosen or None, show=False)
        number = "" if self._count == 1 else f"-{self._count}"
        path = self._path.with_stem(self._path.stem + number)
        self._active.append(Training(run, parameters, ProgressLine(run.record), path))
        run.__enter__()
        state.observers[-1].on_backward_start(roots)  # the run's recorder came too late to hear it

    def _finish(self, training: Training, exception: Sequence[Any] = (None,) * 3) -> None:
        self._active = [each for each in self._active if each is not training]
        training.run.__exit__(*exception)
        training.line.stop()
        training.run.save(training.path)
        _say(f'Saved "{training.run.name}" as {training.path}')


def _leaves(roots: Sequence[Any]) -> Iterator[Tensor]:
    nodes = walk(root for root in roots if isinstance(root, Tensor))
    owners = (node.owner() for node in nodes if node.op is None)
    return (leaf for leaf in owners if leaf is not None and leaf.requires_grad)


def _held(optimizer: Optimizer) -> set[Tensor]:
    return set(optimizer._parameters())


def _say(text: str) -> None:
    print(text, file=sys.stderr)
