// The view behind `mg.watch`: a header, the loss, and panels that share its cursor.

import { redrawer } from "../charts/chart.js";
import { h, patch, replace, set } from "../common/dom.js";
import { count } from "../common/format.js";
import { follow } from "../common/kernel.js";
import { findingsPanel } from "./findings.js";
import { flowPanel } from "./flow.js";
import { graphPanel } from "./graph.js";
import { header } from "./header.js";
import { layersPanel } from "./layers.js";
import { lossPanel } from "./loss.js";
import { optimizerPanel } from "./optimizer.js";
import { samplesPanel } from "./samples.js";
import { Timeline } from "./timeline.js";

const PANELS = {
  "Gradient flow": flowPanel,
  Layers: layersPanel,
  Optimizer: optimizerPanel,
  Graph: graphPanel,
  Samples: samplesPanel,
};

function render({ model, el }) {
  const send = (message) => model.send(message);
  const timeline = new Timeline(() => redraw());
  const choices = rememberedChoices(model.get("state").run.id, timeline.changed);
  const parts = [
    heading(timeline),
    header(timeline, send, () => connection.isAlive),
    findingsPanel(timeline, choices),
    whyNoLoss(timeline),
    lossPanel(timeline, choices),
    tabs(timeline, choices, send),
  ];
  el.append(...parts.map((part) => part.element));
  const redraw = redrawer(el, () => {
    choices.cursor = timeline.pinned?.step;
    for (const part of parts) part.draw();
  });

  // Updates only add to what came before, so a view that starts late or misses one asks for it all.
  let hasAsked = false;
  const catchUp = () => {
    if (!hasAsked) send({ command: "resend" });
    hasAsked = true;
  };
  const receive = (update) => {
    if (timeline.receive(update)) hasAsked = false;
    else catchUp();
  };
  const connection = follow(model, receive, timeline.changed);
  timeline.pin(choices.cursor);
  if (timeline.run.live) catchUp();
  return connection.stop;
}

// A page has no cell above it to say which run it shows.
function heading(timeline) {
  const element = h("div.run-name", { role: "heading", "aria-level": 2 });
  return { element, draw: () => patch(element, timeline.run.name) };
}

function whyNoLoss(timeline) {
  const element = h("p.note.why-no-loss");
  function draw() {
    element.hidden = !timeline.run.why_no_loss;
    patch(element, timeline.run.why_no_loss);
  }
  return { element, draw };
}

// What the reader has chosen outlives the view, since a still one replaces it when the run ends.
function rememberedChoices(runId, changed) {
  globalThis.minigradChoices ??= new Map();
  const memory = globalThis.minigradChoices;
  if (!memory.has(runId)) memory.set(runId, {});
  const chosen = memory.get(runId);
  return {
    get: (name, fallback) => chosen[name] ?? fallback,
    set(name, value) {
      chosen[name] = value;
      changed();
    },
    get cursor() {
      return chosen.cursor;
    },
    set cursor(step) {
      chosen.cursor = step;
    },
  };
}

function tabs(timeline, choices, send) {
  const names = Object.keys(PANELS);
  const panels = new Map(names.map((name) => [name, PANELS[name](timeline, choices, send)]));
  const waiting = h("p.note");
  const moment = h("span.muted.sampled", {
    title: "These panels are recorded at some steps only.",
  });
  const body = h("div.panel", { role: "tabpanel" });
  const buttons = names.map((name) =>
    h("button.tab", { role: "tab", onclick: () => choices.set("tab", name), onkeydown }, name),
  );

  function onkeydown(event) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by) return;
    const next = buttons.at((buttons.indexOf(event.target) + by) % buttons.length);
    next.focus();
    next.click();
  }

  function draw() {
    const chosen = choices.get("tab", timeline.frames.size ? "Samples" : names[0]);
    for (const [i, button] of buttons.entries()) {
      set(button, { "aria-selected": String(names[i] === chosen) });
    }
    const isSampled = chosen !== "Samples"; // which shows what was logged, at its own steps
    const hasData = !isSampled || (timeline.sample && timeline.run.layers.length);
    const panel = hasData ? panels.get(chosen) : null;
    const shown = panel?.element ?? waiting;
    if (body.firstChild !== shown) replace(body, shown);
    waiting.textContent = timeline.run.live
      ? "Waiting for the first step of the optimizer or, without one, for backward()."
      : "No step was recorded.";
    patch(moment, panel && isSampled && `at step ${count(timeline.sample.step)}`);
    panel?.draw();
  }

  const bar = h("div.tabs", h("div", { role: "tablist" }, buttons), moment);
  return { element: h("section", bar, body), draw };
}

export default { render };
