// The layers of the open box as a row of cards, in the order in which they ran.

import { h } from "../common/dom.js";
import { count } from "../common/format.js";
import { chooser } from "./maps.js";
import { fitted, heatCanvas, wrapped } from "./paint.js";

const SIDE = 66;
const MAX_CARDS = 48;

/** `fc1`, or `Linear[2]` in a Sequential, where a number alone would say little. */
export function titleOf({ name, kind }) {
  return /^\d/.test(name) ? `${kind}[${name}]` : name;
}

export function trail({ path, open }) {
  return path.map((box, depth) => [
    depth > 0 && h("span.muted", "›"),
    h(
      "button.crumb",
      {
        "aria-current": depth === path.length - 1 && "location",
        "data-key": `crumb ${depth}`,
        onclick: () => open(path.slice(0, depth + 1), path[depth + 1]),
      },
      titleOf(box),
    ),
  ]);
}

export function strip(view) {
  const { cards } = view.path.at(-1);
  const chosen = Math.max(0, cards.indexOf(view.card));
  const first = chosen - (chosen % MAX_CARDS);
  const choose = (i) => view.select(cards[i]);
  return [
    cards.length > MAX_CARDS && chooser("step", chosen, cards.length, MAX_CARDS, choose),
    h(
      "div.cards",
      cards.slice(first, first + MAX_CARDS).map((_, i) => card(view, cards, first + i)),
    ),
  ];
}

function card(view, cards, i) {
  const own = cards[i];
  const box = view.path.at(-1);
  const activation = view.activations[own.output];
  const follows = own.reads.some((x) => (i ? x === cards[i - 1].output : box.reads.includes(x)));
  const others = i ? own.reads.filter((x) => x !== cards[i - 1].output) : [];
  const sources = others.map((x) => {
    const maker = cards.slice(0, i).findLast((earlier) => earlier.output === x);
    return maker ? shortTitle(maker, box) : box.reads.includes(x) && "input";
  });
  const from = sources.filter(Boolean).join(", ");
  const open = () => view.open([...view.path, own]);
  const sizes = activation?.shape.filter((size, axis) => axis > 0 || size > 1);
  return h(
    `div.step.${own.cards.length ? "box" : ""}.${own.has_failed ? "failed" : ""}`,
    h(`span.arrow.${view.mode}`, follows && (view.mode === "value" ? "→" : "←")),
    h(
      "button.card",
      {
        title: titleOf(own),
        "aria-pressed": own === view.card && view.tab === "Layer",
        "data-key": `card ${i}`,
        onclick: () => view.select(own),
      },
      h("span.thumbnail", own.has_failed ? "✕" : activation && thumbnail(view, activation)),
      h("strong", shortTitle(own, box)),
      h("small", own.has_failed ? "failed" : sizes?.map(count).join("×")),
      from && h("small.from", { title: `It reads ${from}` }, `${follows ? "+" : "from"} ${from}`),
    ),
    own.cards.length > 0 &&
      h(
        "button.open",
        { title: `Open ${titleOf(own)}`, "data-key": "crumb 0", onclick: open },
        "+",
      ),
  );
}

function shortTitle({ name, kind }, box) {
  const short = name.startsWith(`${box.name}.`) ? name.slice(box.name.length + 1) : name;
  return /^\d/.test(short) ? kind.replace(/\dd$/, "") : short;
}

/** The first four maps, or the whole of a table or a vector. */
function thumbnail({ store, mode }, activation) {
  const picture = activation[mode];
  if (!picture) return h("small", "no gradient");
  const maps = store.maps(picture, activation.form, 0, 4, false);
  return maps.map((map) => {
    const shown = activation.kind === "vector" ? wrapped(map) : map;
    const side = maps.length > 1 ? SIDE / 2 - 1 : SIDE;
    const size = activation.kind === "rows" ? [side, side] : fitted(shown, side);
    return heatCanvas(shown, picture.limit, mode, size);
  });
}
