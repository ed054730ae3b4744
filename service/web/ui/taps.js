// A double tap must not reach what its first tap uncovered: the next card, or a dialog's button.

const DOUBLE_TAP_MS = 500;
const SAME_SPOT_PIXELS = 32;
const SETTLE_MS = 400;
const settling = new WeakMap();
let byTouch = false;
let last = null;

function controlOf({ target }) {
  const found = target.closest("a, button, label, summary") ?? target;
  // A label passes its click on to its field.
  return found.control ?? found;
}

/** A mouse counts its clicks. Some browsers do not count a finger's. */
function isSecondTap(event) {
  if (!last || !event.detail) return false;
  if (!byTouch) return event.detail > 1;
  const distance = Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY);
  return event.timeStamp - last.timeStamp < DOUBLE_TAP_MS && distance < SAME_SPOT_PIXELS;
}

function guard(event) {
  const control = controlOf(event);
  if (isSecondTap(event) && control !== last.control && !last.control.contains(control)) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else if (event.type === "click" && event.detail) {
    const { clientX, clientY, timeStamp } = event;
    last = { clientX, clientY, timeStamp, control };
  }
}

/** For rows that have just moved, perhaps under a finger that is already on its way. */
export function settle(element) {
  element.classList.add("settling");
  clearTimeout(settling.get(element));
  settling.set(
    element,
    setTimeout(() => element.classList.remove("settling"), SETTLE_MS),
  );
}

addEventListener("pointerdown", (event) => (byTouch = event.pointerType !== "mouse"), true);
for (const type of ["mousedown", "click"]) addEventListener(type, guard, true);
// The focus passes to the next card too, where a key that is held would go on.
addEventListener(
  "keydown",
  (event) =>
    event.repeat &&
    event.key === "Enter" &&
    event.target.matches("button") &&
    event.preventDefault(),
  true,
);
