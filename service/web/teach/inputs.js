// Where the live view's pictures come from.
//
// An input has an `element` that shows it, and `take()`, which resolves to a fresh picture.
// One that moves has `seconds`, its pace. `shown()`, if there, is the picture that is on view.
// A source also has `age()`, of that picture in seconds, and `isOverdue()`: whether the next is late.

import { getFrame, sourcePath } from "../app/api.js";
import { usualDuration } from "../app/poll.js";
import { h } from "../ui/dom.js";
import { showBlob } from "../ui/pictures.js";

// A picture is overdue after twice the usual wait, within these bounds.
const [LEAST_WAIT_MS, MOST_WAIT_MS] = [1200, 10_000];

/** For each picture from a source, its id on the device. */
export const frameIds = new WeakMap();

export function sourceInput(source) {
  const element = h("img", { alt: `The view from ${source}`, draggable: "false" });
  const usual = usualDuration();
  let [latest, taken, waited, dueAt] = [null, 0, 0, Infinity];

  async function take() {
    const asked = performance.now();
    dueAt = Math.min(dueAt, asked + Math.min(Math.max(2 * waited, LEAST_WAIT_MS), MOST_WAIT_MS));
    let frame;
    try {
      frame = await getFrame(`${sourcePath(source)}/image`);
    } finally {
      [waited, dueAt] = [usual(frame ? performance.now() - asked : 0), Infinity];
    }
    taken = performance.now() - 1000 * frame.age;
    frameIds.set(frame.picture, frame.id);
    await showBlob(element, frame.picture);
    return (latest = frame.picture);
  }

  return {
    element,
    source,
    seconds: 1,
    take,
    shown: () => latest,
    age: () => (performance.now() - taken) / 1000,
    isOverdue: () => performance.now() > dueAt,
  };
}

export function stillInput(picture) {
  const element = h("img", { alt: picture.name ?? "The paused picture", draggable: "false" });
  const loaded = showBlob(element, picture);
  return { element, take: () => loaded.then(() => picture) };
}
