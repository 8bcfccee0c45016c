// mg.explore: one input's way through a model. Every part is drawn anew from `view` when it changes.

import { errorBox, h, replace } from "../common/dom.js";
import { ask, oneAtATime } from "../common/kernel.js";
import { another } from "./another.js";
import { inputPanel, textPanel } from "./input.js";
import { failure, layerPanel } from "./layer.js";
import { indexOf } from "./maps.js";
import { predictionPanel, whySelect } from "./prediction.js";
import { attentionPanel, gatesPanel } from "./sequences.js";
import { Store } from "./store.js";
import { strip, trail } from "./strip.js";

const PANELS = { Layer: layerPanel, Attention: attentionPanel, Gates: gatesPanel };
const MODES = { value: "Values", gradient: "Gradients" };

function render({ model, el }) {
  const problem = errorBox();
  const [toolbar, input, layers, answer, detail] = [
    h("div.toolbar"),
    h("div.part"),
    h("div.layers"),
    h("div.part"),
    h("div.detail"),
  ];
  // The pass from Python, what the reader has chosen in it, and what the parts may call.
  const view = {
    ...{ mode: "value", temperature: 1, source: null, path: [], at: 0 },
    ...{ attentionLayer: 0, head: 0, gatesLayer: 0, unit: 0 },
    update(changes) {
      Object.assign(view, changes);
      view.store.wake();
      problem.report("");
      draw();
    },
    select: (card) => view.update({ ...selection(view, card), tab: "Layer" }),
    open(path, card = path.at(-1).cards[0]) {
      view.path = path;
      view.select(card);
    },
    /** Another pass, in the kernel. */
    run: (request, changes) => send("pass", [request, changes]),
    explain(target) {
      const { position, target: current } = view.prediction;
      if (target === current) view.update({ mode: "gradient" });
      else view.run({ target, position }, { mode: "gradient" });
    },
  };

  const send = oneAtATime(async (_, [request, changes]) => {
    const question = { source: view.source, target: null, position: null, ...request };
    el.ariaBusy = true;
    try {
      show(await ask(model, question, problem.report));
      view.update({ ...changes, source: question.source });
    } catch (error) {
      draw();
      problem.report(error.message);
    }
    el.ariaBusy = false;
  });

  function show(state) {
    const place = view.path.map((box, i) => box.cards.indexOf(view.path[i + 1] ?? view.card));
    const form = String(view.activations?.[view.card?.output]?.form);
    Object.assign(view, state, { input: state.activations[state.input] });
    view.store = new Store(model, state, draw);
    view.tabs = [
      "Layer",
      state.attention.length && "Attention",
      state.recurrences.length && "Gates",
    ];
    view.tabs = view.tabs.filter(Boolean);
    if (!view.tabs.includes(view.tab)) view.tab = view.tokens ? view.tabs.at(-1) : "Layer";
    if (state.error) view.tab = "Layer";
    view.path = [state.model];
    let card;
    for (let depth = 0; ; depth++) {
      const { cards } = view.path.at(-1);
      card = cards.find((each) => each.has_failed) ?? cards[place[depth]] ?? cards[0];
      const goesOn = state.error ? card?.has_failed : depth < place.length - 1;
      if (!goesOn || !card?.cards.some((inner) => inner.has_failed || !state.error)) break;
      view.path.push(card);
    }
    Object.assign(view, selection(view, card, form));
  }

  function draw() {
    const root = el.getRootNode();
    const focused = root.activeElement?.dataset.key;
    view.width = el.clientWidth || 700;
    const toggle = (field, value, text) => {
      const onclick = () => view.update({ [field]: value });
      return h(
        "button",
        { "aria-pressed": view[field] === value, "data-key": text, onclick },
        text,
      );
    };
    const { prediction, tabs, tab, card, error } = view;
    const modes = Object.entries(MODES).map(([mode, text]) => toggle("mode", mode, text));
    replace(toolbar, trail(view), h("span.spacer"), prediction && [whySelect(view), modes]);
    replace(input, view.tokens ? textPanel(view) : inputPanel(view));
    replace(layers, strip(view));
    replace(answer, prediction?.scores && predictionPanel(view));
    replace(
      detail,
      error && !(card?.has_failed && tab === "Layer") && failure(view),
      tabs.length > 1 &&
        h(
          "div.toolbar",
          tabs.map((name) => toggle("tab", name, name)),
        ),
      card && h("div.panel", PANELS[tab](view)),
    );
    const again = [...el.querySelectorAll("[data-key]")].find((x) => x.dataset.key === focused);
    again?.focus({ preventScroll: true });
  }

  show(model.get("state"));
  const choose = (source) => view.run({ source });
  const { controls, pad } = another(view, view.input, choose, problem.report);
  replace(
    el,
    toolbar,
    controls,
    problem.element,
    h("div.flow", h(view.tokens ? "div.part" : "div.given", pad, input), layers, answer),
    detail,
  );
  draw();
  const resizes = new ResizeObserver(() => {
    if (el.clientWidth && el.clientWidth !== view.width) requestAnimationFrame(draw);
  });
  resizes.observe(el);
  return () => resizes.disconnect();
}

/** The cursor stays where the form does, so that one number can be followed from layer to layer. */
function selection(view, card, before = String(view.activations[view.card?.output]?.form)) {
  const { form, kind, value } = view.activations[card?.output] ?? {};
  if (!form || String(form) === before) return { card };
  if (kind !== "maps") return { card, at: indexOf([0, form[1] - 1, 0], form) };
  const [{ numbers, height, width }] = view.store.maps(value, form, 0, 1, false);
  const peak = numbers.reduce((best, x, i) => (x > numbers[best] ? i : best), 0);
  const [row, column] = [Math.floor(peak / width) / height, (peak % width) / width];
  return { card, at: indexOf([0, Math.round(row * form[1]), Math.round(column * form[2])], form) };
}

export default { render };
