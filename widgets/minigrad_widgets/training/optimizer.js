// What the optimizer does to one weight: its rule at this step, and its state over time.

import { ChartGrid } from "../charts/chart.js";
import { cursor, dot, fromStep, key, line, notFinite } from "../charts/marks.js";
import { linearAxis } from "../charts/scale.js";
import { h, replace, svg } from "../common/dom.js";
import { count, number, shape } from "../common/format.js";
import { picker } from "./picker.js";
import { ruleTable } from "./rule.js";

const HELP =
  "The line is the chosen weight, after each step. The band is the typical size over the whole parameter.";
const OURS = { " weight": "Weight", " gradient": "Gradient", " step": "Step taken" };

export function optimizerPanel(timeline, choices, send) {
  const parameterPicker = picker("Parameter", "parameter", choices);
  const weightPicker = picker("Weight", "weight", choices);
  const another = h("input.another", {
    type: "text",
    placeholder: "other: 3, 7",
    "aria-label": "Index of another weight to follow",
    title: "Type an index and press Enter. That weight is followed from the next step on.",
    onchange: follow,
  });
  const legend = h("span.keys", key("value", "this weight"), key("band.value", "typical size"));
  const rule = h("div");
  const charts = new ChartGrid((name) =>
    timeline.chart({ title: OURS[name] ?? name, help: HELP, height: 96, margin: { left: 58 } }),
  );
  let parameter = null;

  function follow() {
    const index = (another.value.match(/-?\d+/g) ?? []).map(Number);
    send({ command: "follow", parameter: parameter.name, index });
    choices.set(
      "weight",
      index.map((i, axis) => (i < 0 ? i + parameter.shape[axis] : i)).join(", "),
    );
    another.value = "";
  }

  function draw() {
    const { run, fullSample: sample } = timeline;
    const followed = timeline.parameters.filter(({ name }) => sample.updates[name]?.weights.length);
    parameter = parameterPicker.choose(
      followed,
      (p) => `${p.name} ${shape(p.shape)}`,
      (p) => timeline.isTrained(p.name),
    );
    if (!parameter) return;
    const update = sample.updates[parameter.name];
    const weights = update.weights.map((weight) => ({ ...weight, name: weight.index.join(", ") }));
    const isWorthShowing = liveliest(timeline.samples, parameter.name, weights);
    const weight = weightPicker.choose(weights, ({ name }) => `[${name}]`, isWorthShowing);
    weightPicker.element.hidden = !parameter.shape.length;
    another.hidden = !parameter.shape.length || !run.steerable;
    const note = `The update at step ${count(sample.step)}, the nearest that was followed line by line:`;
    replace(
      rule,
      sample !== timeline.sample && h("p.note", note),
      ruleTable(run.rules[update.rule] ?? null, weight),
    );
    const pieces = readers(parameter.name, weight.name, Object.keys(update.state_sizes));
    for (const [name, chart] of charts.show([...pieces.keys()])) {
      drawPiece(chart, pieces.get(name), timeline);
    }
  }

  const bar = h(
    "div.toolbar",
    parameterPicker.element,
    weightPicker.element,
    another,
    h("span.spacer"),
    legend,
  );
  return { element: h("div.optimizer", bar, rule, charts.element), draw };
}

// Accepts the user's choice, and the weights that have a gradient about as often as any.
function liveliest(samples, parameter, weights) {
  const all = samples.flatMap((sample) => sample.updates[parameter]?.weights ?? []);
  const alive = all.filter((weight) => weight.gradient).map((weight) => weight.index.join(", "));
  const times = ({ name }) => alive.filter((index) => index === name).length;
  const most = Math.max(...weights.map(times));
  return (weight) => weight.is_chosen || times(weight) >= 0.75 * most;
}

// For each chart, how to read the chosen weight's value and the parameter's size from a sample.
function readers(parameter, index, stateNames) {
  const piece = (ofWeight, size, style = "value") => ({
    value(sample) {
      const weight = sample.updates[parameter]?.weights.find((w) => w.index.join(", ") === index);
      return weight && ofWeight(weight);
    },
    size,
    style,
  });
  const sizeOf = (part) => (sample) => sample.sizes[parameter]?.[part];
  const stateSize = (name) => (sample) => sample.updates[parameter]?.state_sizes[name];
  return new Map([
    [" weight", piece((w) => w.after, sizeOf("weight"))],
    [" gradient", piece((w) => w.gradient, sizeOf("gradient"), "gradient")],
    [" step", piece((w) => (w.before === null ? null : w.after - w.before), sizeOf("update"))],
    ...stateNames.map((name) => [name, piece((w) => w.state[name], stateSize(name))]),
  ]);
}

function drawPiece(chart, { value, size, style }, timeline) {
  const [values, sizes] = [timeline.track(value), timeline.track(size)];
  const floor = sizes.values.map((x) => (values.values.some((v) => v < 0) ? -x : 0));
  const sample = value(timeline.sample) == null ? timeline.fullSample : timeline.sample;
  chart.draw(timeline.axis, linearAxis([...values.values, ...sizes.values, ...floor]), (frame) => [
    notFinite(frame, values),
    band(frame, sizes.steps, floor, sizes.values, style),
    line(frame, values, style),
    timeline.pinned && cursor(frame, timeline.step),
    dot(frame, sample.step, value(sample), style),
  ]);
  chart.say(number(value(sample)), fromStep(sample.step, timeline.sample.step));
}

function band({ x, y }, steps, lows, highs, style) {
  const edge = (heights) =>
    steps.flatMap((step, i) => (Number.isFinite(highs[i]) ? `${x(step)},${y(heights[i])}` : []));
  return svg(`polygon.band.${style}`, {
    points: [...edge(highs), ...edge(lows).reverse()].join(" "),
  });
}
