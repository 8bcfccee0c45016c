"""`as_torch`: answer the imports of `torch` and `torchvision` with minigrad's own modules."""

import functools
import importlib
import re
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType

from minigrad.runtime import pytorch_names

LIBRARIES = ("torch", "torchvision")
VISION = ("__version__", "datasets", "io", "models", "transforms", "utils")
# Scripts also import from the files in which PyTorch defines things, and ours are cut differently.
# Each of these files gives the names of its whole package.
INNER_FILES = re.compile(
    r"""(torch\.nn)\.(?:modules|parallel)(?:\.\w+)?
    | (torch\.autograd)\.variable
    | (torch\.utils\.data)\.dataloader
    | (torch\.utils\.tensorboard)\.writer
    | (torch\.optim)\.adamw
    | (torchvision\.transforms)\.transforms""",
    re.VERBOSE,
)


def as_torch() -> None:
    """From here on in this process, `import torch` and `import torchvision` give minigrad.

    That holds for their submodules too, and in every file. Call it before any of those imports.
    """
    if _Aliases in sys.meta_path:
        return
    if imported := [name for name in LIBRARIES if name in sys.modules]:
        raise RuntimeError(
            f"the real {imported[0]} is imported already, and the two cannot mix. Restart Python "
            "or the kernel, and call mg.as_torch() before any import of it."
        )
    sys.meta_path.insert(0, _Aliases)


class _Aliases:
    """A finder and loader for Python's import system, which asks for each parent first."""

    @classmethod
    def find_spec(cls, path: str, *_: object) -> ModuleSpec | None:
        # `from torch.nn import parallel` asks under the package's own name, minigrad.nn.
        twins = [path.replace("minigrad", library, 1) for library in LIBRARIES]
        theirs = next(filter(INNER_FILES.fullmatch, twins), path)
        if theirs.partition(".")[0] not in LIBRARIES:
            return None
        return ModuleSpec(path, cls, loader_state=_module_for(theirs))  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(blank: ModuleType) -> None:
        """An import gives whatever is in `sys.modules` after this."""
        sys.modules[blank.__name__] = blank.__spec__.loader_state  # type: ignore[union-attr]


def _module_for(path: str) -> ModuleType:
    if path == "torchvision":
        return _forwarding(path, _vision_part)
    if inner := INNER_FILES.fullmatch(path):
        package = importlib.import_module(inner[inner.lastindex or 0])
        return _forwarding(path, functools.partial(getattr, package))
    parent, _, name = path.rpartition(".")
    if parent != "torchvision" or name in VISION:
        try:
            return importlib.import_module(pytorch_names.ours(path))
        except ModuleNotFoundError as error:
            if error.name != pytorch_names.ours(path):
                raise
    if pytorch_names.has(parent, name):
        raise ModuleNotFoundError(pytorch_names.apology(path), name=path)
    raise ModuleNotFoundError(f"minigrad stands in for PyTorch here, and has no {path}.", name=path)


def _forwarding(path: str, lookup: Callable[[str], object]) -> ModuleType:
    module = ModuleType(path)
    vars(module).update(__getattr__=lookup, __path__=[], __spec__=ModuleSpec(path, None))
    return module


def _vision_part(name: str) -> object:
    if name not in VISION:
        raise pytorch_names.lacking("torchvision", name)
    return getattr(sys.modules["minigrad"], name)
