// Maps as canvases. A map is `{ numbers, height, width }`, row by row.

import { h } from "../common/dom.js";
import { hue } from "../common/heatmap.js";

const LONGEST_ROW = 32;

/** A long vector is wrapped into a square, so 784 pixels look like their picture again. */
export function wrapped(map) {
  if (map.height > 1 || map.width <= LONGEST_ROW) return map;
  const width = Math.ceil(Math.sqrt(map.width));
  return { ...map, width, height: Math.ceil(map.width / width) };
}

/** The size in pixels that fits a square of `side`, with square cells. */
export function fitted({ height, width }, side) {
  const cell = side / Math.max(height, width);
  return [Math.max(8, width * cell), Math.max(8, height * cell)];
}

/** Where several cells share a pixel, it shows the one that is largest in size. */
export function heatCanvas({ numbers, height, width }, limit, kind, size) {
  const [across, down] = [Math.ceil(width / size[0]), Math.ceil(height / size[1])];
  const image = new ImageData(Math.ceil(width / across), Math.ceil(height / down));
  const largest = new Float32Array(image.width * image.height);
  numbers.forEach((x, i) => {
    const at = Math.floor(i / width / down) * image.width + Math.floor((i % width) / across);
    if (Number.isNaN(x) || Math.abs(x) > Math.abs(largest[at])) largest[at] = x;
  });
  largest.forEach((x, i) => {
    image.data.set(hue(x, kind), 4 * i);
    image.data[4 * i + 3] = Number.isFinite(x) ? (255 * Math.abs(x)) / limit : 255;
  });
  return canvasOf(image, size);
}

/** One map as gray, or three as red, green and blue, from black at `low` to white at `high`. */
export function photoCanvas(maps, { low, high }, size) {
  const image = new ImageData(maps[0].width, maps[0].height);
  image.data.fill(255);
  for (const color of [0, 1, 2]) {
    (maps[color] ?? maps[0]).numbers.forEach((x, i) => {
      image.data[4 * i + color] = (255 * (x - low)) / (high - low || 1);
    });
  }
  return canvasOf(image, size);
}

function canvasOf(image, [width, height]) {
  const style = `width: ${width}px; height: ${height}px`;
  const canvas = h("canvas", { width: image.width, height: image.height, style });
  canvas.classList.toggle("coarse", image.width < width || image.height < height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** A frame around some rows and columns of a map, to lie over its canvas. */
export function outline(name, [top, bottom], [left, right], { height, width }) {
  const share = (part, whole) => `${(100 * part) / whole}%`;
  const place = `top: ${share(top, height)}; left: ${share(left, width)}`;
  const size = `height: ${share(bottom - top, height)}; width: ${share(right - left, width)}`;
  return h(`span.outline.${name}`, { style: `${place}; ${size}` });
}

/** White space in a token, made visible where it would otherwise leave nothing to see. */
export function visible(token) {
  const text = token.replaceAll("\n", "↵").replaceAll("\t", "⇥");
  return text.trim() ? text : "␣".repeat(text.length);
}
