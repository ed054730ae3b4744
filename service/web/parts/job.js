// Work on many items, one after another, with progress that outlasts a change of view.

import { refresh, whenOnline } from "../app/state.js";
import { button } from "./controls.js";
import { h, setText } from "./dom.js";
import { number } from "./wording.js";

const PASSING = new Set(["offline", "busy", "not_ready", "stopping"]);
const running = new Set();

/**
 * `work(item)` must be harmless to repeat, as it is tried again while the device is away.
 * Resolves to `{done, error}`: how many items were finished, and any refusal that ended the job.
 */
export async function runJob(doing, items, work) {
  let done = 0;
  let stopped = false;
  const count = h("span.muted.figure");
  const progress = h("progress", { max: items.length, value: 0, "aria-label": doing });
  const stop = button("Stop", () => (stopped = true));
  const panel = h(".job.card", h("p.row.apart", h("strong", doing), count), progress, stop);
  const shown = setTimeout(() => document.getElementById("jobs").append(panel), 300);
  running.add(panel);
  try {
    while (done < items.length && !stopped) {
      setText(count, `${number(done)} of ${number(items.length)}`);
      try {
        await work(items[done]);
        progress.value = ++done;
      } catch (error) {
        if (!PASSING.has(error.code)) return { done, error };
        setText(count, "waiting for the device");
        await new Promise((resume) => setTimeout(resume, 1000));
        await whenOnline(() => stopped);
      }
    }
    return { done };
  } finally {
    clearTimeout(shown);
    panel.remove();
    running.delete(panel);
    await refresh();
  }
}

/** Keep the page from being closed unawares while `promise` is pending. */
export function guarded(promise) {
  running.add(promise);
  return promise.finally(() => running.delete(promise));
}

addEventListener("beforeunload", (event) => running.size && event.preventDefault());
