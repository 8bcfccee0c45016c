// The formulas of one step: in symbols, in numbers, and for one element of an array.

import { shape as shapeText } from "../common/format.js";
import { countOf, elementOf, isArray } from "../graph/numbers.js";
import { call, evaluate, isTranspose, mapLeaves, named } from "./formula.js";

const MAX_OPERANDS = 6;
const MAX_TERMS = 4;

/**
 * `symbols` and `numbers` are trees. So is `element`, for the element at `index`, where that is a
 * short sum and the page has its numbers. `operands` are the nodes whose values the step reads.
 */
export function workingOf(timeline, step, index) {
  const { nodes } = timeline.picture;
  const { value } = timeline.final;
  const isForward = step.phase === "forward";
  const tree = isForward ? forwardTree(nodes, step) : backwardTree(nodes, step);
  const operands = new Set();
  const symbols = mapLeaves(tree, (leaf) => {
    if (leaf.isUpstream) return { top: nodes.at(-1), bottom: nodes[step.op] };
    if (leaf.node === undefined) return { ...leaf, digits: 7 }; // a constant, as it was written
    operands.add(leaf.node);
    return named(nodes[leaf.node]);
  });
  const summaries = mapLeaves(tree, (leaf) => {
    if (leaf.isUpstream) return { summary: step.upstream, kind: "gradient" };
    if (leaf.node === undefined) return leaf;
    return { summary: value(leaf.node) ?? { shape: nodes[leaf.node].shape }, kind: "value" };
  });
  const result = isForward ? value(step.op) : step.contribution;
  const hasElement = isArray(result) && elementOf(result, index) !== undefined;
  return {
    symbols,
    numbers: mapLeaves(summaries, (leaf) => leafAt(leaf)),
    element: hasElement ? elementTree(summaries, step, index) : null,
    operands: [...operands],
  };
}

/** A node, a plain number, or the text of an option. */
function argument(x) {
  if (Number.isInteger(x)) return { node: x };
  const number = Number(x.replace("inf", "Infinity"));
  return x === "2" || x === "2.0" ? "2" : Number.isNaN(number) || !x ? x : { number };
}

function forwardTree(nodes, { op }) {
  const operands = nodes[op].arguments.map(argument);
  const isLong = operands.length > MAX_OPERANDS;
  return call(nodes[op].op, isLong ? [...operands.slice(0, MAX_OPERANDS - 1), "…"] : operands);
}

function backwardTree(nodes, { op, position, parameters, formula }) {
  const given = nodes[op].arguments;
  const terms = new Map([
    ["g", { isUpstream: true }],
    ["out", { node: op }],
    ["position", String(position)],
  ]);
  parameters.slice(0, given.length).forEach((name, k) => {
    terms.set(name, argument(given[k]));
    if (Number.isInteger(given[k])) terms.set(`${name}_shape`, shapeText(nodes[given[k]].shape));
  });
  return mapLeaves(formula, ({ hole }) => terms.get(hole) ?? hole);
}

/** A summary as a leaf: its number, its element at `index`, or else its shape. */
export function leafAt({ summary, kind, ...leaf }, index) {
  if (summary === undefined) return leaf;
  const number = isArray(summary) && !index ? undefined : elementOf(summary, index);
  return number === undefined ? { shape: summary.shape, kind } : { number, kind };
}

function elementTree(tree, step, index) {
  if (tree[0] === "@") return dotProduct(tree, index);
  if (step.phase === "backward") return step.local === null ? null : elementwise(step, index);
  const element = mapLeaves(tree, (leaf) => leafAt(leaf, index));
  return Number.isNaN(evaluate(element)) ? null : element;
}

/** `a · b + c · d + …`, where `factorsOf(k)` gives the two leaves of term k. */
function sumOfProducts(length, factorsOf) {
  const terms = Array.from({ length: length > MAX_TERMS ? 2 : length }, (_, k) => factorsOf(k));
  if (!length || terms.flat().some((leaf) => leaf.shape)) return null;
  const products = terms.map((factors) => ["*", ...factors]);
  if (length > terms.length) products.push(`… (${length} terms)`);
  return products.reduce((sum, product) => ["+", sum, product]);
}

/** Upstream times local derivative, for each place to which the element was broadcast. */
function elementwise({ upstream, local, contribution }, index) {
  const { shape } = upstream;
  const own = (list, axis) => list.at(axis - shape.length);
  return sumOfProducts(countOf(shape) / countOf(contribution.shape), (k) => {
    const place = [];
    for (let axis = shape.length - 1; axis >= 0; axis--) {
      const isBroadcast = own(contribution.shape, axis) !== shape[axis];
      place[axis] = isBroadcast ? k % shape[axis] : own(index, axis);
      if (isBroadcast) k = Math.floor(k / shape[axis]);
    }
    return [
      leafAt({ summary: upstream, kind: "gradient" }, place),
      leafAt({ summary: local, kind: "value" }, place),
    ];
  });
}

/** For a product of two matrices, either of which may be transposed: a row times a column. */
function dotProduct([, ...sides], [row, column]) {
  const [left, right] = sides.map((side) => {
    const leaf = isTranspose(side) ? side[1] : side;
    const turned = (pair) => (leaf === side ? pair : pair.toReversed());
    return { shape: turned(leaf.summary?.shape ?? []), at: (...at) => leafAt(leaf, turned(at)) };
  });
  if (left.shape.length !== 2 || right.shape.length !== 2) return null;
  return sumOfProducts(left.shape[1], (k) => [left.at(row, k), right.at(k, column)]);
}
