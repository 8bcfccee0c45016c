// An optimizer's update rule for one weight, line by line, with this step's numbers in it.

import { h } from "../common/dom.js";
import { number } from "../common/format.js";

const SIGNS = { "*": "·", "-": "−", sqrt: "√" };
const TOKEN = /\{\w+\}|\*\*|\w+(?:\.\d+)?|\S|\s+/g;
const DIGITS = 4;

/** `lines` is the rule, or null if the optimizer does not spell it out. */
export function ruleTable(lines, weight) {
  const terms = new Map(
    (lines ?? []).map((line, i) => [line.key, { ...line, value: weight.terms[i] }]),
  );
  const [inputs, steps] = [false, true].map((hasFormula) =>
    [...terms.values()].filter((term) => Boolean(term.formula) === hasFormula),
  );
  const given = lines ? inputs : plainInputs(weight);
  const digits = (term) => (term === steps.at(-1) ? digitsToTell(weight) : DIGITS);
  return [
    h("div.given", given.map(input)),
    h(
      "table.rule",
      steps.map((term) => row(term, terms, digits(term))),
      stepTaken(weight),
    ),
  ];
}

function plainInputs({ before, gradient, state }) {
  return [
    { name: "weight", symbol: "w", value: before },
    { name: "gradient", symbol: "g", value: gradient },
    ...Object.entries(state).map(([symbol, value]) => ({
      name: "state, after the step",
      symbol,
      value,
    })),
  ];
}

function input({ name, symbol, value }) {
  const style = /gradient$/.test(name) ? "gradient" : name === "weight" ? "value" : "";
  return h("span", { title: name }, h("i", symbol), " = ", h(`b.${style}`, exact(value, DIGITS)));
}

function row({ name, symbol, formula, value }, terms, digits) {
  const filled = (term) => {
    const text = exact(term.value, digits);
    return term.value < 0 ? `(${text})` : text;
  };
  return h(
    "tr",
    h("th", { scope: "row" }, name),
    h(
      "td",
      h("i", symbol),
      " ← ",
      typeset(formula, terms, (term) => h("i", term.symbol)),
    ),
    h("td.muted", "= ", typeset(formula, terms, filled)),
    h("td.result", "= ", h("b", exact(value, digits))),
  );
}

function stepTaken(weight) {
  const [before, after] = [weight.before, weight.after].map((x) => number(x, digitsToTell(weight)));
  return h(
    "tr.taken",
    h("th", { scope: "row" }, "the step taken"),
    h("td", { colspan: 2 }, `the weight went from ${before} to ${after}`),
    h("td.result", "Δ ", h("b.value", number(weight.after - weight.before))),
  );
}

// Python's way of writing a formula becomes a textbook's: `a ** b` is raised, and `*` is a dot.
function typeset(formula, terms, show) {
  const parts = [];
  let isExponent = false;
  for (const token of formula.replace(/\s*\*\*\s*/g, "**").match(TOKEN)) {
    if (token === "**") {
      isExponent = true;
      continue;
    }
    const term = token.startsWith("{") && terms.get(token.slice(1, -1));
    const part = term ? show(term) : Object.hasOwn(SIGNS, token) ? SIGNS[token] : token;
    parts.push(isExponent ? h("sup", part) : part);
    isExponent = false;
  }
  return parts;
}

// A setting such as 0.99999 must not be rounded to 1.
function exact(value, digits) {
  return number(value, value < 1 && value > 0.9999 ? 7 : digits);
}

// Enough digits for the weight to look different after a small step.
function digitsToTell({ before, after }) {
  const needed = Math.ceil(Math.log10(Math.abs(before / (after - before)))) + 2;
  return Number.isFinite(needed) ? Math.min(Math.max(needed, DIGITS), 7) : DIGITS;
}
