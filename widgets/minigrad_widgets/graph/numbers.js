// Reading the summaries of common/summary.py: one number, or an object that describes an array.

import { number } from "../common/format.js";

export const isArray = (summary) => summary !== null && typeof summary === "object";
export const countOf = (shape) => shape.reduce((a, b) => a * b, 1);

/** What a view asks for the numbers to show: a summary, or null where there is none. */
export function reader({ summaries, values, grads, edge_grads }) {
  const from = (places) => (i) => summaries[places[i]] ?? null;
  return { value: from(values), grad: from(grads), edgeGrad: from(edge_grads) };
}

/** The root mean square. */
export function magnitude(summary) {
  if (summary === null) return null;
  if (!isArray(summary)) return Math.abs(Number(summary));
  if (summary.nans) return NaN;
  return summary.infinities ? Infinity : Math.hypot(summary.mean, summary.std);
}

export function isBroken(summary) {
  return summary !== null && !Number.isFinite(magnitude(summary));
}

/** One summary of several arrays taken together. */
export function pooled(summaries) {
  const known = summaries.filter((summary) => summary !== null);
  if (summaries.length === 1 || !known.length) return summaries[0];
  const whole = { shape: [0], mean: 0, std: 0, nans: 0, infinities: 0 };
  let [sum, squares] = [0, 0];
  for (const summary of known) {
    const count = isArray(summary) ? countOf(summary.shape) : 1;
    const size = magnitude(summary);
    whole.shape[0] += count;
    if (Number.isNaN(size)) whole.nans += 1;
    if (size === Infinity) whole.infinities += 1;
    sum += count * (isArray(summary) ? summary.mean : Number(summary));
    squares += count * size ** 2;
  }
  whole.mean = sum / whole.shape[0];
  whole.std = Math.sqrt(Math.max(0, squares / whole.shape[0] - whole.mean ** 2));
  return whole;
}

/** The rows and columns of an array that is small enough to show on its card. */
export function gridOf(shape) {
  if (countOf(shape) === 1) return [1, 1];
  if (shape.length === 1 && shape[0] > 0 && shape[0] <= 4) return [1, shape[0]];
  if (shape.length === 2 && shape.every((size) => size > 0 && size <= 3)) return shape;
  return null;
}

/** The numbers themselves if they are few. Else mean ± deviation, or a gradient's size. */
export function numberRows(summary, kind) {
  if (summary === null) return [];
  if (!isArray(summary)) return [[number(summary)]];
  if (summary.rows && gridOf(summary.shape)) {
    return summary.rows.map((row) => row.map((x) => number(x)));
  }
  if (isBroken(summary)) return [[summary.nans ? "has NaN" : "has ∞"]];
  if (summary.std === 0) return [[`all ${number(summary.mean)}`]];
  if (kind === "gradient") return [[`rms ${number(magnitude(summary))}`]];
  const mean = Math.abs(summary.mean) > summary.std / 1000 ? summary.mean : 0; // rounding noise
  return [[`${number(mean)} ± ${number(summary.std)}`]];
}

/** The same on one line. */
export function brief(summary, kind) {
  const rows = numberRows(summary, kind);
  if (rows.flat().length <= 1) return rows[0]?.[0] ?? "–";
  return `[${rows.map((row) => row.join(", ")).join("; ")}]`;
}

/** The index in the array of the element at a place in its `rows`. */
export function indexOfCell({ shape }, row, column) {
  let flat = row * shape.at(-1) + column;
  const fromLast = shape.toReversed().map((size) => {
    const at = flat % size;
    flat = (flat - at) / size;
    return at;
  });
  return fromLast.toReversed();
}

/** One element, with broadcasting. It is undefined if the summary does not hold it. */
export function elementOf(summary, index) {
  if (!isArray(summary)) return summary ?? undefined;
  const { shape, rows, known } = summary;
  const own = (axis) => (shape[axis] === 1 ? 0 : index.at(axis - shape.length));
  const flat = shape.reduce((sum, size, axis) => sum * size + own(axis), 0);
  return rows ? rows[Math.floor(flat / shape.at(-1))]?.[flat % shape.at(-1)] : known?.[flat];
}

/** The index of the largest element: usually the most telling one. */
export function largestElement(summary, shape) {
  let [best, index] = [-1, summary?.peak ?? shape.map(() => 0)];
  summary?.rows?.forEach((row, i) => {
    row.forEach((x, j) => {
      if (Math.abs(x) > best) [best, index] = [Math.abs(x), indexOfCell(summary, i, j)];
    });
  });
  return index;
}
