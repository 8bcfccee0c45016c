// What seems to be wrong: one line for each finding, which opens to why it matters and the fix.

import { h, replace } from "../common/dom.js";
import { count } from "../common/format.js";

export function findingsPanel(timeline, choices) {
  const element = h("section.findings", { "aria-label": "Findings", "aria-live": "polite" });
  let drawn = "[]";

  function row({ code, message, where, why, fix, step }) {
    const remember = ({ target }) => choices.set(`finding ${code}`, target.open);
    const goThere = () => timeline.pin(timeline.sampleNear(step)?.step);
    const entry = (term, ...description) => [h("dt", term), h("dd", ...description)];
    return h(
      "details.finding",
      {
        "data-code": code,
        open: choices.get(`finding ${code}`, false) ? "" : null,
        ontoggle: remember,
      },
      h(
        "summary",
        h("span.bang", { "aria-hidden": "true" }, "!"),
        h("span.message", message),
        h("span.more", "Why, and what to try"),
      ),
      h(
        "dl",
        entry("Where", h("code", where)),
        entry("Why", why),
        entry("Fix", fix),
        entry("Seen", h("button.step", { onclick: goThere }, `at step ${count(step)}`)),
        entry("Silence", h("code", `mg.watch(..., silence=["${code}"])`)),
      ),
    );
  }

  // Rows are made again only when the findings change, so that focus and selection stay.
  function draw() {
    const findings = timeline.run.findings ?? [];
    const latest = JSON.stringify(findings);
    if (latest !== drawn) replace(element, findings.map(row));
    drawn = latest;
  }

  return { element, draw };
}
