// Making and updating elements. A string only ever becomes a text node, never markup.

import { settle } from "./taps.js";

/** `h("a.button", {href, onclick}, "Text")`. The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** A drawing of one `path`. */
export function svg(attributes, path) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const drawing = make("svg");
  for (const [name, value] of Object.entries(attributes)) drawing.setAttribute(name, value);
  drawing.appendChild(make("path")).setAttribute("d", path);
  return drawing;
}

/** Replace the children. Lists are flattened, and false, null and "" left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const drawnFrom = new WeakMap();

/** Fill again only if `data` has changed, so that polling disturbs no focus or screen reader. */
export function redraw(element, data, draw) {
  const key = JSON.stringify(data ?? null);
  if (drawnFrom.get(element) === key) return;
  drawnFrom.set(element, key);
  const controls = () => [...element.querySelectorAll("a, button, input, select")];
  const focused = controls().indexOf(document.activeElement);
  fill(element, draw(data));
  controls()[focused]?.focus({ preventScroll: true });
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * A function that shows a list of items in `element`, and keeps the rows that stay, with their
 * pictures. `make(item)` gives an element, or `{element, update(item)}`.
 */
export function keyedList(element, keyOf, make) {
  let rows = new Map();
  return (items) => {
    const [before, places] = [rows, [...rows.keys()]];
    const focused = [...element.children].findIndex((row) => row.contains(document.activeElement));
    rows = new Map(items.map((item) => [keyOf(item), before.get(keyOf(item)) ?? make(item)]));
    for (const [key, row] of before) if (!rows.has(key)) (row.element ?? row).remove();
    if (items.some((item, place) => ![undefined, keyOf(item)].includes(places[place])))
      settle(element);
    items.forEach((item, place) => {
      const row = rows.get(keyOf(item));
      row.update?.(item);
      const [wanted, there] = [row.element ?? row, element.children[place] ?? null];
      if (wanted !== there) element.insertBefore(wanted, there);
    });
    if (focused < 0 || element.contains(document.activeElement)) return;
    const heir = element.children[Math.min(focused, items.length - 1)];
    const control = heir?.querySelector("a, button, input") ?? document.getElementById("main");
    control.focus({ preventScroll: true });
  };
}
