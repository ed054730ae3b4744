// What has just happened, in the corner of the page, and the way to take it back.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { prose } from "./wording.js";

const SECONDS_SHOWN = 6;
const place = document.getElementById("toast");
let latest = null;
let timer;

/** `undo` takes back a change to `tasks`. A message that is `lasting` waits to be closed. */
export function toast(message, { undo, tasks, lasting = false, bad = false } = {}) {
  latest = undo ? { undo, tasks } : null;
  const close = { "aria-label": "Close this message", onclick: () => fill(place) };
  const shown = h(
    bad ? ".toast.bad" : ".toast",
    icon(bad ? "warning" : "check"),
    h("p", bad ? prose(message) : message),
    undo && h("button.button", { onclick: () => takeBack({ undo, tasks }) }, "Undo"),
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

/** Undo what the last message told of, if that was a change to one of `tasks`. Says whether. */
export function undoLatest(tasks) {
  const found = tasks.some((task) => latest?.tasks.includes(task));
  if (found) takeBack(latest);
  return found;
}

/** For when another change begins, which Ctrl+Z must not pass over. */
export function forgetLatest() {
  latest = null;
}

// On a phone it would cover the next page's bar.
addEventListener("hashchange", () => latest || place.querySelector(".bad")?.remove());

async function takeBack({ undo, tasks }) {
  latest = null;
  fill(place);
  try {
    await undo();
  } catch (error) {
    const again = error.code !== "no_change" && undo;
    toast(`Could not undo. ${error.message}`, { undo: again, tasks, bad: true, lasting: true });
  }
}
