// Building elements. Text always becomes a text node, so a user's label is never read as markup.

/** An HTML element: `h("button.wide", { onclick, title: "Fit" }, "text", child, [more])`. */
export function h(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, contents);
}

/** An SVG element, written in the same way. */
export function svg(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, contents);
}

/** Replace an element's children. As in `h`, arrays are flattened and `null` or `false` skipped. */
export function replace(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
}

/**
 * Like `replace`, but an old node is altered to look like the new one where it can be, so that the
 * browser lays out and paints only what has changed. Listeners are not carried over.
 */
export function patch(element, ...children) {
  const wanted = children.flat(Infinity).filter(isPresent);
  const olds = [...element.childNodes];
  for (const [i, child] of wanted.entries()) {
    const [old, node] = [olds[i], child instanceof Node ? child : new Text(child)];
    if (!old) element.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (!old.isEqualNode(node)) patchNode(old, node);
  }
  for (const old of olds.slice(wanted.length)) old.remove();
}

function patchNode(old, node) {
  if (old instanceof Text) {
    old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const name of node.getAttributeNames()) {
    const value = node.getAttribute(name);
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patch(old, [...node.childNodes]);
}

/** Set attributes. `on…` adds a listener, and `null` or `false` removes the attribute. */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-") && value === false) element.setAttribute(name, "false");
    else if (!isPresent(value)) element.removeAttribute(name);
    else if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
  }
  return element;
}

/** A box for what went wrong. `report("")` hides it again. */
export function errorBox() {
  const element = h("div.error", { hidden: "", role: "alert" });
  const report = (message) => {
    element.textContent = message ?? "";
    element.hidden = !message;
  };
  return { element, report };
}

function fill(element, classes, contents) {
  if (contents[0]?.constructor === Object) set(element, contents.shift());
  if (classes.length) element.classList.add(...classes.filter(Boolean));
  if (contents.length) replace(element, contents);
  return element;
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}
