// The words, formulas and numbers for the current step.

import { h } from "../common/dom.js";
import { plural, shape as shapeText } from "../common/format.js";
import { arrayView } from "../graph/array.js";
import { countOf, isArray } from "../graph/numbers.js";
import { holds } from "../graph/picture.js";
import { derivative, typeset } from "./formula.js";
import { notesOn } from "./notes.js";
import { leafAt, workingOf } from "./working.js";

const TILE = { maxShape: [4, 4], size: [120, 76] };
const MAX_TILES = 3;

/**
 * `at` is `{ timeline, span, card, chosen, onpick, isHidden }`: the step's moments, its lit card,
 * the chosen element, and whether the quiz is hiding the answer.
 * Gives `{ heading, working, tiles, element, notes }`, and `sum`: the tree that a quiz asks for.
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
      "Step with → and ←, go into a box with ↓ and out with ↑, and play with the space bar. Click a node to see its numbers, and then press r to run to it.",
    ],
  };
}

function seed({ timeline }) {
  const result = timeline.picture.nodes.at(-1);
  return {
    heading: "The backward pass starts at the result.",
    working: [h("div.equation", derivative(result, result), " = ", h("span.gradient", "1"))],
    notes: [`Raising ${result.title} by a little raises it by just as much.`],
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

function forward({ timeline, chosen, onpick, isHidden }, step) {
  const { nodes } = timeline.picture;
  const { value } = timeline.final;
  const { op } = step;
  const { symbols, numbers, element, operands } = workingOf(timeline, step, chosen);
  const inputs = operands.slice(0, MAX_TILES);
  // Where no line works the answer out, a quiz is answered from the tiles.
  const digits = isHidden && !element ? 5 : 3;
  return {
    heading: ["Compute ", h("strong", nodes[op].title), "."],
    working: [
      h("div.equation.symbols", typeset(symbols)),
      h("div.equation.numbers", "= ", typeset(numbers), answer(value(op), "value", isHidden)),
    ],
    element: elementLine(element, value(op), "value", chosen, isHidden),
    sum: element ?? numbers,
    tiles: [op, ...inputs].some((node) => isArray(value(node))) && [
      inputs.map((node) => tile("operand", nodes[node].title, value(node), "value", { digits })),
      sign("→"),
      tile("output", nodes[op].title, value(op), "value", { chosen, onpick, isHidden }),
    ],
  };
}

/** " = 114": a number, an array's element at `index`, or else the array's shape. */
function answer(summary, kind, isHidden, index) {
  const shown = isHidden ? "?" : summary === null ? "–" : typeset(leafAt({ summary, kind }, index));
  return [" = ", h(`strong.answer.${kind}`, shown)];
}

/** The arithmetic behind the chosen element of an array. */
function elementLine(tree, result, kind, index, isHidden) {
  const place = h("span.muted", `at [${index.join(", ")}]: `);
  return (
    tree && h("div.equation.element", place, typeset(tree), answer(result, kind, isHidden, index))
  );
}

function backward({ timeline, span: [, time], chosen, onpick, isHidden }, step) {
  const { nodes } = timeline.picture;
  const { symbols, numbers, element, operands } = workingOf(timeline, step, chosen);
  const [from, to] = [nodes[step.op], nodes[step.source]];
  const { had, of } = timeline.progress(step.source, time);
  const summed = (tree) => [step.summedFrom && h("span.sum", "Σ"), typeset(tree)];
  const { contribution } = step;
  const picking = { chosen, onpick, isHidden };
  const digits = isHidden && !element ? 5 : 3;
  const alongside = step.summedFrom ? { digits } : { digits, chosen };
  const localOptions = { ...alongside, isHidden: isHidden && !isArray(step.local) };
  const operandTile = (node) =>
    tile("operand", nodes[node].title, timeline.final.value(node), "value", { digits });
  return {
    heading: [
      h("strong", from.title),
      " sends a gradient to ",
      h("strong", to.title),
      from.title.startsWith(from.op) ? "." : ` through ${from.op}.`,
    ],
    working: [
      h("div.equation.symbols", derivative(nodes.at(-1), to), " += ", summed(symbols)),
      h("div.equation.numbers", "= ", summed(numbers), answer(contribution, "gradient", isHidden)),
    ],
    element: elementLine(element, contribution, "gradient", chosen, isHidden),
    sum: element ?? numbers,
    tiles: [
      tile(
        "upstream",
        "upstream",
        step.upstream,
        "gradient",
        step.local === null ? { digits } : alongside,
      ),
      step.local === null
        ? [operands.slice(0, 2).map(operandTile), sign("→")]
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
    notes: notesOn(timeline, time),
  };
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
  const gradientOf = (node) => derivative(nodes.at(-1), nodes[node]);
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
