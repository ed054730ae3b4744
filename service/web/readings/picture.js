// A source's live picture, with boxes over it.

import { everyTick, poll } from "../app/poll.js";
import { frameIds, sourceInput } from "../teach/inputs.js";
import { placeBox } from "../teach/region.js";
import { noPicture, screen } from "../teach/screen.js";
import { h, keyedList, redraw, setText } from "../ui/dom.js";
import { waiting } from "../ui/marks.js";

/**
 * While `isFrozen()`, the picture stays, until `renew()`. `frame()` is the id of the one on view, if
 * any, and `isLive()` whether the camera is keeping up.
 */
export function livePicture(source, overlay, signal, isFrozen = () => false) {
  const input = sourceInput(source);
  const { element, cover, show } = screen(overlay);
  let [picture, problem] = [null, null];

  function draw() {
    const visible = show(input, picture);
    redraw(cover, [visible, problem?.message], () =>
      problem ? noPicture(problem, source, wake) : !visible && waiting("Waiting for a picture…"),
    );
  }

  async function renew() {
    try {
      [picture, problem] = [await input.take(), null];
    } catch (error) {
      [picture, problem] = [null, error];
    }
    draw();
  }

  const wake = poll(() => (picture && isFrozen()) || renew(), input.seconds, signal);
  everyTick(draw, signal);
  draw();
  return {
    element,
    renew,
    frame: () => frameIds.get(picture),
    isLive: () => !problem && !input.isOverdue(),
  };
}

/** `show` takes `{region, tag, words, colour, look}` for each box. A tap calls `tapped(place)`. */
export function boxes(tapped) {
  const element = h(".outlines");
  const showRows = keyedList(
    element,
    ({ place }) => place,
    ({ place }) => {
      const tag = h("bdi");
      const box = h("button.outline.part", { type: "button", onclick: () => tapped(place) }, tag);
      function update({ region, tag: text, words, colour = "var(--accent)", look = "" }) {
        placeBox(box, region);
        box.style.setProperty("--colour", colour);
        box.dataset.look = look;
        box.classList.toggle("at-top", region[1] < 0.1);
        box.title = words;
        box.setAttribute("aria-label", words);
        setText(tag, text);
      }
      return { element: box, update };
    },
  );
  return { element, show: (all) => showRows(all.map((box, place) => ({ ...box, place }))) };
}
