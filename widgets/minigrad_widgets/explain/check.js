// "Check it": nudge one number, and compare how far the result moves with the gradient.

import { h } from "../common/dom.js";
import { number } from "../common/format.js";
import { ask } from "../common/kernel.js";
import { call, evaluate, named, typeset } from "./formula.js";

const EPSILON = 1e-6; // as in views/explain/nudge.py

export async function check(model, timeline, node, element, onslow) {
  const { nodes } = timeline.picture;
  // A graph of Values runs here, so that a saved page needs no kernel for it.
  const answer = model.get("state").is_scalar
    ? nudgeScalar(timeline, node)
    : await ask(model, { node, element }, onslow);
  const name = named(nodes[node]);
  const subject = typeset(element.length ? ["[]", name, ...element.map(String)] : name);
  return verdict(subject, nodes.at(-1).title, answer);
}

function nudgeScalar({ picture: { nodes }, final }, node) {
  const values = nodes.map((_, i) => Number(final.value(i)));
  const resultWith = (change) => {
    const nudged = values.with(node, values[node] + change);
    const operand = (x) => String(Number.isInteger(x) ? nudged[x] : x.replace("inf", "Infinity"));
    for (let i = node + 1; i < nodes.length; i++) {
      if (nodes[i].op) nudged[i] = evaluate(call(nodes[i].op, nodes[i].arguments.map(operand)));
    }
    return nudged.at(-1);
  };
  const size = Math.abs(values[node]);
  const scales = [
    Math.max(1, size),
    ...(size > 0 && size < 1 ? [size] : []),
    Math.max(1, size) / 100,
  ];
  const steps = scales.map((scale) => EPSILON * scale);
  const nudges = steps.map((step) => [step, ...[-step, 0, step].map(resultWith)]);
  return { nudges, gradient: final.grad(node), precise: NaN };
}

function measure(nudge) {
  const [epsilon, below, middle, above] = nudge.map(Number);
  const [left, right] = [(middle - below) / epsilon, (above - middle) / epsilon];
  const blur = (1e-14 * Math.abs(middle)) / epsilon + 1e-11; // of rounding, even in float64
  const agree = (a, b) =>
    Number.isFinite(a - b) && Math.abs(a - b) <= blur + 1e-3 * Math.max(Math.abs(a), Math.abs(b));
  return { epsilon, change: above - below, slope: (left + right) / 2, left, right, agree };
}

/** `answer` has the `nudges`, the `gradient`, and that again in float64 as `precise`. */
export function verdict(name, result, answer) {
  const [gradient, precise] = [answer.gradient, answer.precise].map(Number);
  const nudges = answer.nudges.map(measure);
  // A nudge is fine enough if the slope is the same on both sides.
  const { epsilon, change, slope, left, right, agree } =
    nudges.find(({ left, right, agree }) => agree(left, right)) ?? nudges[0];

  let conclusion = h(
    "strong.danger",
    "✗ They differ. Is a rule wrong, or does a hook change the gradient?",
  );
  if (![slope, gradient].every(Number.isFinite)) {
    conclusion = h("strong.danger", "There is no finite slope to compare.");
  } else if (agree(slope, gradient) || agree(slope, precise)) {
    const isZero = agree(slope, 0) && (slope !== 0 || gradient !== 0);
    const why = isZero ? ": both are zero, but for rounding" : "";
    const how = agree(slope, gradient) ? "" : ", but for float32's rounding";
    conclusion = h("strong.good", `✓ They agree${why || how}.`);
  } else if (!agree(left, right)) {
    conclusion = h(
      "strong",
      `This is a kink: the slope is ${number(left)} on the left and ${number(right)} on the right.`,
    );
  }
  return [
    conclusion,
    [" Moving ", name, ` from ${number(epsilon)} below its value to ${number(epsilon)} above `],
    `changes ${result} by ${number(change)}: a slope of `,
    h("strong.slope.value", number(slope, 5)),
    ". Its complete gradient is ",
    h("strong.claimed.gradient", number(gradient, 5)),
    ".",
  ];
}
