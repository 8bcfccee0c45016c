// The input as the model got it: a picture or a text, with the gradient that came back to it.

import { h } from "../common/dom.js";
import { number, shape } from "../common/format.js";
import { heat, largest } from "../common/heatmap.js";
import { placeOf } from "./maps.js";
import { fitted, heatCanvas, outline, photoCanvas, visible, wrapped } from "./paint.js";

const SIDE = 168;

/** The input within a square of `side`. Under an `overlay` it is faint and gray. */
export function inputPicture({ store, input }, side, overlay) {
  const { value, form, field } = input;
  const maps = store.maps(value, form, 0, 3, false);
  const grid = input.kind === "vector" ? wrapped(maps[0]) : maps[0];
  const size = input.kind === "rows" ? [side, side] : fitted(grid, side);
  const canvas =
    field && (form[0] === 1 || form[0] === 3)
      ? photoCanvas(maps, value, size)
      : heatCanvas(grid, value.limit, "value", size);
  const over = overlay && heatCanvas(overlay.map, overlay.limit, "gradient", size);
  if (overlay?.isSmooth) over.classList.remove("coarse");
  return h(over ? "div.frame.overlaid" : "div.frame", canvas, over);
}

export function inputPanel(view) {
  const { input, mode, card, tab, at } = view;
  const overlay = mode === "gradient" && input.gradient && saliency(view);
  const frame = inputPicture(view, SIDE, overlay);
  const { field, form } = (tab === "Layer" && view.activations[card?.output]) || {};
  const [rows, columns] = (field ?? []).map((ends, axis) =>
    ends.map((each) => each[placeOf(at, form)[axis + 1]]),
  );
  const sees = field && rows[1] > 0 && columns[1] > 0;
  if (sees) {
    frame.append(outline("field", rows, columns, { height: input.form[1], width: input.form[2] }));
  }
  const span = ([start, stop]) => `${start}–${stop - 1}`;
  const unknown = input.field && form?.[1] > 1 && tab === "Layer";
  const note = sees
    ? `The cell sees rows ${span(rows)}, columns ${span(columns)}.`
    : field
      ? "The cell sees only padding."
      : unknown && "This layer's receptive field is not known.";
  return h(
    "figure.input",
    frame,
    h(
      "figcaption",
      overlay ? h("strong.gradient", "saliency") : h("strong", "input"),
      ` ${shape(input.shape)}`,
      h("div.seen", note),
    ),
  );
}

/** The gradient at each pixel. Of several channels, the size of the largest. */
function saliency({ store, input }) {
  const maps = store.maps(input.gradient, input.form, 0, input.form[0], false);
  const sizeAt = (_, i) => Math.max(...maps.map((map) => Math.abs(map.numbers[i])));
  const numbers = maps.length > 1 ? maps[0].numbers.map(sizeAt) : maps[0].numbers;
  const map = { ...maps[0], numbers };
  const sizes = numbers.map(Math.abs).sort();
  const limit = sizes[Math.floor(0.999 * sizes.length)];
  return { map: input.kind === "vector" ? wrapped(map) : map, limit };
}

/** Tokens as running text, each shaded by its weight if there are any. */
export function tokenLine(tokens, { weights, kind, chosen, onpick, name, describe }) {
  const limit = weights && largest(weights);
  const token = (text, i) =>
    h(
      onpick ? "button.token" : "span.token",
      {
        style: weights && `background: ${heat(weights[i], limit, kind, 0.7)}`,
        title: describe(i),
        "aria-current": i === chosen && "true",
        "data-key": `${name} ${i}`,
        ...(onpick && { onclick: () => onpick(i) }),
      },
      visible(text),
    );
  return h("div.tokens", { role: "group", "aria-label": name }, tokens.map(token));
}

export function textPanel({ tokens, saliency: sizes, mode, prediction, run }) {
  const weights = mode === "gradient" ? sizes : null;
  const hasPositions = prediction?.positions === tokens.length && tokens.length > 1;
  const line = tokenLine(tokens, {
    name: "Input",
    weights,
    kind: "gradient",
    chosen: hasPositions ? prediction.position : null,
    // The attention's row and the gates' column go along.
    onpick: hasPositions && ((i) => run({ position: i }, { query: i, key: i, time: i })),
    describe: (i) => `token ${i}${sizes ? `: its gradient has length ${number(sizes[i])}` : ""}`,
  });
  const notes = [
    weights && "The stronger a token's color, the larger its gradient.",
    hasPositions && "Click a token for the output there.",
  ];
  return h("div.text", line, h("div.caption", notes.filter(Boolean).join(" ")));
}
