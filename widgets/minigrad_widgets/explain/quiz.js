// "Quiz me": the step's result stays hidden until the student has typed it.

import { h } from "../common/dom.js";
import { shape as shapeText } from "../common/format.js";
import { countOf, elementOf, isArray } from "../graph/numbers.js";
import { digitsFor, evaluate } from "./formula.js";

const SMALL = 16; // elements; of a larger array, one can only be asked the shape
const TOLERANCE = 0.02; // the student works from numbers that were rounded to three digits

/** `{ prompt, accepts(text, sum) }` for a moment, or null if it has nothing to ask. */
export function questionAt(timeline, time, index) {
  const moment = timeline.moments[time];
  const isForward = moment.phase === "forward";
  const answer = isForward ? timeline.final.value(moment.op) : (moment.contribution ?? null);
  if (answer === null) return null;
  const what = isForward ? "the value" : "the contribution";
  const isElementwise = !isForward && moment.local !== null && !moment.summedFrom;
  const right = elementOf(answer, index);

  if (
    isArray(answer) &&
    (right === undefined || !(isElementwise || countOf(answer.shape) <= SMALL))
  ) {
    return {
      prompt: `What shape has ${what}?`,
      example: shapeText(answer.shape.map((_, axis) => "abcdefgh"[axis])),
      accepts: (text) => String(text.match(/\d+/g)?.map(Number)) === String(answer.shape),
    };
  }
  return {
    prompt: `What is ${what}${isArray(answer) ? ` at [${index.join(", ")}]` : ""}?`,
    // The sum on show can round to something else than the engine did.
    accepts: (text, sum) => {
      const shown = evaluate(sum, digitsFor(sum));
      return (
        isClose(read(text), Number(right)) || (!Number.isNaN(shown) && isClose(read(text), shown))
      );
    },
  };
}

/** A number as people type it: −0.5, 0,5, 1/3, inf. Anything else is undefined. */
function read(text) {
  const plain = text.trim().toLowerCase().replaceAll("−", "-").replace(",", ".");
  if (plain === "nan") return NaN;
  const [top, bottom = "1"] = plain.replace(/inf(inity)?|∞/, "Infinity").split("/");
  const value = Number(top) / Number(bottom);
  return plain && !Number.isNaN(value) ? value : undefined;
}

function isClose(typed, right) {
  if (typed === undefined) return false;
  if (!Number.isFinite(right)) return Object.is(typed, right);
  return Math.abs(typed - right) <= TOLERANCE * Math.abs(right);
}

/** `onreveal(wasRight)` is called when the student has the answer, or gives up. */
export function quizForm(question, sum, { onreveal, onleave }) {
  const onkeydown = (event) => {
    if (event.key !== "q" && event.key !== "Escape") return;
    event.preventDefault();
    onleave();
  };
  const input = h("input", {
    type: "text",
    "aria-label": question.prompt,
    placeholder: question.example,
  });
  const feedback = h("span.danger", { "aria-live": "polite" });
  const onsubmit = (event) => {
    event.preventDefault();
    if (question.accepts(input.value, sum)) return onreveal(true);
    feedback.textContent = "Not yet. Try again.";
    input.select();
  };
  return h(
    "form.quiz",
    { onsubmit, onkeydown },
    h("strong", question.prompt),
    input,
    h("button", { type: "submit" }, "Answer"),
    h("button", { type: "button", onclick: () => onreveal(false) }, "Show me"),
    feedback,
  );
}
