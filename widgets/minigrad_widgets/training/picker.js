import { h, replace } from "../common/dom.js";

/** A labelled drop-down list whose choice is remembered under `name`. */
export function picker(label, name, choices) {
  const select = h("select", { onchange: () => choices.set(name, select.value) });
  let listed = "";

  /** List these items, and return the chosen one, or else the first that `isWorthShowing`. */
  function choose(items, describe, isWorthShowing) {
    const texts = items.map(describe);
    // An open list is left alone.
    if (listed !== JSON.stringify(texts)) {
      listed = JSON.stringify(texts);
      replace(
        select,
        items.map((item, i) => h("option", { value: item.name }, texts[i])),
      );
    }
    const chosen =
      items.find((item) => String(item.name) === choices.get(name)) ??
      items.find(isWorthShowing) ??
      items[0];
    if (chosen && select.value !== String(chosen.name)) select.value = chosen.name;
    return chosen;
  }

  return { element: h("label.picker", h("span.muted", label), select), choose };
}
