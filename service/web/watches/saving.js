// Changing some keys of a watch, which the device only takes whole.

import { get, put, Refusal, watchPath } from "../app/api.js";
import { change } from "../app/changes.js";
import { FIELD_NAMES } from "../app/messages.js";
import { watchNamed } from "../app/state.js";
import { quoted } from "../ui/wording.js";

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

const withoutAnswers = (status) => ({
  ...status,
  parts: status.parts?.map(({ region, task, geared }) => ({ region, task, geared })),
});

/** The keys in which a form's values differ from those that it began with. */
export const changedKeys = (now, untouched) =>
  Object.fromEntries(Object.entries(now).filter(([key, value]) => !isSame(value, untouched[key])));

/**
 * Call when a form opens. Returns `save(changes, report)`, which leaves the other keys as they are
 * by then, and refuses once if one of these has been changed elsewhere.
 */
export function watchSaver(watch) {
  let seen = withoutAnswers(watchNamed(watch));
  async function send(changes, options) {
    const latest = withoutAnswers(await get(watchPath(watch), {}, 30));
    const clashes = Object.keys(changes).filter(
      (key) => !isSame(latest[key], seen[key]) && !isSame(latest[key], changes[key]),
    );
    seen = latest;
    if (clashes.length) {
      const names = clashes.map((key) => quoted(FIELD_NAMES[key] ?? key)).join(" and ");
      throw new Refusal(
        "changed",
        `${names} changed elsewhere while this was open. Save again to use yours.`,
      );
    }
    await put(watchPath(watch), { ...latest, ...changes }, options);
  }
  return (changes, report) =>
    change(
      seen.task,
      (options) => send(changes, options),
      () => report,
    );
}
