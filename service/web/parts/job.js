// Work on many items, one after another, with progress that outlasts a change of view.

import { refresh, whenOnline } from "../app/state.js";
import { button } from "./controls.js";
import { h, setText } from "./dom.js";
import { number } from "./wording.js";

// A job that ends sooner shows nothing.
const QUICK_MS = 300;
let running = 0;

/** A panel in the corner, until `end()`. Its Stop button aborts `signal`. */
export function showProgress(doing) {
  const count = h("span.muted.figure");
  const meter = h("progress", { "aria-label": doing });
  const stopping = new AbortController();
  const stop = button("Stop", () => stopping.abort());
  const panel = h(".job.card", h("p.row.apart", h("strong", doing), count), meter, stop);
  const timer = setTimeout(() => document.getElementById("jobs").append(panel), QUICK_MS);
  const progress = {
    signal: stopping.signal,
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
 * `work(item, {signal})` must be harmless to repeat, as it is tried again while the device is away.
 * Resolves to `{done, error}`: how many items were finished, and any refusal that ended the job.
 * After Stop, the item that was under way may or may not have reached the device.
 */
export async function runJob(doing, items, work) {
  const progress = showProgress(doing);
  const { signal } = progress;
  let done = 0;
  async function runAll() {
    while (done < items.length && !signal.aborted) {
      progress.show(done, items.length);
      try {
        await work(items[done], { signal });
        done++;
      } catch (error) {
        if (!error.passing) return error;
        progress.say("waiting for the device");
        await new Promise((resume) => setTimeout(resume, 1000));
        await whenOnline(() => signal.aborted);
      }
    }
  }
  try {
    const error = await Promise.race([runAll(), afterStop(signal)]);
    return { done, error };
  } finally {
    progress.end();
    await Promise.race([refresh(), afterStop(signal)]);
  }
}

/** Resolves soon after Stop, whatever hangs. */
const afterStop = (signal) =>
  new Promise((resolve) => {
    const soon = () => setTimeout(resolve, QUICK_MS);
    if (signal.aborted) soon();
    else signal.addEventListener("abort", soon);
  });

addEventListener("beforeunload", (event) => running && event.preventDefault());
