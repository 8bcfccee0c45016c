"""Find the arguments that PyTorch takes under a name, and minigrad does not take in that way."""

import ast
import functools
import importlib
import inspect
from collections import defaultdict
from inspect import Parameter
from pathlib import Path

from minigrad.engine.apply import as_function, composite
from minigrad.engine.op import respell
from minigrad.ops.creation import Options
from minigrad.runtime import pytorch_names
from tests.support import needs

torch = needs.module("torch")

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
UNKNOWN = object()  # a default that is no literal
# The functions that `@op` and `@composite` make also take `out=` and other spellings.
WRAPPERS = {
    code
    for maker in (as_function, composite)
    for code in maker.__code__.co_consts
    if inspect.iscode(code)
}
STUBS = {
    "torch": [("_C/_VariableFunctions.pyi", None)],
    "torch.Tensor": [("_C/__init__.pyi", "TensorBase")],
    "torch.Generator": [("_C/__init__.pyi", "Generator")],
    "torch.nn.functional": [("_C/_nn.pyi", None), ("_C/_VariableFunctions.pyi", None)],
}


@functools.cache
def stubs(file, owner):
    body = ast.parse((Path(torch.__file__).parent / file).read_text(encoding="utf-8")).body
    if owner:
        body = next(x.body for x in body if isinstance(x, ast.ClassDef) and x.name == owner)
    found = defaultdict(list)
    for definition in body:
        if isinstance(definition, ast.FunctionDef):
            found[definition.name].append(parameters_of(definition.args))
    return found


def parameters_of(arguments):
    def default(node):
        try:
            return Parameter.empty if node is None else ast.literal_eval(node)
        except ValueError:
            return UNKNOWN

    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    kinds = [POSITIONAL[x in arguments.args] for x in positional]
    rows = [*zip(positional, kinds, defaults, strict=True)]
    keywords = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    rows += [(x, Parameter.KEYWORD_ONLY, node) for x, node in keywords]
    return [Parameter(x.arg, kind, default=default(node)) for x, kind, node in rows]


def overloads(namespace, name, function):
    """Each way to call it: from Python, a stub file, or else the first line of its docstring."""
    function = getattr(function, "__wrapped__", function)
    if "boolean_dispatch" in getattr(function, "__qualname__", ""):
        function = inspect.getclosurevars(function).nonlocals["if_false"]
    if inspect.isfunction(function):
        return [list(inspect.signature(function).parameters.values())]
    for file, owner in STUBS.get(namespace, ()):
        if found := stubs(file, owner).get(function.__name__):
            return found
    line = (function.__doc__ or "").strip().partition("\n")[0].partition(" ->")[0]
    if line.partition("(")[0].endswith(name):
        return [parameters_of(ast.parse(f"def f({line.partition('(')[2]}: ...").body[0].args)]
    return None


def gaps(ours, theirs, is_method):
    """The arguments in `theirs` that `ours` refuses, misplaces or gives another default."""
    own = dict(inspect.signature(ours).parameters)
    kinds = {parameter.kind: parameter for parameter in own.values()}
    is_wrapped = inspect.unwrap(ours, stop=lambda x: x.__code__ in WRAPPERS).__code__ in WRAPPERS
    order = [name for name, parameter in own.items() if parameter.kind in POSITIONAL]
    more = kinds.get(Parameter.VAR_KEYWORD)
    for place, wanted in enumerate(theirs):
        if wanted.kind not in (*POSITIONAL, Parameter.KEYWORD_ONLY) or (is_method and not place):
            continue
        name = wanted.name
        if wanted.kind == Parameter.POSITIONAL_ONLY or name == "self":
            if place >= len(order) and Parameter.VAR_POSITIONAL not in kinds:
                yield name
            continue
        if is_wrapped and name == "out":
            continue
        (ours_is,) = respell({name: None}, tuple(own)) if is_wrapped else (name,)
        if ours_is not in own or own[ours_is].kind == Parameter.VAR_POSITIONAL:
            is_limited = more and "Options" in str(more.annotation)
            if not more or (is_limited and name not in Options.__annotations__):
                yield name
            continue
        is_gathered = place >= len(order) and Parameter.VAR_POSITIONAL in kinds
        if wanted.kind in POSITIONAL and not is_gathered and order[place : place + 1] != [ours_is]:
            yield f"{name}@{place}"
        elif differs(own[ours_is].default, wanted.default):
            yield f"{name}={wanted.default!r}"


def differs(ours, theirs):
    if not isinstance(theirs, bool | int | float | str | None):
        return False
    return ours is Parameter.empty or (None not in (ours, theirs) and ours != theirs)


def shared_callables(namespaces):
    """Each function, class and method that both libraries have: its path, ours and theirs."""
    for namespace in namespaces:
        theirs = importlib.import_module(namespace)
        ours = importlib.import_module(pytorch_names.ours(namespace))
        for name in ours.__all__:
            mine, other = getattr(ours, name), getattr(theirs, name, None)
            if inspect.isfunction(mine) and callable(other):
                yield namespace, name, mine, other, False
            elif inspect.isclass(mine) and inspect.isclass(other):
                for method in ["__init__", *(x for x in dir(mine) if x[0] != "_")]:
                    function = inspect.getattr_static(mine, method)
                    if inspect.isfunction(function) and hasattr(other, method):
                        yield f"{namespace}.{name}", method, function, getattr(other, method), True


def differences(namespaces):
    """The gaps of each shared name, and the names whose arguments PyTorch states nowhere."""
    found, unread, seen = {}, [], set()
    for namespace, name, ours, theirs, is_method in shared_callables(namespaces):
        if (ours, theirs) in seen:  # inherited
            continue
        seen.add((ours, theirs))
        path = f"{namespace}.{name}".removesuffix(".__init__").removeprefix("torch.")
        forms = overloads(namespace, name, theirs)
        if forms is None:
            unread.append(path)
        elif missed := {gap for form in forms for gap in gaps(ours, form, is_method)}:
            found[path] = missed
    return found, unread, len(seen)
