// Asking again and again without wearing out a Raspberry Pi.

// After this long without a touch or a key, everything is asked five times less often.
const IDLE_MS = 5 * 60_000;
const TICK_MS = 500;
const wakers = new Set();
let lastUsed = performance.now();

const isIdle = () => performance.now() - lastUsed > IDLE_MS;

/** Given each duration, it returns the shorter of the last two: one hang is not a slow device. */
export function usualDuration() {
  let previous = 0;
  return (latest) => Math.min(previous, (previous = latest));
}

/**
 * Run `work` now, and again until `signal` aborts: never in a hidden tab, never twice at once,
 * and with a rest of `seconds` or thrice what it usually takes, whichever is longer (up to 15 s).
 * Returns a function that cuts the rest short.
 */
export function poll(work, seconds, signal) {
  let timer;
  let working = false;
  let wanted = false;
  const usual = usualDuration();
  async function run() {
    clearTimeout(timer);
    wanted = working;
    if (working || signal?.aborted || document.hidden) return;
    working = true;
    const began = performance.now();
    try {
      await work();
    } catch (error) {
      // A refusal is tried again, and the page's own heartbeat says when the device is away.
      if (!error.code) reportError(error);
    }
    working = false;
    const rest = Math.max(1000 * seconds, Math.min(3 * usual(performance.now() - began), 15_000));
    timer = setTimeout(run, wanted ? 0 : rest * (isIdle() ? 5 : 1));
  }
  wakers.add(run);
  signal?.addEventListener("abort", () => wakers.delete(run));
  queueMicrotask(run);
  return run;
}

/** For what is drawn from the clock, such as a picture's age. */
export function everyTick(draw, signal) {
  const ticking = setInterval(draw, TICK_MS);
  signal.addEventListener("abort", () => clearInterval(ticking));
}

export function wakeAll() {
  for (const wake of wakers) wake();
}

function noteUse() {
  const wasIdle = isIdle();
  lastUsed = performance.now();
  if (wasIdle) wakeAll();
}

for (const type of ["pointerdown", "pointermove", "keydown"]) addEventListener(type, noteUse, true);
document.addEventListener("visibilitychange", () => {
  lastUsed = performance.now();
  wakeAll();
});
