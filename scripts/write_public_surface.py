"""Write tests/public_surface.txt: the names that the user docs show, with their arguments."""

import importlib
import inspect
import json
import re
from functools import cached_property
from pathlib import Path
from types import FunctionType

from minigrad.runtime.observers import Observer

ROOT = Path(__file__).parents[1]
FILE = ROOT / "tests" / "public_surface.txt"
FOR_CONTRIBUTORS = ("architecture.md", "contributing.md", "derivatives.md")

NAMESPACES = [
    "minigrad",
    "minigrad.accelerator",
    "minigrad.autograd",
    "minigrad.autograd.functional",
    "minigrad.course",
    "minigrad.cuda",
    "minigrad.datasets",
    "minigrad.diagnose",
    "minigrad.distributions",
    "minigrad.func",
    "minigrad.io",
    "minigrad.models",
    "minigrad.linalg",
    "minigrad.nn",
    "minigrad.nn.functional",
    "minigrad.nn.init",
    "minigrad.nn.utils",
    "minigrad.nn.utils.rnn",
    "minigrad.optim",
    "minigrad.optim.lr_scheduler",
    "minigrad.random",
    "minigrad.transforms",
    "minigrad.transforms.functional",
    "minigrad.utils",
    "minigrad.utils.data",
    "minigrad.utils.tensorboard",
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
# Users read these, but only minigrad makes them.
RECORDS = ("Evidence", "Finding", "Result", "Table")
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
        is_ours = base.__module__.startswith("minigrad") and (base is not Observer or cls is base)
        for name in vars(base) if is_ours else ():
            member = inspect.getattr_static(cls, name)
            is_documented = isinstance(member, KINDS_OF_MEMBER) and member.__doc__
            if is_documented and name[0] != "_" and f"{path}.{name}" not in INTERNAL:
                yield name, f"{path}.{name}{arguments(getattr(cls, name))}"


def public_things():
    for namespace in NAMESPACES:
        module = importlib.import_module(namespace)
        yield from ((f"{namespace}.{name}", getattr(module, name)) for name in module.__all__)
    for path in RESULTS:
        module, _, name = path.rpartition(".")
        yield name, getattr(importlib.import_module(module), name)


def shown_words():
    """Every word of the code in the README, the manual, the lessons and the examples."""
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    texts = [page.read_text("utf-8") for page in pages if page.name not in FOR_CONTRIBUTORS]
    code = [example.read_text("utf-8") for example in (ROOT / "examples").glob("*.py")]
    for lesson in (ROOT / "notebooks").glob("*.ipynb"):
        for cell in json.loads(lesson.read_text("utf-8"))["cells"]:
            (code if cell["cell_type"] == "code" else texts).append("".join(cell["source"]))
    code += [span for text in texts for span in re.findall(r"(?s)```.*?```|`[^`]+`", text)]
    return set(re.findall(r"\w+", " ".join(code)))


def surface():
    things, lines = dict(public_things()), set()
    classes = set(filter(inspect.isclass, things.values()))
    shown = shown_words()
    for path, thing in things.items():
        name = path.rpartition(".")[2]
        is_result = name == path
        if is_result or name in shown:
            if not is_result:
                lines.add(path if name in RECORDS else path + arguments(thing))
            found = members(path, thing, classes) if inspect.isclass(thing) else ()
            lines.update(line for member, line in found if member in shown)
    return "\n".join(sorted(lines)) + "\n"


if __name__ == "__main__":
    FILE.write_text(surface(), encoding="utf-8")
    print(f"Wrote {FILE.name}. A line that is gone or changed needs an upgrade step.")
