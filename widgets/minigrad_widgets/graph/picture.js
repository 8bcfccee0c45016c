// A folded, laid-out graph, as `Drawing.to_json` sends it. Every box holds a range of ops.

import { shape as shapeText } from "../common/format.js";

/** The records of a table whose field names were sent once. */
export function records({ fields, rows }) {
  return rows.map((row) => {
    const record = {};
    for (let i = 0; i < fields.length; i++) record[fields[i]] = row[i];
    return record;
  });
}

export class Picture {
  constructor(data) {
    this.overview = data.overview;
    this.layouts = data.layouts;
    this.nodes = records(data.nodes);
    this.sites = records(data.sites);
    this.boxes = records(data.boxes);
    this.root = this.boxes[0];
    this.result = this.nodes.length - 1;

    const last = this.nodes[this.result];
    last.getsGradient = last.needed.length > 0 || last.kind === "parameter" || !last.shape.length;

    this.edges = []; // in the order of `Graph.edges`
    this.nodes.forEach((node, target) => {
      node.arguments.forEach((source, position) => {
        if (typeof source !== "number") return;
        this.edges.push({ source, target, position, needed: node.needed.includes(position) });
        this.nodes[source].firstUse ??= target;
        this.nodes[source].getsGradient ||= node.needed.includes(position);
      });
    });
    for (const box of this.boxes) this.#connect(box);
  }

  #connect(box) {
    box.turns &&= box.turns.map((i) => this.boxes[i]);
    box.cards &&= box.cards.map((card) => this.#card(card, box));
    box.links &&= box.links.map(([source, target, edges]) => ({ source, target, edges }));
    box.children = box.turns ?? box.cards.map((card) => card.box).filter(Boolean);
    for (const child of box.children) child.parent = box;
  }

  #card(card, box) {
    if (typeof card === "number") {
      const { kind, title, note, shape } = this.nodes[card];
      const subtitle = shape.length ? shapeText(shape) : "";
      const isOutside = kind === "op" && card < box.first;
      return {
        kind: isOutside ? "outside" : kind,
        title,
        note: isOutside ? "" : note,
        subtitle,
        nodes: [card],
        box: null,
      };
    }
    const [kind, title, note, subtitle, nodes, inner] = card;
    return { kind, title, note, subtitle, nodes, box: inner === null ? null : this.boxes[inner] };
  }

  /** The box to show for `box`. A repeat is shown a turn at a time: the one with `op`, if any. */
  sceneOf(box, op) {
    while (box.turns) box = box.turns.find((turn) => holds(turn, op)) ?? box.turns[0];
    return box;
  }

  /** The scene in which a node has its own card. For a leaf, that is where it is first used. */
  homeOf(node) {
    const op = this.nodes[node].op ? node : this.nodes[node].firstUse;
    let box = this.root;
    for (let inner = box; inner; inner = box.children.find((child) => holds(child, op)))
      box = inner;
    return box;
  }

  /** The nearest scene that holds an op, going outward from `box`. */
  around(box, op) {
    while (!holds(box, op)) box = box.parent;
    return this.sceneOf(box, op);
  }
}

export function holds(box, op) {
  return box.first <= op && op <= box.last;
}

/** The scene that one comes back to on closing this one. */
export function outerScene(scene) {
  let box = scene.parent;
  while (box?.turns) box = box.parent;
  return box;
}

/** The card in a scene that is an op, or is the box around it. */
export function cardOfOp(scene, op) {
  return scene.cards.find((card) =>
    card.box ? holds(card.box, op) : card.kind === "op" && card.nodes[0] === op,
  );
}
