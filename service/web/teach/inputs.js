// Where the live view's pictures come from.
//
// An input has an `element` that shows it, and `take()`, which resolves to a fresh picture.
// One that moves has `seconds`, its pace. `shown()`, if there, is the picture that is on view.

import { getFrame } from "../app/api.js";
import { h } from "../ui/dom.js";
import { showBlob } from "../ui/pictures.js";

/** For each picture from a source: its `id` on the device, and when it was `taken` by our clock. */
export const frames = new WeakMap();

export function sourceInput(source) {
  const element = h("img", { alt: `The view from ${source}`, draggable: "false" });
  let latest = null;
  async function take() {
    const { picture, id, age } = await getFrame(`v1/sources/${source}/image`);
    frames.set(picture, { id, taken: performance.now() - 1000 * age });
    await showBlob(element, picture);
    return (latest = picture);
  }
  return { element, source, seconds: 1, take, shown: () => latest };
}

export function stillInput(picture) {
  const element = h("img", { alt: picture.name ?? "The paused picture", draggable: "false" });
  const loaded = showBlob(element, picture);
  return { element, take: () => loaded.then(() => picture) };
}
