// What to light at a moment, and why the order matters: who is ready, and who still waits.

import { h } from "../common/dom.js";
import { cardOfOp } from "../graph/picture.js";

/** Where a card stands in the backward pass: "waiting", "ready", "done", or null if it takes no part. */
function statusOf(timeline, card, time) {
  const counts = card.nodes.map((node) => timeline.progress(node, time));
  const [had, of] = ["had", "of"].map((key) => counts.reduce((sum, c) => sum + c[key], 0));
  if (had < of) return { state: "waiting", had, of };
  const [from, to] = card.box ? [card.box.first, card.box.last] : [card.nodes[0], card.nodes[0]];
  const hasMoreToSend = timeline.lastSentAt.slice(from, to + 1).some((sent) => sent > time);
  return { state: hasMoreToSend ? "ready" : "done", had, of };
}

/** The marks for `GraphView.update`. */
export function marksAt(timeline, scene, [first, last]) {
  const { phase, op } = timeline.moments[last];
  const active = phase === "start" ? null : cardOfOp(scene, op);
  const isLit = (link) => {
    if (phase === "forward") return scene.cards[link.target] === active;
    return link.edges.some(
      (edge) => first <= timeline.flowsAt[edge] && timeline.flowsAt[edge] <= last,
    );
  };
  const lit = new Set(scene.links.filter(isLit));
  const receivers = new Set([...lit].map((link) => scene.cards[link.source]));

  function forwardMark(card) {
    if (card === active) return { state: "computing" };
    return timeline.computedAt[card.nodes[0]] > last ? { state: "later" } : {};
  }

  function backwardMark(card) {
    const { state, had, of } = statusOf(timeline, card, last);
    const badge =
      state === "waiting" && of > 1 ? `has ${had} of ${of}` : state === "ready" ? "ready" : null;
    if (card === active) return { state: "sending" };
    return { state: receivers.has(card) ? "receiving" : state, badge };
  }

  return {
    active,
    card: last < timeline.seed ? forwardMark : backwardMark,
    link: (link) => lit.has(link) && phase,
  };
}

export function orderLine(timeline, scene, time) {
  if (time < timeline.seed) return null;
  const cards = scene.cards.map((card) => ({ card, ...statusOf(timeline, card, time) }));
  const names = (wanted, name) => {
    const all = cards
      .filter(({ state }) => state === wanted)
      .sort((a, b) => b.had - a.had)
      .map(name);
    return all.length > 5
      ? `${all.slice(0, 4).join(", ")} and ${all.length - 4} more`
      : all.join(", ");
  };
  const ready = names("ready", ({ card }) => card.title);
  const waiting = names(
    "waiting",
    ({ card, had, of }) => card.title + (of > 1 ? ` (has ${had} of ${of})` : ""),
  );
  const why = "A node may pass its gradient on only when every one of its uses has sent its share.";
  return h(
    "div.order",
    { title: why },
    ready && h("span.ready", h("strong.good", "Ready "), ready),
    waiting && h("span.waiting", h("strong", "Waiting "), waiting),
    time === timeline.end && h("span", h("strong.good", "Done. "), "Every gradient is complete."),
  );
}
