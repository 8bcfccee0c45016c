"""Every formula and card name that the browser shows gives the number beside it."""

import math
import os
import random
import re
import runpy

import pytest

import minigrad as mg
from tests.support.graph_page import read_number

pytestmark = pytest.mark.browser

SEEDS = int(os.environ.get("MINIGRAD_FORMULA_SEEDS", "12"))
HARD_SEEDS = [13, 109]  # a card that is named "sin"; x - 9.906 at 9.9
FUNCTIONS = {name: getattr(math, name) for name in ("exp", "log", "tanh", "sin", "cos")}
FUNCTIONS |= {
    "abs": abs,
    "relu": lambda a: max(a, 0),
    "sigmoid": lambda a: 1 / (1 + math.exp(-a)),
    "sign": lambda a: (a > 0) - (a < 0),
    "where": lambda condition, a, b: a if condition else b,
}

# Goes through every step, and writes each fraction ∂a/∂b as d("b").
WALK = """(root) => {
  const view = root.querySelector(".debugger");
  const read = (selector) => {
    const copy = view.querySelector(selector)?.cloneNode(true);
    for (const fraction of copy?.querySelectorAll(".fraction") ?? []) {
      fraction.replaceWith(`d("${fraction.lastChild.textContent.slice(1)}")`);
    }
    return copy?.textContent;
  };
  const [steps, cards] = [[], new Map()];
  while (!read(".order")?.includes("Done")) {
    view.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown" }));
    if (read(".symbols")) steps.push([read(".heading strong"), read(".symbols"), read(".numbers")]);
    for (const card of view.querySelectorAll(".card:not(.box, .repeat)")) {
      const text = (selector) => card.querySelector(selector)?.textContent;
      const words = [text(".name"), text("tspan.note"), text("g.value")];
      if (words[2]) cards.set(String(words), words);
    }
  }
  return { steps, cards: [...cards.values()] };
}"""


def random_expression(rng, names, depth):
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(names)
    inner = random_expression(rng, names, depth - 1)
    kind = rng.random()
    if kind < 0.2:
        return f"({inner}).{rng.choice(['tanh', 'sigmoid', 'relu', 'sin'])}()"
    if kind < 0.3:
        return rng.choice(["-({})", "(-({}))", "abs({})", "(({})**2+1).log()"]).format(inner)
    if kind < 0.42:
        return rng.choice(["({})**2", "({}) ** 3", "2**({}).tanh()", "({})**-1"]).format(inner)
    other = random_expression(rng, names, depth - 1)
    if rng.random() < 0.4:
        other = rng.choice(["2", "0.5", "-3", "10", "9.906", "1e-3"])
    sides = [f"({x})" if rng.random() < 0.6 else x for x in rng.sample([inner, other], 2)]
    before, after = (rng.choice(["", "", " ", " ", "\n  "]) for _ in range(2))
    return f"{sides[0]}{before}{rng.choice('+-*/')}{after}{sides[1]}"


def random_program(seed, kind, folder):
    """A program's explanation, in which every number is finite."""
    for attempt in range(100):
        rng = random.Random(f"{seed} {attempt}")
        make = {
            "Value": "mg.Value({})",
            "Tensor": "mg.tensor({}, dtype=mg.float64, requires_grad=True)",
        }
        lines = [
            f"{name} = {make[kind].format(rng.choice([3.0, -1.5, 0.7, 9.9]))}" for name in "xw"
        ]
        lines += [f"s = ({random_expression(rng, 'xw', 2)})"]
        lines += [f"s = (s*x + {random_expression(rng, 'xws', 2)})"]
        lines += [f"view = mg.explain({random_expression(rng, 'xws', 3)} - s)"]
        (folder / f"{seed}_{attempt}.py").write_text("\n".join(lines))
        view = runpy.run_path(str(folder / f"{seed}_{attempt}.py"), {"mg": mg})["view"]
        numbers = [x for step in view.steps for x in (step.local, step.upstream)]
        values = list(map(view._readings.summary, view._readings.values))
        if all(isinstance(x, float) and abs(x) < 1e6 for x in (*numbers, *values)):
            return view
    raise AssertionError("no program stayed finite")


class Number(float):
    """A float that has a tensor's methods."""

    def __getattr__(self, name):
        return lambda: Number(FUNCTIONS[name](float(self)))


OPERATORS = ["add", "sub", "mul", "truediv", "pow"]
for _name in [*OPERATORS, *(f"r{name}" for name in OPERATORS), "neg", "abs"]:
    _method = getattr(float, f"__{_name}__")
    setattr(Number, f"__{_name}__", lambda *numbers, method=_method: Number(method(*numbers)))


def as_python(text):
    signs = {"−": "-", "·": "*", "^": "**", "²": "**2"} | dict(
        zip("₀₁₂₃₄₅₆₇₈₉", "0123456789", strict=True)
    )
    return text.translate(str.maketrans(signs))


@pytest.mark.parametrize("kind", ["Value", "Tensor"])
def test_random_expressions(kind, offline_page, tmp_path):
    tab = None
    for seed in sorted({*range(SEEDS), *HARD_SEEDS}):
        view = random_program(seed, kind, tmp_path)
        view.save(tmp_path / "view.html")
        tab = tab or offline_page(tmp_path / "view.html")
        tab.page.reload()
        shown = tab.view().evaluate(WALK)

        readings, names = view._readings, [name.text for name in view._drawing.names]
        values = dict(zip(names, map(readings.summary, readings.values), strict=True))
        words = {as_python(name): Number(x) for name, x in values.items()}

        def value_of(text, words=words, **more):
            # A card may be named after its op, so calls get names of their own.
            code = re.sub(rf"(?<![.\w])({'|'.join(FUNCTIONS)})\(", r"_\1(", as_python(text))
            calls = {f"_{name}": lambda *xs, f=f: Number(f(*xs)) for name, f in FUNCTIONS.items()}
            return eval(code, calls | words | more)

        def close_to(text, rel=6e-3):
            return pytest.approx(read_number(text), rel=rel, abs=1e-12)

        assert len(shown["cards"]) > 4
        for name, note, number in shown["cards"]:
            assert value_of(name) == close_to(number), (seed, name)
            if note and note.startswith("= "):
                assert value_of(note[2:]) == close_to(number), (seed, name, note)

        backward = iter(view.steps)
        for name, symbols, numbers in shown["steps"]:
            _, sum_shown, answer = (part.strip() for part in numbers.split("="))
            assert value_of(sum_shown) == close_to(answer, rel=0.011), (seed, numbers)
            if " += " in symbols:
                step = next(backward)
                target, symbols = symbols.split(" += ")
                assert value_of(target, d=value_of) == pytest.approx(values[step.input])
                assert step.contribution == close_to(answer) and name == step.output
                found = value_of(symbols, d=lambda _, upstream=step.upstream: upstream)
            else:
                assert value_of(name) == close_to(answer), (seed, name)
                found = value_of(symbols)
            assert found == close_to(answer), (seed, symbols)
        assert next(backward, None) is None
