// The browser's copy of a run, and the one cursor that all panels share.

import { Chart } from "../charts/chart.js";
import { countAxis } from "../charts/scale.js";
import { nearest, revive, valueAt } from "../charts/series.js";

const SNAP_PIXELS = 8;

export class Timeline {
  /** `changed` is called whenever something needs drawing again. */
  constructor(changed) {
    this.changed = changed;
    this.serial = -1;
    this.series = new Map();
    this.samples = [];
    this.graphs = [];
    this.frames = new Map(); // logged images and texts, by name
    this.pinned = null; // the `{ step }` of the cursor, or null to follow the latest
  }

  /** Take in an update from Python. Return false if an earlier one is missing. */
  receive(message) {
    if (message.problem) return this.fail(message.problem);
    if (!message.whole && message.serial !== this.serial + 1) return message.serial <= this.serial;
    const update = revive(message);
    if (update.whole) [this.samples, this.graphs] = [[], []];
    this.serial = update.serial;
    this.run = update.run;
    for (const points of update.series) {
      const series = this.series.get(String(points.name)) ?? { ...empty(), average: empty() };
      extend(series, points);
      extend(series.average, points.average);
      this.series.set(String(points.name), series);
    }
    const kept = new Set(update.kept);
    const stays = (sample) => kept.has(sample.step) || sample.step === this.pinned?.step;
    this.samples = this.samples.filter(stays).concat(update.samples);
    this.graphs = this.graphs.concat(message.graphs);
    for (const { name, kept, new: added } of message.frames) {
      const all = [...(this.frames.get(name) ?? []), ...added];
      const byStep = new Map(all.map((frame) => [frame.step, frame]));
      this.frames.set(
        name,
        kept.map((step) => byStep.get(step)),
      );
    }
    this.pin(this.pinned?.step);
    return true;
  }

  fail(problem) {
    this.run.problem = problem;
    this.changed();
    return true;
  }

  /** The sample that the panels show. */
  get sample() {
    return this.sampleNear(this.step);
  }

  /** The same, unless that is partial. Then it is the nearest one that has all the numbers. */
  get fullSample() {
    const full = this.samples.filter((sample) => !sample.is_partial);
    return this.sampleNear(this.sample.step, full) ?? this.sample;
  }

  /** The step at which curves are read. */
  get step() {
    return this.pinned?.step ?? this.run.steps;
  }

  /** The steps at which images or texts were logged. */
  get frameSteps() {
    return inOrder([...this.frames.values()].flat().map((frame) => frame.step));
  }

  /** The steps at which the cursor can stand. */
  get stops() {
    return inOrder([...this.samples.map((sample) => sample.step), ...this.frameSteps]);
  }

  /** The names of the optimizers' loss curves. */
  get losses() {
    const names = this.run.optimizers.map((optimizer) => optimizer.loss);
    return names.length ? names : ["loss"];
  }

  get axis() {
    return countAxis(0, this.run.steps);
  }

  get parameters() {
    return this.run.layers.flatMap((layer) => layer.parameters.map((p) => ({ ...p, layer })));
  }

  /** Whether a parameter has had a gradient. A frozen one is not worth showing first. */
  isTrained(name) {
    return this.samples.some((sample) => sample.sizes[name]?.gradient);
  }

  sampleNear(step, among = this.samples) {
    const steps = among.map((sample) => sample.step);
    return among[nearest(steps, step)];
  }

  /** A curve of `read(sample)`, over the samples for which that is a number. */
  track(read) {
    const points = this.samples.filter((sample) => typeof read(sample) === "number");
    return { steps: points.map((sample) => sample.step), values: points.map(read) };
  }

  /** Put the cursor at the stop nearest to `step`. With no step, it follows the run. */
  pin(step) {
    const stops = step == null ? [] : this.stops;
    this.pinned = stops.length ? { step: stops[nearest(stops, step)] } : null;
    this.changed();
  }

  /** Move the cursor by some stops. Going past the last one follows the run again. */
  move(by) {
    const { stops } = this;
    this.pin(stops[Math.max(nearest(stops, this.step) + by, 0)]);
  }

  /** A chart over the run's steps. Clicking on it moves the cursor, to a spike if one is near. */
  chart(options) {
    return new Chart(options).onDrag(({ x, xPerPixel }) => {
      const isNear = (sample) => Math.abs(sample.step - x) <= SNAP_PIXELS * xPerPixel;
      const spikes = this.samples.filter((sample) => sample.surprise > 0 && isNear(sample));
      const loss = (sample) =>
        Math.max(...this.losses.map((name) => valueAt(this.series.get(name), sample.step) ?? 0));
      const rank = (sample) => (sample.surprise === Infinity ? Number.MAX_VALUE : loss(sample));
      this.pin(spikes.sort((a, b) => rank(b) - rank(a))[0]?.step ?? x);
    });
  }
}

function inOrder(steps) {
  return [...new Set(steps)].sort((a, b) => a - b);
}

function empty() {
  return { steps: [], values: [] };
}

// In place: copying a long curve would take longer than drawing it.
function extend(curve, { start, steps, values }) {
  curve.steps.length = curve.values.length = start;
  for (const step of steps) curve.steps.push(step);
  for (const value of values) curve.values.push(value);
}
