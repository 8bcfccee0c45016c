"""Give every node one name for all cards and formulas: the user's word, or its own expression.

An expression is a syntax tree made from the graph, so it says what was computed, in the names of
the other cards. The user's code only lends its spelling, such as `x.exp()` or `p[1]`.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from minigrad.recording.graph.record import LONGEST_QUOTE, OPERATORS, Graph, GraphNode
from minigrad.views.graph.boxes import Box, all_boxes, first_of, last_of

SUBSCRIPTS = "₀₁₂₃₄₅₆₇₈₉"
LONGEST_NUMBER = 8


class Name(NamedTuple):
    text: str
    tree: ast.expr  # the same, to be put into a formula
    expression: str  # of a node that has a word for a name; may be empty


def names_of(graph: Graph, root: Box) -> list[Name]:
    scenes = [_cards_in(graph, box) for box in all_boxes(root) if box.kind != "repeat"]
    result = len(graph.nodes) - 1
    words = {
        i: node.name or node.kind for i, node in enumerate(graph.nodes) if node.name or not node.op
    }
    words |= _numbered(graph, words, scenes)
    trees = {i: _word(word) for i, word in words.items()}
    spelled = _Speller(graph, trees)
    calls = _last_ops_of_calls(graph)
    expressions: dict[int, str] = {}
    stand_ins: dict[int, str] = {}  # for nodes with neither a word nor a short expression
    for i, node in enumerate(graph.nodes):
        called, size = calls.get(i, (node.op, 1))
        tree = spelled.expression(node) if node.op and (i in words or size == 1) else None
        if tree and len(text := ast.unparse(tree)) <= LONGEST_QUOTE:
            expressions[i] = text
            if i not in words and isinstance(tree, ast.Subscript) and _has_variables(tree.slice):
                stand_ins[i] = expressions.pop(i)  # `p[k]` may be another element each time
            else:
                trees.setdefault(i, tree)
        elif i not in words:
            stand_ins[i] = "result" if i == result and i not in calls else called
    numbered = _numbered(graph, words | stand_ins, scenes)
    words |= {i: numbered.get(i, word) for i, word in stand_ins.items()}
    return [
        Name(words[i], _word(words[i]), expressions.get(i, ""))
        if i in words
        else Name(expressions[i], trees[i], "")
        for i in range(len(graph.nodes))
    ]


def precedence(name: Name) -> int:
    """How tightly a name holds together in a formula, on the scale of explain/formula.js."""
    match name.tree:
        case ast.BinOp(op=sign):
            return {ast.Add: 1, ast.Sub: 1, ast.Pow: 4}.get(type(sign), 2)
        case ast.UnaryOp():
            return 3
        case ast.Attribute():  # `w.T`, whose transpose needs brackets
            return 4
    return 5 if not isinstance(name.tree, ast.Name) or _is_one_word(name.text) else 0


def _cards_in(graph: Graph, box: Box) -> set[int]:
    """The nodes that can meet in a box's picture, or in one of its formulas."""
    cards = {*map(last_of, box.children), len(graph.nodes) - 1}
    for child in box.children:
        for i in range(first_of(child), last_of(child) + 1):
            operands = [x for x in graph.nodes[i].arguments if isinstance(x, int)]
            cards.update(x for x in operands if i == child or (x < box.first and graph.nodes[x].op))
    return cards


def _numbered(graph: Graph, words: dict[int, str], scenes: list[set[int]]) -> dict[int, str]:
    """Subscripts for namesakes that meet: `s += x` three times gives s₁, s₂ and s."""
    groups: dict[int, list[int]] = {}
    for scene in scenes:
        first: dict[str, int] = {}
        for i in scene & words.keys():
            mine, other = (groups.setdefault(x, [x]) for x in (i, first.setdefault(words[i], i)))
            if mine is not other:
                small, large = sorted((mine, other), key=len)
                large += small
                groups |= dict.fromkeys(small, large)
    numbered = {}
    for group in {id(group): group for group in groups.values() if len(group) > 1}.values():
        # The node that the variable holds keeps the bare name, or else the last one assigned.
        held = [i for i in group if graph.nodes[i].path == words[i]]
        assigned = [i for i in group if graph.nodes[i].op and graph.nodes[i].name]
        bare = max(held or assigned, default=None)
        is_start = assigned and not graph.nodes[min(group)].op  # as a state's first value is
        for count, i in enumerate(sorted(set(group) - {bare}), start=0 if is_start else 1):
            numbered[i] = words[i] + "".join(SUBSCRIPTS[int(digit)] for digit in str(count))
    return numbered


def _last_ops_of_calls(graph: Graph) -> dict[int, tuple[str, int]]:
    """For the last op of a composite: the outermost that it ends, and that one's number of ops."""
    ops_in: dict[int, list[int]] = defaultdict(list)
    for i, node in enumerate(graph.nodes):
        for scope in _composites(graph, node):
            ops_in[scope].append(i)
    inner_first = sorted(ops_in.items(), reverse=True)
    return {ops[-1]: (graph.scopes[scope].name, len(ops)) for scope, ops in inner_first}


def _composites(graph: Graph, node: GraphNode) -> Iterator[int]:
    """The calls of composites that a node was made in, within its module, the innermost first."""
    scope = node.scope
    while scope is not None and not graph.scopes[scope].is_module:
        yield scope
        scope = graph.scopes[scope].parent


class _Speller(NamedTuple):
    graph: Graph
    trees: dict[int, ast.expr]  # of the nodes whose names say what they are

    def expression(self, node: GraphNode) -> ast.expr | None:
        """A node's op on the names of its operands, if they all have one."""
        operands = list(map(self._operand, node.arguments))
        first, *others = operands
        if first and (tree := self._as_written(node, first)):
            return tree
        known = [operand for operand in operands if operand]
        if first is None or None in others:
            return None
        if node.op in OPERATORS and len(known) == 2:
            return ast.BinOp(first, OPERATORS[node.op](), known[1])
        if node.op == "neg":
            return ast.UnaryOp(ast.USub(), first)
        if node.op == "transpose" and len(node.shape) == len(set(node.arguments[1:])) == 2:
            return ast.Attribute(first, "T")
        return ast.Call(ast.Name(node.op), known, [])

    def _as_written(self, node: GraphNode, operand: ast.expr) -> ast.expr | None:
        """The user's own index or method call, where that made this node and no other."""
        if self.graph.is_in_library(node):
            return None
        calls = [self.graph.scopes[scope].name for scope in _composites(self.graph, node)]
        called = calls[-1] if calls else node.op
        match self.graph.syntax(node):
            case ast.Subscript(slice=key) if called == "index":
                return ast.Subscript(operand, key)
            case ast.Call(ast.Attribute(attr=method), arguments, keywords) if method == called:
                if not _has_variables(*arguments, *keywords):  # else one may be the operand
                    return ast.Call(ast.Attribute(operand, method), arguments, keywords)
        return None

    def _operand(self, argument: int | str) -> ast.expr | None:
        """A node's name, or a plain number that is short enough to give exactly."""
        if isinstance(argument, int):
            return self.trees.get(argument)
        try:
            float(argument)
        except ValueError:
            return None
        text = argument.removesuffix(".0")
        return literal(text) if len(text) <= LONGEST_NUMBER else None


def _has_variables(*trees: ast.AST) -> bool:
    return any(isinstance(part, ast.Name) for tree in trees for part in ast.walk(tree))


def literal(text: str) -> ast.expr:
    """A number or an option as a tree."""
    return ast.UnaryOp(ast.USub(), ast.Name(text[1:])) if text[:1] == "-" else ast.Name(text)


def _word(text: str) -> ast.expr:
    return ast.Name(text if _is_one_word(text) else f"({text})")


def _is_one_word(text: str) -> bool:
    """Whether a name stays one thing in a formula, as `xs[t + 1]` does and the label `a+b` not."""
    depth = 0
    for letter in text:
        depth += (letter in "([") - (letter in ")]")
        if depth == 0 and letter in " +-*/@<>=%^·×−":
            return False
    return True
