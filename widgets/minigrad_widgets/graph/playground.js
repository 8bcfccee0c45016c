// mg.playground: a slider on each input. The kernel computes the graph again as they move.

import { errorBox, h, replace } from "../common/dom.js";
import { number } from "../common/format.js";
import { ask, oneAtATime } from "../common/kernel.js";
import { inspectableGraph } from "./draw.js";

function render({ model, el }) {
  const state = model.get("state");
  const problem = errorBox();
  const holder = h("div");
  const inputs = Object.fromEntries(state.sliders.map(({ name, value }) => [name, value]));
  let [graph, shape] = [null, null];

  function show(answer) {
    if (answer.drawing) {
      // an `if` in the function can change the graph's shape
      [graph, shape] = [inspectableGraph(answer.drawing), answer.shape];
      replace(holder, graph.element);
    }
    graph.show(answer.readings);
    for (const slider of sliders) slider.showSlope(graph.result.title, answer.slopes[slider.name]);
  }

  const recompute = oneAtATime(async () => {
    try {
      show(await ask(model, { inputs, shape }, report));
      report("");
    } catch (error) {
      report(error.message);
    }
  });

  function report(message) {
    problem.report(message);
    holder.classList.toggle("stale", Boolean(message));
  }

  const sliders = state.sliders.map((slider) =>
    sliderRow(slider, (value) => {
      inputs[slider.name] = value;
      recompute();
    }),
  );
  show(state);
  el.append(
    h(
      "div.sliders",
      sliders.map((slider) => slider.element),
    ),
    holder,
    problem.element,
  );
}

function sliderRow({ name, value, low, high, step }, onchange) {
  const common = { step: "any", "aria-label": name };
  const range = h("input", { ...common, type: "range", min: low, max: high, step, value });
  const field = h("input.value", { ...common, type: "number", value });
  const slope = h("span.slope.gradient");
  for (const [moved, other] of [
    [range, field],
    [field, range],
  ]) {
    moved.addEventListener("input", () => {
      if (!Number.isFinite(moved.valueAsNumber)) return;
      other.value = moved.value;
      onchange(moved.valueAsNumber);
    });
  }
  return {
    name,
    element: h("div.slider", h("strong", name), range, field, slope),
    showSlope(result, gradient) {
      slope.textContent = `∂${result}/∂${name} = ${number(gradient)}`;
    },
  };
}

export default { render };
