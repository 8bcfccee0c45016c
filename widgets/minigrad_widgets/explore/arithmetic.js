// The arithmetic that made one element, worked out from the op's own inputs and weights.
// Each formula gives nothing while one of its arrays is still to come.

import { h } from "../common/dom.js";
import { number, plural } from "../common/format.js";
import { arrayView } from "../graph/array.js";
import { placeOf } from "./maps.js";
import { product } from "./store.js";

const MAX_WINDOWS = 3;
const MAX_TERMS = 4;
const SIGNS = { add: "+", sub: "−", mul: "×", div: "/" };

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const range = (length) => Array.from({ length }, (_, i) => i);
const factor = (x) => (x < 0 ? `(${number(x)})` : number(x));
const term = (text, note) => h("span.term", h("span", text), h("small", note));
const sign = (text) => h("span.sign", text);
const result = (x) => [sign("="), h("strong.result.value", number(x))];
const formula = (...parts) => h("div.formula", parts);

/** `own` is the element as the engine computed it, if that is known. */
export function arithmetic(store, { recipe, shape, op }, at, own) {
  return FORMULAS[recipe.kind]({ ...recipe, store, shape, op, at, own });
}

const FORMULAS = {
  conv(given) {
    const { store, weight, to, from, groups, at } = given;
    const [channel] = placeOf(at, to);
    const depth = from[0] / groups;
    const first = depth * Math.floor(channel / (to[0] / groups));
    const windows = windowsAt(given, first, first + depth, cellsOf(given));
    const filters = store.read(weight, weight.shape, [[channel, channel + 1]]);
    const bias = optional(store, given.bias, channel, 0);
    if (!windows || !filters || bias === undefined) return null;
    const [height, width] = given.kernel;
    const filterOf = (k) =>
      range(height).map((i) => range(width).map((j) => filters[(k * height + i) * width + j]));
    const parts = windows.map((rows, k) => {
      const filter = filterOf(k).flat();
      return sum(rows.flat().map((x, i) => x * filter[i]));
    });
    const shown = largest(parts, MAX_WINDOWS);
    const products = shown.map((k) =>
      formula(
        term(grid(windows[k]), `window, channel ${first + k}`),
        sign("×"),
        term(grid(filterOf(k)), "filter"),
        sign("="),
        term(number(parts[k]), "summed"),
      ),
    );
    const terms = shown.map((k) => term(factor(parts[k]), `channel ${first + k}`));
    return [
      h("div.products", products),
      total(terms, parts, shown, "channel", given.bias && [bias]),
    ];
  },

  max_pool(given) {
    const { rows, cells } = pooled(given, cellsOf(given)) ?? {};
    if (!rows) return null;
    const best = Math.max(...rows.flat());
    const winner = Math.max(0, rows.flat().indexOf(best));
    const chosen = [Math.floor(winner / rows[0].length), winner % rows[0].length];
    const note = `window, won by (${cells[0][chosen[0]]}, ${cells[1][chosen[1]]})`;
    return formula(sign("the largest of"), term(grid(rows, chosen), note), result(best));
  },

  avg_pool(given) {
    const { from, padding, count_include_pad, divisor_override } = given;
    const cells = cellsOf(given);
    const counted = cells.map((places, axis) => {
      const margin = count_include_pad ? padding[axis] : 0;
      return places.filter((i) => i >= -margin && i < from[axis + 1] + margin).length;
    });
    return mean(given, cells, divisor_override ?? product(counted));
  },

  adaptive_avg_pool(given) {
    const { from, to, at } = given;
    const cells = [1, 2].map((axis) => {
      const [i, scale] = [placeOf(at, to)[axis], (k) => (k * from[axis]) / to[axis]];
      const start = Math.floor(scale(i));
      return range(Math.ceil(scale(i + 1)) - start).map((k) => start + k);
    });
    return mean(given, cells, cells[0].length * cells[1].length);
  },

  linear({ store, input, weight, bias: biases, at }) {
    const [units, width] = weight.shape;
    const [row, unit] = [Math.floor(at / units), at % units];
    const x = store.read(input, [-1, width], [[row, row + 1]]);
    const w = store.read(weight, weight.shape, [[unit, unit + 1]]);
    const bias = optional(store, biases, unit, 0);
    if (!x || !w || bias === undefined) return null;
    const parts = range(width).map((i) => x[i] * w[i]);
    const shown = largest(parts, MAX_TERMS);
    const terms = shown.map((i) =>
      term(`${factor(x[i])} × ${factor(w[i])}`, `input ${i} × weight`),
    );
    return total(terms, parts, shown, "input", biases && [bias]);
  },

  batch_norm(given) {
    const { store, shape, at } = given;
    const channel = Math.floor(at / product(shape.slice(2))) % shape[1];
    const moments = [given.mean, given.variance].map((array) => store.element(array, channel));
    return normalized(given, store.element(given.input, at), moments, channel, "running ");
  },

  layer_norm(given) {
    const width = given.shape.at(-1);
    const [row, column] = [Math.floor(given.at / width), given.at % width];
    const read = given.store.read(given.input, [-1, width], [[row, row + 1]]);
    if (!read) return null;
    const center = sum(read) / width;
    const variance = sum([...read].map((x) => (x - center) ** 2)) / width;
    return normalized(given, read[column], [center, variance], column, "row's ");
  },

  elementwise({ store, operands, shape, op, at, own }) {
    const numbers = operands
      .filter((x) => typeof x === "number" || x?.shape)
      .map((x) => (x.shape ? store.element(x, broadcast(at, shape, x.shape)) : x));
    if (own === undefined || numbers.includes(undefined)) return null;
    const text =
      SIGNS[op] && numbers.length === 2
        ? numbers.map(factor).join(` ${SIGNS[op]} `)
        : `${op}(${numbers.map((x) => number(x)).join(", ")})`;
    return formula(sign(text), result(own));
  },
};

function optional(store, array, at, otherwise) {
  return array ? store.element(array, at) : otherwise;
}

function grid(rows, chosen) {
  const summary = { rows, shape: [rows.length, rows[0].length] };
  return arrayView(summary, "value", { chosen, maxShape: [4, 5], size: [84, 84] });
}

/** The places of the few parts that are largest in size, in their own order. */
function largest(parts, most) {
  const bySize = range(parts.length).sort((i, j) => Math.abs(parts[j]) - Math.abs(parts[i]));
  return bySize.slice(0, most).sort((i, j) => i - j);
}

/** The terms that are shown, the others as one, and any bias. */
function total(terms, parts, shown, noun, biases) {
  const others = parts.filter((_, i) => !shown.includes(i));
  if (others.length) terms.push(term(factor(sum(others)), plural(others.length, `other ${noun}`)));
  if (biases) terms.push(term(factor(biases[0]), "bias"));
  const line = terms.map((each, i) => [i > 0 && sign("+"), each]);
  return formula(line, result(sum([...parts, ...(biases ?? [])])));
}

/** The rows and the columns of the input that a window covers. Some may lie in the padding. */
function cellsOf({ at, to, kernel, stride, dilation, padding }) {
  const place = placeOf(at, to).slice(1);
  return [0, 1].map((axis) =>
    range(kernel[axis]).map((k) => place[axis] * stride[axis] - padding[axis] + k * dilation[axis]),
  );
}

function inside(cells, from) {
  return cells.map((places, axis) => places.filter((i) => i >= 0 && i < from[axis + 1]));
}

/** The window in each of some channels, with zeros for the padding. */
function windowsAt({ store, input, from }, first, stop, cells) {
  const [rows, columns] = inside(cells, from);
  const box = [rows, columns].map((kept) => (kept.length ? [kept[0], kept.at(-1) + 1] : [0, 1]));
  const numbers = store.read(input, from, [[first, stop], ...box]);
  const [[top, bottom], [left, right]] = box;
  const cell = (k, i, j) =>
    rows.includes(i) && columns.includes(j)
      ? numbers[(k * (bottom - top) + i - top) * (right - left) + j - left]
      : 0;
  const windowOf = (k) => cells[0].map((i) => cells[1].map((j) => cell(k, i, j)));
  return numbers && range(stop - first).map(windowOf);
}

/** A pool's window, without the padding. */
function pooled(given, all) {
  const [channel] = placeOf(given.at, given.to);
  const cells = inside(all, given.from);
  const windows = windowsAt(given, channel, channel + 1, cells);
  return windows && { rows: windows[0], cells };
}

function mean(given, cells, divisor) {
  const rows = pooled(given, cells)?.rows;
  if (!rows) return null;
  const parts = [sign("the sum of"), term(grid(rows), "window"), sign(`/ ${divisor}`)];
  return formula(parts, result(sum(rows.flat()) / divisor));
}

function normalized({ store, weight, bias, eps }, x, [center, variance], unit, whose) {
  const [scale, shift] = [optional(store, weight, unit, 1), optional(store, bias, unit, 0)];
  if ([x, center, variance, scale, shift].includes(undefined)) return null;
  const spread = Math.sqrt(variance + eps);
  return formula(
    [sign("("), term(number(x), "input"), sign("−"), term(factor(center), `${whose}mean`)],
    [sign(") /"), term(number(spread), `${whose}std`)],
    weight && [sign("×"), term(factor(scale), "weight")],
    bias && [sign("+"), term(factor(shift), "bias")],
    result(((x - center) / spread) * scale + shift),
  );
}

/** The flat index in an operand of shape `own` that broadcasting takes to `at` in the result. */
function broadcast(at, shape, own) {
  const along = (back) => Math.floor(at / product(shape.slice(shape.length - back + 1)));
  return own.reduce((index, size, axis) => index * size + (along(own.length - axis) % size), 0);
}
