// Inside one layer: how its activations, weights and gradients are spread, now and over time.

import { Chart, ChartGrid } from "../charts/chart.js";
import { cells, columns, cursor, fromStep, hue, key, line } from "../charts/marks.js";
import { axis, linearAxis } from "../charts/scale.js";
import { h, svg } from "../common/dom.js";
import { count, shape } from "../common/format.js";
import { picker } from "./picker.js";
import { pictures } from "./pictures.js";

const HELP = {
  activations: `What the layer puts out, after its nonlinearity.
Healthy: a spread of about 1 that neither collapses nor grows from layer to layer.`,
  weights: "Healthy: a bell that widens slowly as the layer learns.",
  gradients: "Healthy: centred on 0, with a spread that does not collapse or blow up.",
  dead: `ReLU units that gave 0 for every example in the batch, and so got no gradient.
Healthy: below about a third. With very small batches, many units only look dead.`,
  saturated: `Outputs on the flat ends of tanh or sigmoid, where under 5% of the gradient passes.
Healthy: below about a third.`,
};
const TITLES = { dead: "Dead units", saturated: "Saturated units" };
const percent = (share) => `${Math.round(100 * share)}%`;

export function layersPanel(timeline, choices) {
  const layerPicker = picker("Layer", "layer", choices);
  const parameterPicker = picker("Parameter", "layerParameter", choices);
  const activations = distribution(timeline, "Activations", HELP.activations, "value");
  const weights = distribution(timeline, "Weights", HELP.weights, "value");
  const gradients = distribution(timeline, "Gradients", HELP.gradients, "gradient");
  const shares = new ChartGrid((kind) =>
    timeline.chart({ title: TITLES[kind], help: HELP[kind], height: 100 }),
  );
  const gallery = pictures(timeline);

  function draw() {
    const { run, fullSample: sample, samples } = timeline;
    const isTrained = ({ name }) => timeline.isTrained(name);
    const detailed = run.layers.filter((l) => l.parameters.some((p) => sample.weights[p.name]));
    const layer = layerPicker.choose(
      detailed,
      (each) => describe(each, samples[0]),
      (each) => each.parameters.some(isTrained),
    );
    if (!layer) return;
    const { name } = parameterPicker.choose(
      layer.parameters,
      (p) => `${p.name} ${shape(p.shape)}`,
      isTrained,
    );
    activations.draw((moment) => moment.activations[layer.name]?.histogram);
    weights.draw((moment) => moment.weights[name]);
    gradients.draw((moment) => moment.gradients[name]);
    const kinds = Object.keys(TITLES).filter((kind) => layersWith(kind, timeline).length);
    for (const [kind, chart] of shares.show(kinds)) drawShares(chart, kind, layer.name, timeline);
    gallery.draw(layer.name);
  }

  const element = h(
    "div",
    h("div.toolbar", layerPicker.element, parameterPicker.element),
    h("div.chart-grid", activations.element, weights.element, gradients.element),
    shares.element,
    gallery.element,
  );
  return { element, draw };
}

function describe({ name, kind }, sample) {
  const after = sample.activations[name]?.function;
  return `${name}: ${kind}${after ? ` → ${after}` : ""}`;
}

// A histogram at the cursor, above a heat map in which each column is one such histogram.
function distribution(timeline, title, help, style) {
  const now = new Chart({ title, help, height: 84, xLabel: null });
  const history = timeline.chart({ title: `${title} over time`, height: 112 });
  history.caption.hidden = true;

  function draw(read) {
    const samples = timeline.samples.filter(read);
    const sample = read(timeline.sample) ? timeline.sample : timeline.fullSample;
    const current = read(sample);
    const range = commonRange(samples.map(read), current);
    now.draw(range, null, (frame) => current && bars(frame, current, style));
    now.say(
      !current && "none at this step",
      current?.non_finite > 0 && h("span.danger", `${percent(brokenShare(current))} NaN or ∞`),
      current && fromStep(sample.step, timeline.sample.step),
    );
    history.draw(timeline.axis, range, (frame) => {
      const steps = samples.map((sample) => sample.step);
      const all = columns(frame, steps).flatMap((column, i) =>
        bins(read(samples[i])).map(({ from, to, share }) => ({
          ...column,
          top: frame.y(to),
          bottom: frame.y(from),
          heat: share && Math.max(Math.sqrt(share), 0.06),
        })),
      );
      return [cells(all, style), timeline.pinned && cursor(frame, timeline.step)];
    });
  }

  return { element: h("div.distribution", now.element, history.element), draw };
}

// Wide enough for most of the run and for the moment shown: one explosion must not flatten the rest.
function commonRange(histograms, current) {
  const reach = ({ low, high }) => Math.max(-low, high);
  const usual = histograms.toSorted((a, b) => reach(a) - reach(b));
  const shown = [...usual.slice(0, Math.ceil(usual.length * 0.75)), ...(current ? [current] : [])];
  return linearAxis(shown.flatMap(({ low, high }) => [low, high]));
}

function bins({ low, high, counts }) {
  const tallest = Math.max(1, ...counts);
  const edge = (i) => low + (high - low) * (i / counts.length);
  return counts.map((n, i) => ({ from: edge(i), to: edge(i + 1), share: n / tallest }));
}

function brokenShare({ counts, non_finite: broken }) {
  return broken / counts.reduce((total, n) => total + n, broken);
}

function bars({ x, top, bottom }, histogram, style) {
  const outline = bins(histogram).map(({ from, to, share }) => {
    const height = share && Math.max(1, share * (bottom - top)); // an outlier stays visible
    const width = x(to) - x(from);
    return `M${x(from)},${bottom}v${-height}h${width > 4 ? width - 1 : width + 0.3}v${height}z`;
  });
  return svg(`path.solid.bars.${style}`, { d: outline.join("") });
}

function layersWith(kind, { run, samples }) {
  const has = (name) => samples.some((sample) => sample.activations[name]?.[kind] != null);
  return run.layers.map((layer) => layer.name).filter(has);
}

function drawShares(chart, kind, chosen, timeline) {
  const layers = layersWith(kind, timeline);
  const shareOf = (name) => (sample) => sample.activations[name]?.[kind];
  chart.draw(timeline.axis, axis(0, 1, percent), (frame) => [
    layers.map((name, i) => line(frame, timeline.track(shareOf(name)), hue(i))),
    timeline.pinned && cursor(frame, timeline.step),
  ]);
  const { sample, fullSample } = timeline;
  const entries = layers
    .map((name, i) => ({
      name,
      i,
      share: shareOf(name)(fullSample),
    }))
    .filter(({ share }) => share != null);
  // Of many, only the chosen layer and the worst will fit.
  const rank = ({ name, share }) => (name === chosen ? 2 : share);
  if (entries.length > 4) entries.sort((a, b) => rank(b) - rank(a));
  chart.say(
    sample !== fullSample && h("span.moment", `at step ${count(fullSample.step)}`),
    entries.map(({ name, i, share }) =>
      key(hue(i), /^[\d.]+$/.test(name) ? `layer ${name}` : name, percent(share)),
    ),
  );
}
