// Work on many items, one after another, with progress that outlasts a change of view.

import { Refusal } from "../app/api.js";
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
    show(done, total, unit = "") {
      Object.assign(meter, { max: total || 1, value: done });
      progress.say(`${number(done)} of ${number(total ?? 0)} ${unit}`);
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
 * Do `work({signal})`, which must be harmless to repeat, as it is tried again while the device is
 * away. Stop ends it at once, whatever hangs, with the refusal `stopped`.
 */
export function withRetries({ signal, say }, work) {
  async function attempts() {
    while (!signal.aborted) {
      try {
        return await work({ signal });
      } catch (error) {
        if (!error.passing) throw error;
        say("waiting for the device");
        await new Promise((resume) => setTimeout(resume, 1000));
        await whenOnline(() => signal.aborted);
      }
    }
  }
  return new Promise((resolve, reject) => {
    const stop = () => reject(new Refusal("stopped", "It was stopped."));
    if (signal.aborted) return stop();
    signal.addEventListener("abort", stop);
    attempts()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", stop));
  });
}

/** One piece of work, done `withRetries`, in a panel of its own. */
export function runStep(doing, work) {
  const progress = showProgress(doing);
  return withRetries(progress, work).finally(progress.end);
}

/**
 * Do `work(item, {signal})` for each item, `withRetries`. Resolves to `{done, error}`: how many were
 * finished, and any refusal that ended the job. The next may have reached the device as well.
 */
export async function runJob(doing, items, work) {
  const progress = showProgress(doing);
  let done = 0;
  try {
    for (; done < items.length; done++) {
      progress.show(done, items.length);
      await withRetries(progress, (options) => work(items[done], options));
    }
    return { done };
  } catch (error) {
    return error.code === "stopped" ? { done } : { done, error };
  } finally {
    progress.end();
    const refreshed = refresh();
    // After Stop, the device may well be hanging.
    if (!progress.signal.aborted) await refreshed;
  }
}

addEventListener("beforeunload", (event) => running && event.preventDefault());
