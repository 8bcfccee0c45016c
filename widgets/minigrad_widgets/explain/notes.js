// A sentence or two on what is not obvious about a backward step.

import { count, plural, shape as shapeText } from "../common/format.js";
import { countOf, isBroken, magnitude } from "../graph/numbers.js";
import { isTranspose } from "./formula.js";

// What the rules that are not arithmetic do.
const MEANINGS = {
  sum: "Every element counted once in its sum, so each gets a copy of that sum's gradient.",
  mean: "Every element counted equally in its mean, so each gets an equal share of the gradient.",
  index: "The gradient goes back to the places that were read. All other elements get zero.",
  reshape: "Reshaping changed no number, so the gradient just takes the old shape again.",
  cat: "Each piece that was joined gets its own part of the gradient.",
  amax: "Only the largest element reached the output, so it alone gets the gradient. Ties share it.",
  amin: "Only the smallest element reached the output, so it alone gets the gradient. Ties share it.",
};

export function notesOn(timeline, time) {
  const { nodes } = timeline.picture;
  const step = timeline.moments[time];
  const notes = [meaning, transposition, broadcast, zeroGradient, nonFinite].map((note) =>
    note(step, nodes),
  );
  return [...notes, uses(timeline.progress(step.source, time), nodes[step.source].title)];
}

function meaning({ op }, nodes) {
  return Object.hasOwn(MEANINGS, nodes[op].op) && MEANINGS[nodes[op].op];
}

const hasTranspose = (tree) =>
  Array.isArray(tree) && (isTranspose(tree) || tree.some(hasTranspose));

function transposition({ op, source, position, formula }, nodes) {
  if (nodes[op].op !== "transpose" && !hasTranspose(formula)) return null;
  const [input, output] = [source, op].map((node) => shapeText(nodes[node].shape));
  if (nodes[op].op === "transpose") {
    return `The forward pass only moved elements, from ${input} to ${output}, so each gradient moves back.`;
  }
  if (nodes[op].op !== "matmul") {
    return `Why the transpose? The gradient runs back along the same products, from ${output} to ${input}, so the matrix is read the other way round.`;
  }
  const other = nodes[nodes[op].arguments[1 - position]]?.title ?? "the other matrix";
  const [line, across] = position === 0 ? ["row", "columns"] : ["column", "rows"];
  return (
    `Why the transpose? An element of ${nodes[source].title} reached a whole ${line} of the output, ` +
    `weighted by a ${line} of ${other}. Its gradient sums over the output's ${across} with those ` +
    `weights, and the transpose lines them up, leaving the shape ${input}.`
  );
}

function broadcast({ source, summedFrom }, nodes) {
  if (!summedFrom) return null;
  const { shape } = nodes[source];
  const axes = [...summedFrom.keys()].filter(
    (axis) => shape.at(axis - summedFrom.length) !== summedFrom[axis],
  );
  const copies = countOf(summedFrom) / countOf(shape);
  return (
    `${nodes[source].title} was broadcast from ${shapeText(shape)} to ${shapeText(summedFrom)}, so ` +
    `each element was used ${plural(copies, "time")}. Its gradient is summed over ` +
    `${axes.length > 1 ? "axes" : "axis"} ${axes.join(", ")}.`
  );
}

function zeroGradient({ upstream, local }) {
  if (magnitude(upstream) === 0)
    return "The upstream gradient is zero, so there is nothing to pass on.";
  if (magnitude(local) === 0) return "The local derivative is zero, so the gradient stops here.";
  if (!local?.zeros) return null;
  const size = countOf(local.shape);
  return `The local derivative is zero at ${count(local.zeros)} of ${count(size)} elements, and no gradient passes there.`;
}

function nonFinite({ upstream, contribution }) {
  const isFirst = isBroken(contribution) && !isBroken(upstream);
  return isFirst
    ? "A NaN or an infinity enters the backward pass here: the upstream gradient had none."
    : null;
}

function uses({ had, of }, name) {
  if (of === 1) return null;
  const rest = had < of ? `${plural(of - had, "more use")} to come` : "this was the last";
  return `${name} is used ${count(of)} times, and its gradient is the sum over them: ${rest}.`;
}
