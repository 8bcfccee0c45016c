// A window on a scene, with pan and zoom.

import { h, svg } from "../common/dom.js";

const MAX_FIT_SCALE = 1.15;
const MIN_FIT_SCALE = 0.85; // a taller scene is panned rather than shrunk further
const DRAG = 4; // pixels; a shorter move is a click

export class Viewport {
  /** `onresize()` may show another layout. */
  constructor(tallest, onresize) {
    this.tallest = tallest;
    this.content = svg("g");
    this.element = h("div.viewport", { tabindex: 0 }, svg("svg", this.content));
    this.element.addEventListener("pointerdown", (event) => this.#drag(event));
    this.element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    new ResizeObserver(() => {
      // Changing the height from inside the observer would make it report a loop.
      if (this.element.clientWidth !== this.width) requestAnimationFrame(onresize);
    }).observe(this.element);
  }

  /** Of a scene's layouts, the first that is legible at this width, or else the narrowest. */
  choose(layouts) {
    const room = this.element.clientWidth || Infinity;
    return layouts.find(({ width }) => room / width >= MIN_FIT_SCALE) ?? layouts.at(-1);
  }

  show(layout) {
    this.layout = layout;
    this.revealed = null;
    this.reset();
  }

  /** Take the height that the scene needs, and show as much of it as stays legible. */
  reset() {
    const { width, height } = this.layout;
    this.width = this.element.clientWidth;
    const across = Math.min(MAX_FIT_SCALE, (this.width || width) / width);
    const scale = Math.min(across, Math.max(MIN_FIT_SCALE, this.tallest / height));
    this.height = Math.min(this.tallest, Math.ceil(height * scale) + 8);
    this.element.style.height = `${this.height}px`;
    this.#centre(scale);
    if (this.revealed) this.reveal(this.revealed);
  }

  fit() {
    const { width, height } = this.layout;
    this.#centre(Math.min(MAX_FIT_SCALE, this.width / width, this.height / height));
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const scale = Math.min(4, Math.max(0.2, this.scale * factor));
    const growth = scale / this.scale;
    this.#move(x - (x - this.x) * growth, y - (y - this.y) * growth, scale);
  }

  pan(right, down) {
    this.#move(this.x + right, this.y + down, this.scale);
  }

  /** Pan just enough to bring a card into view. */
  reveal(place) {
    this.revealed = place;
    const [left, top, width, height] = place;
    const shift = (start, length, offset, room) => {
      const [low, high] = [start, start + length].map((at) => at * this.scale + offset);
      return low < 0 ? 12 - low : high > room ? room - 12 - high : 0;
    };
    if (!this.width) return;
    this.pan(shift(left, width, this.x, this.width), shift(top, height, this.y, this.height));
  }

  #centre(scale) {
    const x = Math.max(0, (this.width - this.layout.width * scale) / 2);
    this.#move(x, Math.max(0, (this.height - this.layout.height * scale) / 2), scale);
  }

  #move(x, y, scale) {
    Object.assign(this, { x, y, scale });
    this.content.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  // A plain wheel keeps scrolling the notebook. A pinch arrives as Ctrl + wheel.
  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = this.element.getBoundingClientRect();
    this.zoom(Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
  }

  #drag(start) {
    if (start.button !== 0) return;
    const { element, x, y } = this;
    const done = new AbortController();
    const listen = (type, listener) => element.addEventListener(type, listener, done);
    listen("pointermove", (event) => {
      const [right, down] = [event.clientX - start.clientX, event.clientY - start.clientY];
      if (!event.buttons) return done.abort();
      if (Math.hypot(right, down) > DRAG) element.setPointerCapture(event.pointerId);
      if (element.hasPointerCapture(event.pointerId)) this.#move(x + right, y + down, this.scale);
    });
    listen("pointerup", () => done.abort());
  }
}
