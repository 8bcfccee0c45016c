// Scales map numbers to pixels, and know where their ticks go.

import { count, number } from "../common/format.js";

/** The lowest and highest finite value, or only of those above 0. Null if there is none. */
export function extent(values, positiveOnly = false) {
  let [low, high] = [Infinity, -Infinity];
  // A curve may have 100,000 values, and `for … of` would make an object of each.
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (!Number.isFinite(value) || (positiveOnly && value <= 0)) continue;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return low <= high ? [low, high] : null;
}

/** An axis for a plot: `{ low, high, log, ticks(maxTicks), label(tick) }`. */
export function axis(low, high, label = number) {
  return { low, high, log: false, ticks: (maxTicks) => linearTicks(low, high, maxTicks), label };
}

/** An axis of whole numbers, such as steps. */
export function countAxis(low, high) {
  const top = Math.max(high, low + 1);
  const ticks = (maxTicks) => linearTicks(low, top, maxTicks).filter(Number.isInteger);
  return { ...axis(low, top, count), ticks };
}

/** A linear axis around some values. Its ends are round, so it seldom moves as they arrive. */
export function linearAxis(values) {
  let [low, high] = (extent(values) ?? [0, 1]).map((x) => Math.min(Math.max(x, -1e300), 1e300));
  if (high - low <= 1e-7 * Math.abs(high) + 1e-300) {
    const room = Math.abs(high) > 1e-290 ? Math.abs(high) / 2 : 1;
    [low, high] = [low - room, high + room];
  }
  const unit = roundStep((high - low) / 6);
  const digits = Math.ceil(Math.log10(Math.max(-low, high) / unit)) + 1;
  const label = (tick) => number(tick, Math.max(3, digits));
  return axis(Math.floor(low / unit + 1e-9) * unit, Math.ceil(high / unit - 1e-9) * unit, label);
}

/** A logarithmic axis around some values. Its ends are whole multiples of `grain` decades. */
export function logAxis(values, grain = 1) {
  const [minLog, maxLog] = (extent(values, true) ?? [1e-3, 1]).map(Math.log10);
  const from = Math.max(Math.floor(minLog / grain) * grain, -300);
  const to = Math.max(Math.min(Math.ceil(maxLog / grain) * grain, 300), from + grain);
  const ticks = (maxTicks) => logTicks(from, to, maxTicks);
  return { low: 10 ** from, high: 10 ** to, log: true, ticks, label: number };
}

/** The function that places an axis between two pixels. Values beyond its ends stop there. */
export function place({ low, high, log }, start, end) {
  const warp = log ? (x) => Math.log10(Math.max(x, low)) : (x) => x;
  const [from, span] = [warp(low), warp(high) - warp(low)];
  return (value) => start + (end - start) * Math.min(Math.max((warp(value) - from) / span, 0), 1);
}

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * (1 - 1e-9));
}

function linearTicks(low, high, maxTicks) {
  const step = roundStep((high - low) / maxTicks);
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, i) => (first + i) * step);
}

function logTicks(from, to, maxTicks) {
  const decades = to - from;
  if (decades < 0.9) return linearTicks(10 ** from, 10 ** to, maxTicks);
  const stride = Math.ceil(decades / maxTicks);
  const multiples =
    decades * 3 <= maxTicks + 1 ? [1, 2, 5] : decades * 2 <= maxTicks ? [1, 3] : [1];
  const ticks = [];
  for (let power = Math.floor(from / stride) * stride; power <= to; power += stride) {
    ticks.push(...multiples.map((multiple) => multiple * 10 ** power));
  }
  return ticks.filter((tick) => Math.log10(tick) >= from - 1e-9 && Math.log10(tick) <= to + 1e-9);
}
