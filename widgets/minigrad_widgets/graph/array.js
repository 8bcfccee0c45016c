// An array up close: its numbers if they are few, else a heat map.

import { h } from "../common/dom.js";
import { count, number } from "../common/format.js";
import { heat, heatmap, largest } from "../common/heatmap.js";
import { brief, countOf, indexOfCell, isArray } from "./numbers.js";

/**
 * `chosen` is the index of an element to mark, and `onpick(index)` lets the user choose another.
 * An array with more than `maxShape` rows or columns becomes a heat map of `size`.
 */
export function arrayView(
  summary,
  kind,
  { chosen, onpick, maxShape = [6, 6], size = [190, 130] } = {},
) {
  if (!isArray(summary) || !summary.rows) return h(`span.single.${kind}`, brief(summary, kind));
  const { rows } = summary;
  const isChosen = (i, j) => String(indexOfCell(summary, i, j)) === String(chosen);
  const pick = onpick && ((i, j) => onpick(indexOfCell(summary, i, j)));
  const fits = rows.length <= maxShape[0] && rows[0].length <= maxShape[1];
  const picture = fits ? matrix(rows, kind, isChosen, pick) : map(rows, kind, size, isChosen, pick);
  return h("div.array", picture, windowText(summary));
}

function matrix(rows, kind, isChosen, pick) {
  const limit = largest(rows);
  const cell = (x, i, j) => {
    const attributes = { style: `background: ${heat(x, limit, kind, 0.3)}` };
    if (pick) attributes.onclick = () => pick(i, j);
    return h(isChosen(i, j) ? "td.chosen" : "td", attributes, number(x));
  };
  const body = rows.map((row, i) =>
    h(
      "tr",
      row.map((x, j) => cell(x, i, j)),
    ),
  );
  return h(`table.matrix.${pick ? "pickable" : ""}`, body);
}

function map(rows, kind, [width, height], isChosen, pick) {
  const element = heatmap(rows, { kind, width, height });
  const canvas = element.querySelector("canvas");
  const [cellWidth, cellHeight] = [
    parseFloat(canvas.style.width) / canvas.width,
    parseFloat(canvas.style.height) / canvas.height,
  ];
  rows.forEach((row, i) => {
    const j = row.findIndex((_, column) => isChosen(i, column));
    if (j < 0) return;
    const place = `left: ${j * cellWidth}px; top: ${i * cellHeight}px`;
    element.append(
      h("span.chosen", { style: `${place}; width: ${cellWidth}px; height: ${cellHeight}px` }),
    );
  });
  if (pick) {
    element.classList.add("pickable");
    canvas.onclick = ({ offsetX, offsetY }) =>
      pick(Math.floor(offsetY / cellHeight), Math.floor(offsetX / cellWidth));
  }
  return element;
}

/** Which part of the array is shown, as one would index it. */
function windowText({ shape, rows, step, plane }) {
  if (rows.length * rows[0].length === countOf(shape)) return null;
  const shown = [rows.length, rows[0].length];
  const index = shape.map((size, axis) => {
    const length = shown[axis - shape.length + 2];
    if (length === undefined) return plane[axis];
    return step > 1 ? `::${step}` : length < size ? `:${length}` : ":";
  });
  return h("div.window", `showing [${index.join(", ")}]`);
}

/** "mean 0.1 · std 0.9 · 48% zero" */
export function statistics(summary) {
  if (!isArray(summary)) return "";
  const { mean, std, zeros, nans, infinities, shape } = summary;
  return [
    `mean ${number(mean)}`,
    `std ${number(std)}`,
    zeros && `${number((100 * zeros) / countOf(shape))}% zero`,
    nans && `${count(nans)} NaN`,
    infinities && `${count(infinities)} infinite`,
  ]
    .filter(Boolean)
    .join(" · ");
}
