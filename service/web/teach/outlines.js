// The regions of a source's watches, drawn on its picture.

import { colourOf } from "../app/labels.js";
import { h, keyedList, setText } from "../ui/dom.js";
import { placeBox } from "./region.js";

/** `show` takes the watches to draw. A tap on one calls `open(watch)`. */
export function watchOutlines(open) {
  const element = h(".outlines");
  const showRows = keyedList(element, ({ watch }) => watch, outline);

  function outline(status) {
    const tag = h("bdi");
    const box = h("button.outline", { onclick: () => open(status) }, tag);
    function update(latest) {
      status = latest;
      const { watch, task, region_now: region, online, paused, state } = status;
      const words = `${watch}: ${online ? state : paused ? "paused" : "offline"}`;
      placeBox(box, region);
      box.classList.toggle("whole", !region);
      box.style.setProperty("--colour", colourOf(task, online ? state : ""));
      box.title = words;
      box.setAttribute("aria-label", words);
      setText(tag, watch);
    }
    return { element: box, update };
  }

  // The smallest on top, so that each can be tapped.
  const area = ({ region_now: r }) => (r ? (r[2] - r[0]) * (r[3] - r[1]) : 1);
  return { element, show: (watches) => showRows(watches.toSorted((a, b) => area(b) - area(a))) };
}
