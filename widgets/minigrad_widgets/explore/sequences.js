// What happens along a text: attention by layer and head, and a recurrent layer's gates.

import { h } from "../common/dom.js";
import { number } from "../common/format.js";
import { scale } from "../common/heatmap.js";
import { tokenLine } from "./input.js";
import { chooser, largeMap, sheet } from "./maps.js";
import { visible } from "./paint.js";
import { percent } from "./prediction.js";

const SIDE = 320;
const UNITS = 16; // on one page

const clamp = (i, total) => Math.min(i ?? total - 1, total - 1);
const extent = ({ low, high }) => Math.max(Math.abs(low), Math.abs(high));

function layerSelect(view, layers, chosen, field) {
  const names = layers.map(({ name }) => name || "the model");
  const select = h(
    "select",
    { "data-key": field, onchange: () => view.update({ [field]: select.selectedIndex }) },
    names.map((name, i) => {
      const isRepeated = names.indexOf(name) !== names.lastIndexOf(name);
      return h("option", { selected: i === chosen && "" }, isRepeated ? `${name} (${i})` : name);
    }),
  );
  return h("label", "layer ", select);
}

function nameOf(tokens, i, total) {
  return tokens?.length === total ? `“${visible(tokens[i]).trim()}” (${i})` : `position ${i}`;
}

export function attentionPanel(view) {
  const { store, tokens } = view;
  const layer = clamp(view.attentionLayer, view.attention.length);
  const activation = view.activations[view.attention[layer].weights];
  const { form } = activation;
  const [head, query, key] = [view.head, view.query, view.key].map((i, axis) =>
    clamp(i, form[axis]),
  );
  const kind = activation[view.mode] ? view.mode : "value";
  const picture = activation[kind];
  const limit = extent(picture);
  const { element, map } = sheet(store, {
    ...{ picture, form, limit, kind, noun: "head", chosen: head },
    onchoose: (other) => view.update({ head: other }),
  });
  const cell = Math.min(28, SIDE / Math.max(form[1], form[2]));
  const large = largeMap(map, {
    ...{ limit, kind, name: "Attention weights", rows: tokens, columns: tokens },
    grid: { height: form[1], width: form[2] },
    size: [cell * form[2], Math.max(12, cell * form[1])],
    cell: [query, key],
    onpick: (row, column) => view.update({ query: row, key: column }),
  });
  const caption = h(
    "figcaption.heatmap",
    scale(limit, kind, false, picture.low < 0),
    "A row is the query, and a column the key that it looks at.",
  );
  const box = [head, query].map((i) => [i, i + 1]);
  const weights = store.read(activation.value, form, box);
  const slopes = activation.gradient && store.read(activation.gradient, form, box);
  const reading = weights && [
    h(
      "div.toolbar.cell",
      `In head ${head}, ${nameOf(tokens, query, form[1])} gives`,
      h("strong.value", percent(weights[key])),
      `of its attention to ${nameOf(tokens, key, form[2])}.`,
      slopes && h("span.gradient", `gradient ${number(slopes[key])}`),
    ),
    tokens?.length === form[2] &&
      tokenLine(tokens, {
        name: "Attention",
        weights: [...weights],
        kind: "value",
        chosen: form[1] === form[2] ? query : null,
        onpick: form[1] === form[2] && ((row) => view.update({ query: row })),
        describe: (i) => percent(weights[i]),
      }),
  ];
  return [
    h("div.toolbar", layerSelect(view, view.attention, layer, "attentionLayer")),
    h("div.columns", h("figure", large, caption), element),
    reading,
    !(weights && map?.isExact) && h("div.caption.excuse", `A preview. ${store.excuse}`),
  ];
}

export function gatesPanel(view) {
  const { store, tokens } = view;
  const layer = clamp(view.gatesLayer, view.recurrences.length);
  const series = view.recurrences[layer].series.map(([label, i]) => [label, view.activations[i]]);
  const units = Math.min(...series.map(([, { form }]) => form[1]));
  const steps = series[0][1].form[2];
  const [unit, time] = [clamp(view.unit, units), clamp(view.time, steps)];
  const first = unit - (unit % UNITS);
  const grid = { height: Math.min(UNITS, units - first), width: steps };
  let isWhole = true;
  const rows = series.map(([label, activation]) => {
    const kind = activation[view.mode] ? view.mode : "value";
    const picture = activation[kind];
    const limit = kind === "value" && label.endsWith("gate") ? 1 : picture.limit;
    const numbers = store.read(picture, activation.form.slice(1), [[first, first + grid.height]]);
    isWhole &&= Boolean(numbers);
    const large = largeMap(numbers && { ...grid, numbers }, {
      ...{ grid, limit, kind, name: label, columns: tokens },
      size: [Math.min(view.width - 190, 28 * steps), Math.max(16, 4 * grid.height)],
      cell: [unit - first, time],
      onpick: (row, column) => view.update({ unit: first + row, time: column }),
    });
    const here = h(`span.${kind}`, number(numbers?.[(unit - first) * steps + time]));
    const key = scale(limit, kind, extent(picture) > limit, picture.low < 0);
    return h("div.gate", h("div.heatmap", h("strong", label), " ", here, key), large);
  });
  return [
    h(
      "div.toolbar",
      layerSelect(view, view.recurrences, layer, "gatesLayer"),
      chooser("unit", unit, units, UNITS, (other) => view.update({ unit: other })),
      h("span.muted", `at ${nameOf(tokens, time, steps)}. A row is a unit, and time runs right.`),
    ),
    rows,
    !isWhole && h("div.caption.excuse", store.excuse),
  ];
}
