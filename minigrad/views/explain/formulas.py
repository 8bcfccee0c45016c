"""An op's rule, such as `{g} * {b}`, as a syntax tree with holes. To Python, `{g}` is a set."""

import ast
import functools
import string
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

SIGNS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.MatMult: "@",
    ast.Pow: "**",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Eq: "==",
}


@functools.lru_cache(maxsize=512)
def tree_of(formula: str) -> Any:
    """The tree that explain/formula.js sets: a word, `{"hole": name}`, or `[sign, *operands]`.

    A formula of the user's that is not such Python becomes `["text", *words_and_holes]`.
    """
    try:
        return _plain(ast.parse(formula.strip(), mode="eval").body)
    except (SyntaxError, ValueError, KeyError):
        return ["text", *_pieces(formula)]


def _plain(node: ast.AST) -> Any:
    match node:
        case ast.Set([ast.Name(name)]):
            return {"hole": name}
        case ast.Name() | ast.Constant():
            return ast.unparse(node)
        case ast.BinOp(left, sign, right):
            return [SIGNS[type(sign)], _plain(left), _plain(right)]
        case ast.Compare(left, [comparison], [right]):
            return [SIGNS[type(comparison)], _plain(left), _plain(right)]
        case ast.UnaryOp(ast.USub(), operand):
            return ["neg", _plain(operand)]
        case ast.Attribute(value, name):
            return [".", _plain(value), name]
        case ast.Call(function, arguments, keywords):
            return ["call", *map(_plain, [function, *arguments, *keywords])]
        case ast.keyword(name, value):
            return ["text", f"{name}=", _plain(value)]
        case ast.Subscript(value, key):
            return [
                "[]",
                *map(_plain, [value, *(key.elts if isinstance(key, ast.Tuple) else [key])]),
            ]
    raise ValueError(type(node).__name__)


def _pieces(formula: str) -> list[Any]:
    try:
        fields = list(string.Formatter().parse(formula))
    except ValueError:  # a lone brace
        return [formula]
    pieces: list[Any] = []
    for words, name, _, _ in fields:
        pieces.append(words)
        if name is not None:
            pieces.append({"hole": name} if name.isidentifier() else f"{{{name}}}")
    return pieces


def filled_in(formula: str, terms: Mapping[str, ast.expr]) -> str:
    """The formula as text, with a term in each hole, and brackets wherever they are needed."""
    tree = tree_of(formula)
    if isinstance(tree, list) and tree[0] == "text":
        return "".join(
            x if isinstance(x, str) else factor(terms.get(x["hole"], ast.Name(x["hole"])))
            for x in tree[1:]
        )
    return ast.unparse(_Filler(terms).visit(ast.parse(formula.strip(), mode="eval")))


class _Filler(ast.NodeTransformer):
    def __init__(self, terms: Mapping[str, ast.expr]) -> None:
        self.terms = terms

    def visit_Set(self, hole: Any) -> ast.expr:
        # `unparse` notes the brackets on the nodes, so each use needs a node of its own.
        return deepcopy(self.terms.get(hole.elts[0].id, hole.elts[0]))


def factor(tree: ast.expr) -> str:
    """A term as text that stays one thing, whatever stands beside it."""
    text = ast.unparse(tree)
    return f"({text})" if isinstance(tree, ast.BinOp | ast.UnaryOp) else text
