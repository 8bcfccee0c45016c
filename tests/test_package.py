"""The shape of the package: its layers, its public names and the cost of importing it."""

import ast
import graphlib
import importlib
import inspect
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import minigrad as mg
from minigrad.engine.apply import apply
from minigrad.engine.backward import propagate
from scripts import write_public_surface

PACKAGE = Path(mg.__file__).parent

# From the bottom up. A module may import from its own layer and from those before it.
LAYERS = [
    "_version runtime",
    "scalar engine",
    "ops",
    "autograd func linalg cuda backends accelerator random",
    "nn optim distributions io utils transforms datasets serialization",
    "kernels models",
    "recording",
    "diagnose",
    "views",
    "__init__",
    "course",
    "cli",
    "__main__",
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer.split()}
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}
THE_TIE = ("minigrad.engine.tensor", "minigrad.ops.methods")


def imports_of(path):
    """Our modules that a file imports: at the top, inside a function, or only for its types."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in FILES)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            for alias in node.names if node.module in FILES else ():
                name = f"{node.module}.{alias.name}"
                yield name if name in FILES else node.module


IMPORTS = {(name, other) for name, path in FILES.items() for other in imports_of(path)}


def test_imports_point_only_downward():
    def height(module):
        if module == "minigrad.utils.tensorboard":  # a view, in the place that PyTorch gives it
            return HEIGHT["views"]
        return HEIGHT[f"{module}.__init__".split(".")[1]]

    assert {(name, other) for name, other in IMPORTS if height(other) > height(name)} == {THE_TIE}


def test_no_files_import_each_other_but_for_the_tie():
    sorter = graphlib.TopologicalSorter()
    for name, other in IMPORTS - {THE_TIE}:
        sorter.add(name, other)
    assert len(list(sorter.static_order())) > 300  # a cycle raises, and is named


def test_a_small_backward_pass_runs_in_few_files_and_on_the_one_path():
    x, y = mg.ones(3, requires_grad=True), mg.ones(3, requires_grad=True)
    called = set()
    with mock.patch.object(mg.Tensor, "_any_forward_hooks", False):
        sys.setprofile(lambda frame, event, _: called.add(frame.f_code))
        try:
            (x * y).sum().backward()
        finally:
            sys.setprofile(None)
    files = {code.co_filename for code in called if code.co_filename.startswith(str(PACKAGE))}
    assert len(files) <= 12, files
    for function in (apply, propagate):
        assert function.__code__ in called
        assert len(inspect.getsourcelines(function)[0]) <= 45


def test_importing_loads_only_numpy():
    code = (
        "import sys, numpy; before = set(sys.modules); import minigrad;"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, cwd=PACKAGE.parent
    )
    loaded = set(result.stdout.split()) - sys.stdlib_module_names
    assert {name for name in loaded if "cython" not in name} <= {"minigrad", "numpy"}


@pytest.mark.parametrize("namespace", write_public_surface.NAMESPACES)
def test_every_public_name_has_a_docstring(namespace):
    module = importlib.import_module(namespace)
    for name in set(module.__all__) - {"__version__"}:
        thing = getattr(module, name)
        assert thing.__doc__, name
        if inspect.isclass(thing):
            for attribute, member in inspect.getmembers(thing):
                is_ours = str(getattr(member, "__module__", "")).startswith("minigrad")
                if attribute[0] != "_" and callable(member) and is_ours:
                    assert inspect.getdoc(member), f"{name}.{attribute}"


@pytest.mark.parametrize("namespace", ["minigrad", "minigrad.nn", "minigrad.nn.functional"])
def test_every_op_and_layer_has_an_example(namespace):
    module = importlib.import_module(namespace)
    things = [getattr(module, name) for name in module.__all__]
    families = ("minigrad.ops", "minigrad.nn")
    ops = [x for x in things if callable(x) and x.__module__.startswith(families)]
    assert len(ops) > 20
    assert [x for x in ops if ">>>" not in x.__doc__] == []


def test_the_public_surface_is_the_recorded_one():
    recorded = write_public_surface.FILE.read_text(encoding="utf-8").splitlines()
    now = write_public_surface.surface().splitlines()
    assert now == recorded, "If that is meant, run: python scripts/write_public_surface.py"
    assert "minigrad.nn.Flatten(self, start_dim=1, end_dim=-1)" in recorded
