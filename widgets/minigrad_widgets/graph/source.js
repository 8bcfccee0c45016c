import { h } from "../common/dom.js";

/** The user's statement at a site, with its expression marked. */
export function sourceView(site) {
  if (!site) return null;
  const indents = site.lines.filter(Boolean).map((text) => text.search(/\S/));
  const indent = Math.min(...indents);
  const rows = site.lines.map((text, k) => {
    const line = site.first_line + k;
    const letters = [...text]; // Python counts code points
    const part = (start, end) => letters.slice(Math.max(start, indent), end).join("");
    const code =
      line === site.line
        ? [part(0, site.start), h("mark", part(site.start, site.end)), part(site.end)]
        : part(0);
    return h(
      line === site.line ? "div.current" : "div",
      h("span.line-number", line),
      h("code", code),
    );
  });
  return h("div.source", h("div.file", `${site.file}, line ${site.line}`), rows);
}
