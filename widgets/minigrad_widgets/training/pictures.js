// Filters, feature maps and image-shaped weights, as grids of small images.

import { h, replace } from "../common/dom.js";
import { count } from "../common/format.js";

export function pictures(timeline) {
  const element = h("div.pictures");
  let drawn = [];

  function draw(layer) {
    // Pictures are large, so only some samples keep theirs.
    const illustrated = timeline.samples.filter((sample) => sample.pictures.length);
    const sample = timeline.sampleNear(timeline.sample.step, illustrated);
    if (sample === drawn[0] && layer === drawn[1]) return;
    drawn = [sample, layer];
    const ofLayer = (sample?.pictures ?? []).filter((picture) => picture.layer === layer);
    replace(
      element,
      ofLayer.map((picture) => figure(picture, sample.step)),
    );
  }

  return { element, draw };
}

/** A canvas for each of a picture's tiles. */
export function canvases({ shape, pixels }) {
  const [tiles, height, width, colors] = shape;
  const bytes = Uint8Array.from(atob(pixels), (character) => character.charCodeAt(0));
  const size = height * width * colors;
  return Array.from({ length: tiles }, (_, i) =>
    tile(bytes.subarray(i * size, (i + 1) * size), height, width, colors),
  );
}

function figure(picture, step) {
  const { caption, shape } = picture;
  const style = `--columns: ${Math.max(16, Math.ceil(2 * Math.sqrt(shape[0])))}`;
  return h(
    "figure.chart",
    h("figcaption", h("span.title", caption), h("span.readout", `at step ${count(step)}`)),
    h("div.tiles", { role: "img", "aria-label": caption, style }, canvases(picture)),
  );
}

function tile(bytes, height, width, colors) {
  const image = new ImageData(width, height);
  for (let pixel = 0; pixel < height * width; pixel++) {
    const channel = (i) => bytes[pixel * colors + (i % colors)];
    image.data.set([channel(0), channel(1), channel(2), 255], pixel * 4);
  }
  const canvas = h("canvas", { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
