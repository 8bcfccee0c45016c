// What a click on a card shows: its value, its gradient, and the line that made it.

import { h } from "../common/dom.js";
import { count, plural, shape as shapeText } from "../common/format.js";
import { histogram } from "../common/histogram.js";
import { arrayView, statistics } from "./array.js";
import { brief } from "./numbers.js";
import { holds } from "./picture.js";
import { sourceView } from "./source.js";

const MAX_ROWS = 12;

const FUSED =
  "This op is made of smaller ones. mg.draw(loss) shows them, up to 50,000 nodes in all.";

const DETACHED =
  "None: detach() cut the graph here, so nothing before it gets a gradient this way.";
const NOT_NEEDED = "None: it does not require grad.";

/** `actions` are more buttons. `missing` says why a number may be absent. */
export function inspector(view, { actions, missing, chosen, onpick }) {
  const { picture, numbers, selected: card } = view;
  if (!card) return null;
  const [first] = card.nodes;
  const node = picture.nodes[first];
  const isOne = card.nodes.length === 1;
  const members = isOne ? parametersOf(picture, card.box) : card.nodes;
  return h(
    "section.inspector",
    h(
      "div.toolbar",
      h("strong", card.title),
      h("span.muted", describe(picture, card)),
      h("span.spacer"),
      actions,
      card.box && h("button", { onclick: () => view.open(card.box) }, "Open"),
      h("button", { onclick: () => view.select(null), "aria-label": "Close" }, "×"),
    ),
    isOne &&
      h(
        "div.columns",
        column("value", card.box ? "output" : "value", numbers.value(first), missing.value),
        column(
          "gradient",
          "∇ gradient",
          numbers.grad(first),
          node.getsGradient ? missing.grad : node.kind === "detached" ? DETACHED : NOT_NEEDED,
          {
            chosen,
            onpick,
          },
        ),
      ),
    isOne && node.is_fused && h("div.muted", FUSED),
    members.length > 0 && memberTable(picture, numbers, members),
    sourceView(picture.sites[node.site ?? picture.nodes[node.firstUse]?.site]),
  );
}

function describe({ nodes }, { box, nodes: [first, ...others] }) {
  const { op, kind, shape, name, title, path } = nodes[first];
  const ops = box && nodes.slice(box.first, box.last + 1).filter((node) => node.op).length;
  const what = box
    ? [box.note, plural(ops, "op")]
    : others.length
      ? []
      : [path !== name && path, !title.startsWith(op || kind) && (op || kind)];
  return [...what, !others.length && shape.length && shapeText(shape)].filter(Boolean).join(" · ");
}

function column(kind, heading, summary, whyNot, picking) {
  return h(
    `div.column.of-${kind}`,
    h("div", h(`span.${kind}`, heading), " ", h("span.muted", statistics(summary))),
    summary === null
      ? h("div.muted", whyNot)
      : h(
          "div.pictures",
          arrayView(summary, kind, picking),
          summary.counts && summary.std > 0 && histogram(summary, { kind, width: 140 }),
        ),
  );
}

function parametersOf({ nodes, edges }, box) {
  const used = box ? edges.filter((edge) => holds(box, edge.target)) : [];
  return [...new Set(used.map((edge) => edge.source))].filter((i) => nodes[i].kind === "parameter");
}

function memberTable({ nodes }, numbers, members) {
  const row = (i) =>
    h(
      "tr",
      h("td", nodes[i].path || nodes[i].title),
      h("td.muted", nodes[i].shape.length ? shapeText(nodes[i].shape) : ""),
      h("td.value", brief(numbers.value(i), "value")),
      h("td.gradient", `∇ ${brief(numbers.grad(i), "gradient")}`),
    );
  const more = members.length - MAX_ROWS;
  return h(
    "table.members",
    members.slice(0, MAX_ROWS).map(row),
    more > 0 && h("tr", h("td.muted", `and ${count(more)} more`)),
  );
}
