"""Write docs/derivatives.md from the ops' own declarations."""

import itertools
from pathlib import Path

import minigrad.linalg
import minigrad.nn  # noqa: F401  (they declare ops too)
from minigrad.engine.apply import all_ops
from minigrad.engine.op import Op

PAGE = Path(__file__).parents[1] / "docs" / "derivatives.md"
INTRODUCTION = """\
# Table of derivatives

<!-- Written by scripts/write_derivatives.py. -->

Every other op, layer and loss is defined in terms of these ops. `g` is the gradient of the op's
result, and `out` is that result. Where an input was broadcast, the engine then sums its gradient
back to the input's shape.

Each formula is the one that `mg.explain` shows, and a test holds it equal to the rule that runs.
The rule also decides the points that have no derivative: at a tie, `maximum` gives half to each.

| In a formula | Means |
|---|---|
| `a_shape` | the shape of `a` |
| `.mT` | the transpose of the last two axes |
| `spread` | copy along the axes that were reduced |
| `count` | how many elements went into each mean |
| `to_winners` | give `g` to the largest or smallest elements, in equal shares |
| `part` | the slice that this input filled |
| `through_svd` and its kin | a few lines of matrix calculus, in the op's file |
| `inverse(dims)` | the permutation that undoes `dims` |
"""


def rows(op: Op) -> list[str]:
    call = f"`{op.name}({', '.join(op.parameters)})`"
    return [
        f"| {'' if i else call} | `{name}` | `{rule.formula.replace('{', '').replace('}', '')}` |"
        for i, (name, rule) in enumerate(op.rules.items())
    ]


def file_of(key: str) -> str:
    return key.removeprefix("minigrad.").rpartition(".")[0].replace(".", "/") + ".py"


def page() -> str:
    ours = [key for key in all_ops if key.startswith("minigrad.")]
    keys = sorted(ours, key=lambda key: (".ops." not in key, file_of(key)))
    lines = [INTRODUCTION]
    for file, group in itertools.groupby((key for key in keys if all_ops[key].rules), file_of):
        lines += [f"## `{file}`\n", "| Op | Input | Its gradient |", "|---|---|---|"]
        lines += [*(row for key in group for row in rows(all_ops[key])), ""]
    without = ", ".join(f"`{all_ops[key].name}`" for key in keys if not all_ops[key].rules)
    return "\n".join([*lines, "## No gradient\n", f"{without}.\n"])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
