// The graph that every view shows: one scene at a time, with the way to all the others.

import { h, replace } from "../common/dom.js";
import { CardView } from "./cards.js";
import { legend } from "./legend.js";
import { LinkView, scaleOf } from "./links.js";
import { magnitude, pooled } from "./numbers.js";
import { outerScene, Picture } from "./picture.js";
import { searchBox } from "./search.js";
import { trail, turnBars } from "./trail.js";
import { Viewport } from "./viewport.js";

const NO_NUMBERS = { value: () => null, grad: () => null, edgeGrad: () => null };
const NO_MARKS = { card: () => ({}), link: () => null };
const ZOOM = 1.25;
const PAN = { ArrowLeft: [40, 0], ArrowRight: [-40, 0], ArrowUp: [0, 40], ArrowDown: [0, -40] };

export class GraphView {
  /** `onselect(card or null)` and `onopen(scene)` tell of what the user does. */
  constructor(drawing, { tallest = 720, onselect, onopen } = {}) {
    Object.assign(this, { onselect, onopen, numbers: NO_NUMBERS, marks: NO_MARKS });
    this.picture = new Picture(drawing);
    this.viewport = new Viewport(tallest, () => this.#resize());
    this.viewport.element.ariaLabel = `Computation graph of ${this.picture.root.title}`;
    this.search = searchBox(this.picture, (match) => this.#goTo(match));
    this.trail = h("nav.trail");
    this.bars = h("span");
    this.legend = h("span.legend");
    this.hint = h("span.hint");
    const button = (label, title, onclick) => h("button", { title, onclick }, label);
    this.element = h(
      "div.graph",
      { tabindex: -1, onkeydown: (event) => this.onKey(event) },
      h(
        "div.toolbar",
        this.trail,
        this.bars,
        h(
          "span.tools",
          this.search.element,
          button("−", "Zoom out (-)", () => this.viewport.zoom(1 / ZOOM)),
          button("+", "Zoom in (+, or Ctrl and the wheel)", () => this.viewport.zoom(ZOOM)),
          button("Fit", "Fit the whole picture (0)", () => this.viewport.fit()),
        ),
      ),
      this.viewport.element,
      h("div.footer", this.hint, this.legend),
    );
    this.setScene(this.picture.root);
  }

  /**
   * Show other numbers on the same layout. `numbers` is as from `reader`; its optional `final`
   * numbers fix the scale of the links. `marks` lets the debugger light cards and links.
   */
  update(numbers = this.numbers, marks = this.marks) {
    Object.assign(this, { numbers, marks });
    const sizeOn = (link, from) => magnitude(pooled(link.edges.map(from.edgeGrad)));
    const scale = scaleOf(this.scene.links.map((link) => sizeOn(link, numbers.final ?? numbers)));
    for (const view of this.cards) view.update(numbers, marks.card(view.card));
    for (const view of this.links)
      view.update(sizeOn(view.link, numbers), scale, marks.link(view.link));
    // Its ends are gradients, so in the debugger it would give away those that are still to come.
    const isToCome = (link) =>
      sizeOn(link, numbers) === null && sizeOn(link, numbers.final) !== null;
    const isTelling = numbers.final && this.scene.links.some(isToCome);
    replace(this.legend, legend(this.scene, isTelling ? null : scale));

    let turn = this.scene;
    while (turn.parent && !turn.parent.turns) turn = turn.parent;
    replace(
      this.bars,
      turn.parent && turnBars(turn.parent, turn, numbers, (box) => this.open(box)),
    );
  }

  /** Show only the size of each node's gradient, in the order of the graph's record. */
  setGradientSizes(sizes) {
    const { nodes, edges } = this.picture;
    const grad = (i) => {
      if ((sizes[i] ?? null) === null) return null;
      const size = Number(sizes[i]);
      const [nans, infinities] = [Number.isNaN(size), size === Infinity];
      return { shape: nodes[i].shape, mean: 0, std: size, nans, infinities };
    };
    this.update({
      ...NO_NUMBERS,
      grad,
      edgeGrad: (i) => (edges[i].needed ? grad(edges[i].source) : null),
    });
  }

  /** Go to a box, as the user asked. */
  open(box) {
    this.setScene(this.picture.sceneOf(box));
    this.update();
    this.onopen?.(this.scene);
  }

  /** Draw a scene without its numbers. `update` adds those. */
  setScene(scene) {
    if (scene === this.scene) return;
    const focused = this.element.getRootNode().activeElement;
    this.scene = scene;
    this.#place();
    replace(
      this.trail,
      trail(scene, (box) => this.open(box)),
    );
    this.hint.textContent = this.#hint();
    this.select(null);
    if (focused && !focused.isConnected) this.viewport.element.focus({ preventScroll: true });
  }

  #layout() {
    return this.viewport.choose(this.picture.layouts[this.scene.layout]);
  }

  #place() {
    const { picture, scene } = this;
    const layout = this.#layout();
    const handlers = {
      onselect: (card) => this.select(card),
      onopen: (card) => this.open(card.box),
    };
    this.cards = scene.cards.map(
      (card, i) => new CardView(picture, card, layout.cards[i], handlers),
    );
    this.links = scene.links.map((link, i) => new LinkView(link, layout.paths[i]));
    replace(
      this.viewport.content,
      [...this.links, ...this.cards].map((view) => view.element),
    );
    this.viewport.show(layout);
  }

  #resize() {
    if (this.#layout() === this.viewport.layout) return this.viewport.reset();
    this.#place();
    this.update();
    this.#markSelected();
  }

  #markSelected() {
    const card = this.selected;
    for (const view of this.cards) view.element.classList.toggle("selected", view.card === card);
    if (card) this.reveal(card);
  }

  select(card) {
    this.selected = card;
    this.#markSelected();
    if (card || this.hadSelection) this.onselect?.(card);
    this.hadSelection = Boolean(card);
  }

  reveal(card) {
    this.viewport.reveal(this.cards.find((view) => view.card === card).place);
  }

  /** Select a node or a box, in whichever scene it has a card. */
  #goTo({ node, box }) {
    this.open(box ? outerScene(box) : this.picture.homeOf(node));
    const isIt = (card) => (box ? card.box === box : !card.box && card.nodes.includes(node));
    this.select(this.scene.cards.find(isIt) ?? null);
  }

  #hint() {
    const { root, overview } = this.picture;
    if (this.scene !== root) return "Esc closes this box.";
    return root.children.length ? `${overview}. ⊕ opens a box.` : `${overview}.`;
  }

  onKey(event) {
    if (event.defaultPrevented) return;
    if (event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey) return;
    const { viewport, scene } = this;
    const turn = (by) => scene.parent?.turns?.[scene.parent.turns.indexOf(scene) + by];
    const openIfAny = (box) => box && this.open(box);
    const actions = {
      "+": () => viewport.zoom(ZOOM),
      "=": () => viewport.zoom(ZOOM),
      "-": () => viewport.zoom(1 / ZOOM),
      0: () => viewport.fit(),
      "/": () => this.search.focus(),
      "[": () => openIfAny(turn(-1)),
      "]": () => openIfAny(turn(1)),
      Escape: () => (this.selected ? this.select(null) : openIfAny(outerScene(scene))),
    };
    const isPan = event.shiftKey && PAN[event.key];
    const action = isPan ? () => viewport.pan(...PAN[event.key]) : actions[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
