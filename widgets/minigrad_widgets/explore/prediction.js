// The model's answer: the likeliest classes or tokens, and the choice of one to explain.

import { h, replace } from "../common/dom.js";
import { number } from "../common/format.js";
import { visible } from "./paint.js";
import { floats } from "./store.js";

const MAX_BARS = 10;

export const percent = (p) =>
  p < 0.001 && p > 0 ? "<0.1%" : `${number(100 * p, p < 0.01 ? 2 : 3)}%`;

function softmax(scores, temperature) {
  const top = scores.reduce((a, b) => Math.max(a, b));
  const weights = scores.map((score) => Math.exp((score - top) / temperature));
  const total = weights.reduce((a, b) => a + b);
  return weights.map((weight) => weight / total);
}

/** What the gradients are of, in words. */
export function targetName({ choices, target }) {
  const label = choices.find(([index]) => index === target)?.[1];
  return target === null ? "your target function" : `the output for “${visible(label)}”`;
}

export function whySelect({ prediction, has_function, explain }) {
  const option = (value, text) =>
    h("option", { value, selected: (prediction.target ?? "") === value && "" }, visible(text));
  const select = h(
    "select",
    { "data-key": "why", onchange: () => explain(select.value ? Number(select.value) : null) },
    has_function && option("", "your function"),
    prediction.choices.map((choice) => option(...choice)),
  );
  return h("label.why", "Why ", select);
}

export function predictionPanel(view) {
  const { choices, target, reading, position, positions, are_tokens } = view.prediction;
  const outputs = Float64Array.from(floats(view.prediction.scores));
  const shown = choices.slice(0, outputs.length > MAX_BARS ? MAX_BARS - 2 : MAX_BARS);
  // Few classes keep their order, so that the bars stay in place from one input to the next.
  if (outputs.length <= MAX_BARS) shown.sort(([a], [b]) => a - b);
  shown.push(...choices.filter((choice) => choice[0] === target && !shown.includes(choice)));

  const bars = h("div.bars");
  const reads = h("output");
  function draw() {
    const scores = reading === "softmax" ? outputs.map(Math.log) : outputs;
    const numbers = reading === "plain" ? outputs : softmax(scores, view.temperature);
    const full = Math.max(1, ...shown.map(([index]) => Math.abs(numbers[index])));
    const bar = ([index, label]) =>
      h(
        "button.bar",
        {
          title: `${label}: the model's output is ${number(outputs[index])}. Click to ask why.`,
          "aria-current": index === target && "true",
          "data-key": `class ${index}`,
          onclick: () => view.explain(index),
        },
        h("span.label", visible(label)),
        h("span.track", h("span", { style: `width: ${(100 * Math.abs(numbers[index])) / full}%` })),
        h("span.share", (reading === "plain" ? number : percent)(numbers[index])),
      );
    replace(bars, shown.map(bar));
    reads.textContent = view.temperature.toFixed(1);
  }
  draw();

  const slider = h("input", { type: "range", min: 0.1, max: 3, step: 0.1, "data-key": "heat" });
  slider.value = view.temperature;
  slider.oninput = () => {
    view.temperature = slider.valueAsNumber;
    draw();
  };
  const token = view.tokens?.length === positions && positions > 1 && view.tokens[position];
  const place = token ? `“${visible(token).trim()}”` : positions > 1 && `row ${position}`;
  const title = are_tokens ? "next token" : reading === "plain" ? "output" : "probabilities";
  return h(
    "div.prediction",
    h("div.heading", h("strong", title), place && ` ${are_tokens ? "after" : "at"} ${place}`),
    bars,
    view.tokens && reading !== "plain" && h("label.temperature", "temperature", slider, reads),
  );
}
