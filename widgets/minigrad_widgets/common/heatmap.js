import { h } from "./dom.js";
import { number } from "./format.js";

// Mid-tones that show on both light and dark paper. Size is drawn as opacity, so a heat map needs
// no redrawing when the theme changes.
const POSITIVE = { value: [38, 132, 214], gradient: [232, 118, 24] };
const NEGATIVE = { value: [132, 132, 140], gradient: [134, 98, 208] };
const NOT_FINITE = [226, 32, 110];

/** The largest finite magnitude in some rows of numbers. */
export function largest(rows) {
  const sizes = rows.flat().map((x) => Math.abs(Number(x)));
  return sizes.filter(Number.isFinite).reduce((a, b) => Math.max(a, b), 0);
}

/** The red, green and blue for a number, whatever its size. */
export function hue(x, kind) {
  return Number.isFinite(x) ? (x < 0 ? NEGATIVE : POSITIVE)[kind] : NOT_FINITE;
}

/** The CSS color of `input` on a scale from −limit to limit. `kind` is "value" or "gradient". */
export function heat(input, limit, kind, strength = 1) {
  const x = Number(input);
  const size = Number.isFinite(x) ? limit && Math.min(1, Math.abs(x) / limit) : 1;
  return `rgb(${hue(x, kind).join(" ")} / ${strength * size})`;
}

/** A heat map of rows of numbers that fits `width` × `height`, above its color scale. */
export function heatmap(rows, { kind = "value", width = 200, height = 120, limit } = {}) {
  limit ??= largest(rows);
  const [down, across] = [rows.length, rows[0]?.length ?? 0];
  const canvas = h("canvas", { width: across, height: down, role: "img" });
  canvas.ariaLabel = `Heat map of ${kind}s from ${number(-limit)} to ${number(limit)}`;
  const pen = canvas.getContext("2d");
  rows.forEach((row, i) => {
    row.forEach((x, j) => {
      pen.fillStyle = heat(x, limit, kind);
      pen.fillRect(j, i, 1, 1);
    });
  });

  // Cells are square, unless that would leave a sliver.
  const cell = Math.min(width / across, height / down, 24);
  canvas.style.width = `${Math.max(across * cell, 16)}px`;
  canvas.style.height = `${Math.max(down * cell, 16)}px`;
  canvas.addEventListener("pointermove", (event) => {
    const i = Math.floor((event.offsetY / canvas.clientHeight) * down);
    const j = Math.floor((event.offsetX / canvas.clientWidth) * across);
    canvas.title = number(rows[i]?.[j]);
  });
  return h("div.heatmap", canvas, scale(limit, kind));
}

/** The key to a heat map. `isClipped` says that some numbers are beyond its ends. */
export function scale(limit, kind, isClipped = false, hasNegatives = true) {
  const stops = (hasNegatives ? [-1, 0, 1] : [0, 1]).map((x) => heat(x, 1, kind));
  const ramp = h("span.ramp", { style: `background: linear-gradient(to right, ${stops})` });
  const [below, above] = isClipped ? ["≤ ", "≥ "] : ["", ""];
  return h("div.scale", hasNegatives ? below + number(-limit) : "0", ramp, above + number(limit));
}
