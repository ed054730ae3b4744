// Work on many items, one after another, with progress that outlasts a change of view.

import { refresh, whenOnline } from "../app/state.js";
import { button } from "./controls.js";
import { h, setText } from "./dom.js";
import { number } from "./wording.js";

// A job that ends sooner shows nothing.
const QUICK_MS = 300;
let running = 0;

/** A panel in the corner, until `end()`. Its Stop button sets `stopped`. */
export function showProgress(doing) {
  const count = h("span.muted.figure");
  const meter = h("progress", { "aria-label": doing });
  const stop = button("Stop", () => (progress.stopped = true));
  const panel = h(".job.card", h("p.row.apart", h("strong", doing), count), meter, stop);
  const timer = setTimeout(() => document.getElementById("jobs").append(panel), QUICK_MS);
  const progress = {
    stopped: false,
    say: (text) => setText(count, text),
    show(done, total) {
      Object.assign(meter, { max: total || 1, value: done });
      progress.say(`${number(done)} of ${number(total ?? 0)}`);
    },
    end() {
      clearTimeout(timer);
      panel.remove();
      running--;
    },
  };
  running++;
  return progress;
}

/**
 * `work(item)` must be harmless to repeat, as it is tried again while the device is away.
 * Resolves to `{done, error}`: how many items were finished, and any refusal that ended the job.
 */
export async function runJob(doing, items, work) {
  const progress = showProgress(doing);
  let done = 0;
  try {
    while (done < items.length && !progress.stopped) {
      progress.show(done, items.length);
      try {
        await work(items[done]);
        done++;
      } catch (error) {
        if (!error.passing) return { done, error };
        progress.say("waiting for the device");
        await new Promise((resume) => setTimeout(resume, 1000));
        await whenOnline(() => progress.stopped);
      }
    }
    return { done };
  } finally {
    progress.end();
    await refresh();
  }
}

addEventListener("beforeunload", (event) => running && event.preventDefault());
