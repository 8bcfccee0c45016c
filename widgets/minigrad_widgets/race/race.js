// The view behind `mg.landscape`: paths over a contour map, and their heights step by step.

import { Chart, redrawer } from "../charts/chart.js";
import { cursor, dot, hue, key, line } from "../charts/marks.js";
import { player } from "../charts/player.js";
import { axis, countAxis, extent, linearAxis, logAxis } from "../charts/scale.js";
import { errorBox, h, replace, svg } from "../common/dom.js";
import { count } from "../common/format.js";
import { ask, oneAtATime } from "../common/kernel.js";
import { settingsTable } from "./settings.js";

const HEIGHT = 354;
const MAP_HELP = `Contours of the function, with deeper shade for lower ground.
The ring is the start. The gradient always stands at right angles to a contour.`;

function render({ model, el }) {
  const race = model.get("state");
  const racers = [...race.racers];
  const size = { height: HEIGHT, margin: { top: 22 } }; // with room for the upward axis's name
  const map = new Chart({ title: "Paths", help: MAP_HELP, xLabel: race.axes[0], ...size });
  const descent = new Chart({ title: "Height", ...size });
  const time = player("Step", 5, () => redraw());
  const moment = h("span.muted.race-step");
  const legend = h("div.keys");
  const { element: problem, report } = errorBox();
  const rerun = oneAtATime(async (racer, settings) => {
    try {
      racers[racer] = await ask(model, { racer, settings }, report);
      report("");
      redraw();
    } catch (error) {
      report(error.message);
    }
  });
  const settings = settingsTable(racers, rerun);
  settings.disabled = Boolean(model.offline && !model.get("link")); // a saved page has no kernel
  const charts = h("div.race", map.element, descent.element);
  el.append(charts, legend, h("div.toolbar", time.elements, moment), settings, problem);

  const redraw = redrawer(el, () => {
    const step = time.within(race.steps);
    drawMap(map, race, racers, step);
    drawDescent(descent, race, racers, step);
    const heightOf = ({ heights }) => heights[step] ?? "diverged";
    replace(
      legend,
      racers.map((racer, i) => key(hue(i), racer.name, heightOf(racer))),
    );
    moment.textContent = `step ${count(step)}`;
  });
}

function drawMap(chart, { axes, xlim, ylim, contours }, racers, step) {
  const [across, up] = [xlim, ylim].map((limits) => axis(...limits, linearAxis(limits).label));
  chart.draw(across, up, ({ left, right, top, bottom }) => {
    const [width, height] = [right - left, bottom - top];
    // Unlike the frame's own scales these go on past the edges, where the inner picture cuts off.
    const share = (value, [low, high]) => Math.min(Math.max((value - low) / (high - low), -99), 99);
    const at = (racer, i) => [
      width * share(racer.x[i], xlim),
      height * (1 - share(racer.y[i], ylim)),
    ];
    const outline = (points) => `M${points.join(" ")}z`;
    const ground = contours.map((level) => svg("path.ground", { d: level.map(outline).join("") }));
    const paths = racers.map((racer, i) => {
      const points = racer.x.slice(0, step + 1).map((_, t) => at(racer, t));
      const [cx, cy] = points.at(-1);
      return [
        svg(`polyline.line.path.${hue(i)}`, { points: points.join(" ") }),
        svg(`circle.dot.${hue(i)}`, { cx, cy, r: 5 }),
      ];
    });
    const [cx, cy] = at(racers[0], 0);
    return svg(
      "svg.map",
      { x: left, y: top, width, height },
      svg("rect", { width, height }),
      svg("g", { transform: `matrix(${width / 1000} 0 0 ${-height / 1000} 0 ${height})` }, ground),
      paths,
      svg("circle.start", { cx, cy, r: 4 }),
    );
  });
  const { left, top } = chart.frame;
  chart.plot.append(svg("text.tick.middle.axis-name", { x: left, y: top - 8 }, axes[1]));
}

function drawDescent(chart, race, racers, step) {
  // The axis ignores how far a runaway climbs, and how many digits a winner gains.
  const start = racers[0].heights[0];
  const [lowest, highest] = extent(racers.flatMap((racer) => racer.heights));
  const heights =
    lowest >= 0 && start > 0
      ? logAxis([Math.max(lowest, start * 1e-8), Math.min(highest, start * 100)])
      : linearAxis([lowest, Math.min(highest, 2 * start - lowest)]);
  // Beyond it a line stops at the edge: one that ran along the edge would seem to have levelled off.
  const fits = (value) => value >= heights.low && value <= heights.high;
  const visible = (values) =>
    values.map((value, t) => ([values[t - 1], value, values[t + 1]].some(fits) ? value : NaN));
  chart.draw(countAxis(0, race.steps), heights, (frame) => [
    step < race.steps && cursor(frame, step),
    racers.map(({ heights: values }, i) => [
      line(frame, { steps: values.map((_, t) => t), values: visible(values) }, hue(i)),
      fits(values[step]) && dot(frame, step, values[step], hue(i), 4),
    ]),
  ]);
}

export default { render };
