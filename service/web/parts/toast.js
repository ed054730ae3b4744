// What has just happened, in the corner of the page, and the way to take it back.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { prose } from "./wording.js";

const SECONDS_SHOWN = 6;
const MOST_UNDOS = 20;
const place = document.getElementById("toast");
const undos = [];
let timer;

/** `undo` resolves to a message of its own. A message that is `lasting` waits to be closed. */
export function toast(message, { undo, lasting = false, bad = false } = {}) {
  if (undo && undos.push(undo) > MOST_UNDOS) undos.shift();
  const close = { "aria-label": "Close this message", onclick: () => fill(place) };
  const shown = h(
    bad ? ".toast.bad" : ".toast",
    icon(bad ? "warning" : "check"),
    h("p", bad ? prose(message) : message),
    undo && h("button.button", { onclick: undoLast }, "Undo"),
    h("button.button.square", close, icon("close")),
  );
  fill(place, shown);
  clearInterval(timer);
  if (lasting) return;
  timer = setInterval(
    () => shown.matches(":hover, :focus-within") || shown.remove(),
    1000 * SECONDS_SHOWN,
  );
}

export function complain(error) {
  if (!error.code) console.error(error);
  toast(error.message, { bad: true, lasting: true });
}

async function undoLast() {
  const undo = undos.pop();
  if (!undo) return;
  fill(place);
  try {
    toast(await undo());
  } catch (error) {
    // It may hold the only copy of forgotten pictures, so it stays on offer.
    toast(`Could not undo. ${error.message}`, { undo, bad: true, lasting: true });
  }
}

/** For when what they would change is gone. */
export function dropUndos() {
  undos.length = 0;
}

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox], [type=radio]), dialog *");
  if (event.key !== "z" || !(event.ctrlKey || event.metaKey) || event.shiftKey || typing) return;
  event.preventDefault();
  undoLast();
});
