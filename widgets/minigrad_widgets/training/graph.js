// The computation graph of the step under the cursor, with each edge as strong as its gradient.

import { h, replace } from "../common/dom.js";
import { count } from "../common/format.js";
import { GraphView } from "../graph/view.js";

const NO_GRAPH = "No graph was recorded. It may have more than 4,000 nodes.";
const NO_LAYOUT = "Drawing a graph needs pygraphviz, which is missing.";

export function graphPanel(timeline) {
  const views = new Map(); // each keeps its zoom and its open box
  const holder = h("div");
  const note = h("p.note");
  let drawn = null;

  function draw() {
    // A large graph's gradients are kept for some samples only.
    const withGraph = timeline.samples.filter((sample) => timeline.graphs[sample.graph?.graph]);
    const sample = timeline.sampleNear(timeline.sample.step, withGraph);
    note.hidden = sample === timeline.sample;
    const reason = timeline.samples.some((each) => each.graph) ? NO_LAYOUT : NO_GRAPH;
    note.textContent = sample ? `These gradients are from step ${count(sample.step)}.` : reason;
    if (!sample || sample === drawn) return;
    drawn = sample;
    const { graph, sizes } = sample.graph;
    if (!views.has(graph))
      views.set(graph, new GraphView(timeline.graphs[graph], { tallest: 420 }));
    const view = views.get(graph);
    if (holder.firstChild !== view.element) replace(holder, view.element);
    view.setGradientSizes(sizes);
  }

  return { element: h("div", holder, note), draw };
}
