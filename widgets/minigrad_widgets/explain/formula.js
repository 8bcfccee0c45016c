// A formula is a tree, as views/explain/formulas.py makes it: a word, or `[sign, ...operands]`.
// Its holes are filled with leaves: `{ name }`, `{ number }`, `{ shape }` or `{ top, bottom }`.

import { h } from "../common/dom.js";
import { number, shape as shapeText } from "../common/format.js";

// How tightly a term holds together. It needs brackets in a place that asks for more.
const [LOOSE, SUM, PRODUCT, NEGATION, POWER, ATOM] = [0, 1, 2, 3, 4, 5];
const CLOSE = 0.005; // the numbers on show give the result to within this share of it

const OPERATORS = {
  "+": [" + ", SUM, (a, b) => a + b],
  "-": [" − ", SUM, (a, b) => a - b],
  "*": [" · ", PRODUCT, (a, b) => a * b],
  "/": [" / ", PRODUCT, (a, b) => a / b],
  "@": [" @ ", PRODUCT, () => NaN],
  "**": ["^", POWER, (a, b) => a ** b],
  ">": [" > ", LOOSE, (a, b) => Number(a > b)],
  "<": [" < ", LOOSE, (a, b) => Number(a < b)],
  ">=": [" ≥ ", LOOSE, (a, b) => Number(a >= b)],
  "<=": [" ≤ ", LOOSE, (a, b) => Number(a <= b)],
  "==": [" == ", LOOSE, (a, b) => Number(a === b)],
};
const SIGNS = { add: "+", sub: "-", mul: "*", div: "/", pow: "**", matmul: "@" };

const { abs, cos, exp, floor, log, sign, sin, sqrt, tanh } = Math;
const FUNCTIONS = {
  ...{ abs, cos, exp, floor, log, sign, sin, sqrt, tanh },
  relu: (a) => Math.max(a, 0),
  sigmoid: (a) => 1 / (1 + exp(-a)),
  where: (condition, a, b) => (condition ? a : b),
};

/** The tree of an op on some terms. */
export function call(op, operands) {
  if (Object.hasOwn(SIGNS, op) && operands.length === 2) return [SIGNS[op], ...operands];
  return op === "neg" ? ["neg", ...operands] : ["call", op, ...operands];
}

/** The tree with `replace(leaf)` in the place of each of its leaves and holes. */
export function mapLeaves(tree, replace) {
  if (Array.isArray(tree)) return tree.map((part) => mapLeaves(part, replace));
  return typeof tree === "string" ? tree : replace(tree);
}

/** What a tree of numbers comes to, with each first rounded as it is shown; else NaN. */
export function evaluate(tree, digits = 17) {
  if (typeof tree === "string") return tree === "pi" ? Math.PI : Number(tree);
  if (!Array.isArray(tree)) return read(number(tree.number ?? NaN, digits));
  const [head, ...operands] = tree;
  const values = operands.map((operand) => evaluate(operand, digits));
  if (head === "neg") return -values[0];
  if (head !== "call") return OPERATORS[head]?.[2](...values) ?? NaN;
  return Object.hasOwn(FUNCTIONS, operands[0]) ? FUNCTIONS[operands[0]](...values.slice(1)) : NaN;
}

const read = (text) => Number(text.replaceAll("−", "-").replace("∞", "Infinity"));

/** Three digits, or more where those would give another result, as in 9.906 − 10. */
export function digitsFor(tree) {
  const exact = evaluate(tree);
  let digits = 3;
  while (digits < 17 && Number.isFinite(exact) && !isNear(evaluate(tree, digits), exact)) digits++;
  return digits;
}

const isNear = (x, exact) => Math.abs(x - exact) <= CLOSE * Math.abs(exact);

/** The tree as things to put into an element. */
export function typeset(tree) {
  return set(tree, digitsFor(tree)).parts;
}

function set(tree, digits) {
  if (typeof tree === "string") return { parts: tree, level: ATOM };
  if (!Array.isArray(tree)) return setLeaf(tree, digits);
  const [head, ...operands] = tree;
  const terms = operands.map((operand) => set(operand, digits));
  const [first, second] = terms;
  const listed = (items) => items.map((item, k) => [k > 0 && ", ", item.parts]);
  const atom = (...parts) => ({ parts, level: ATOM });
  if (head === "text") return { parts: terms.map((term) => within(term, ATOM)), level: LOOSE };
  if (head === "call") return atom(within(first, ATOM), "(", listed(terms.slice(1)), ")");
  if (head === "[]") return atom(within(first, ATOM), "[", listed(terms.slice(1)), "]");
  if (head === "neg") return { parts: ["−", within(first, POWER)], level: NEGATION, minus: true };
  if (head === "." && !isTranspose(tree)) return atom(within(first, ATOM), ".", second.parts);
  if (head === "." || head === "**") {
    const above = head === "." ? "ᵀ" : operands[1] === "2" ? "²" : ["^", within(second, ATOM)];
    return { parts: [within(first, ATOM), above], level: POWER };
  }
  const [symbol, level] = OPERATORS[head];
  const right = within(second, second.minus ? ATOM : level + 1); // never two signs in a row
  const minus = first.minus && first.level >= Math.max(level, SUM);
  return { parts: [within(first, Math.max(level, SUM)), symbol, right], level, minus };
}

function within({ parts, level }, needed) {
  return level < needed ? ["(", parts, ")"] : parts;
}

function setLeaf(leaf, digits) {
  const { name, shape, top, bottom, kind = "" } = leaf;
  if (top) return { parts: derivative(top, bottom), level: ATOM };
  if (shape) return { parts: h(`span.shape.${kind}`, shapeText(shape)), level: ATOM };
  if (name !== undefined) {
    return { parts: h("span.value", name), level: leaf.level, minus: name.startsWith("-") };
  }
  const text = number(leaf.number, leaf.digits ?? digits);
  const level = text.startsWith("−") ? LOOSE : text.includes("e") ? POWER : ATOM;
  return { parts: h(`span.${kind}`, text), level };
}

export const isTranspose = (tree) => tree[0] === "." && ["T", "mT"].includes(tree[2]);

/** A node of the graph as a leaf. */
export const named = ({ title, precedence }) => ({ name: title, level: precedence });

/** ∂top/∂bottom, as a fraction, for two nodes. */
export function derivative(top, bottom) {
  const side = ({ title, precedence }) => ["∂", within({ parts: title, level: precedence }, ATOM)];
  return h("span.fraction.gradient", h("span", side(top)), h("i", "/"), h("span", side(bottom)));
}
