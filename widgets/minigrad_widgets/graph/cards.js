// One card of a scene: a node, a box, or a bundle of inputs. Its size comes from captions.py.

import { replace, set, svg } from "../common/dom.js";
import { brief, gridOf, isBroken, magnitude, numberRows, pooled } from "./numbers.js";

const PADDING = 8;
const LINE_HEIGHT = 16;
const CELL = 46;

export class CardView {
  constructor(picture, card, place, { onselect, onopen }) {
    this.picture = picture;
    this.card = card;
    this.place = place;
    const [left, top, width, height] = place;
    const { shape, name } = picture.nodes[card.nodes[0]];
    const isMany = card.nodes.length > 1;
    const { subtitle } = card;
    this.firstLine = subtitle ? 2 : 1;
    this.rows = (!isMany && gridOf(shape)?.[0]) || 1;

    const corner = card.kind === "input" || card.kind === "constant" ? 1 : 7;
    const outline = (part, shift) =>
      svg(`rect.${part}`, { x: shift, y: shift, width, height, rx: corner });
    const note = card.kind === "detached" ? "✂" : card.note;
    this.numbers = svg("g");
    this.badge = svg("text.badge", { x: width - 6, y: height + 4 });
    this.element = svg(
      `g.card.${card.kind}`,
      {
        transform: `translate(${left} ${top})`,
        tabindex: 0,
        role: "button",
        "data-title": card.title,
        onclick: () => onselect(card),
        ondblclick: () => card.box && onopen(card),
        onkeydown: (event) => {
          if (event.key === "Enter" && !event.shiftKey) (card.box ? onopen : onselect)(card);
          else if (event.key === "i") onselect(card);
        },
      },
      svg("title", card.box ? "Double-click to open" : isMany ? card.title : name || card.title),
      (card.kind === "repeat" || isMany) && [outline("behind", 6), outline("behind", 3)],
      outline("face", 0),
      text(0, 0, "", svg("tspan.name", card.title), note && svg("tspan.note", { dx: 5 }, note)),
      subtitle ? text(1, 0, "note", subtitle) : null,
      this.numbers,
      card.box && openButton(width, () => onopen(card)),
      this.badge,
    );
  }

  /** `mark` is `{ state, badge }`, from the debugger. */
  update(numbers, mark = {}) {
    const { card } = this;
    const value = pooled(card.nodes.map(numbers.value));
    const grad = pooled(card.nodes.map(numbers.grad));
    const isDead = magnitude(grad) === 0;
    replace(
      this.numbers,
      this.#lines(value, "value", this.firstLine),
      this.#lines(grad, "gradient", this.firstLine + this.rows),
    );
    const isFaulty = isBroken(value) || isBroken(grad);
    const hidesFault = !isFaulty && this.#hidesFault(numbers);
    this.badge.textContent =
      mark.badge ?? (hidesFault ? "NaN or ∞ inside" : isDead ? "no gradient" : "");
    this.element.classList.toggle("broken", isFaulty || hidesFault);
    this.element.classList.toggle("dead", isDead);
    set(this.element, {
      "data-state": mark.state,
      "data-badge": mark.badge,
      "aria-label": `${card.title}: value ${brief(value)}, gradient ${brief(grad, "gradient")}`,
    });
  }

  #hidesFault(numbers) {
    const { box } = this.card;
    for (let i = box?.first; i <= box?.last; i++) {
      if (!this.picture.nodes[i].op) continue;
      // An infinite value that leaves the result and the gradients finite is a mask.
      if (Number.isNaN(magnitude(numbers.value(i))) || isBroken(numbers.grad(i))) return true;
    }
    return false;
  }

  #lines(summary, kind, line) {
    const rows = numberRows(summary, kind);
    if (!rows.length) return null;
    const sign = kind === "gradient" && text(line, 0, "sign", "∇");
    const cells = rows.map((row, i) =>
      row.map((cell, j) => {
        if (rows.length === 1 && row.length === 1) return text(line, sign ? 13 : 0, "number", cell);
        const squeeze = cell.length > 6 && {
          textLength: CELL - 5,
          lengthAdjust: "spacingAndGlyphs",
        };
        return set(text(line + i, 12 + CELL * (j + 1), "number.cell", cell), squeeze || {});
      }),
    );
    return svg(`g.${kind}`, sign, cells);
  }
}

function text(line, indent, classes, ...contents) {
  return svg(`text.${classes}`, { x: PADDING + indent, y: LINE_HEIGHT * (line + 1) + 1 }, contents);
}

function openButton(width, onopen) {
  const onclick = (event) => {
    event.stopPropagation();
    onopen();
  };
  return svg(
    "g.open",
    { transform: `translate(${width - 3} 3)`, onclick },
    svg("title", "Open"),
    svg("circle", { r: 8.5 }),
    svg("path", { d: "M-4 0h8M0-4v8" }),
  );
}
