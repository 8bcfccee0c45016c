// What the model makes: the images and texts that were given to `run.log`, at the cursor's step.

import { firstAfter } from "../charts/series.js";
import { h, patch, replace } from "../common/dom.js";
import { count } from "../common/format.js";
import { canvases } from "./pictures.js";

const NOTHING = `Nothing has been logged. In the loop, run.log(digits=images) or run.log(poem="text")
shows here what the model makes.`;
const PLAY_MILLISECONDS = 250;

export function samplesPanel(timeline) {
  const figures = new Map();
  const list = h("div");
  const note = h("p.note", NOTHING);
  const play = h("button", { title: "Show the samples in order", onclick: toggle });
  const bar = h("div.toolbar", play, h("span.muted", "or drag on the loss to go back in time"));
  const element = h("div.samples", note, bar, list);
  let timer = null;

  function toggle() {
    if (timer) return pause();
    timer = setInterval(() => advance(timeline.step), PLAY_MILLISECONDS);
    advance(timeline.step < timeline.frameSteps.at(-1) ? timeline.step : -1);
  }

  function advance(from) {
    const next = timeline.frameSteps.find((step) => step > from);
    if (next === undefined || !element.isConnected) pause();
    else timeline.pin(next);
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    timeline.changed();
  }

  function draw() {
    note.hidden = timeline.frames.size > 0;
    bar.hidden = !note.hidden;
    patch(play, timer ? "Hold" : "Play");
    for (const [name, frames] of timeline.frames) {
      if (!figures.has(name)) {
        figures.set(name, figure(name));
        list.append(figures.get(name).element);
      }
      const steps = frames.map((frame) => frame.step);
      figures.get(name).show(frames[Math.max(firstAfter(steps, timeline.step) - 1, 0)]);
    }
  }

  return { element, draw };
}

function figure(name) {
  const readout = h("span.readout");
  const remark = h("span.muted.range-note");
  const body = h("div");
  let shown = null;

  function show(frame) {
    if (frame === shown) return;
    shown = frame;
    patch(readout, `at step ${count(frame.step)}`);
    patch(remark, frame.remark);
    replace(body, frame.pixels ? images(name, frame) : text(frame));
  }

  const caption = h("figcaption", h("span.title", name), readout, remark);
  return { element: h("figure.chart", caption, body), show };
}

function images(name, frame) {
  const [tiles, height, width] = frame.shape;
  const columns = Math.min(tiles, tiles > 16 ? 16 : 8);
  const widest = Math.min(Math.max(2 * width, 160), (320 * width) / height);
  const style = `grid-template-columns: repeat(${columns}, minmax(0, ${widest}px))`;
  return h("div.made", { role: "img", "aria-label": name, style }, canvases(frame));
}

function text(frame) {
  return h("pre.written", { tabindex: 0 }, String(frame.text));
}
