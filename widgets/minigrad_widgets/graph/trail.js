// The way from the whole graph down to the open box: `loss › lstm › step ‹ 3 of 20 ›`.

import { h, svg } from "../common/dom.js";
import { count, number } from "../common/format.js";
import { scaleOf, strength } from "./links.js";
import { magnitude } from "./numbers.js";

const MAX_BARS = 60;
const BARS_HEIGHT = 22;

export function trail(scene, onopen) {
  const path = [];
  for (let box = scene; box; box = box.parent) if (!box.turns) path.unshift(box);
  return path.map((box, depth) => [
    depth > 0 && h("span.muted", "›"),
    h(
      "button.crumb",
      { onclick: () => onopen(box), "aria-current": box === scene && "location" },
      box.title,
      box.note && h("span.muted", ` ${box.note}`),
    ),
    box.parent?.turns && pager(box, onopen),
  ]);
}

function pager(turn, onopen) {
  const { turns } = turn.parent;
  const at = turns.indexOf(turn);
  const arrow = (sign, title, to) =>
    h("button", { title, "aria-label": title, disabled: !to, onclick: () => onopen(to) }, sign);
  return h(
    "span.pager",
    arrow("‹", "Previous turn", turns[at - 1]),
    `${count(at + 1)} of ${count(turns.length)}`,
    arrow("›", "Next turn", turns[at + 1]),
  );
}

/** A bar for the gradient at each turn of a repeat. This is where one sees it vanish over time. */
export function turnBars(repeat, current, numbers, onopen) {
  const stride = Math.ceil(repeat.turns.length / MAX_BARS);
  const turns = repeat.turns.filter((_, k) => k % stride === 0);
  const sizes = turns.map((turn) => magnitude(numbers.grad(turn.last)));
  const scale = scaleOf(sizes);
  if (!scale) return null;
  const width = Math.min(9, Math.floor(180 / turns.length));
  const bars = turns.map((turn, k) => {
    const height = 1 + (sizes[k] > 0 ? 1 + (BARS_HEIGHT - 2) * strength(sizes[k], scale) : 0);
    const isCurrent = k === Math.floor(repeat.turns.indexOf(current) / stride);
    return svg(
      isCurrent ? "g.current" : "g",
      { transform: `translate(${k * width} 0)`, onclick: () => onopen(turn) },
      svg("title", `${turn.title} ${count(k * stride + 1)}: gradient of size ${number(sizes[k])}`),
      svg("rect.reach", { width, height: BARS_HEIGHT }),
      svg("rect.bar", { y: BARS_HEIGHT - height, width: width - 1, height }),
    );
  });
  return h(
    "span.turn-bars",
    "∇ by turn (log)",
    svg("svg", { width: width * turns.length, height: BARS_HEIGHT }, bars),
  );
}
