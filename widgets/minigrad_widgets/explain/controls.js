// The debugger's buttons, slider and keys.

import { h, set, svg } from "../common/dom.js";

const ICONS = {
  first: "M2 2h2v10H2zM12 2v10L5 7z",
  back: "M9.5 1.5L4 7l5.5 5.5 1.4-1.4L6.8 7l4.1-4.1z",
  play: "M3.5 1.5v11l9-5.5z",
  pause: "M3 2h3v10H3zM8 2h3v10H8z",
  next: "M4.5 1.5L10 7l-5.5 5.5-1.4-1.4L7.2 7 3.1 2.9z",
  last: "M10 2h2v10h-2zM2 2v10l7-5z",
};

const BUTTONS = {
  first: { keys: ["Home"], title: "Back to the start of the pass (Home)" },
  back: { keys: ["ArrowLeft"], title: "Step back (←)" },
  play: { keys: [" "], title: "Play or pause (space)" },
  next: { keys: ["ArrowRight"], title: "Step, over any box (→)" },
  last: { keys: ["End"], title: "On to the end of the pass (End)" },
  into: { keys: ["ArrowDown"], title: "Step into the box (↓)", label: "Into" },
  out: { keys: ["ArrowUp"], title: "Finish this box and step out (↑)", label: "Out" },
  check: {
    keys: ["c"],
    title: "Compare the gradient with a finite difference (c)",
    label: "Check it",
  },
  quiz: { keys: ["q"], title: "Hide each number until you have typed it (q)", label: "Quiz me" },
};

/** `actions` has a function for each of BUTTONS, and `scrub(time)` and `runToSelected()`. */
export function controls(timeline, actions) {
  const buttons = {};
  for (const [name, { title, label }] of Object.entries(BUTTONS)) {
    const face = label ?? svg("svg", { width: 14, height: 14 }, svg("path", { d: ICONS[name] }));
    const attributes = { title, "aria-label": label ?? title, "data-action": name };
    buttons[name] = h("button", { ...attributes, onclick: () => actions[name]() }, face);
  }
  const slider = h("input", {
    type: "range",
    max: timeline.end,
    "aria-label": "Step",
    style: `--turn: ${(100 * timeline.seed) / timeline.end}%`,
    oninput: () => actions.scrub(slider.valueAsNumber),
  });
  const position = h("span.position");
  const { first, back, play, next, last, into, out, check, quiz } = buttons;
  into.hidden = out.hidden = !timeline.picture.root.children.length;

  return {
    element: h(
      "div.toolbar.controls",
      h("span.transport", first, back, play, next, last),
      into,
      out,
      slider,
      position,
      check,
      quiz,
    ),

    // Buttons are never disabled outright: one that lost the focus would give the keys to the notebook.
    update({ time, label, isPlaying, isQuiz, idle }) {
      slider.value = time;
      slider.ariaValueText = position.textContent = label;
      set(play.querySelector("path"), { d: ICONS[isPlaying ? "pause" : "play"] });
      set(quiz, { "aria-pressed": isQuiz });
      for (const [name, button] of Object.entries(buttons))
        set(button, { "aria-disabled": Boolean(idle[name]) });
    },

    onKey(event) {
      const { target, key } = event;
      const isModified = event.shiftKey || event.ctrlKey || event.metaKey || event.altKey;
      const isTyping = target.matches("input:not([type=range])");
      if (
        event.defaultPrevented ||
        isModified ||
        isTyping ||
        (key === " " && target.matches("button"))
      )
        return;
      const name =
        key === "r"
          ? "runToSelected"
          : Object.keys(BUTTONS).find((n) => BUTTONS[n].keys.includes(key));
      if (!name) return;
      event.preventDefault();
      actions[name]();
    },
  };
}
