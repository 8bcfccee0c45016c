// Gradient flow: one row for each parameter, from the input at the top to the loss at the bottom.

import { Chart, ChartGrid } from "../charts/chart.js";
import { cells, columns, cursor, fromStep, key, line, notFinite } from "../charts/marks.js";
import { countAxis, logAxis, place } from "../charts/scale.js";
import { h, svg } from "../common/dom.js";
import { count, number } from "../common/format.js";

const HEALTHY_RATIO = [1e-4, 1e-2];
const HELP = {
  now: `The root mean square of each gradient, with the layer nearest the input on top.
Healthy: within a factor of about 100 from top to bottom.
Bars that shrink towards the top are a vanishing gradient.`,
  history: `The same sizes at every sampled step. Stronger color is a larger gradient.
Healthy: no row fades away or flares up by itself.`,
  ratio: `How much one step changes a parameter, as a share of its size.
Healthy: about 0.001, in the green band. Far above it the rate is too high; far below, too low.
Biases that start at zero lie above the band at first.`,
  time: `The size of the gradient that reaches the hidden state at each position in the sequence.
If it falls steeply towards the left, the layer cannot learn from early inputs.`,
};

export function flowPanel(timeline, choices) {
  const margin = { left: 8, top: 2 };
  const now = new Chart({ title: "Gradient size", help: HELP.now, margin, xLabel: null });
  const history = timeline.chart({ title: "Over time", help: HELP.history, margin });
  const ratio = new Chart({ title: "Update ÷ weight", help: HELP.ratio, margin, xLabel: null });
  const throughTime = new ChartGrid(
    (name) =>
      new Chart({
        title: `${name}, through time`,
        help: HELP.time,
        height: 150,
        xLabel: "position",
      }),
  );
  const biases = h("input", {
    type: "checkbox",
    onchange: () => choices.set("biases", biases.checked),
  });
  const biasChoice = h("label.muted.choice", biases, "Biases and other vectors");

  function chooseRows() {
    const all = timeline.parameters;
    const matrices = all.filter((parameter) => parameter.shape.length > 1);
    biases.checked = choices.get("biases", all.length <= 10);
    biasChoice.hidden = matrices.length === 0 || matrices.length === all.length;
    return biases.checked || !matrices.length ? all : matrices;
  }

  function draw() {
    const parameters = chooseRows();
    const rowHeight = Math.min(26, Math.max(3, 440 / parameters.length));
    const rows = parameters.map((parameter, i) => ({
      ...parameter,
      top: margin.top + i * rowHeight,
      middle: margin.top + (i + 0.5) * rowHeight,
      height: rowHeight,
      hasText: i % Math.ceil(13 / rowHeight) === 0,
    }));
    for (const chart of [now, history, ratio]) chart.height = rows.length * rowHeight + 28;
    const gradients = timeline.samples.flatMap((s) => rows.map((r) => s.sizes[r.name]?.gradient));
    const sizeAxis = logAxis(gradients);
    drawSizes(now, rows, timeline.sample, sizeAxis);
    drawHistory(history, rows, timeline, sizeAxis);
    drawRatios(ratio, rows, timeline);
    for (const [name, chart] of throughTime.show(Object.keys(timeline.fullSample.through_time))) {
      drawThroughTime(chart, name, timeline);
    }
  }

  const flow = h("div.flow", now.element, history.element, ratio.element);
  const legend = h("div.flow-legend", biasChoice, key("band.good", "healthy updates"));
  return { element: h("div", flow, legend, throughTime.element), draw };
}

function drawSizes(chart, rows, sample, sizeAxis) {
  const longest = Math.min(Math.floor(chart.plot.clientWidth / 13), 26);
  const names = rows.map(({ name }) => shorten(String(name), longest));
  chart.margin.left = 12 + 6.6 * Math.max(...names.map((name) => name.length));
  chart.margin.right = 52;
  chart.draw(sizeAxis, null, ({ x, left }) =>
    rows.map((row, i) => {
      const size = sample.sizes[row.name]?.gradient ?? null;
      const isBroken = size !== null && !Number.isFinite(size);
      const end = size > 0 && !isBroken ? x(size) : left;
      const thickness = Math.min(row.height * 0.7, 12);
      const bar = { x: left, y: row.middle - thickness / 2, width: end - left, height: thickness };
      const text = size === null ? "no gradient" : number(size);
      return svg(
        "g.flow-row",
        svg("title", `${row.name} (${row.layer.kind}): ${text}`),
        svg("rect.solid.gradient", { ...bar, rx: 2 }),
        row.hasText && [
          svg("text.end.name", { x: left - 8, y: row.middle + 4 }, names[i]),
          svg(`text.${isBroken ? "danger" : "muted"}`, { x: end + 5, y: row.middle + 4 }, text),
        ],
      );
    }),
  );
}

function shorten(name, length) {
  return name.length > length ? `…${name.slice(1 - length)}` : name;
}

function drawHistory(chart, rows, timeline, sizeAxis) {
  const { samples } = timeline;
  const heat = place(sizeAxis, 0.05, 1);
  chart.draw(timeline.axis, null, (frame) => {
    const steps = samples.map((sample) => sample.step);
    const all = columns(frame, steps).flatMap((column, i) =>
      rows.map(({ name, top, height }) => ({
        ...column,
        top: top + (height > 10 ? 1 : 0),
        bottom: top + height - (height > 10 ? 1 : 0),
        size: samples[i].sizes[name]?.gradient ?? 0,
      })),
    );
    const sound = all.filter(({ size }) => size > 0 && size < Infinity);
    const broken = all.filter(({ size }) => !Number.isFinite(size));
    return [
      cells(
        sound.map((cell) => ({ ...cell, heat: heat(cell.size) })),
        "gradient",
      ),
      cells(
        broken.map((cell) => ({ ...cell, heat: 0.5 })),
        "danger",
      ),
      timeline.pinned && cursor(frame, timeline.step),
    ];
  });
  chart.say(number(sizeAxis.low), h("span.shades"), number(sizeAxis.high));
}

function drawRatios(chart, rows, timeline) {
  const { sample, fullSample } = timeline;
  const ratioOf = (sizes) => (sizes ? sizes.update / sizes.weight : null);
  const ratios = rows.map((row) => ratioOf(fullSample.sizes[row.name]));
  // The axis is fixed so that the band stays put. Dots beyond it rest at its ends.
  chart.draw(logAxis([1e-7, 1]), null, ({ x, top, bottom, left, right }) => {
    const [from, to] = HEALTHY_RATIO.map(x);
    const marks = rows.map(({ middle, height, hasText }, i) => {
      const isDrawable = ratios[i] !== null && !Number.isNaN(ratios[i]);
      const at = isDrawable ? x(ratios[i]) : left;
      const label = at > right - 56 ? { x: at - 8, "text-anchor": "end" } : { x: at + 8 };
      const r = Math.min(4.5, height / 2 + 1);
      return [
        hasText && svg("line.grid", { x1: left, x2: right, y1: middle, y2: middle }),
        isDrawable && svg("circle.dot.value", { cx: at, cy: middle, r }),
        hasText && svg("text.muted.halo", { ...label, y: middle + 4 }, number(ratios[i], 2)),
      ];
    });
    return [
      svg("rect.band.good", { x: from, y: top, width: to - from, height: bottom - top }),
      marks,
    ];
  });
  chart.say(fromStep(fullSample.step, sample.step));
}

function drawThroughTime(chart, name, { samples, fullSample: sample }) {
  const sizesAt = (moment) => moment.through_time[name] ?? [];
  const curveAt = (moment) => ({
    steps: sizesAt(moment).map((_, t) => t + 1),
    values: sizesAt(moment),
  });
  const first = samples.find((moment) => sizesAt(moment).length) ?? sample;
  const length = Math.max(...samples.map((moment) => sizesAt(moment).length));
  chart.draw(countAxis(1, length), logAxis(samples.flatMap(sizesAt)), (frame) => [
    notFinite(frame, curveAt(sample)),
    line(frame, curveAt(first), "earlier"),
    line(frame, curveAt(sample), "gradient.through-time"),
  ]);
  chart.say(
    key("gradient", `step ${count(sample.step)}`),
    key("earlier", `step ${count(first.step)}`),
  );
}
