// The only way that the page makes elements. Strings become text nodes, never markup, and the
// Content-Security-Policy makes the browser refuse innerHTML and its kin.

const present = (child) => child !== null && child !== undefined && child !== false && child !== "";

function build(element, classes, parts) {
  const first = parts[0];
  const attributes = first?.constructor === Object ? parts.shift() : {};
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, parts);
}

/** `h("a.row", { href }, "text", child)`. The attributes may be left out. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, parts);
}

export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(present));
  return element;
}

/** The old element brought up to date, if that spares it from being replaced under a click. */
function reused(old, fresh) {
  if (old?.isEqualNode(fresh)) return old;
  if (!old?.dataset.key || !old.cloneNode().isEqualNode(fresh.cloneNode())) return fresh;
  return fill(old, [...fresh.childNodes]);
}

/**
 * As `fill`, for elements, but those that have not changed stay, with their selected text. An
 * element with a `data-key` is recognised wherever it has moved to, and keeps the focus.
 */
export function patch(element, ...children) {
  const old = [...element.children];
  const byKey = new Map(old.map((child) => [child.dataset.key, child]));
  const focusedKey = element.contains(document.activeElement) && document.activeElement.dataset.key;
  const wanted = children.flat(Infinity).filter(present).map((child, place) => {
    const key = child.dataset.key;
    return reused(key ? byKey.get(key) : old[place]?.dataset.key ? null : old[place], child);
  });
  const staying = new Set(wanted);
  for (const child of old) if (!staying.has(child)) child.remove();
  wanted.forEach((child, place) => {
    if (element.children[place] !== child) element.insertBefore(child, element.children[place] ?? null);
  });
  if (focusedKey) {
    element.querySelector(`[data-key="${CSS.escape(focusedKey)}"]`)?.focus({ preventScroll: true });
  }
  return element;
}
