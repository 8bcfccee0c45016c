// Maps to choose from, and one of them large, with a cursor on one cell.

import { h } from "../common/dom.js";
import { count } from "../common/format.js";
import { fitted, heatCanvas, outline, visible } from "./paint.js";

const TILE = 46;
const MAX_TILES = 32;
const MAX_PAGE = 2 ** 19; // cells that are loaded at once
const MIN_LABEL = 10; // pixels
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** The place of a flat index as [map, row, column]. */
export function placeOf(at, [, height, width]) {
  return [Math.floor(at / (height * width)), Math.floor(at / width) % height, at % width];
}

export function indexOf([map, row, column], [, height, width]) {
  return (map * height + row) * width + column;
}

/** The page of thumbnails that has the map `chosen`, and that map if there is anything of it. */
export function sheet(store, { picture, form, limit, kind, noun, chosen, onchoose }) {
  const size = Math.max(1, Math.min(MAX_TILES, Math.floor(MAX_PAGE / (form[1] * form[2]))));
  const first = chosen - (chosen % size);
  const maps = store.maps(picture, form, first, size);
  const tileSize = fitted({ height: form[1], width: form[2] }, TILE);
  const tiles = Array.from({ length: Math.min(size, form[0] - first) }, (_, i) =>
    h(
      maps[i] ? "button.tile" : "button.tile.missing",
      {
        title: `${noun} ${first + i}`,
        tabindex: -1,
        "aria-pressed": first + i === chosen,
        onclick: () => onchoose(first + i),
      },
      heatCanvas(maps[i] ?? { numbers: [], height: 1, width: 1 }, limit, kind, tileSize),
    ),
  );
  const controls = chooser(noun, chosen, form[0], size, onchoose);
  const element = form[0] > 1 && h("div.sheet", controls, h("div.tiles", tiles));
  return { element, map: maps[chosen - first] };
}

/** `channel [17] of 64 ‹ ›`, where the arrows turn pages of `size`. */
export function chooser(noun, chosen, total, size, onchoose) {
  const choose = (i) => onchoose(Math.max(0, Math.min(total - 1, Math.round(i) || 0)));
  const first = chosen - (chosen % size);
  const arrow = (sign, title, to) => {
    const disabled = to < 0 || to >= total;
    return h("button", { title, "data-key": title, disabled, onclick: () => choose(to) }, sign);
  };
  const field = h("input", {
    type: "number",
    min: 0,
    max: total - 1,
    value: chosen,
    "data-key": noun,
    onchange: () => choose(field.valueAsNumber),
  });
  return h(
    "div.chooser",
    h("label", `${noun} `, field),
    `of ${count(total)}`,
    total > size && [
      arrow("‹", `Earlier ${noun}s`, first - size),
      arrow("›", `Later ${noun}s`, first + size),
    ],
  );
}

/** `grid` has the true height and width, which a preview lacks. `onpick` gets a row and a column. */
export function largeMap(map, { name, grid, size, limit, kind, cell, onpick, rows, columns }) {
  const within = (i, total) => Math.max(0, Math.min(total - 1, Math.floor(i)));
  const pick = (row, column) => onpick(within(row, grid.height), within(column, grid.width));
  const frame = h(
    "div.frame.large",
    {
      tabindex: 0,
      role: "application",
      "aria-label": `${name}. The arrow keys choose a cell.`,
      "data-key": name,
      onclick: ({ clientX, clientY }) => {
        const { left, top, width, height } = frame.getBoundingClientRect();
        pick(((clientY - top) / height) * grid.height, ((clientX - left) / width) * grid.width);
      },
      onkeydown: (event) => {
        const move = MOVES[event.key];
        if (!move) return;
        event.preventDefault();
        pick(cell[0] + move[0], cell[1] + move[1]);
      },
    },
    heatCanvas(map ?? { numbers: [], height: 1, width: 1 }, limit, kind, size),
    outline("cursor", [cell[0], cell[0] + 1], [cell[1], cell[1] + 1], grid),
  );
  const labels = (side, tokens, total, pixels, chosen) => {
    if (tokens?.length !== total || pixels / total < MIN_LABEL) return h("div");
    const isTall = tokens.some((token) => [...token].length > 1);
    const spans = tokens.map((token, i) => h(i === chosen ? "strong" : "span", visible(token)));
    return h(`div.labels.${side}.${isTall ? "words" : ""}`, spans);
  };
  return h(
    "div.labelled",
    labels("down", rows, grid.height, size[1], cell[0]),
    frame,
    h("div"),
    labels("across", columns, grid.width, size[0], cell[1]),
  );
}
