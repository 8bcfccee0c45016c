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
    this.pinned = null; // the sample under the cursor, or null to follow the latest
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
      const old = this.series.get(String(points.name));
      const average = extended(old?.average, points.average);
      this.series.set(String(points.name), { ...extended(old, points), average });
    }
    const kept = new Set(update.kept);
    const stays = (sample) => kept.has(sample.step) || sample === this.pinned;
    this.samples = this.samples.filter(stays).concat(update.samples);
    this.graphs = this.graphs.concat(message.graphs);
    if (this.pinned) this.pinned = this.sampleNear(this.pinned.step);
    this.changed();
    return true;
  }

  fail(problem) {
    this.run.problem = problem;
    this.changed();
    return true;
  }

  /** The sample that the panels show. */
  get sample() {
    return this.pinned ?? this.samples.at(-1);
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

  pin(sample) {
    this.pinned = sample ?? null;
    this.changed();
  }

  /** Move the cursor by some samples. Going past the last one follows the run again. */
  move(by) {
    const target = Math.max(this.samples.indexOf(this.sample) + by, 0);
    this.pin(this.samples[target]);
  }

  /** A chart over the run's steps. Clicking on it moves the cursor, to a spike if one is near. */
  chart(options) {
    return new Chart(options).onDrag(({ x, xPerPixel }) => {
      const isNear = (sample) => Math.abs(sample.step - x) <= SNAP_PIXELS * xPerPixel;
      const spikes = this.samples.filter((sample) => sample.surprise > 0 && isNear(sample));
      const loss = (sample) => valueAt(this.series.get("loss"), sample.step);
      const rank = (sample) => (sample.surprise === Infinity ? Number.MAX_VALUE : loss(sample));
      this.pin(spikes.sort((a, b) => rank(b) - rank(a))[0] ?? this.sampleNear(x));
    });
  }
}

function extended(old, { start, steps, values }) {
  return {
    steps: (old?.steps ?? []).slice(0, start).concat(steps),
    values: (old?.values ?? []).slice(0, start).concat(values),
  };
}
