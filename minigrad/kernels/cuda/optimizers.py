"""The optimizers' updates, each translated from the lines of its own `_update` into one program.

There the arrays become one weight's numbers. What depends only on the options, such as
`1 - beta2**t` or the test of an `if`, is worked out by Python, in float64, and passed in.
"""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from minigrad.kernels.cuda.program import Program, gpu_kernel
from minigrad.optim import SGD, Adadelta, Adagrad, Adam, RMSprop

OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}


class Translation:
    """`program` takes the arrays of `_update`, and then what `numbers` makes of its options."""

    def __init__(self, update: Callable[..., None]) -> None:
        (function,) = ast.parse(textwrap.dedent(inspect.getsource(update))).body
        assert isinstance(function, ast.FunctionDef)
        names = list(inspect.signature(update).parameters)
        self.arrays, options = names[: names.index("t")], names[names.index("t") :]
        assigned = {
            node.id
            for node in ast.walk(function)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        self._variables = assigned.union(self.arrays)
        self._passed: dict[str, str] = {}  # Python, and the name of its value in the program

        lines = [f"T {name} = {name}_all ? {name}_all[i] : 0;" for name in self.arrays]
        for name in sorted(assigned.difference(self.arrays)):
            lines.append(f"T {name} = {self._pass(name) if name in options else 0};")
        lines += self._statements(function.body)
        parameters = [f"{'const T' if x == 'g' else 'T'}* {x}_all" for x in self.arrays]
        parameters += [f"T {name}" for name in self._passed.values()]
        name = update.__qualname__.partition(".")[0].lower()
        self.program = Program(name, ", ".join(parameters), "\n".join(lines))
        formulas = f"lambda {', '.join(options)}: [{', '.join(self._passed)}]"
        self.numbers = eval(formulas, update.__globals__)

    def _pass(self, python: str) -> str:
        return self._passed.setdefault(python, f"number{len(self._passed)}")

    def _statements(self, statements: list[ast.stmt]) -> Iterator[str]:
        for statement in statements:
            match statement:
                case ast.If(test, body, orelse):
                    yield f"if ({self._pass(f'bool({ast.unparse(test)})')}) {{"
                    yield from self._statements(body)
                    yield "} else {"
                    yield from self._statements(orelse)
                    yield "}"
                case ast.Assign([ast.Name(name)], value):
                    yield f"{name} = {self._expression(value)};"
                case ast.Assign([ast.Subscript(ast.Name(name))], value):
                    yield f"{name}_all[i] = {name} = {self._expression(value)};"
                case ast.AugAssign(ast.Name(name) as target, operator, value):
                    changed = self._expression(ast.BinOp(target, operator, value))
                    yield f"{name}_all[i] = {name} = {changed};"
                case _:
                    raise NotImplementedError(f"no CUDA for {ast.unparse(statement)}")

    def _expression(self, node: ast.expr) -> str:
        if not any(isinstance(x, ast.Name) and x.id in self._variables for x in ast.walk(node)):
            return self._pass(ast.unparse(node))
        match node:
            case ast.Name(name):
                return name
            case ast.UnaryOp(ast.USub(), operand):
                return f"(-{self._expression(operand)})"
            case ast.BinOp(base, ast.Pow(), ast.Constant(2)):
                return f"square({self._expression(base)})"
            case ast.BinOp(left, operator, right):
                sign = OPERATORS[type(operator)]
                return f"({self._expression(left)} {sign} {self._expression(right)})"
            case ast.Call(ast.Name(name), arguments):
                return f"{name}({', '.join(map(self._expression, arguments))})"
        raise NotImplementedError(f"no CUDA for {ast.unparse(node)}")


def _register(update: Callable[..., None]) -> None:
    translation = Translation(update)
    count = len(translation.arrays)

    def suits(w: Any, g: Any, *others: Any) -> bool:
        written = [x for x in (w, *others[: count - 2]) if x is not None]
        is_alike = all(
            (x.shape, x.dtype, x.device) == (w.shape, w.dtype, w.device) for x in (g, *written)
        )
        return is_alike and all(x.flags.c_contiguous for x in written)

    @gpu_kernel(update, translation.program, when=suits)
    def update_at_once(*arguments: Any) -> None:
        numbers = translation.numbers(*arguments[count:])
        translation.program(arguments[0].size, *arguments[:count], *numbers)


for _optimizer in (SGD, Adadelta, Adagrad, Adam, RMSprop):
    _register(_optimizer._update)
