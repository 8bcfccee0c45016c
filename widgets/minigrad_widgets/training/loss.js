// The loss, which is always shown and carries the cursor, above the rate and any logged numbers.

import { ChartGrid } from "../charts/chart.js";
import { averaged, cursor, dot, fromStep, hue, key, line, notFinite } from "../charts/marks.js";
import { extent, linearAxis, logAxis } from "../charts/scale.js";
import { stepAt, valueAt } from "../charts/series.js";
import { h, set, svg } from "../common/dom.js";
import { count, number } from "../common/format.js";

const LOSS_HELP = `The pale line is every step, and the strong one a moving average.
Healthy: a quick fall, then a slow one. Spikes or a rise suggest a rate that is too high.
Click, drag or use the arrow keys to see every panel at that moment.`;
const TITLES = new Map([
  ["lr", "Learning rate"],
  ["steps/s", "Steps a second"],
]);
const KEYS = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -1e6, End: 1e6 };
const NO_POINTS = { steps: [], values: [] };

export function lossPanel(timeline, choices) {
  const chart = timeline.chart({
    title: "Loss",
    help: LOSS_HELP,
    height: 190,
    margin: { top: 16 },
  });
  const small = new ChartGrid((name) => timeline.chart({ title: titleOf(name), height: 76 }));
  const latest = h("button.quiet", { onclick: () => timeline.pin(null) }, "Latest");
  const toggleLog = () => choices.set("log", !choices.get("log", true));
  const log = h("button.quiet", { title: "Logarithmic scale", onclick: toggleLog }, "log");
  chart.caption.append(latest, log);
  set(chart.plot, { role: "slider", tabindex: 0, "aria-label": "Time cursor", onkeydown });

  function onkeydown(event) {
    if (!(event.key in KEYS)) return;
    event.preventDefault();
    timeline.move(KEYS[event.key]);
  }

  function drawLoss([first, ...others]) {
    const { step, run, series, pinned } = timeline;
    const loss = series.get(first) ?? NO_POINTS;
    const all = [loss, ...others.map((name) => series.get(name))];
    const values = all.flatMap((each) => landmarks(each.values));
    const canBeLog = extent(values, true) !== null && extent(values)[0] >= 0;
    const isLog = canBeLog && choices.get("log", true);
    const entry = (style, name) =>
      key(style, name, valueAt(series.get(name), step), remarkOn(name, series.get(name), step));
    chart.draw(timeline.axis, isLog ? logAxis(values, 0.25) : linearAxis(values), (frame) => [
      notFinite(frame, loss),
      eventMarks(frame, run),
      curves(frame, [
        { name: first, series: loss, style: "value" },
        ...others.map((name, i) => ({ name, series: series.get(name), style: hue(i + 1) })),
      ]),
      pinned && cursor(frame, step),
      pinned && dot(frame, stepAt(loss, step), valueAt(loss, step), "value", 4),
    ]);
    chart.say(
      h("span.moment", `at step ${count(step)}`),
      entry("value", first),
      others.map((name, i) => entry(hue(i + 1), name)),
    );
    set(log, { "aria-pressed": String(isLog), disabled: canBeLog ? null : "" });
    set(chart.plot, { "aria-valuemin": 0, "aria-valuemax": run.steps, "aria-valuenow": step });
    latest.disabled = !pinned;
  }

  function drawSmall(smallChart, name) {
    const series = timeline.series.get(name) ?? NO_POINTS;
    const isExact = isRateOrSpeed(name);
    const style = isExact ? "muted" : "value";
    const ends = extent(series.values) ?? [];
    const range = linearAxis(isExact ? [0, ...ends] : ends);
    smallChart.draw(timeline.axis, range, (frame) => [
      notFinite(frame, series),
      curves(frame, [{ name, series, style }]),
      timeline.pinned && cursor(frame, timeline.step),
    ]);
    smallChart.say(number(valueAt(series, timeline.step)), remarkOn(name, series, timeline.step));
  }

  function draw() {
    const names = [...timeline.series.keys()];
    const isLoss = (name) => /loss/i.test(name) && !isRateOrSpeed(name);
    const [first, ...later] = timeline.losses;
    const rates = timeline.run.optimizers.flatMap((optimizer) => optimizer.rates.slice(0, 1));
    drawLoss([
      ...new Set([first, ...later.filter((n) => names.includes(n)), ...names.filter(isLoss)]),
    ]);
    small
      .show([...new Set([...rates, "steps/s", ...names.filter((n) => !isLoss(n))])])
      .forEach(drawSmall);
  }

  return { element: h("section.loss-panel", chart.element, small.element), draw };
}

// The few values that decide both a linear and a logarithmic axis.
function landmarks(values) {
  return [extent(values) ?? [], extent(values, true) ?? []].flat();
}

/** The marks for several `{ name, series, style }`. No pale line covers an average. */
export function curves(frame, list) {
  const marks = list.map(({ name, series, style }) =>
    isRateOrSpeed(name) && series.steps.length > 1
      ? { strong: line(frame, series, style) }
      : averaged(frame, series, style),
  );
  return [marks.map(({ pale }) => pale), marks.map(({ strong }) => strong)];
}

/** Names the step of a curve's latest value, if that is not `step`. A speed has no single step. */
export function remarkOn(name, series, step) {
  return name !== "steps/s" && fromStep(stepAt(series, step), step);
}

/** Whether `watch` records this curve by itself, beside the loss. */
export function isRateOrSpeed(name) {
  return TITLES.has(name) || String(name).startsWith("lr[");
}

/** What a curve is called in a heading. */
export function titleOf(name) {
  return TITLES.get(name) ?? name;
}

// Each event is a dotted line, with its text wherever the next event leaves room.
function eventMarks({ x, top, bottom, right }, { events, findings }) {
  const found = findings.map(({ step, code }) => ({ step, kind: "finding", text: code }));
  const marked = [...events.filter((event) => event.kind !== "error"), ...found];
  marked.sort((a, b) => a.step - b.step);
  return marked.map(({ step, kind, text }, i) => {
    const at = x(step);
    const next = marked[i + 1] ? x(marked[i + 1].step) : right;
    const width = text.length * 6 + 8;
    const fitsAfter = next - at > width;
    const fitsBefore = !marked[i + 1] && at - (i ? x(marked[i - 1].step) + width : 0) > width;
    const label = fitsAfter ? { x: at + 6 } : { x: at - 6, "text-anchor": "end" };
    return svg(
      `g.event.${kind === "rate" ? "muted" : "danger"}`,
      { "data-kind": kind },
      svg("title", `step ${count(step)}: ${text}`),
      svg("line", { x1: at, x2: at, y1: top - 4, y2: bottom }),
      svg("path.solid", { d: `M${at - 4},${top - 11}h8l-4,7z` }),
      (fitsAfter || fitsBefore) && svg("text", { ...label, y: top - 4 }, text),
    );
  });
}
