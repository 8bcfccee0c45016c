// "Check it": nudge one number, and compare how far the result moves with the gradient.

import { h } from "../common/dom.js";
import { number } from "../common/format.js";
import { ask } from "../common/kernel.js";
import { magnitude } from "../graph/numbers.js";

const EPSILON = 1e-6; // as in views/explain/nudge.py

// The forward ops of `Value`, so that a saved page can check a scalar graph with no kernel.
const SCALAR_OPS = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => a / b,
  pow: (a, b) => a ** b,
  neg: (a) => -a,
  exp: Math.exp,
  log: Math.log,
  tanh: Math.tanh,
  sigmoid: (a) => 1 / (1 + Math.exp(-a)),
  relu: (a) => Math.max(a, 0),
};

export async function check(model, timeline, node, element, onslow) {
  const { nodes } = timeline.picture;
  const canRunHere =
    model.get("state").is_scalar && nodes.every(({ op }) => !op || op in SCALAR_OPS);
  const nudge = canRunHere
    ? nudgeScalar(timeline, node)
    : await ask(model, { node, element }, onslow);
  const name = nodes[node].title + (element.length ? `[${element.join(", ")}]` : "");
  return verdict(name, nodes.at(-1).title, nudge, magnitude(timeline.final.grad(node)));
}

function nudgeScalar({ picture: { nodes }, final }, node) {
  const values = nodes.map((_, i) => Number(final.value(i)));
  const epsilon = EPSILON * Math.max(1, Math.abs(values[node]));
  const resultWith = (change) => {
    const nudged = values.with(node, values[node] + change);
    const operand = (x) => (Number.isInteger(x) ? nudged[x] : Number(x.replace("inf", "Infinity")));
    for (let i = node + 1; i < nodes.length; i++) {
      if (nodes[i].op) nudged[i] = SCALAR_OPS[nodes[i].op](...nodes[i].arguments.map(operand));
    }
    return nudged.at(-1);
  };
  const [below, middle, above] = [-epsilon, 0, epsilon].map(resultWith);
  return { epsilon, below, middle, above, gradient: final.grad(node) };
}

function verdict(name, result, nudge, typicalSize) {
  const [epsilon, below, middle, above, gradient] = [
    "epsilon",
    "below",
    "middle",
    "above",
    "gradient",
  ].map((key) => Number(nudge[key]));
  const slope = (above - below) / (2 * epsilon);
  const [left, right] = [(middle - below) / epsilon, (above - middle) / epsilon];
  // Rounding blurs a finite difference, and a float32 gradient has errors of its own.
  const blur = (1e-14 * Math.abs(middle)) / epsilon + 1e-4 * typicalSize + 1e-11;
  const agree = (a, b) => Math.abs(a - b) <= blur + 1e-3 * Math.max(Math.abs(a), Math.abs(b));

  let conclusion = h(
    "strong.danger",
    "✗ They differ. Is a rule wrong, or does a hook change the gradient?",
  );
  if (![slope, gradient].every(Number.isFinite)) {
    conclusion = h("strong.danger", "There is no finite slope to compare.");
  } else if (agree(slope, gradient)) {
    conclusion = h("strong.good", "✓ They agree.");
  } else if (!agree(left, right)) {
    conclusion = h(
      "strong",
      `This is a kink: the slope is ${number(left)} on the left and ${number(right)} on the right.`,
    );
  }
  return [
    conclusion,
    ` Moving ${name} from ${number(epsilon)} below its value to ${number(epsilon)} above changes `,
    `${result} by ${number(above - below)}: a slope of `,
    h("strong.slope.value", number(slope, 5)),
    ". Its complete gradient is ",
    h("strong.claimed.gradient", number(gradient, 5)),
    ".",
  ];
}
