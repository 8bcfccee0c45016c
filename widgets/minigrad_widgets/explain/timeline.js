// The two passes as one line of moments: the start, each op, the seed, and each backward edge.

import { firstAfter } from "../charts/series.js";
import { reader } from "../graph/numbers.js";
import { cardOfOp, holds, records } from "../graph/picture.js";

export class Timeline {
  constructor(picture, { readings, steps, rules }) {
    this.picture = picture;
    this.final = reader(readings);
    this.moments = [{ phase: "start", op: picture.result }];
    this.computedAt = picture.nodes.map((node, op) =>
      node.op ? this.moments.push({ phase: "forward", op }) - 1 : 0,
    );
    this.seed = this.moments.push({ phase: "seed", op: picture.result }) - 1;

    this.arrivals = picture.nodes.map(() => []); // when each node gets a contribution
    this.lastSentAt = []; // by node
    this.flowsAt = []; // by edge
    const summary = (place) => readings.summaries[place] ?? null;
    for (const step of records(steps)) {
      const { source, target, position } = picture.edges[step.edge];
      const time = this.moments.length;
      this.moments.push({
        phase: "backward",
        op: target,
        source,
        position,
        ...rules[step.rule],
        upstream: summary(step.upstream),
        local: summary(step.local),
        contribution: summary(step.contribution),
        total: summary(step.total),
        summedFrom: step.summed_from,
      });
      this.arrivals[source].push(time);
      this.lastSentAt[target] = this.flowsAt[step.edge] = time;
    }
    this.end = this.moments.length - 1;
  }

  /** How many of its contributions a node has had by a time, and how many it gets in all. */
  progress(node, time) {
    const times = this.arrivals[node];
    return { had: firstAfter(times, time), of: times.length };
  }

  /** The numbers that are known at a time. A gradient is the total so far. */
  numbersAt(time) {
    const { final } = this;
    const grad = (node) => {
      const { had, of } = this.progress(node, time);
      if (time < this.seed) return null;
      if (had === of) return final.grad(node);
      return had ? this.moments[this.arrivals[node][had - 1]].total : null;
    };
    return {
      final,
      grad,
      value: (node) => (this.computedAt[node] <= time ? final.value(node) : null),
      edgeGrad: (edge) => (this.flowsAt[edge] <= time ? final.edgeGrad(edge) : null),
    };
  }

  /** The moments around `time` that a scene shows as one step: all that happens in one box. */
  spanAt(time, scene) {
    const { phase, op } = this.moments[time];
    const box = cardOfOp(scene, op)?.box;
    const isInside = (moment) => box && moment?.phase === phase && holds(box, moment.op);
    let [first, last] = [time, time];
    while (isInside(this.moments[first - 1])) first--;
    while (isInside(this.moments[last + 1])) last++;
    return [first, last];
  }

  /** The first moment in a box, in the same pass as `time`; or -1. */
  entryOf(box, time) {
    const phase = time < this.seed ? "forward" : "backward";
    return this.moments.findIndex((moment) => moment.phase === phase && holds(box, moment.op));
  }

  /** The next time that something is finished at a node: its value, or else its gradient. */
  nextTimeOf(node, time) {
    const complete =
      this.arrivals[node].at(-1) ?? (node === this.picture.result ? this.seed : null);
    return this.computedAt[node] > time
      ? this.computedAt[node]
      : (complete ?? this.computedAt[node]);
  }

  label([first, last]) {
    const { phase } = this.moments[last];
    if (phase === "start") return "start";
    if (phase === "seed") return "backward, start";
    const [before, total] =
      phase === "forward" ? [0, this.seed - 1] : [this.seed, this.end - this.seed];
    const steps =
      first === last ? `step ${last - before}` : `steps ${first - before}–${last - before}`;
    return `${phase}, ${steps} of ${total}`;
  }
}
