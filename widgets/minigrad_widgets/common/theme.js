// Gives a view a root of its own, so that the page's styles and ours leave each other alone.

import { h } from "./dom.js";

// Colors follow `color-scheme`, which these rules take from the page around the view.
const FOLLOW_THE_PAGE = `
  :has(> .mg-host) { width: 100%; min-width: 0; }
  .mg-host { color-scheme: light; }
  .mg-page .mg-host { color-scheme: light dark; }
  :is([data-jp-theme-light="false"], .vscode-dark, html[theme="dark"]) .mg-host {
    color-scheme: dark;
  }`;

/** Wrap a view so that it renders into a styled `.mg` element inside a shadow root. */
export function themed(view, css) {
  return {
    render({ model, el }) {
      const root = h("div.mg", { onkeydown: keepFromNotebook });
      const host = h("div.mg-host");
      host.attachShadow({ mode: "open" }).append(h("style", css), root);
      el.append(h("style", FOLLOW_THE_PAGE), host);
      return view.render({ model, el: root });
    },
  };
}

// To a notebook, a plain key is a command: "x" would cut the cell. Running and saving still work.
function keepFromNotebook(event) {
  const runsCell = event.key === "Enter" && event.shiftKey;
  if (!(runsCell || event.ctrlKey || event.metaKey || event.altKey)) event.stopPropagation();
}
