"""The shape of the package: its layers, its public names and the cost of importing it."""

import ast
import importlib
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import minigrad as mg
from scripts import write_public_surface

PACKAGE = Path(mg.__file__).parent

# From the bottom up. A module may import from its own layer and from those before it.
LAYERS = [
    "_version runtime speed",
    "scalar kernels",
    "engine ops",
    "autograd func cuda backends accelerator random",
    "nn optim utils transforms datasets serialization",
    "recording diagnose views",
    "__init__",
    "course",
    "cli",
    "__main__",
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer.split()}
# Jupyter finds a rich display only as a method of the object.
EXCEPTIONS = {("engine/protocols.py", "views")}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                top, *rest = (prefix + alias.name).split(".")
                if top == "minigrad":
                    yield rest[0] if rest and rest[0] in HEIGHT else "__init__"


def test_imports_point_only_downward():
    upward = set()
    for path in PACKAGE.rglob("*.py"):
        relative = path.relative_to(PACKAGE)
        height = HEIGHT[relative.parts[0].removesuffix(".py")]
        upward |= {(relative.as_posix(), p) for p in imported_parts(path) if HEIGHT[p] > height}
    assert upward == EXCEPTIONS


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
