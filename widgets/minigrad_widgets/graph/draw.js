// mg.draw: the graph, and an inspector for the card that was clicked.

import { h, replace } from "../common/dom.js";
import { inspector } from "./inspector.js";
import { reader } from "./numbers.js";
import { GraphView } from "./view.js";

const MISSING = {
  value: "Gone, with an input that it came from. Compute the loss again to see it.",
  grad: "None has arrived yet. Call backward() on the loss, and then draw the loss.",
};

/** A graph with its inspector below. `show(readings)` puts numbers on both. */
export function inspectableGraph(drawing) {
  const details = h("div");
  const view = new GraphView(drawing, { onselect: inspect });
  const onkeydown = (event) => view.onKey(event);
  const element = h("div.inspectable", { tabindex: -1, onkeydown }, view.element, details);

  function inspect() {
    const hadFocus = details.matches(":focus-within");
    replace(details, inspector(view, { missing: MISSING }));
    if (hadFocus) element.focus({ preventScroll: true }); // or the notebook would get the keys
  }

  return {
    element,
    result: view.picture.nodes.at(-1),
    show(readings) {
      view.update(reader(readings));
      inspect();
    },
  };
}

function render({ model, el }) {
  const { drawing, readings, remarks } = model.get("state");
  const graph = inspectableGraph(drawing);
  graph.show(readings);
  replace(
    el,
    remarks.map((remark) => h("p.remark", remark)),
    graph.element,
  );
}

export default { render };
