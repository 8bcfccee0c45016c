// Curves as `{ steps, values }`, with the steps in order.

/** JSON has no NaN or infinity, so they arrive as strings. This makes them numbers again. */
export function revive(data) {
  if (data === "NaN" || data === "Infinity" || data === "-Infinity") return Number(data);
  if (data === null || typeof data !== "object") return data;
  if (Array.isArray(data)) return data.map(revive);
  return Object.fromEntries(Object.entries(data).map(([name, part]) => [name, revive(part)]));
}

/** The position of the step that is nearest to `step`. */
export function nearest(steps, step) {
  const after = firstAfter(steps, step);
  if (after === 0 || after === steps.length) return Math.max(after - 1, 0);
  return step - steps[after - 1] <= steps[after] - step ? after - 1 : after;
}

/** The latest value at or before `step`, if there is one. */
export function valueAt(series, step) {
  return series?.values[firstAfter(series.steps, step) - 1];
}

/** The step of that value. */
export function stepAt(series, step) {
  return series?.steps[firstAfter(series.steps, step) - 1];
}

/** The position of the first step that is later than `step`. */
export function firstAfter(steps, step) {
  let [low, high] = [0, steps.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (steps[middle] <= step) low = middle + 1;
    else high = middle;
  }
  return low;
}
