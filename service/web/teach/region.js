// A rectangle over the picture: [left, top, right, bottom] in fractions, or null for all of it.

import { h, setText } from "../ui/dom.js";

export const WHOLE = [0, 0, 1, 1];
export const MIDDLE = [0.25, 0.25, 0.75, 0.75];
const SIDES = ["left", "top", "right", "bottom"];
const SMALLEST = 0.02;
const KEY_STEP = 0.02;
// A shorter drag is a click.
const DRAG_PIXELS = 6;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// The sides that each corner's handle holds.
const CORNERS = { nw: [0, 1], ne: [2, 1], sw: [0, 3], se: [2, 3] };

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const rounded = (region) => region.map((side) => Math.round(side * 1000) / 1000);

export function regionWords(region) {
  if (!region) return "the whole picture";
  const [left, top, right, bottom] = region.map((side) => Math.round(100 * side));
  return `${left}% to ${right}% across, ${top}% to ${bottom}% down`;
}

function moved([left, top, right, bottom], across, down) {
  const [x, y] = [clamp(across, -left, 1 - right), clamp(down, -top, 1 - bottom)];
  return [left + x, top + y, right + x, bottom + y];
}

function spanned([x0, y0], [x1, y1]) {
  const [left, top] = [Math.min(x0, x1, 1 - SMALLEST), Math.min(y0, y1, 1 - SMALLEST)];
  return [left, top, Math.max(x0, x1, left + SMALLEST), Math.max(y0, y1, top + SMALLEST)];
}

export function placeBox({ style }, region) {
  SIDES.forEach((side, place) => style.setProperty(`--${side}`, (region ?? WHOLE)[place]));
}

/**
 * When a drag ends or a key is pressed, `changed(region)` is called; or, for a box that is new,
 * `drawn(region)`. `beneath` is shown under the box.
 */
export function regionEditor({ changed, drawn, beneath }) {
  let region = null;
  const spoken = h("span.unseen", { "aria-live": "polite" });
  const box = h(
    ".region",
    {
      tabindex: 0,
      role: "application",
      "aria-label": "Region. Arrow keys move it, with Shift they resize it, and Delete removes it.",
      onkeydown,
    },
    h(
      ".grip",
      Object.keys(CORNERS).map((corner) => h(".handle", { "data-corner": corner })),
    ),
  );
  const element = h(".regions", { onpointerdown }, h(".veil", h("div")), beneath, box, spoken);

  function show(next) {
    region = next;
    element.classList.toggle("drawn", Boolean(region));
    placeBox(element, region);
  }

  function commit(next, tell = changed) {
    show(next && rounded(next));
    setText(spoken, regionWords(region));
    tell(region);
  }

  function pointOf(event) {
    const { left, top, width, height } = element.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height];
  }

  function onpointerdown(down) {
    if (down.button || !down.isPrimary) return;
    const [before, start, sides] = [region, pointOf(down), CORNERS[down.target.dataset.corner]];
    const isNew = !box.contains(down.target);
    const ending = new AbortController();
    const on = (type, listener) => addEventListener(type, listener, { signal: ending.signal });
    on("pointermove", (event) => {
      const near =
        Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) < DRAG_PIXELS;
      if (event.pointerId !== down.pointerId || (near && region === before)) return;
      // Not sooner, or a tap would not reach what lies beneath.
      element.setPointerCapture(down.pointerId);
      const way = pointOf(event).map((end, axis) => end - start[axis]);
      // By the way that it has gone, as a small box's handles lie outside its corners.
      const from = sides ? sides.map((side) => before[side]) : start;
      const anchor = sides ? sides.map((side) => before[(side + 2) % 4]) : start;
      const corner = from.map((value, axis) => clamp(value + way[axis], 0, 1));
      show(isNew || sides ? spanned(anchor, corner) : moved(before, ...way));
    });
    on("pointerup", () => {
      ending.abort();
      if (region !== before) commit(region, isNew ? drawn : changed);
    });
    on("pointercancel", () => {
      ending.abort();
      show(before);
    });
  }

  function onkeydown(event) {
    if (["Delete", "Backspace"].includes(event.key)) return commit(null);
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    const [x, y] = ARROWS[event.key].map((way) => way * KEY_STEP);
    const [left, top, right, bottom] = region;
    const resized = [
      left,
      top,
      clamp(right + x, left + SMALLEST, 1),
      clamp(bottom + y, top + SMALLEST, 1),
    ];
    commit(event.shiftKey ? resized : moved(region, x, y));
  }

  return { element, show, focus: () => box.focus({ preventScroll: true }) };
}
