// What is drawn inside a chart. Each mark takes the frame, and a CSS class for its color.

import { h, svg } from "../common/dom.js";
import { count, number } from "../common/format.js";

const SHADES = 14;

/** The class of the i-th color for curves. */
export function hue(i) {
  return `hue${i % 8}`;
}

/** An entry of a legend, with an optional number and a remark on it. */
export function key(style, name, value, remark) {
  const shown = typeof value === "number" ? number(value) : value;
  const label = h("span", name, shown && ": ");
  return h(`span.key.${style}`, label, shown && h("b", shown), remark);
}

/** A remark for a number that is from step `own`, where the reader expects step `expected`. */
export function fromStep(own, expected) {
  return own !== undefined && own !== expected && h("span.from-step", ` (step ${count(own)})`);
}

/**
 * A line through `{ steps, values }`, broken where a value is not finite.
 * A column of pixels needs only its first, lowest, highest and last point, so spikes survive.
 */
export function line({ x, y, xAxis, left, right }, { steps, values }, style) {
  const stepsPerPixel = (xAxis.high - xAxis.low) / (right - left);
  let path = "";
  for (let i = 0; i < values.length; i++) {
    if (!Number.isFinite(values[i])) continue;
    const [first, across] = [values[i], Math.round(x(steps[i]))];
    if (!Number.isFinite(values[i - 1])) path += `M${across},${y(first).toFixed(1)}`;
    const end = xAxis.low + (across + 0.5 - left) * stepsPerPixel;
    let [low, high] = [first, first];
    while (steps[i + 1] < end && Number.isFinite(values[i + 1])) {
      i++;
      low = Math.min(low, values[i]);
      high = Math.max(high, values[i]);
    }
    const heights = [first, low, high, values[i]].map((value) => y(value).toFixed(1));
    for (const [k, height] of heights.entries()) {
      if (height !== heights[k - 1]) path += `L${across},${height}`;
    }
  }
  return svg(`path.line.${style}`, { d: path });
}

/** A line, with a dot on each point while they are few. */
export function curve(frame, series, style) {
  const dots = series.steps.length <= 24 ? series.steps : [];
  return [line(frame, series, style), dots.map((at, i) => dot(frame, at, series.values[i], style))];
}

/** A curve's `{ pale, strong }` marks: every point behind its average, or else just the points. */
export function averaged(frame, series, style) {
  if (!series.average?.steps.length) return { strong: curve(frame, series, `smooth.${style}`) };
  return {
    pale: line(frame, series, `raw.${style}`),
    strong: line(frame, series.average, `smooth.${style}`),
  };
}

/** A dot, or nothing if the value is not finite. */
export function dot({ x, y }, at, value, style, r = 3) {
  return Number.isFinite(value) && svg(`circle.dot.${style}`, { cx: x(at), cy: y(value), r });
}

/** Shade the steps at which a series is NaN or infinite, and name the first. */
export function notFinite({ x, top, bottom, right }, { steps, values }) {
  const first = values.findIndex((value) => !Number.isFinite(value));
  if (first < 0) return null;
  const columns = new Set();
  values.forEach((value, i) => {
    if (Number.isFinite(value)) return;
    const lasts = i + 1 < values.length && !Number.isFinite(values[i + 1]);
    const [from, to] = [x(steps[i]), x(steps[lasts ? i + 1 : i])].map(Math.round);
    for (let column = from - 1; column <= to; column++) columns.add(column);
  });
  const d = [...columns].map((column) => `M${column},${top}h1V${bottom}h-1z`).join("");
  const at = x(steps[first]);
  const label = at > right - 34 ? { x: at - 5, "text-anchor": "end" } : { x: at + 5 };
  return [
    svg("path.band.danger.not-finite", { d, "shape-rendering": "crispEdges" }),
    svg("text.danger.halo", { ...label, y: bottom - 6 }, number(values[first])),
  ];
}

/** The vertical line that marks a moment. */
export function cursor({ x, top, bottom }, step) {
  return svg("line.cursor", { x1: x(step), x2: x(step), y1: top, y2: bottom });
}

/** A heat map of `{ left, right, top, bottom, heat }` cells, with heat from 0 to 1. None vanishes. */
export function cells(list, style) {
  // One path for each shade is far cheaper to draw than one rectangle for each cell.
  const paths = Array(SHADES + 1).fill("");
  for (const { left, right, top, bottom, heat } of list) {
    const [x1, x2, y1, y2] = [left, right, top, bottom].map(Math.round);
    paths[Math.round(heat * SHADES)] += `M${x1},${y1}H${x2}V${Math.max(y2, y1 + 1)}H${x1}z`;
  }
  const shade = (d, i) => (d && i ? svg("path", { d, "fill-opacity": i / SHADES }) : null);
  return svg(`g.cells.${style}`, paths.map(shade));
}

/** For each of these steps, the pixels `{ left, right }` that lie nearer to it than to any other. */
export function columns({ x, left, right }, steps) {
  const border = (i) => x((steps[i] + steps[i + 1]) / 2);
  return steps.map((_, i) => ({
    left: i ? border(i - 1) : left,
    right: i + 1 < steps.length ? border(i) : right,
  }));
}
