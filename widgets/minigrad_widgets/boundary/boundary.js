// The view behind `mg.decision_boundary`: labelled points over the regions that a model gives them.

import { Chart, redrawer } from "../charts/chart.js";
import { cursor, curve, hue } from "../charts/marks.js";
import { player } from "../charts/player.js";
import { axis, countAxis, linearAxis } from "../charts/scale.js";
import { errorBox, h, svg } from "../common/dom.js";
import { count, number } from "../common/format.js";
import { follow } from "../common/kernel.js";

const HEIGHT = 340;
const HELP = `Each region has the color of the class that the model gives to it.
Paler color means less sure, so the boundary is the pale line between regions.`;
const READING_HELP = `A point is given to class 1 where the model's output is above this number:
0 for a score, and 0.5 for a probability. To choose it yourself, pass threshold=.`;

// Blue and gold come first, being furthest apart. The shapes help where color does not.
const CLASS_HUES = [0, 3, 2, 1, 4, 5, 6, 7];
const REGION_COLORS = [
  "2684d6",
  "d4a800",
  "b955c2",
  "1cae7f",
  "777f88",
  "4dbbe0",
  "a96655",
  "999999",
];
const SHAPES = [
  "m-3.4,0a3.4,3.4 0 1 0 6.8,0a3.4,3.4 0 1 0 -6.8,0",
  "m-3,-3h6v6h-6z",
  "m0,-4.2l4,7h-8z",
  "m0,-4.2l4.2,4.2l-4.2,4.2l-4.2,-4.2z",
];
const percent = (share) => `${Number((100 * share).toFixed(1))}%`;

function render({ model, el }) {
  const scene = model.get("state");
  let frames = [];
  const plane = new Chart({ title: "Decision boundary", help: HELP, height: HEIGHT, xLabel: null });
  const accuracy = new Chart({ title: "Points right", height: HEIGHT });
  const time = player("Frame", 4, () => redraw());
  const reading = h("span.muted.reading", { title: READING_HELP });
  const problem = errorBox();
  el.append(
    h("div.boundary", plane.element, accuracy.element),
    h("div.toolbar", time.elements, reading),
    problem.element,
  );

  const redraw = redrawer(el, () => {
    const frame = frames[time.within(frames.length - 1)];
    accuracy.element.hidden = frames.length === 1;
    reading.hidden = frame.threshold === null;
    reading.textContent = `split at output ${number(frame.threshold)}`;
    drawPlane(plane, scene, frame);
    drawAccuracy(accuracy, frames, frame);
  });

  function receive({ frames: news = [], kept, whole, problem: text }) {
    const isKept = (frame) => !kept || kept.includes(frame.step);
    const old = whole ? [] : frames.filter(isKept);
    frames = [...old, ...news.filter((frame) => frame.step > (old.at(-1)?.step ?? -1))];
    problem.report(text);
    redraw();
  }

  const { stop } = follow(model, receive);
  model.send({ command: "resend" });
  return stop;
}

function drawPlane(chart, { xlim, ylim, points, labels, grid }, frame) {
  const [across, up] = [xlim, ylim].map((limits) => axis(...limits, linearAxis(limits).label));
  chart.draw(across, up, ({ x, y, left, right, top, bottom }) => {
    const box = { x: left, y: top, width: right - left, height: bottom - top };
    const marks = CLASS_HUES.map((color, label) => {
      const own = points.filter((_, i) => labels[i] === label);
      const d = own.map(([a, b]) => `M${x(a)},${y(b)}${SHAPES[label % SHAPES.length]}`).join("");
      return d ? svg(`path.points.${hue(color)}`, { d }) : null;
    });
    frame.image ??= regionsImage(frame, grid);
    return [
      svg("rect.ground", box),
      frame.finite && svg("image", { ...box, href: frame.image, preserveAspectRatio: "none" }),
      marks,
    ];
  });
  const outcome = frame.finite ? `${percent(frame.accuracy)} right` : h("span.danger", "NaN or ∞");
  chart.say(`step ${count(frame.step)} · `, outcome);
}

function regionsImage(frame, grid) {
  const [classes, margins] = [atob(frame.classes), atob(frame.margins)];
  const colors = REGION_COLORS.map((hex) => hex.match(/../g).map((pair) => parseInt(pair, 16)));
  const image = new ImageData(grid, grid);
  for (let cell = 0; cell < grid * grid; cell++) {
    const [row, column] = [grid - 1 - Math.floor(cell / grid), cell % grid];
    const opacity = 76 * Math.sqrt(margins.charCodeAt(cell) / 255);
    image.data.set([...colors[classes.charCodeAt(cell)], opacity], 4 * (row * grid + column));
  }
  const canvas = h("canvas", { width: grid, height: grid });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas.toDataURL();
}

function drawAccuracy(chart, frames, shown) {
  const series = {
    steps: frames.map((frame) => frame.step),
    values: frames.map((frame) => (frame.finite ? frame.accuracy : NaN)),
  };
  chart.draw(countAxis(0, series.steps.at(-1)), axis(0, 1, percent), (frame) => [
    curve(frame, series, "value"),
    shown !== frames.at(-1) && cursor(frame, shown.step),
  ]);
}

export default { render };
