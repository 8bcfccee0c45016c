"""Write tests/public_surface.txt: every public name, with its arguments and their defaults."""

import importlib
import inspect
import re
from functools import cached_property
from pathlib import Path
from types import FunctionType

from minigrad.runtime.observers import Observer

FILE = Path(__file__).parents[1] / "tests" / "public_surface.txt"

NAMESPACES = [
    "minigrad",
    "minigrad.accelerator",
    "minigrad.autograd",
    "minigrad.course",
    "minigrad.cuda",
    "minigrad.datasets",
    "minigrad.diagnose",
    "minigrad.func",
    "minigrad.nn",
    "minigrad.nn.functional",
    "minigrad.nn.init",
    "minigrad.nn.utils",
    "minigrad.nn.utils.rnn",
    "minigrad.optim",
    "minigrad.optim.lr_scheduler",
    "minigrad.random",
    "minigrad.transforms",
    "minigrad.utils.data",
]
# Classes that have no public name, but whose objects users get
RESULTS = [
    "minigrad.views.inspection.model_summary.Summary",
    "minigrad.views.boundary.view.Boundary",
    "minigrad.views.training.comparison.Comparison",
    "minigrad.views.training.dashboard.Run",
    "minigrad.views.explain.view.Explanation",
    "minigrad.views.graph.draw.GraphPicture",
    "minigrad.views.race.view.Race",
    "minigrad.views.graph.playground.Playground",
]
INTERNAL = {"minigrad.Tensor.node"}
KINDS_OF_MEMBER = (FunctionType, classmethod, staticmethod, property, cached_property)


def arguments(thing):
    function = thing.__init__ if inspect.isclass(thing) else thing
    if not inspect.isfunction(function):
        return ""
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return re.sub(r"<[^>]*>", "...", text)


def members(path, cls, public_classes):
    """Its own, since those of a public base are listed with the base."""
    for base in cls.__mro__:
        if base is not cls and base in public_classes:
            return
        is_ours = base.__module__.startswith("minigrad") and base is not Observer
        for name in vars(base) if is_ours else ():
            member = inspect.getattr_static(cls, name)
            is_documented = isinstance(member, KINDS_OF_MEMBER) and member.__doc__
            if is_documented and name[0] != "_" and f"{path}.{name}" not in INTERNAL:
                yield f"{path}.{name}{arguments(getattr(cls, name))}"


def public_things():
    for namespace in NAMESPACES:
        module = importlib.import_module(namespace)
        yield from ((f"{namespace}.{name}", getattr(module, name)) for name in module.__all__)
    for path in RESULTS:
        module, _, name = path.rpartition(".")
        yield name, getattr(importlib.import_module(module), name)


def surface():
    things, lines = dict(public_things()), set()
    classes = set(filter(inspect.isclass, things.values()))
    for path, thing in things.items():
        is_result = "." not in path
        lines.add(path if is_result else path + arguments(thing))
        lines.update(members(path, thing, classes) if inspect.isclass(thing) else ())
    return "\n".join(sorted(lines)) + "\n"


if __name__ == "__main__":
    FILE.write_text(surface(), encoding="utf-8")
    print(f"Wrote {FILE.name}. A line that is gone or changed may break a program.")
