// The words, formulas and numbers for the current step.

import { h } from "../common/dom.js";
import { number, plural, shape as shapeText } from "../common/format.js";
import { arrayView } from "../graph/array.js";
import { countOf, elementOf, isArray } from "../graph/numbers.js";
import { holds } from "../graph/picture.js";
import { derivative, filledIn, signed, Terms } from "./formula.js";
import { notesOn } from "./notes.js";

const TILE = { maxShape: [4, 4], size: [120, 76] };
const MAX_TILES = 3;
const MAX_PRODUCTS = 4;
const SYMBOLS = { add: " + ", sub: " − ", mul: " · ", div: " / ", pow: "^", matmul: " @ " };

/**
 * `at` is `{ timeline, span, card, chosen, onpick, isHidden }`: the step's moments, its lit card,
 * the chosen element, and whether the quiz is hiding the answer.
 * Gives `{ heading, working, tiles, element, notes }`.
 */
export function describeStep(at) {
  const [first, last] = at.span;
  const moment = at.timeline.moments[last];
  if (moment.phase === "start") return start();
  if (moment.phase === "seed") return seed(at);
  if (first < last) return moment.phase === "forward" ? forwardBox(at) : backwardBox(at);
  return moment.phase === "forward" ? forward(at, moment) : backward(at, moment);
}

function start() {
  return {
    heading: "Only the inputs have values so far.",
    notes: [
      "The forward pass computes each node in turn. The backward pass then sends the gradient back along each edge.",
      "Step with → and ←, go into a box with ↓ and out with ↑, and play with the space bar. Click a node to run to it.",
    ],
  };
}

function seed({ timeline }) {
  const { title } = timeline.picture.nodes.at(-1);
  return {
    heading: "The backward pass starts at the result.",
    working: [h("div.equation", derivative(title, title), " = ", h("span.gradient", "1"))],
    notes: [`Raising ${title} by a little raises ${title} by just as much.`],
  };
}

function tile(role, label, summary, kind, options = {}) {
  const shape = isArray(summary) ? ` ${shapeText(summary.shape)}` : "";
  const body = options.isHidden
    ? h(`span.single.${kind}`, "?")
    : arrayView(summary, kind, { ...TILE, ...options });
  return h(
    "div.tile",
    { "data-role": role },
    h("div.label", label, options.isHidden ? "" : shape),
    body,
  );
}

const sign = (text) => h("span.operator", text);

function forward({ timeline, chosen, onpick, isHidden }, { op }) {
  const { nodes } = timeline.picture;
  const { title, op: name, arguments: operands } = nodes[op];
  const { value } = timeline.final;
  const call = (show) => {
    const shown = operands.map((x) =>
      Number.isInteger(x) ? show(x) : Number.isNaN(Number(x)) ? x : signed(x),
    );
    const symbol = SYMBOLS[name];
    if (symbol && shown.length === 2) return [shown[0], symbol, shown[1]];
    const listed = shown.length > 6 ? [...shown.slice(0, 5), "…"] : shown;
    return [`${name}(`, listed.map((x, k) => [k > 0 && ", ", x]), ")"];
  };
  const filled = (node) => filledIn(value(node) ?? { shape: nodes[node].shape }, "value");
  const inputs = [...new Set(operands.filter(Number.isInteger))].slice(0, MAX_TILES);
  const answer = isHidden ? "?" : isArray(value(op)) ? filled(op) : number(value(op));
  return {
    heading: ["Compute ", h("strong", title), "."],
    working: [
      h(
        "div.equation.symbols",
        call((node) => h("span.value", bracketed(nodes[node].title))),
      ),
      h("div.equation.numbers", "= ", call(filled), " = ", h("strong.value", answer)),
    ],
    tiles: [op, ...inputs].some((node) => isArray(value(node))) && [
      inputs.map((node) => tile("operand", nodes[node].title, value(node), "value")),
      sign("→"),
      tile("output", title, value(op), "value", { chosen, onpick, isHidden }),
    ],
  };
}

const bracketed = (title) => (title.includes(" ") ? `(${title})` : title);

function backward({ timeline, span: [, time], chosen, onpick, isHidden }, step) {
  const terms = new Terms(timeline, step);
  const [from, to] = [step.op, step.source].map((node) => terms.names.get(node));
  const { had, of } = timeline.progress(step.source, time);
  const summed = (formula) => (step.summedFrom ? [h("span.sum", "Σ"), formula] : formula);
  const { contribution } = step;
  const { op } = terms.nodes[step.op];
  const answer = isHidden
    ? "?"
    : isArray(contribution)
      ? filledIn(contribution, "gradient")
      : number(contribution);
  const picking = { chosen, onpick, isHidden };
  const alongside = step.summedFrom ? {} : { chosen };
  const localOptions = { ...alongside, isHidden: isHidden && !isArray(contribution) };
  const operandTile = (node) => tile("operand", terms.names.get(node), terms.value(node), "value");
  return {
    heading: [
      h("strong", from),
      " sends a gradient to ",
      h("strong", to),
      from === op ? "." : ` through ${op}.`,
    ],
    working: [
      h("div.equation.symbols", terms.gradientOf(step.source), " += ", summed(terms.inSymbols())),
      h(
        "div.equation.numbers",
        "= ",
        summed(terms.inNumbers()),
        " = ",
        h("strong.gradient", answer),
      ),
    ],
    element: elementLine(terms, chosen, isHidden),
    tiles: [
      tile("upstream", "upstream", step.upstream, "gradient", step.local === null ? {} : alongside),
      step.local === null
        ? [terms.operands().slice(0, 2).map(operandTile), sign("→")]
        : [
            sign("×"),
            tile("local", "local derivative", step.local, "value", localOptions),
            sign(step.summedFrom ? "Σ→" : "="),
          ],
      tile("contribution", "contribution", contribution, "gradient", picking),
      of > 1 &&
        tile(
          "total",
          `${had < of ? "total so far" : "total"}, ${had} of ${of}`,
          step.total,
          "gradient",
          picking,
        ),
    ],
    notes: notesOn(timeline, time, terms),
  };
}

/** The arithmetic behind the chosen element of an array's contribution, where it is short. */
function elementLine(terms, index, isHidden) {
  const { contribution, local } = terms.step;
  if (!isArray(contribution) || elementOf(contribution, index) === undefined) return null;
  const working = local === null ? dotProduct(terms, index) : elementwise(terms, index);
  if (!working) return null;
  const answer = h("strong.gradient", isHidden ? "?" : number(elementOf(contribution, index)));
  return h(
    "div.equation.element",
    h("span.muted", `at [${index.join(", ")}]: `),
    working,
    " = ",
    answer,
  );
}

/** `a · b + c · d + …`, where `factorsOf(k)` gives term k's two `[summary, index, kind]`. */
function sumOfProducts(length, factorsOf) {
  const terms = Array.from({ length: length > MAX_PRODUCTS ? 2 : length }, (_, k) => factorsOf(k));
  if (terms.flat().some(([summary, index]) => elementOf(summary, index) === undefined)) return null;
  const factor = ([summary, index, kind]) => filledIn(summary, kind, index);
  return [
    terms.map(([a, b], k) => [k > 0 && " + ", factor(a), " · ", factor(b)]),
    length > terms.length && ` + … (${length} terms)`,
  ];
}

/** Upstream times local derivative, for each place to which the element was broadcast. */
function elementwise({ step: { upstream, local, contribution } }, index) {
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
      [upstream, place, "gradient"],
      [local, place, "value"],
    ];
  });
}

/** For a rule of the form `{g} @ {b}.T`: a row of the one times a column of the other. */
function dotProduct(terms, [row, column]) {
  const match = /^\{(\w+)\}(\.m?T)? @ \{(\w+)\}(\.m?T)?$/.exec(terms.step.formula);
  if (!match) return null;
  const side = (name, isTransposed) => {
    const summary = name === "g" ? terms.step.upstream : terms.value(terms.lookUp(name));
    const kind = name === "g" ? "gradient" : "value";
    return { summary, isTransposed, at: (i, j) => [summary, isTransposed ? [j, i] : [i, j], kind] };
  };
  const [left, right] = [side(match[1], match[2]), side(match[3], match[4])];
  if (left.summary?.shape?.length !== 2 || right.summary?.shape?.length !== 2) return null;
  const length = left.summary.shape[left.isTransposed ? 0 : 1];
  return sumOfProducts(length, (k) => [left.at(row, k), right.at(k, column)]);
}

function forwardBox({ timeline, span: [first, last], card }) {
  const { op } = timeline.moments[last];
  return {
    heading: ["Run ", h("strong", card.title), `: ${plural(last - first + 1, "op")}.`],
    tiles: [
      tile(
        "output",
        card.nodes.length > 1 ? "last output" : "output",
        timeline.final.value(op),
        "value",
      ),
    ],
    notes: ["Step into the box (↓) to follow them one by one."],
  };
}

/** The nodes outside a box that get a gradient from it, the earliest ops and the largest first. */
export function receiversOf(timeline, [first, last], box) {
  const { nodes } = timeline.picture;
  const sources = timeline.moments.slice(first, last + 1).map((moment) => moment.source);
  const outside = [...new Set(sources)].filter((node) => !nodes[node].op || !holds(box, node));
  const weight = (node) => (nodes[node].op ? Infinity : countOf(nodes[node].shape));
  return outside.sort((a, b) => weight(b) - weight(a) || 0);
}

function backwardBox({ timeline, span, card, chosen, onpick }) {
  const [first, last] = span;
  const { nodes } = timeline.picture;
  const receivers = receiversOf(timeline, span, card.box);
  const { grad } = timeline.numbersAt(last);
  const gradientOf = (node) => derivative(nodes.at(-1).title, nodes[node].title);
  const shown = receivers.slice(0, MAX_TILES);
  const more = receivers.length > shown.length && ` and ${receivers.length - shown.length} more`;
  const receiverTile = (node, k) =>
    tile(
      "total",
      `∇ ${nodes[node].title}`,
      grad(node),
      "gradient",
      k === 0 ? { chosen, onpick } : {},
    );
  return {
    heading: ["Back through ", h("strong", card.title), `: ${plural(last - first + 1, "step")}.`],
    working: [
      h(
        "div.equation",
        gradientOf(timeline.moments[first].op),
        " → ",
        shown.map((node, k) => [k > 0 && ", ", gradientOf(node)]),
        more,
      ),
    ],
    tiles: [
      tile("upstream", "upstream", timeline.moments[first].upstream, "gradient"),
      sign("→"),
      shown.map(receiverTile),
    ],
    notes: ["Step into the box (↓) to see the chain rule on each edge."],
  };
}
