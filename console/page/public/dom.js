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

/** As `fill`, but a child that has not changed stays, with its focus and selected text. */
export function patch(element, ...children) {
  const fresh = children.flat(Infinity).filter(present);
  const focusedKey = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fresh.forEach((child, place) => {
    const old = element.children[place];
    if (!old) element.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (element.children.length > fresh.length) element.lastElementChild.remove();
  if (focusedKey) {
    element.querySelector(`[data-key="${CSS.escape(focusedKey)}"]`)?.focus({ preventScroll: true });
  }
  return element;
}
