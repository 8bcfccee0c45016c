// An array up close: its numbers if they are few, else a heat map or a sheet of images.

import { h } from "../common/dom.js";
import { count, number } from "../common/format.js";
import { heat, heatmap, largest, scale } from "../common/heatmap.js";
import { brief, countOf, indexOfCell, isArray } from "./numbers.js";

/**
 * `chosen` is the index of an element to mark, and `onpick(index)` lets the user choose another.
 * An array with more than `maxShape` rows or columns becomes a heat map of `size`.
 */
export function arrayView(
  summary,
  kind,
  { chosen, onpick, digits = 3, maxShape = [6, 6], size = [260, 130] } = {},
) {
  const { rows, picture, shape } = isArray(summary) ? summary : {};
  if (!rows && !picture) return h(`span.single.${kind}`, brief(summary, kind));
  const fits = rows && rows.length <= maxShape[0] && rows[0].length <= maxShape[1];
  if (picture && !fits) return h("div.array", pictureView(picture, kind, size));
  const isChosen = (i, j) => String(indexOfCell(summary, i, j)) === String(chosen);
  const pick = onpick && ((i, j) => onpick(indexOfCell(summary, i, j)));
  return h(
    "div.array",
    fits ? matrix(rows, kind, digits, isChosen, pick) : map(rows, kind, size, isChosen, pick),
    shape.length > 2 && h("div.caption", `as ${rows.length} × ${rows[0].length}`),
  );
}

/** What views/common/pictures.py drew. It is never made smaller, which would drop cells. */
function pictureView({ source, width, height, limit, is_clipped, caption }, kind, size) {
  const zoom = Math.max(1, Math.floor(Math.min(size[0] / width, size[1] / height, 24)));
  const style = `width: ${Math.max(zoom * width, 16)}px; height: ${Math.max(zoom * height, 16)}px`;
  return h(
    "div.heatmap",
    h("img", { src: source, style, alt: `Picture of all the ${kind}s` }),
    limit !== null && scale(limit, kind, is_clipped),
    caption && h("div.caption", caption),
  );
}

function matrix(rows, kind, digits, isChosen, pick) {
  const limit = largest(rows);
  const cell = (x, i, j) => {
    const attributes = { style: `background: ${heat(x, limit, kind, 0.3)}` };
    if (pick) attributes.onclick = () => pick(i, j);
    return h(isChosen(i, j) ? "td.chosen" : "td", attributes, number(x, digits));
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
