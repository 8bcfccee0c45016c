// One layer up close: its maps, one cell's arithmetic, and Grad-CAM. Or why it failed.

import { h } from "../common/dom.js";
import { number, shape } from "../common/format.js";
import { scale } from "../common/heatmap.js";
import { arithmetic } from "./arithmetic.js";
import { inputPicture } from "./input.js";
import { indexOf, largeMap, placeOf, sheet } from "./maps.js";
import { fitted, visible, wrapped } from "./paint.js";
import { targetName } from "./prediction.js";
import { product } from "./store.js";
import { titleOf } from "./strip.js";

const SIDE = 224;
const CAM_HELP = `Each map is weighted by the mean of its gradient, and the positive part of their sum is
stretched over the picture. It shows where the evidence for the target lies, as this layer sees it.`;

export function layerPanel(view) {
  const { card, activations } = view;
  const activation = activations[card.output];
  const given = card.reads.map((i) => shape(activations[i].shape)).join(", ");
  const heading = h(
    "div.toolbar",
    h("strong", titleOf(card)),
    card.options && h("code.muted", `${card.kind}(${card.options})`),
    h("span.spacer"),
    h("span.shapes", given, activation ? ` → ${shape(activation.shape)}` : " → ✕"),
  );
  if (card.has_failed) return [heading, failure(view)];
  return [heading, activation ? details(view, activation) : h("p.muted", "It gave no tensor.")];
}

export function failure({ error, error_line }) {
  return h("div.error", error, error_line && h("div", h("code", error_line)));
}

function details(view, activation) {
  const { store, at, tokens } = view;
  const { form, kind: layout } = activation;
  const kind = activation[view.mode] ? view.mode : "value";
  const picture = activation[kind];
  const { limit } = picture;
  const [channel, row, column] = placeOf(at, form);
  const onchoose = (other) => view.update({ at: indexOf([other, row, column], form) });
  const noun = activation.field ? "channel" : "map";
  const { element, map } = sheet(store, {
    ...{ picture, form, limit, kind, noun, onchoose },
    chosen: channel,
  });
  const excuse = !map?.isExact && h("div.caption.excuse", `A preview. ${store.excuse}`);

  const whole = { height: form[1], width: form[2] };
  const grid = layout === "vector" ? wrapped(whole) : whole;
  const start = channel * form[1] * form[2];
  const wide = [Math.min(view.width - 130, 24 * grid.width), Math.min(320, 16 * grid.height)];
  const large = largeMap(layout === "vector" && map ? wrapped(map) : map, {
    ...{ grid, limit, kind, name: "Output" },
    size:
      layout === "rows" ? wide : fitted(grid, Math.min(SIDE, 28 * grid.width + 28 * grid.height)),
    cell: [Math.floor((at - start) / grid.width), (at - start) % grid.width],
    onpick: (i, j) => view.update({ at: Math.min(product(form) - 1, start + i * grid.width + j) }),
    rows: layout === "rows" ? tokens : null,
  });
  const [low, high] = [picture.low, picture.high].map(Number);
  const facts = `${number(low)} to ${number(high)}`;
  const key = h(
    "figcaption.heatmap",
    scale(limit, kind, Math.max(high, -low) > limit, low < 0),
    facts + (picture.zeros ? `, ${number(100 * picture.zeros)}% zero` : ""),
  );
  const token = layout === "rows" && tokens?.length === form[1] && ` (“${visible(tokens[row])}”)`;
  const place = {
    maps: `${noun} ${channel}, at (${row}, ${column})`,
    rows: `row ${row}${token || ""}, column ${column}`,
    vector: `element ${column}`,
  }[layout];
  const cam = kind === "gradient" && activation.cam && gradCam(view, activation);
  return [
    h("div.columns", element, h("figure", large, key), cam),
    excuse,
    working(view, activation, place),
  ];
}

function gradCam(view, { cam, form }) {
  const [map] = view.store.maps(cam, [1, form[1], form[2]], 0, 1, false);
  const picture = inputPicture(view, SIDE, { map, limit: cam.high, isSmooth: true });
  const note = cam.high > 0 ? "" : " is zero everywhere";
  const caption = h("figcaption", { title: CAM_HELP }, h("strong.gradient", "Grad-CAM"), note);
  return h("figure.cam", picture, caption);
}

function working(view, activation, place) {
  const { store, at, card, prediction } = view;
  const own = store.element(activation.value, at);
  const slope = activation.gradient && store.element(activation.gradient, at);
  const isUnchanged = card.reads.includes(card.output);
  const worked = activation.recipe && !isUnchanged && arithmetic(store, activation, at, own);
  const isAnswer = card.output === view.output && prediction?.scores === null;
  const notes = [
    isUnchanged && "In evaluation mode it hands its input on unchanged.",
    card.cards.length > 0 &&
      worked &&
      `This is its last op, ${activation.op}. Open it for the rest.`,
    !activation.gradient && prediction && "No gradient comes back to this layer.",
    worked === null && store.excuse,
  ];
  return h(
    "div.working",
    h(
      "div.toolbar.cell",
      h("strong", place),
      own !== undefined && h("span.value", `value ${number(own)}`),
      slope !== undefined &&
        h(
          "span.gradient",
          h("span.slope", `gradient ${number(slope)}`),
          h("span.muted", ` of ${targetName(prediction)}`),
        ),
      isAnswer && h("button", { onclick: () => view.explain(at) }, "Why this element?"),
    ),
    worked,
    h("div.caption", notes.filter(Boolean).join(" ")),
  );
}
